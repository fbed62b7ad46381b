"""The recipe for a compile that starts from Python."""

import re
from dataclasses import replace
from typing import Any

from app.compiling.consequences import HOOKS, Consequences, literal_of
from app.compiling.diagnostics import CompileError
from app.compiling.edited_globals import Globals, still_true
from app.compiling.heuristics import UNREAD
from app.compiling.kept_launches import kept_launches
from app.compiling.parameters import (
    FIRST_CONFIG,
    Function,
    compiled_with,
    describe_function,
    entry_function,
    entry_name,
    guessed_parameters,
    is_tritons,
    jitted_functions,
    parse_python,
    still_known,
)
from app.compiling.recipe import Recipe, default_target, inherited_options, recipe_for
from app.compiling.request import CompileRequest
from app.compiling.stated import FileValues
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Constants, Diagnostic, Record
from app.ingest.constants import plain_values
from parsers.dtypes import DTYPES, dtype_named

NEW_FILE = "kernel.py"
_TYPE = re.compile(
    r"(?P<before>\*k?|tensordesc<|)(?P<element>[\w.]+)(?P<after>(\[[\w\[\]<>,]+)?(:\d{1,8})?(:small)?)"
)
_NON_FINITE = re.compile(r"float\('(-?inf|nan)'\)")
_OTHER_TYPE = re.compile(r"(nvTmaDesc|constexpr|\*?k?(u1|B)|\[[\w\[\]*<>,]+)(:\d{1,8})?(:small)?")


class PythonForm(Record):
    """The jitted functions of a text, and which of them is taken as the kernel."""

    functions: list[Function]
    function: str | None


def python_form(kernel: Kernel, text: str) -> PythonForm:
    try:
        tree = parse_python(text)
    except SyntaxError as error:
        raise _syntax_error(error) from None
    functions = jitted_functions(tree)
    is_dump = kernel.manifest.stages and not kernel.manifest.origin
    file = None if is_dump else FileValues(tree)
    entry = entry_function(functions, entry_name(kernel))
    try:
        known = still_known(kernel, entry, file) if entry else {}
        described = [
            describe_function(each, known if each is entry else {}, functions, file) for each in functions
        ]
    except RecursionError:
        raise BadInputError("A parameter's default is nested too deeply.") from None
    return PythonForm(functions=described, function=entry.name if entry else None)


def python_recipe(kernel: Kernel, request: CompileRequest) -> Recipe:
    sources = kernel.manifest.sources
    labels = [source.path for source in sources] or [NEW_FILE]
    own = {source.path: kernel.source_text(index) for index, source in enumerate(sources)}
    edits = _edits(request, labels, own)
    texts = own | {label: new for label, (_, new) in edits.items()}
    main = texts.get(labels[0])
    if main is None:
        raise BadInputError("This kernel's Python file is missing. Attach it, or send it as `text`.")
    form = python_form(kernel, main)
    function = next(
        (each for each in form.functions if each.name == (request.function or form.function)), None
    )
    if function is None:
        named = f" named {request.function}" if request.function else ""
        raise BadInputError(f"The text has no @triton.jit function{named}.")
    modules = {
        path: text for path, text in texts.items() if text and path != labels[0] and not is_tritons(path)
    }
    if idle := sorted(edits.keys() - {labels[0], *modules}):
        raise BadInputError(f"{idle[0]} is part of Triton, so an edit to it would have no effect.")
    may_guess = request.guess or bool(guessed_parameters(kernel.manifest.metadata))
    is_own = function.name == form.function
    before = compiled_with(kernel) if is_own else {}
    inherited = inherited_options(kernel, default_target(kernel)) if kernel.stages else function.options
    follow = Consequences(kernel, function, request, inherited)
    follow.tie_namesakes()
    follow.follow_hooks(parse_python(main), _arguments(function, follow.request, may_guess), before)
    python: dict[str, Any] = {"file": labels[0], "text": main, "modules": modules}
    python |= _arguments(function, follow.request, may_guess)
    python["constants"] = _constants(function, python["constexprs"])
    python["globals"] = _globals(kernel, {labels[0]: main, **modules}, edits)
    recipe = recipe_for(kernel, follow.request, "python", main, bool(edits))
    # A config's options were chosen for its own tiles.
    is_configured = all(
        str(python["constexprs"].get(each.name)) == each.value
        for each in function.parameters
        if each.basis == FIRST_CONFIG and each.name not in function.options
    )
    names = [each.name for each in function.parameters]
    options = {name: value for name, value in function.options.items() if is_configured or name in names}
    unsettled = {*names, *inherited, *HOOKS} - follow.stated
    return replace(
        recipe,
        name=function.name,
        python=python,
        options=({} if kernel.stages else options) | recipe.options,
        warnings={name: text for name, text in recipe.warnings.items() if name in unsettled}
        | follow.warnings,
        notices=tuple(follow.notices),
        launches=kept_launches(kernel, names, python, before, edits) if is_own else (),
    )


def _edits(
    request: CompileRequest, labels: list[str], own: dict[str, str | None]
) -> dict[str, tuple[str, str]]:
    """The old and the new text of each file that the request changes."""
    sent = (request.texts or {}) | ({} if request.text is None else {request.file or 0: request.text})
    if (last := max([request.file or 0, *sent])) >= len(labels):
        raise BadInputError(f"This kernel has no source {last}.")
    given = {labels[index]: text for index, text in sent.items()}
    return {label: (own.get(label) or "", text) for label, text in given.items() if text != own.get(label)}


def _arguments(function: Function, request: CompileRequest, may_guess: bool) -> dict[str, Any]:
    types, values = request.signature or {}, request.constexprs or {}
    if unknown := sorted({*types, *values} - {each.name for each in function.parameters}):
        raise BadInputError(f"{function.name} has no parameter {', '.join(unknown)}.")
    signature, constexprs, changes, missing, guessed, configured = {}, {}, [], [], [], []
    for each in function.parameters:
        before = each.type or each.value
        is_value = each.is_constexpr or each.guess == "1"
        now: object
        if each.name in values or (each.name not in types and each.value is not None):
            now = constexprs[each.name] = values.get(each.name, each.value)
            configured += [each.name] * (each.basis == FIRST_CONFIG and str(now) == each.value)
        elif not each.is_constexpr and (kind := types.get(each.name, each.type)):
            now = signature[each.name] = kind if kind == each.type else _spelled(each.name, kind)
        elif may_guess and each.guess and not (each.is_constexpr and each.name in types):
            now = (constexprs if is_value else signature)[each.name] = each.guess
            guessed.append(each.name)
        else:
            like = f" (such as {each.guess})" if each.guess else ""
            missing.append(f"{each.name} needs a {'value' if is_value else 'type'}{like}")
            continue
        if before is not None and str(now) != before:
            changes.append(f"{each.name} {before} to {now}")
    if missing:
        raise BadInputError(f"{function.name} cannot be compiled yet: {', '.join(missing)}.")
    return {
        "function": function.name,
        "signature": signature,
        "constexprs": constexprs,
        "changes": changes,
        "guessed": guessed,
        "configured": configured,
    }


def _globals(kernel: Kernel, texts: dict[str, str], edits: dict[str, tuple[str, str]]) -> Globals:
    """Those that capture recorded, and that the edits leave as they were."""
    recorded = kernel.manifest.specialization.globals if kernel.manifest.specialization else {}
    if not edits or not recorded:
        return recorded
    try:
        return still_true(recorded, texts, {label: old for label, (old, _) in edits.items()})
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}  # the compile then says which file cannot be read, and where


def _constants(function: Function, given: dict[str, Any]) -> Constants:
    """An expression that is no literal stands as it was written."""

    def value_of(written: Any) -> Any:
        if (value := literal_of(written)) is UNREAD:
            return non_finite[1] if (non_finite := _NON_FINITE.fullmatch(written)) else written
        return value if isinstance(value, int | float | str | None) else written

    return plain_values(
        {each.name: value_of(given[each.name]) for each in function.parameters if each.is_constexpr}
    )


def _spelled(name: str, kind: str) -> str:
    """A type as Triton spells it: `*fp32` for `*f32`."""
    written = "".join(kind.split())
    parts = _TYPE.fullmatch(written)
    if parts and (dtype := dtype_named(parts["element"])):
        return parts["before"] + DTYPES[dtype].triton + parts["after"]
    if _OTHER_TYPE.fullmatch(written):
        return kind.strip()
    elements = ", ".join(row.triton for row in DTYPES.values())
    raise BadInputError(
        f"{name} has the type {kind!r}, which Triton does not know. Write one of {elements}, "
        "with * before it for a pointer, and :16 after it for a multiple of 16."
    )


def _syntax_error(error: SyntaxError) -> CompileError:
    message = f"{type(error).__name__}: {error.msg}"
    diagnostic = Diagnostic(message=message, stage="python", line=error.lineno, column=error.offset)
    return CompileError(f"Line {error.lineno}: {message}", (diagnostic,))
