"""A real launch that came with the upload, matched to the arguments that the compiler kept."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import LaunchArgument, RecordedLaunch
from app.launches.plan import MAX_BUFFER_BYTES, MAX_GRID, Argument, Reason
from app.launches.signature import is_unnamed, typed_scalar
from parsers.dtypes import item_bytes

_SOURCES = {
    "inductor": "From the call in Inductor's wrapper.",
    "capture": "From the captured launch.",
    "tritonparse": "From the launch in the TritonParse trace.",
}


@dataclass(frozen=True)
class RealLaunch:
    index: int | None = None
    reason: Reason = field(default_factory=lambda: Reason(basis="recorded", text=""))
    grid: tuple[int, ...] | None = None
    scalars: dict[int, int | float] = field(default_factory=dict)
    sizes: dict[int, int] = field(default_factory=dict)
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)  # of contiguous tensors


def real_launch(kernel: Kernel, arguments: Sequence[Argument], wanted: int | None) -> RealLaunch:
    """The launch with this index, or the first that fits the build. Empty if there is none."""
    launches = kernel.manifest.launches
    if wanted is not None and wanted >= len(launches):
        raise BadInputError(f"There is no recorded launch {wanted}: this kernel has {len(launches)}.")
    for index in range(len(launches)) if wanted is None else [wanted]:
        with suppress(BadInputError):  # a scalar that breaks a hint belongs to another build
            if matched := _match(launches[index].arguments, arguments):
                return _read(index, launches[index], matched, arguments)
    if wanted is not None:
        raise BadInputError(f"Recorded launch {wanted} does not fit this build's arguments.")
    return RealLaunch()


def _match(given: Sequence[LaunchArgument], arguments: Sequence[Argument]) -> dict[int, LaunchArgument]:
    by_name = {each.name: each for each in given if each.name}
    if by_name and not all(is_unnamed(each.name) for each in arguments):
        return {at: by_name[each.name] for at, each in enumerate(arguments) if each.name in by_name}
    # By order. Triton compiles in each integer that is 1, and constexprs usually come last.
    kept = [each for each in given if each.value != 1 or type(each.value) is not int]
    ordered = given if len(given) == len(arguments) else kept
    fits = len(ordered) >= len(arguments) and all(
        each.shape is None if argument.kind == "scalar" else each.value is None
        for each, argument in zip(ordered, arguments, strict=False)
    )
    return dict(enumerate(ordered[: len(arguments)])) if fits else {}


def _read(
    index: int, launch: RecordedLaunch, matched: dict[int, LaunchArgument], arguments: Sequence[Argument]
) -> RealLaunch:
    grid = launch.grid or ()
    valid = 0 < len(grid) <= 3 and all(0 < n <= limit for n, limit in zip(grid, MAX_GRID, strict=False))
    real = RealLaunch(index, Reason(basis="recorded", text=_SOURCES[launch.origin]), grid if valid else None)
    for position, given in matched.items():
        argument = arguments[position]
        if argument.kind == "scalar" and given.value is not None and math.isfinite(given.value):
            real.scalars[position] = typed_scalar(argument, given.value)
        elif argument.kind != "scalar" and given.shape is not None and argument.dtype:
            elements = math.prod(given.shape)
            steps = zip(given.shape, given.strides or (), strict=False)
            extent = 1 + sum((n - 1) * step for n, step in steps) if given.strides and elements else elements
            if 0 <= (size := extent * item_bytes(argument.dtype)) <= MAX_BUFFER_BYTES:
                real.sizes[position] = size
            if extent == elements and list(given.strides or ()) == sorted(given.strides or (), reverse=True):
                real.shapes[position] = given.shape
    return real
