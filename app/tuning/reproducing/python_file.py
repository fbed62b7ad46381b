"""A kernel's Python as one file that stands alone, with the arguments that give the very same build."""

import ast
import re
from dataclasses import dataclass

from app.compiling import CompileRequest, compile_kernel
from app.compiling.disagreement import first_difference
from app.compiling.parameters import parse_python
from app.compiling.python_recipe import python_recipe
from app.compiling.toolchains import Toolchain
from app.compiling.worker import modules
from app.core.blobs import digest_of
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Source
from app.core.progress import Progress
from app.core.python_syntax import parse_expression, parse_module
from app.core.settings import Settings
from app.tuning.reproducing.scripts import literal
from parsers.release import Quirk

_LIBRARIES = ("__future__", "math", "typing", "triton", "torch")
_IMPORTED = re.compile(r"imported\('([\w.]+)'\)(?:\.(\w+))?")
_VALUE_PARTS = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.USub, ast.Name, ast.Attribute, ast.Load)


@dataclass(frozen=True)
class PythonFile:
    text: str
    function: str
    signature: dict[str, str]
    constants: dict[str, str]  # as the script spells them
    divisors: dict[str, int]


def _plain_value(name: str, written: object) -> ast.expr:
    """A dump's metadata gives values as Python, of which only data and plain names may reach a script."""
    try:
        value = parse_expression(written if isinstance(written, str) else literal(written))
    except (SyntaxError, ValueError):
        value = None
    is_infinite = value and ast.unparse(value) in ("float('inf')", "float('-inf')", "float('nan')")
    if value is None or not (is_infinite or all(isinstance(each, _VALUE_PARTS) for each in ast.walk(value))):
        raise BadInputError(f"The value of {name} is more than data.")
    return value


def _in_script(value: ast.expr) -> str:
    for node in ast.walk(value):
        if isinstance(node, ast.Name) and node.id not in ("tl", "float"):
            node.id = f"source.{node.id}"
    return ast.unparse(value)


def _setting(name: str, recorded: str) -> ast.stmt | None:
    """The statement that gives a global its recorded value, if that is data or a part of a library."""
    if not name.isidentifier():
        return None
    if found := _IMPORTED.fullmatch(recorded):
        alias = "" if name == (found[2] or found[1]) else f" as {name}"
        words = f"from {found[1]} import {found[2]}" if found[2] else f"import {found[1]}"
        return parse_python(words + alias).body[0]
    value = parse_expression(recorded)
    return parse_python(f"{name} = {ast.unparse(value)}").body[0] if _is_data(value) else None


def _alone(text: str, names: set[str], recorded: dict[str, str]) -> str:
    """The statements that these names rest on, and no launch, test or autotuner."""
    # Capture knows the values that the program had, whatever they were computed from.
    known = {name: each for name, value in recorded.items() if (each := _setting(name, value))}
    written = modules.one_name_each(modules.without_tuners(parse_python(text)))
    statements = [
        *(each for each in written if getattr(each, "module", None) == "__future__"),
        *sorted(known.values(), key=lambda each: isinstance(each, ast.Assign)),
        *(each for each in written if not modules.names_set(each) & {*known, "annotations"}),
    ]
    needed = modules.needed_statements(statements, {*names, "annotations"})
    lines, parts = text.split("\n"), []
    for statement in (statements[at] for at in sorted(needed)):
        if isinstance(statement, ast.FunctionDef) and statement.decorator_list:
            first = statement.decorator_list[0].lineno
            parts.append("\n\n" + "\n".join(lines[first - 1 : statement.end_lineno]) + "\n\n")
        elif _is_library(statement) or _is_data(getattr(statement, "value", None)):
            parts.append(ast.unparse(statement))
        else:
            line = ast.unparse(statement).partition("\n")[0][:100]
            raise BadInputError(f"It does not stand alone, since it needs `{line}`.")
    return "\n".join(parts).replace("\n\n\n\n\n", "\n\n\n").strip() + "\n"


def _is_library(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return not statement.level and (statement.module or "").partition(".")[0] in _LIBRARIES
    return isinstance(statement, ast.Import) and statement.names[0].name.partition(".")[0] in _LIBRARIES


def _is_data(value: ast.expr | None) -> bool:
    """It calls nothing but tl.constexpr, so it is the same on every machine."""
    calls = (
        (ast.unparse(each.func) for each in ast.walk(value) if isinstance(each, ast.Call)) if value else ()
    )
    return value is not None and all(each.rpartition(".")[2] in ("constexpr", "float") for each in calls)


def python_file(kernel: Kernel, toolchain: Toolchain, settings: Settings, progress: Progress) -> PythonFile:
    """Runs the file. Raises BadInputError, with the reason, unless it compiles to the kernel's own code."""
    if Quirk.SOURCE_WITHOUT_PATHS.holds(toolchain.release):
        raise BadInputError("A script from Python needs Triton 3.3 or later.")
    if not kernel.has("ttir"):
        raise BadInputError("There is no TTIR to hold it against.")
    given = python_recipe(kernel, CompileRequest(stage="python")).python or {}
    values = {name: _plain_value(name, written) for name, written in given["constexprs"].items()}
    names = {given["function"]}.union(*map(modules.names_read, values.values()))
    try:
        text = _alone(given["text"], names, given["globals"].get(given["file"], {}))
    except (SyntaxError, ValueError):
        raise BadInputError("The values that were recorded for its globals cannot be read.") from None
    function = next(
        (each for each in parse_module(text).body if getattr(each, "name", "") == given["function"]), None
    )
    if not isinstance(function, ast.FunctionDef):
        raise BadInputError("Its function is not at the top level of its file.")
    if any(":small" in kind for kind in given["signature"].values()):
        raise BadInputError("It was compiled for buffers below 2 GiB.")

    # Inductor's helpers come from PyTorch, which the compile worker lacks. No other file may be needed.
    helpers = [each for each in kernel.manifest.sources if each.path.endswith("triton_helpers.py")]
    digest = digest_of(text.encode())
    fields = {"sources": (Source(path="kernel.py", digest=digest), *helpers), "specialization": None}
    alone = Kernel(
        kernel.manifest.model_copy(update=fields),
        lambda wanted: text.encode() if wanted == digest else kernel.read_blob(wanted),
    )
    request = {key: given[key] for key in ("function", "signature", "constexprs")}
    rebuilt = compile_kernel(
        alone, CompileRequest(stage="python", toolchain=toolchain.name, **request), settings, progress
    )
    # Later stages differ in the file and line that a device assert reports.
    if found := first_difference(kernel, {"ttir": rebuilt.text("ttir"), "ttgir": rebuilt.text("ttgir")}):
        raise BadInputError(f"With Triton {toolchain.version} it gives another {found[0]} ({found[1]}).")

    kinds = {name: kind.partition(":") for name, kind in given["signature"].items()}
    parameters = [each.arg for each in function.args.args]
    return PythonFile(
        text,
        function.name,
        {name: kinds[name][0] if name in kinds else "constexpr" for name in parameters},
        {name: _in_script(value) for name, value in values.items()},
        {name: int(hint) for name, (_, _, hint) in kinds.items() if hint.isdigit()},
    )
