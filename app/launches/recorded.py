"""A real launch that came with the upload, matched to the arguments that the compiler kept."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from app.core.blobs import Digest
from app.core.declarations import declared_parameters
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import LaunchArgument
from app.launches.plan import MAX_BUFFER_BYTES, MAX_GRID, Argument, Reason
from app.launches.signature import (
    DESCRIPTOR_FLAGS,
    NAN_PADDING,
    TF32_ROUNDING,
    descriptor_parts,
    is_unnamed,
    typed_scalar,
)
from parsers.dtypes import is_float, item_bytes
from parsers.release import Quirk

_SOURCES = {
    "inductor": "From the call in Inductor's wrapper.",
    "capture": "From the captured launch.",
    "tritonparse": "From the launch in the TritonParse trace.",
}
_INHERITED = "It is the parent's: this build was compiled from that one."
_MOST_NAMED = 8


@dataclass(frozen=True)
class RealLaunch:
    index: int | None = None
    reason: Reason = field(default_factory=lambda: Reason(basis="recorded", text=""))
    grid: tuple[int, ...] | None = None
    scalars: dict[int, int | float] = field(default_factory=dict)
    sizes: dict[int, int] = field(default_factory=dict)
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)  # of contiguous tensors
    flags: dict[int, dict[str, int]] = field(default_factory=dict)  # of descriptors, as far as recorded
    contents: dict[int, Digest] = field(default_factory=dict)  # of the tensors that capture kept
    missing: tuple[str, ...] = ()  # what the kernel takes and the record does not give


@dataclass(frozen=True)
class _Match:
    given: LaunchArgument
    parts: Sequence[str] = ()  # of a descriptor: what the arguments after it hold


def real_launch(kernel: Kernel, arguments: Sequence[Argument], wanted: int | None) -> RealLaunch:
    """The launch with this index, or the first of the fullest that fit the build. Empty if there is none."""
    launches = kernel.manifest.launches
    if wanted is not None and wanted >= len(launches):
        raise BadInputError(f"There is no recorded launch {wanted}: this kernel has {len(launches)}.")
    fitting = []
    for index in range(len(launches)) if wanted is None else [wanted]:
        with suppress(BadInputError):  # a scalar that breaks a hint belongs to another build
            if matched := _match(kernel, launches[index].arguments, arguments):
                fitting.append(_read(kernel, index, matched, arguments))
    if wanted is not None and not fitting:
        raise BadInputError(f"Recorded launch {wanted} does not fit this build's arguments.")
    return min(fitting, key=lambda real: len(real.missing), default=RealLaunch())


def _match(
    kernel: Kernel, given: Sequence[LaunchArgument], arguments: Sequence[Argument]
) -> dict[int, _Match]:
    declared, by_name = declared_parameters(kernel), {each.name: each for each in given if each.name}
    passed = list(_leaves(each for each in given if not declared.get(each.name or "")))
    # Where nothing tells which are constexprs, they are taken to come last.
    is_told = bool(by_name and declared) or any(each.compiled_in for each in given)
    by_order = _by_order(passed, dict(enumerate(arguments)), may_have_more=not is_told)
    if not by_name or all(is_unnamed(each.name.partition(".")[0]) for each in arguments):
        return by_order
    groups: dict[str, dict[int, Argument]] = {}
    for position, argument in enumerate(arguments):
        # The parts of a tuple or a descriptor are `t.0` and `t.1`, or in earlier releases `t` and `t_4`.
        name = argument.name.partition(".")[0]
        groups.setdefault(name if name in by_name else re.sub(r"_\d+$", "", name), {})[position] = argument
    matched = {}
    for name in groups.keys() & by_name.keys():
        group, whole = groups[name], by_name[name]
        if len(group) == 1 and whole.members is None:
            matched[min(group)] = _Match(whole)
        elif members := _by_order(list(_leaves([whole])), group, may_have_more=False):
            matched |= members
        elif len(group) == 1:  # the names are Python's, whose count fits only by chance
            return by_order
    return matched


def _leaves(given: Iterable[LaunchArgument]) -> Iterator[LaunchArgument]:
    for each in given:
        if not each.compiled_in:
            yield from [each] if each.members is None else _leaves(each.members)


def _by_order(
    given: list[LaunchArgument], group: dict[int, Argument], may_have_more: bool
) -> dict[int, _Match]:
    """A record may not say what was compiled in. Triton does that to each integer that is 1, and to None."""
    not_ones = [each for each in given if each.value != 1 or type(each.value) is not int]
    stated = [[each for each in some if _is_stated(each)] for some in (given, not_ones)]
    for candidates in (given, not_ones, *([] if may_have_more else stated)):
        if len(matched := _pair(candidates, group)) == len(candidates):
            return matched
    return _pair(not_ones, group) if may_have_more else {}


def _is_stated(given: LaunchArgument) -> bool:
    return given.value is not None or given.shape is not None


def _pair(given: Sequence[LaunchArgument], group: dict[int, Argument]) -> dict[int, _Match]:
    """Each argument of the group with the next of those given. Empty unless all get one of their kind."""
    positions, arguments = list(group), list(group.values())
    matched, at = {}, 0
    for each, following in zip(given, [*given[1:], None], strict=False):
        if at == len(arguments):
            break
        if (each.shape if arguments[at].kind == "scalar" else each.value) is not None:
            return {}
        # Not every record marks its descriptors. A plain tensor would leave these scalars to the next one.
        is_plain = each.padding is None and following is not None and following.shape is None
        parts = [] if is_plain and arguments[at].kind == "pointer" else descriptor_parts(arguments, at)
        matched[positions[at]] = _Match(each, parts)
        at += 1 + len(parts)
    return matched if at == len(arguments) else {}


def _read(
    kernel: Kernel, index: int, matched: dict[int, _Match], arguments: Sequence[Argument]
) -> RealLaunch:
    launch = kernel.manifest.launches[index]
    grid = launch.grid or ()
    valid = 0 < len(grid) <= 3 and all(0 < n <= limit for n, limit in zip(grid, MAX_GRID, strict=False))
    real = RealLaunch(index, grid=grid if valid else None)
    for position, match in matched.items():
        argument, given = arguments[position], match.given
        if argument.kind == "scalar" and given.value is not None:
            real.scalars[position] = typed_scalar(argument, given.value)
        elif argument.kind != "scalar" and given.shape is not None and argument.dtype:
            elements = math.prod(given.shape)
            steps = list(zip(given.shape, given.strides or (), strict=False))
            extent = 1 + sum((n - 1) * step for n, step in steps) if given.strides and elements else elements
            # Inductor's view of padded rows lies in a buffer that has the last row's padding too.
            padded = [n * step for n, step in steps if n > 1 and elements and launch.origin == "inductor"]
            if 0 <= (size := max([extent, *padded]) * item_bytes(argument.dtype)) <= MAX_BUFFER_BYTES:
                real.sizes[position] = size
            if extent == elements and list(given.strides or ()) == sorted(given.strides or (), reverse=True):
                real.shapes[position] = given.shape
        if argument.kind != "scalar" and given.contents:
            real.contents[position] = given.contents
        if match.parts and given.shape is not None:
            real.flags[position] = _flags(kernel, argument, given)
            real.scalars.update(_parts(match, real.flags[position], arguments, position + 1))
    missing = tuple(_missing(real, matched, arguments))
    inherited = [_INHERITED] * (kernel.manifest.origin is not None)
    text = " ".join([_SOURCES[launch.origin], *inherited, *_remarks(real.flags, missing, arguments)])
    return replace(real, reason=Reason(basis="recorded", text=text), missing=missing)


def _remarks(
    flags: dict[int, dict[str, int]], missing: Sequence[str], arguments: Sequence[Argument]
) -> Iterator[str]:
    for position, known in flags.items():
        if arguments[position].kind == "descriptor":  # a lowered one shows its flags as scalars
            yield from (
                f"{arguments[position].name} {DESCRIPTOR_FLAGS[flag]}." for flag in known if known[flag]
            )
    if missing:
        more = len(missing) - _MOST_NAMED
        yield f"It does not give {', '.join(missing[:_MOST_NAMED])}{f' and {more} more' * (more > 0)}."


def _flags(kernel: Kernel, argument: Argument, given: LaunchArgument) -> dict[str, int]:
    """One that this release or this element type does not allow needs no record."""
    dtype, newest = argument.dtype or "float32", kernel.release.newest
    flags = {}
    if given.padding or not is_float(dtype) or Quirk.NO_NAN_PADDING.holds(newest):
        flags[NAN_PADDING] = int(given.padding == "nan")
    if given.round_f32_to_tf32 is not None or dtype != "float32" or Quirk.NO_TF32_ROUNDING.holds(newest):
        flags[TF32_ROUNDING] = int(bool(given.round_f32_to_tf32))
    return flags


def _parts(
    match: _Match, flags: dict[str, int], arguments: Sequence[Argument], first: int
) -> dict[int, int | float]:
    extents = {
        f"{kind}.{axis}": value
        for kind, values in (("shape", match.given.shape), ("stride", match.given.strides))
        for axis, value in enumerate(values or ())
    }
    if not extents.keys() <= set(match.parts):
        raise BadInputError("The recorded descriptor has another rank.")
    known = extents | flags
    # When Triton 3.4 lowers a descriptor, the hints of later arguments land on its parts.
    return {
        at: typed_scalar(arguments[at].model_copy(update={"divisibility": 1}), known[part])
        for at, part in enumerate(match.parts, first)
        if part in known
    }


def _missing(real: RealLaunch, matched: dict[int, _Match], arguments: Sequence[Argument]) -> Iterator[str]:
    for position, argument in enumerate(arguments):
        has_shape = position in matched and matched[position].given.shape is not None
        if position not in real.scalars if argument.kind == "scalar" else not has_shape:
            yield argument.name
        elif argument.kind == "descriptor":
            known = real.flags.get(position, {})
            yield from (f"{argument.name}.{flag}" for flag in DESCRIPTOR_FLAGS if flag not in known)
