"""A plan's arguments as the parameters of one binary, packed as Triton's launcher packs them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.launches import LaunchPlan
from app.launches.plan import Argument
from app.launches.recorded import real_launch
from app.launches.signature import DESCRIPTOR_FLAGS, descriptor_parts, ir_arguments, typed_scalar
from app.running.tasks import PackedArgument
from app.running.tensor_maps import compiled_descriptors, tensor_map
from parsers.dtypes import numpy_dtype

Flags: TypeAlias = Mapping[str, Mapping[str, int]]  # for each descriptor, by its name

_SCRATCH_POINTERS = 2


def descriptor_flags(kernel: Kernel, plan: LaunchPlan, given: Mapping[str, int | float | None]) -> Flags:
    """Each descriptor's padding and rounding: as given, else as recorded. The plan has a lowered one's."""
    names = {at: each.name for at, each in enumerate(plan.arguments) if each.kind == "descriptor"}
    recorded = real_launch(kernel, plan.arguments, plan.recorded_launch).flags if names else {}
    flags = {name: dict(recorded.get(position, {})) for position, name in names.items()}
    for name, flag in itertools.product(flags, DESCRIPTOR_FLAGS):
        argument = Argument(name=f"{name}.{flag}", kind="scalar", dtype="bool")
        if (value := given.get(argument.name)) is not None:
            flags[name][flag] = int(typed_scalar(argument, value))
    for whole, parts in _with_parts(plan.arguments):
        if own := {part: int(plan.passed(each.name)) for part, each in parts if part in DESCRIPTOR_FLAGS}:
            flags[whole.name] = own
    return flags


def as_passed(argument: Argument, value: int | float) -> NDArray[Any]:
    dtype = numpy_dtype(argument.dtype or "int64")
    with np.errstate(over="ignore"):
        if argument.dtype == "bfloat16":  # Triton's launcher cuts off the low half, and does not round
            return np.frombuffer(np.float32(value).tobytes()[2:], dtype)
        return np.array(value).astype(dtype)


def _scalar(argument: Argument, value: int | float) -> PackedArgument:
    return PackedArgument(hex=as_passed(argument, value).tobytes().hex())


def _with_parts(arguments: Sequence[Argument]) -> list[tuple[Argument, list[tuple[str, Argument]]]]:
    """Each argument, with those after it that belong to it if it is a descriptor."""
    wholes, position = [], 0
    while position < len(arguments):
        parts = descriptor_parts(arguments, position)
        wholes.append((arguments[position], list(zip(parts, arguments[position + 1 :], strict=False))))
        position += 1 + len(parts)
    return wholes


def _taken_by(build: Kernel, plan: LaunchPlan) -> Sequence[Argument]:
    """A build for another GPU or by another release may take the plan's descriptors in another form."""
    entry = build.mlir("ttgir").entry if build.has("ttgir") and plan.stage != "ptx" else None
    own = ir_arguments(build, entry) if entry else plan.arguments
    arguments = own if len(_with_parts(own)) == len(_with_parts(plan.arguments)) else plan.arguments
    function = build.ptx().entry if build.has("ptx") else None
    if function and not 0 <= len(function.parameters) - len(arguments) <= _SCRATCH_POINTERS:
        raise BadInputError(
            f"The PTX takes {len(function.parameters)} parameters, which does not fit the "
            f"{len(plan.arguments)} arguments in the {plan.stage.upper()}."
        )
    return arguments


def packed_parameters(
    build: Kernel, plan: LaunchPlan, names: Mapping[str, str], flags: Flags
) -> Iterator[PackedArgument]:
    taken = _with_parts(_taken_by(build, plan))
    descriptors = iter(compiled_descriptors(build))
    for (planned, planned_parts), (own, own_parts) in zip(_with_parts(plan.arguments), taken, strict=True):
        name = planned.name
        if planned.kind == "scalar":
            yield _scalar(own, plan.passed(name))
            continue
        parts = dict(flags.get(name, {}))
        values = [(part, parts.get(part, int(plan.passed(each.name)))) for part, each in planned_parts]
        for part, value in values:  # of two copies, the first is the one that addresses come from
            parts.setdefault(part, value)
        made = None
        if own.kind == "descriptor":
            if not own_parts or (compiled := next(descriptors, None)) is None:
                raise BadInputError(f"{name} is a tensor descriptor, whose layout only the TTGIR gives.")
            made = tensor_map(name, compiled, parts)
        yield PackedArgument(buffer=names.get(name, name), tensor_map=made)
        if [part for part, _ in own_parts] != [part for part, _ in values]:
            values = [(part, parts.get(part, 0)) for part, _ in own_parts]
        yield from (_scalar(each, value) for (_, each), (_, value) in zip(own_parts, values, strict=True))
