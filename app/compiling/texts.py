"""Edits to a stage's text that keep every line where it is."""

import re
from collections.abc import Callable

from app.core.errors import BadInputError
from parsers.mlir.syntax import STRING_PATTERN, outline, split_entries, unquote
from parsers.targets import Target, parse_target

_LOCATION_START = re.compile(rf"{STRING_PATTERN}|//.*|(?P<space> ?)(?<![\w.$%@#])loc\(")
_LOCATION_ALIAS = re.compile(r"(?m)^[ \t]*#[\w$.-]+[ \t]*=[ \t]*loc\(.*")
_PARENTHESIS = re.compile(rf"{STRING_PATTERN}|[()]")
_MODULE = re.compile(r"(?m)^[ \t]*(?:builtin\.)?module\b(?: @\S+)?")
# In outline: flag   axis = 1 : i32   "a.b" = "text"   order = array<i32: 1, 0>
_ENTRY = re.compile(r'\s*(?:"_+"|[A-Za-z_][\w.$]*)(?:\s*=\s*(?:"_*"|[^\s=:"]+)(?:\s*:\s*[^\s=:"]+)?)?\s*')
_PTX_TARGET = re.compile(r"(?m)^([ \t]*\.target[ \t]+)(sm_\d+[af]?)")
_PTX_VERSION = re.compile(r"(?m)^([ \t]*\.version[ \t]+)(\d{1,2})\.(\d)")

_GAP = r"(?:\s|//[^\n]*+)*+"
# libpath = "/usr/lib/libdevice.10.bc"   "triton_gpu.externs" = {libdevice = "..."}
_NAMED_LIBRARY = re.compile(
    rf"({STRING_PATTERN}|(?<![\w.$])[\w.$]++)({_GAP}={_GAP})({STRING_PATTERN}|\S)|{STRING_PATTERN}|//.*"
)
# Assembler directives that read a file, and those that could spell one of them out.
_FILE_DIRECTIVE = re.compile(r"(?i)\.(incbin|include|macro|altmacro|irpc?)(?![\w.])")
_ASM_PLACEHOLDER = re.compile(r"\$[(|)]|\$\{[^}\n]*\}")


class LineError(BadInputError):
    """A fault of the text, found before the compiler sees it."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def outside_strings(text: str, pattern: str, replace: Callable[[re.Match[str]], str]) -> str:
    """Substitute for `pattern`, but not inside a string literal."""
    either = re.compile(rf"(?P<literal>{STRING_PATTERN})|{pattern}")
    return either.sub(lambda match: match[0] if match["literal"] else replace(match), text)


def without_locations(mlir: str) -> str:
    """The parser then gives each op its own line as its location."""
    mlir = _LOCATION_ALIAS.sub("", mlir)
    kept, start, position = [], 0, 0
    while match := _LOCATION_START.search(mlir, position):
        position = match.end()
        if match["space"] is not None:
            position = _closing(mlir, position)
            kept += [mlir[start : match.start()], "\n" * mlir.count("\n", match.start(), position)]
            start = position
    return "".join([*kept, mlir[start:]])


def _closing(text: str, position: int) -> int:
    depth = 1
    for match in _PARENTHESIS.finditer(text, position):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth == 0:
            return match.end()
    return len(text)


def edit_module_attributes(mlir: str, edit: Callable[[dict[str, str]], dict[str, str]]) -> str:
    """`edit` maps names to values as written. Text without a `module` line stays as it is."""
    module = _MODULE.search(mlir)
    if module is None:
        return mlir
    start = end = module.end()
    written: dict[str, str] = {}
    if held := re.match(r"\s*attributes\s*\{(_*)\}", outline(mlir[start : start + 20_000])):
        written = split_entries(mlir[start + held.start(1) : start + held.end(1)])
        end += held.end()
    edited = edit(dict(written))
    if edited == written:
        return mlir
    if held and (entry := unreadable_entry(mlir[start + held.start(1) : start + held.end(1)])) is not None:
        line = mlir.count("\n", 0, start) + 1
        raise LineError(
            f"The module on line {line} cannot be read: `{entry[:200]}` is not one attribute.", line
        )
    entries = (
        f"{_quoted(name)} = {value}" if value else _quoted(name) for name, value in sorted(edited.items())
    )
    line_ends = "\n" * mlir.count("\n", start, end)
    return f"{mlir[:start]} attributes {{{', '.join(entries)}}}{line_ends}{mlir[end:]}"


def unreadable_entry(body: str) -> str | None:
    """The first item between the commas of a dictionary that is not a name with at most one value."""
    start = 0
    for shape in outline(body).split(",") if body.strip() else ():
        if not _ENTRY.fullmatch(shape):
            return body[start : start + len(shape)].strip() or ","
        start += len(shape) + 1
    return None


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else quoted(name)


def quoted(text: str) -> str:
    """As an MLIR string."""
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text.encode()
    )
    return f'"{"".join(plain)}"'


def retarget_ptx(ptx: str, target: Target) -> str:
    held = _PTX_TARGET.search(ptx)
    if held is None or parse_target(held[2]).name == target.name:
        return ptx
    ptx = _PTX_TARGET.sub(rf"\g<1>{target.in_ptx}", ptx, count=1)
    version, needed = ptx_version(ptx), target.architecture.ptx if target.architecture else 0
    return with_ptx_version(ptx, max(version, needed)) if version else ptx


def ptx_version(ptx: str) -> int | None:
    """84 for `.version 8.4`."""
    held = _PTX_VERSION.search(ptx)
    return int(held[2] + held[3]) if held else None


def with_ptx_version(ptx: str, version: int) -> str:
    return _PTX_VERSION.sub(rf"\g<1>{version // 10}.{version % 10}", ptx, count=1)


def without_library_paths(mlir: str, libdevice: str) -> str:
    """2.x links whatever file an op names. Each `libpath` becomes the toolchain's own libdevice."""

    def replace(match: re.Match[str]) -> str:
        name = unquote(match[1] or "")
        if name.endswith(".externs") or (name == "libpath" and match[3][0] != '"'):
            line = mlir.count("\n", 0, match.start()) + 1
            raise BadInputError(f"Line {line} uses `{name}` to name a library, which IR may not do here.")
        return f'{match[1]}{match[2]}"{libdevice}"' if name == "libpath" else match[0]

    return _NAMED_LIBRARY.sub(replace, mlir)


def refuse_file_directives(text: str) -> None:
    """AMD's assembler, unlike ptxas, can be told to read a file: directly, or by inline assembly."""
    for number, line in enumerate(text.split("\n"), 1):
        spelled = _ASM_PLACEHOLDER.sub("", unquote(f'"{line}"')) if "\\" in line or "$" in line else line
        if found := _FILE_DIRECTIVE.search(spelled):
            raise BadInputError(f"Line {number} uses {found[0]}, with which the assembler could read a file.")
