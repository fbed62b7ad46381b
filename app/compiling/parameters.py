"""A Python kernel's parameters, with the types and values that a dump tells. Nothing is run."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import Field

from app.compiling.alignment import aligned
from app.compiling.guessing import guess_specialization, guess_types, guess_values
from app.compiling.heuristics import is_flag
from app.compiling.request import Constant
from app.compiling.stated import FileValues, last_name
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Record
from app.core.python_syntax import parse_module
from parsers.dtypes import signature_type
from parsers.mlir import Module, Op, Value, integer_of

FIRST_CONFIG = "the autotuner's first config"
_MAX_SOURCE_CHARACTERS = 4 << 20


class Parameter(Record):
    """It has a `type` or a `value`, or neither where nothing tells. `basis` says what told."""

    name: str
    is_constexpr: bool
    type: str | None = None
    value: str | None = None  # a Python expression
    basis: str | None = None
    default: str | None = None  # in the text
    guess: str | None = None  # a type or a value, from how the text uses it


class Function(Record):
    name: str
    line: int
    parameters: list[Parameter]
    options: dict[str, int] = Field(default_factory=dict)  # that its autotuner or its launch sets


def parse_python(text: str) -> ast.Module:
    """Raises SyntaxError."""
    if len(text) > _MAX_SOURCE_CHARACTERS:
        raise BadInputError(f"A Python file may have {_MAX_SOURCE_CHARACTERS:,} characters at most.")
    try:
        return parse_module(text)
    except (ValueError, RecursionError, MemoryError):
        raise BadInputError("The text cannot be read as Python.") from None


def is_tritons(path: str) -> bool:
    return "/triton/language/" in path or "/triton/experimental/" in path


def jitted_functions(tree: ast.Module) -> list[ast.FunctionDef]:
    def is_jit(decorator: ast.expr) -> bool:
        return last_name(decorator.func if isinstance(decorator, ast.Call) else decorator) == "jit"

    found = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return sorted(
        (each for each in found if any(map(is_jit, each.decorator_list))), key=lambda each: each.lineno
    )


def entry_name(kernel: Kernel) -> str:
    """A kernel can be given any name through `repr`, and capture knows its function's."""
    manifest = kernel.manifest
    return manifest.specialization.function if manifest.specialization else manifest.name


def entry_function(functions: list[ast.FunctionDef], entry_name: str) -> ast.FunctionDef | None:
    """The one that made the entry, or else the last that no other one calls."""
    named = [each for each in functions if entry_name == each.name or entry_name.startswith(each.name + "_")]
    if named:
        return max(named, key=lambda each: len(each.name))
    used = {node.id for each in functions for node in ast.walk(each) if isinstance(node, ast.Name)}
    return next((each for each in reversed(functions) if each.name not in used), None)


def describe_function(
    function: ast.FunctionDef,
    known: dict[str, Parameter],
    functions: Sequence[ast.FunctionDef] = (),
    file: FileValues | None = None,
) -> Function:
    """`functions` are those that it may call. `file` is left out for a dump, which may be of any config."""
    known = {each.name: each for each in _from_inductor(function, known)} | known  # for pasted text
    declared, guesses = _declarations(function), guess_types(function, functions)
    constexprs = [name for name, (is_constexpr, _) in declared.items() if is_constexpr]
    if file:
        guesses |= guess_specialization(function, guesses) | guess_values(function, constexprs, guesses)
        guesses |= {name: "False" for name, each in file.heuristics(function).items() if is_flag(each)}
    else:
        guesses |= dict.fromkeys(constexprs)
    config, launch = (file.first_config(function), file.launch(function)) if file else (None, None)
    parameters = []
    for name, (is_constexpr, default) in declared.items():
        parameter = Parameter(name=name, is_constexpr=is_constexpr, default=default)
        told = known.get(name)
        if told and (told.value is not None or not is_constexpr):
            found = told.model_dump(include={"type", "value", "basis"})
        elif config and is_constexpr and name in config.values:
            found = {"value": config.values[name], "basis": FIRST_CONFIG}
        elif launch and is_constexpr and name in launch.values:
            found = {"value": launch.values[name], "basis": f"the launch on line {launch.line}"}
        elif default is not None and (is_constexpr or default == "None"):
            found = {"value": default, "basis": "its default"}
        else:
            found = {"guess": guesses[name]}
        parameters.append(parameter.model_copy(update=found))
    options = stated.options if (stated := config or launch) else {}
    return Function(name=function.name, line=function.lineno, parameters=parameters, options=options)


def _declarations(function: ast.FunctionDef) -> dict[str, tuple[bool, str | None]]:
    """For each parameter, whether it is a constexpr, and its default."""
    arguments, written = function.args.args, map(ast.unparse, reversed(function.args.defaults))
    defaults = dict(zip(reversed(arguments), written, strict=False))
    return {each.arg: (_is_constexpr(each), defaults.get(each)) for each in arguments}


def still_known(
    kernel: Kernel, edited: ast.FunctionDef, file: FileValues | None = None
) -> dict[str, Parameter]:
    """An edit to a parameter's default or config, or one that takes `constexpr` off, outranks the dump."""
    own = _own_functions(kernel)
    function = entry_function(own, entry_name(kernel))
    before, now = _declarations(function) if function else {}, _declarations(edited)

    def is_restated(name: str) -> bool:
        is_constexpr, default = now[name]
        was_constexpr, old_default = before[name]
        has_value = is_constexpr or default == "None"
        return was_constexpr > is_constexpr or (has_value and default not in (None, old_default))

    restated = set(filter(is_restated, before.keys() & now.keys()))
    if file and function and (config := file.first_config(edited)):
        old = FileValues(own_tree(kernel)).first_config(function)
        restated |= {name for name, _ in config.values.items() - (old.values if old else {}).items()}
    return {name: each for name, each in known_parameters(kernel).items() if name not in restated}


def known_parameters(kernel: Kernel) -> dict[str, Parameter]:
    """What the kernel was compiled with, by name. Later kinds of evidence outrank earlier ones."""
    return kernel.memo("python parameters", lambda: _known_parameters(kernel))


def compiled_with(kernel: Kernel) -> dict[str, str]:
    """Each parameter's type or value as far as it is known, guesses too."""
    last = _from_request(kernel.manifest.metadata.get("python"), "")
    return {each.name: each.type or str(each.value) for each in (*known_parameters(kernel).values(), *last)}


def own_tree(kernel: Kernel) -> ast.Module:
    """Empty where its file is missing or invalid."""

    def read() -> ast.Module:
        with suppress(SyntaxError, BadInputError):
            return parse_python((kernel.source_text(0) if kernel.manifest.sources else None) or "")
        return ast.Module([], [])

    return kernel.memo("python tree", read)


def _own_functions(kernel: Kernel) -> list[ast.FunctionDef]:
    return kernel.memo("python functions", lambda: jitted_functions(own_tree(kernel)))


def _known_parameters(kernel: Kernel) -> dict[str, Parameter]:
    evidence = list(_from_request(kernel.manifest.metadata.get("python"), "the last compile"))
    if not evidence and (seen := kernel.manifest.specialization):
        evidence += _from_request({"signature": seen.types, "constexprs": seen.values}, "the captured launch")
    functions = [] if evidence else _own_functions(kernel)
    if function := entry_function(functions, kernel.manifest.name):
        modules = [kernel.mlir(stage) for stage in MLIR_STAGES if kernel.has(stage)]
        evidence += _from_launches(kernel, function)
        if modules and modules[0].entry:
            file = kernel.manifest.sources[0].path
            evidence += _from_shapes(modules[0], file, function)
            evidence += _from_entry(modules[0].entry, file, function, guess_types(function, functions))
        evidence += _from_metadata(kernel.manifest.metadata.get("constants"), function)
        evidence += _from_inductor(function, {each.name: each for each in evidence})
    guessed = guessed_parameters(kernel.manifest.metadata)  # and they stay guesses
    return {each.name: each for each in evidence if each.name not in guessed}


def _valued(name: str, value: Constant, basis: str) -> Parameter:
    return Parameter(name=name, is_constexpr=True, value=repr(value), basis=basis)


def _typed(name: str, kind: str, basis: str) -> Parameter:
    return Parameter(name=name, is_constexpr=False, type=kind, basis=basis)


def _is_constexpr(argument: ast.arg) -> bool:
    return last_name(argument.annotation) == "constexpr"


def guessed_parameters(metadata: dict[str, Any]) -> list[str]:
    """Those that the compile which made a kernel had to guess."""
    with suppress(KeyError, TypeError):
        return [str(name) for name in metadata["python"]["guessed"]]
    return []


def _from_request(recorded: Any, basis: str) -> Iterator[Parameter]:
    with suppress(AttributeError, KeyError, TypeError):
        for name, kind in recorded["signature"].items():
            yield _typed(name, str(kind), basis)
        for name, value in recorded["constexprs"].items():
            yield Parameter(name=name, is_constexpr=True, value=str(value), basis=basis)


def _from_launches(kernel: Kernel, function: ast.FunctionDef) -> Iterator[Parameter]:
    constexprs = {argument.arg for argument in function.args.args if _is_constexpr(argument)}
    for launch in kernel.manifest.launches[:1]:
        for argument in launch.arguments:
            if argument.name in constexprs and argument.value is not None:
                yield _valued(argument.name, argument.value, "a recorded launch")


def _from_metadata(constants: Any, function: ast.FunctionDef) -> Iterator[Parameter]:
    """2.1 and 2.2 record them by position."""
    for index, argument in enumerate(function.args.args):
        if isinstance(constants, dict) and isinstance(value := constants.get(str(index)), int | float):
            yield _valued(argument.arg, value, "the metadata")


def _from_entry(
    entry: Op, file: str, function: ast.FunctionDef, guesses: dict[str, str | None]
) -> Iterator[Parameter]:
    """An argument that was 1 or None at the launch is missing from the IR, so order alone may not tell."""
    names = [argument.arg for argument in function.args.args if not _is_constexpr(argument)]
    if suffix := re.fullmatch(rf"{re.escape(function.name)}_(\d[\dcde]*)", entry.symbol or ""):
        for index, argument in enumerate(function.args.args):  # 2.x marks a 1 as in `_0d1c`
            if re.search(rf"(?:^|[cde]|{index - 1}){index}c", suffix[1]) and argument.arg in names:
                names.remove(argument.arg)
                yield _valued(argument.arg, 1, "the entry's name")
    by_name: dict[str, Value | None]
    if any(value.source_name in names for value in entry.arguments):
        by_name = {value.source_name or "": value for value in reversed(entry.arguments)}
        if by_name.keys() <= set(names):  # else some are the parts of a tuple
            by_name = dict.fromkeys(names) | by_name
    else:
        by_name = aligned(names, entry.arguments, file, function, guesses)
    tested = {
        getattr(node.left, "id", None)
        for node in ast.walk(function)
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)
    }
    for name, value in by_name.items():
        if name in names and value is None:
            was_one = name not in tested and (guesses[name] or "").startswith("i")
            yield _valued(name, 1 if was_one else None, "its absence from the IR, and its use")
        elif name in names and value and (kind := _python_type(value)):
            yield _typed(name, kind, "the IR")


def _python_type(value: Value) -> str | None:
    kind = value.type
    if kind.kind == "tensordesc":
        block = re.search(r"((?:\d+x)+)([a-z]\w*)", kind.text)
        if block is None:
            return None
        return f"tensordesc<{signature_type(block[2])}[{block[1][:-1].replace('x', ',')}]>"
    element = kind.pointee or kind
    if element.kind != "scalar":
        return None
    divisor = integer_of(value.attributes.get("tt.divisibility"))
    hints = f":{divisor}" * bool(divisor) + ":small" * ("tt.pointer_range" in value.attributes)
    return "*" * (kind.kind == "pointer") + signature_type(element.text) + hints


def _from_shapes(module: Module, file: str, function: ast.FunctionDef) -> Iterator[Parameter]:
    """`tl.arange(0, BLOCK)` became a `tt.make_range` whose location is that line, and whose end is BLOCK."""
    constexprs = {argument.arg for argument in function.args.args if _is_constexpr(argument)}
    ends: dict[int, list[tuple[int, int]]] = {}
    for op in module.walk():
        end = op.integer("end") if op.kind == "tt.make_range" else None
        if end is not None and op.stack and op.stack[0].file == file:
            ends.setdefault(op.stack[0].line, []).append((op.stack[0].column or 0, end))
    calls: dict[int, list[ast.Call]] = {}
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and last_name(node.func) == "arange" and len(node.args) >= 2:
            calls.setdefault(node.args[1].lineno, []).append(node)
    for line, written in calls.items():
        made = sorted(set(ends.get(line, ())))
        if len(made) == len(written):  # else some were merged, and which is left cannot be told
            for call, (_, end) in zip(sorted(written, key=lambda each: each.col_offset), made, strict=True):
                if isinstance(call.args[1], ast.Name) and call.args[1].id in constexprs:
                    yield _valued(call.args[1].id, end, "the IR's shapes")


def _from_inductor(function: ast.FunctionDef, known: dict[str, Parameter]) -> Iterator[Parameter]:
    """Inductor writes `triton_meta={'signature': {...}, 'constants': {...}}` in a decorator."""
    names = [argument.arg for argument in function.args.args]
    for keyword in (each for call in function.decorator_list for each in getattr(call, "keywords", ())):
        if keyword.arg not in ("triton_meta", "meta") or not isinstance(keyword.value, ast.Dict):
            continue
        for key, node in zip(keyword.value.keys, keyword.value.values, strict=True):
            with suppress(ValueError, TypeError, AttributeError, IndexError, SyntaxError, RecursionError):
                for place, value in ast.literal_eval(node).items():
                    name = names[place] if isinstance(place, int) else str(place)
                    if last_name(key) == "constants":
                        yield _valued(name, value, "Inductor's source")
                    elif last_name(key) == "signature" and value != "constexpr":
                        hints = "".join(((name in known and known[name].type) or "").partition(":")[1:])
                        if name not in known or known[name].value is None:
                            yield _typed(name, f"{value}{hints}", "Inductor's source")
