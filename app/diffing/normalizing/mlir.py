"""MLIR. Aliases are expanded, so a layout that changes behind its name changes each line that uses it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby

from app.core.errors import OverLimitError
from app.diffing.code import HOLE, Code, Symbols, reshaped
from app.diffing.normalizing.dialects import respell_mlir_line, respell_mlir_token
from app.diffing.normalizing.text import ENTRY, rewrites, rewritten, shielded, tightened, unseen_pattern
from app.diffing.options import DiffOptions
from parsers.mlir import Module, kind_of
from parsers.mlir.aliases import ALIAS_PATTERN, Aliases

_SYMBOL = re.compile(r"([%^][\w$.-]++)")
# What follows a name where it is defined: `%a = `, `%a, %b = `, `%a:2 = `, `%arg0: i32`.
_DEFINES = re.compile(r"(?::\d++)?\s*+=(?!=)|:(?!\d)")
_RESULTS = re.compile(r"\s*+(?:%[\w$.-]++(?::\d++)?\s*+,\s*+)*+%[\w$.-]++(?::\d++)?\s*+=")
_CONSTANT = re.compile(r"\s*+%[\w$.-]++\s*+=\s*+arith\.constant\s[^%]*+$")
_FUNCTION = re.compile(r'\s*+"?(?:\w++\.)?func\b')
_ALIAS_DEFINITION = re.compile(rf"\s*+({ALIAS_PATTERN})\s*+=\s*+(.*)")
_LOCATION_OR_BRACKET = re.compile(r"(?<![\w.])loc\(|[()]")
_INNERMOST_LAYOUT = re.compile(r"#[\w.]++<\{[^{}]*+\}>")
_MAX_LAYOUT_NESTING = 8
_MAX_GROWTH = 20
# Old releases give an assertion's file, function and line as operands.
_PLACES = rewrites((r'(tt\.assert [^"]*+"[^"]*+"), "[^"]*+", "[^"]*+", \d++', r"\1"))
_UNSEEN_LOCATION = r'\bloc\((?:"[^"]*+"|[^()"]++|\((?:"[^"]*+"|[^()"]++|\([^()]*+\))*+\))*+\)'


class _BoundedAliases:
    """Each line may expand a long way, so a text of many needs a limit of its own."""

    def __init__(self, definitions: dict[str, str], characters: int) -> None:
        self.unbounded = Aliases(definitions).expand
        self._left = characters

    def expand(self, text: str) -> str:
        expanded = self.unbounded(text)
        self._left -= len(expanded)
        if self._left < 0:
            raise OverLimitError(
                f"This IR cannot be compared: its aliases make it over {_MAX_GROWTH} times as long."
            )
        return expanded


def normalize_mlir(module: Module, options: DiffOptions) -> Code:
    lines = shielded(module.text, "//", options).split("\n")
    if options.ignores("locations"):
        lines = [_without_locations(line) if "loc(" in line or "assert" in line else line for line in lines]
    definitions = _take_definitions(lines, options)
    aliases = _BoundedAliases(dict(definitions.values()), _MAX_GROWTH * len(module.text) + (8 << 20))
    order = _constants_sorted(lines) if options.ignores("values") else range(len(lines))
    holed, symbols = _punch_holes([lines[index] for index in order])
    if not options.ignores("values") or not options.ignores("labels"):
        symbols.pin(lambda name: not options.ignores("values" if name[0] == "%" else "labels"))

    entry = re.compile(rf"@{re.escape(module.entry_name or HOLE)}(?![\w$.])")
    shapes = reshaped(partial(_shape, expand=aliases.expand, entry=entry, options=options), holed)
    code = Code.of(module.lines, ["" if shape == "#=" else shape for shape in shapes], symbols)
    code.numbers = [order[number - 1] + 1 for number in code.numbers]
    code.definitions = set(definitions)
    code.unseen = unseen_pattern(options, locations=_UNSEEN_LOCATION, comments="//.*")
    code.respell = cache(partial(_token, expand=aliases.unbounded, entry=entry, options=options))
    return code


def without_layouts(shape: str) -> str:
    for _ in range(_MAX_LAYOUT_NESTING):
        shape, found = _INNERMOST_LAYOUT.subn("", shape)
        if not found:
            break
    return shape


def _without_locations(line: str) -> str:
    kept, start, depth = [], 0, 0
    for token in _LOCATION_OR_BRACKET.finditer(line):
        if depth:
            depth += -1 if token[0] == ")" else 1
            start = token.end()
        elif token[0] == "loc(":
            kept.append(line[start : token.start()])
            depth, start = 1, token.end()
    line = rewritten("".join(kept) + line[start:], _PLACES)
    definition = _ALIAS_DEFINITION.match(line)
    return "" if definition and not definition[2] else line


def _take_definitions(lines: list[str], options: DiffOptions) -> dict[int, tuple[str, str]]:
    """By line: each alias and its text. The line loses the alias's name, unless names count."""
    definitions = {}
    for index, line in enumerate(lines):
        if (match := _ALIAS_DEFINITION.match(line)) and not _SYMBOL.search(line):
            definitions[index + 1] = (match[1], match[2])
            if options.ignores("aliases"):
                lines[index] = f"#={match[2]}"
    return definitions


def _constants_sorted(lines: Sequence[str]) -> Sequence[int]:
    """The lines' indices, with each run of constants in order of value. Passes shuffle them freely."""
    constants = [_CONSTANT.match(line) for line in lines]
    order: list[int] = []
    for is_constant, run in groupby(range(len(lines)), lambda index: constants[index] is not None):
        indices = list(run)
        order += sorted(indices, key=lambda index: _value_of(lines[index])) if is_constant else indices
    return order


def _value_of(constant: str) -> list[str]:
    return constant.partition("=")[2].partition("#")[0].split()


def _punch_holes(lines: Sequence[str]) -> tuple[list[str], Symbols]:
    """A name may be defined again in another region or function, and is another value there."""
    symbols, holed = Symbols(), []
    current: dict[str, int] = {}
    defined: set[int] = set()
    for line in lines:
        if _FUNCTION.match(line):
            current = {}
        pieces = _SYMBOL.split(line)
        holed.append(HOLE.join(pieces[::2]))
        for name, defines in _occurrences(line, pieces):
            if name not in current or (defines and current[name] in defined):
                current[name] = symbols.count
                symbols.count += 1
            if defines:
                defined.add(current[name])
            symbols.names.append(name)
            symbols.ids.append(current[name])
    # In a fragment, only its name tells one value from outside from another.
    named = zip(symbols.ids, symbols.names, strict=True)
    symbols.pinned = {number: name for number, name in named if number not in defined and name[0] == "%"}
    return holed, symbols


def _occurrences(line: str, pieces: Sequence[str]) -> Iterator[tuple[str, bool]]:
    results = _RESULTS.match(line)
    result_count = results[0].count("%") if results else 0
    for index, (name, following) in enumerate(zip(pieces[1::2], pieces[2::2], strict=True)):
        yield name, name[0] == "%" and (index < result_count or _DEFINES.match(following) is not None)


def _shape(holed: str, expand: Callable[[str], str], entry: re.Pattern[str], options: DiffOptions) -> str:
    names = ""
    if not options.ignores("aliases"):
        names = "".join(re.findall(ALIAS_PATTERN, holed))
    shape = tightened(expand(holed))
    if options.ignores("labels"):
        shape = entry.sub(ENTRY, shape)
    if options.ignores("dialects"):
        shape = respell_mlir_line(shape)
    return (without_layouts(shape) if options.ignore_layouts else shape) + names


def _token(token: str, expand: Callable[[str], str], entry: re.Pattern[str], options: DiffOptions) -> str:
    text = tightened(expand(token))
    if options.ignores("labels"):
        text = entry.sub(ENTRY, text)
    if options.ignores("dialects"):
        text = kind_of(respell_mlir_token(text))
    if options.ignore_layouts:
        text = without_layouts(text)
    return text if options.ignores("aliases") or token[0] != "#" else text + token
