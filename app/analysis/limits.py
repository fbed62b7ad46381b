"""Puts into words what keeps a global access from being wider."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from app.core.manifest import Record
from app.core.wording import plural
from app.evaluation.axes.bounds import Cause
from parsers.mlir import Value

LimitKind: TypeAlias = Literal[
    "mask", "alignment", "stride", "indirect", "arithmetic", "uniform", "layout", "transposed", "block-size"
]
Names: TypeAlias = Mapping[Value, str]

_HOW_HINTS_ARISE = "Triton notes of an argument only whether it is a multiple of 16."


class Limit(Record):
    kind: LimitKind
    message: str
    advice: str | None = None
    arguments: tuple[str, ...] = ()  # the kernel's arguments to blame
    line: int | None = None  # in TTGIR, where the cause comes in
    stride: int | None = None  # in elements; with `arguments`, what the stride is known to be a multiple of
    offset: int | None = None  # the constant that spoils an alignment


def mask_limit(causes: Sequence[Cause], names: Names, wanted: int) -> Limit:
    blamed, arguments = _blamed(causes, names)
    if arguments:
        message = f"The mask depends on {_listed(arguments)}, not known to be a multiple of {wanted}"
        advice = f"Pad the size to a multiple of 16, or mask only the last block. {_HOW_HINTS_ARISE}"
    elif blamed.kind == "constant":
        message = f"The mask depends on the constant {blamed.number}, which is not a multiple of {wanted}"
        advice = f"Pad the size to a multiple of {wanted}, or mask only the last block."
    elif blamed.op and blamed.op.has("compare"):
        message = "The mask is not of the form `index < bound`, with one bound for the whole block"
        advice = (
            f"Write it in that form, with a bound that is a multiple of {wanted}. "
            "If it does not guard against reading out of bounds, apply it with tl.where."
        )
    else:
        message = f"The mask depends on {_origin(blamed)}"
        advice = f"If it changes only every {wanted} elements, say so with tl.max_constancy."
    return Limit(
        kind="mask",
        message=f"{message}, so it may change inside a vector.",
        advice=advice,
        arguments=arguments,
        line=_line(blamed),
    )


def alignment_limit(causes: Sequence[Cause], names: Names, wanted: int, *, of_pointer: bool) -> Limit:
    """`of_pointer`: the base is no argument, so it may be the pointer itself that was loaded."""
    blamed, arguments = _blamed(causes, names)
    pointers = [cause for cause in causes if cause.value and cause.value.type.kind == "pointer"]
    if pointers:
        message = f"The address depends on {_listed(arguments)}, not known to be aligned to 16 bytes."
        advice = "Pass a tensor whose data starts on a 16-byte boundary; a slice may not."
    elif arguments:
        message = f"The address depends on {_listed(arguments)}, not known to be a multiple of {wanted}."
        advice = f"Pad it to a multiple of 16, or use tl.multiple_of on aligned offsets. {_HOW_HINTS_ARISE}"
    elif blamed.kind == "loaded" and of_pointer:
        message = "The pointer is a loaded value, so it may not be aligned."
        advice = "If it is on a 16-byte boundary, say so with tl.multiple_of(pointer, 16)."
    elif blamed.kind == "constant":
        message = f"The address depends on the constant {blamed.number}, which is not a multiple of {wanted}."
        advice = f"Pad the row length or offset to a multiple of {wanted}."
        return Limit(
            kind="alignment", message=message, advice=advice, line=_line(blamed), offset=blamed.number
        )
    else:
        message = f"The address depends on {_origin(blamed)}, so it may not be aligned."
        advice = f"If the offsets start at a multiple of {wanted}, say so with tl.multiple_of."
    return Limit(kind="alignment", message=message, advice=advice, arguments=arguments, line=_line(blamed))


def contiguity_limits(dimensions: Sequence[Sequence[Cause]], names: Names, wanted: int) -> list[Limit]:
    """Why neighbours are not known to be neighbours in memory, given the causes along each dimension."""
    varying = [causes for causes in dimensions if causes and causes[0].kind != "uniform"]
    # All dimensions but one are meant to have a stride, so any other cause is the one that matters.
    others = [causes for causes in varying if causes[0].kind != "stride"]
    if varying and not others:
        return [_stride_limit([causes[0] for causes in varying], names)]
    limits = (_broken_run(causes, names, wanted) for causes in others or [[Cause("uniform")]])
    return list(dict.fromkeys(limits))


def _broken_run(causes: Sequence[Cause], names: Names, wanted: int) -> Limit:
    cause = causes[0]
    if cause.kind == "uniform":
        return Limit(kind="uniform", message="Neighbouring elements have the same address.")
    if cause.kind == "loaded":
        message = "The addresses come from loaded values, so each element is fetched by itself."
        return Limit(kind="indirect", message=message, line=_line(cause))
    blamed, arguments = _blamed(causes, names)
    advice = f"If they run in aligned groups of {wanted}, say so with tl.max_contiguous and tl.multiple_of."
    if arguments:
        message = f"The index wraps at {_listed(arguments)}, not known to be a multiple of {wanted}."
        return Limit(
            kind="alignment", message=message, advice=advice, arguments=arguments, line=_line(blamed)
        )
    message = f"The addresses depend on {_origin(blamed)}, and are not known to be consecutive."
    return Limit(kind="arithmetic", message=message, advice=advice, line=_line(blamed))


def _stride_limit(strides: Sequence[Cause], names: Names) -> Limit:
    strides = list({(cause.value, cause.number): cause for cause in strides}.values())
    if backward := next((cause for cause in strides if cause.number == -1 and not cause.value), None):
        return Limit(
            kind="stride",
            message="The addresses count downward, and only rising ones are joined into vectors.",
            advice="Use rising addresses, and reverse the values with tl.flip.",
            line=_line(backward),
            stride=1,
        )
    arguments = tuple(names.get(cause.value, cause.value.name) for cause in strides if cause.value)
    distances = [
        f"`{names.get(cause.value, cause.value.name)}`"
        + f" (a multiple of {cause.number})" * (cause.number != 1)
        if cause.value
        else str(cause.number)
        for cause in strides
    ]
    advice = "Let the block run along the tensor's contiguous dimension, or make a contiguous copy."
    if arguments:
        advice += " Triton compiles in a stride of 1, so this build was for another, or was not specialized."
    return Limit(
        kind="stride",
        message=f"Neighbours in the block are {' or '.join(distances)} elements apart in memory.",
        advice=advice,
        arguments=arguments if len(arguments) == len(strides) else (),
        line=_line(strides[0]),
        stride=min(abs(cause.number or 1) for cause in strides),
    )


def layout_limit(run: int) -> Limit:
    return Limit(
        kind="layout",
        message=f"The layout gives each thread runs of only {_elements(run)} along the contiguous dimension.",
        advice="Try a block that is longer there, or fewer warps. In Gluon, raise size_per_thread there.",
    )


def transposing_copy_limit() -> Limit:
    return Limit(
        kind="transposed",
        message="It lands in shared memory that runs along another dimension, so it moves single elements.",
        advice="Make the tensor contiguous along that dimension. For an f32 dot on sm_90 or sm_100, it is K.",
    )


def block_size_limit(held: int, extent: int) -> Limit:
    if extent < held:
        return Limit(kind="block-size", message=f"The block is only {_elements(extent)} wide.")
    message = f"The block is so small that each thread has only {_elements(held)}."
    return Limit(kind="block-size", message=message, advice="Use a larger block or fewer warps.")


def _blamed(causes: Sequence[Cause], names: Names) -> tuple[Cause, tuple[str, ...]]:
    """The cause that a user can best act on, and all the arguments among the causes."""
    ranking = ("argument", "loaded", "constant", "operation", "stride", "program", "range", "uniform")
    best = min(causes, key=lambda cause: ranking.index(cause.kind), default=Cause("operation"))
    named = (names.get(cause.value) for cause in causes if cause.kind == "argument" and cause.value)
    return best, tuple(dict.fromkeys(filter(None, named)))


def _origin(cause: Cause) -> str:
    if cause.kind == "loaded":
        return "loaded values"
    if cause.kind == "program":
        return "the program id"
    if cause.kind == "constant":
        return f"a division by {cause.number}"
    if cause.op is None:
        return "a value that the compiler knows nothing about"
    spelled = cause.op.row.python if cause.op.has("elementwise") and not cause.op.has("compare") else ()
    return f"the result of `{spelled[0] if spelled else cause.op.name}`"


def _line(cause: Cause) -> int | None:
    return cause.op.line if cause.op else cause.value.line if cause.value else None


def _listed(names: Sequence[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)


def _elements(count: int) -> str:
    return f"{count} {plural(count, 'element')}"
