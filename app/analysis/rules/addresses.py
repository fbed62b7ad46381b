"""Accesses that leave their buffers in a launch. Only what the user gave or a trace recorded is evidence."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from app.analysis.rules.finding import Finding, PlanRule, finding
from app.core.kernel import Kernel
from app.evaluation.addresses import Access, Launch
from app.evaluation.addresses.spans import align
from app.launches.from_ir import WRAPPED_BYTES, roles_of
from app.launches.plan import LaunchPlan
from app.launches.recorded import real_launch
from app.launches.survey import ends_of, extreme_programs
from app.linking.places import place_at

_GIVEN = ("user", "recorded")
_PROGRAMS, _ITERATIONS = 1024, 16


class _Fault(NamedTuple):
    rule: PlanRule
    message: str
    advice: str


_WRAPS = _Fault(
    "address-overflow",
    "An offset into `{name}` overflows 32 bits in this launch, and turns negative.",
    "Widen the index before it is multiplied, as in tl.program_id(0).to(tl.int64) * stride.",
)
_BEFORE = _Fault(
    "out-of-bounds",
    "This launch reaches {distance:,} bytes before the start of `{name}`.",
    "Mask the negative offsets, unless the argument points into the middle of a larger tensor.",
)
_BEYOND = _Fault(
    "out-of-bounds",
    "This launch reaches {distance:,} bytes past the end of `{name}`, which has {size:,}.",
    "Mask the access with the tensor's size, and check the grid and the strides.",
)


def plan_findings(kernel: Kernel, plan: LaunchPlan) -> tuple[Finding, ...]:
    """The plan's survey of all programs tells which buffers to look at, so a sound launch costs nothing."""
    sizes = _real_sizes(kernel, plan)
    suspects = {
        at
        for at, argument in enumerate(plan.arguments)
        if (buffer := plan.buffers.get(argument.name))
        if buffer.bytes_before or (buffer.reach or 0) > sizes.get(at, np.inf)
    }
    if not suspects or plan.stage == "ptx" or (launch := _given_launch(plan)) is None:
        return ()
    roles = roles_of(kernel, plan.stage)
    sites = [site for site in roles.evaluator.sites if roles.buffers_of(site) & suspects]
    evaluator = roles.evaluator_for(sites)
    numbers = np.union1d(ends_of(launch), extreme_programs(evaluator, launch, _PROGRAMS))
    distances: dict[tuple[int, _Fault], dict[int, int]] = {}  # the farthest of each line
    for access in evaluator.accesses(launch, launch.programs(numbers), _ITERATIONS):
        if access.buffer is not None and access.buffer in suspects:
            for fault, distance in _faults(access, sizes.get(access.buffer)):
                by_line = distances.setdefault((access.buffer, fault), {})
                by_line[access.op.line] = max(distance, by_line.get(access.op.line, 0))
    found = []
    for (at, (rule, message, advice)), by_line in distances.items():
        name = plan.arguments[at].name
        places = [place_at(kernel, plan.stage, line) for line in by_line]
        text = message.format(name=name, distance=max(by_line.values()), size=sizes.get(at))
        found.append(finding(rule, "warning", places, text, advice, name))
    return tuple(found)


def _real_sizes(kernel: Kernel, plan: LaunchPlan) -> Mapping[int, int]:
    """The plan enlarges a recorded buffer that is too small, so those sizes come from the record."""
    recorded = {}
    if plan.recorded and plan.grid_origin.basis == "recorded":
        real = real_launch(kernel, plan.arguments, plan.recorded_launch)
        # A view with gaps does not tell where its storage ends, and Inductor fills such padding on purpose.
        recorded = {at: size for at, size in real.sizes.items() if at in real.shapes}
    return recorded | {
        at: buffer.bytes
        for at, argument in enumerate(plan.arguments)
        if (buffer := plan.buffers.get(argument.name)) and buffer.bytes is not None
        if plan.origins[argument.name].basis == "user"
    }


def _given_launch(plan: LaunchPlan) -> Launch | None:
    """Proposed scalars and all contents are left unknown. The grid must be given, or follow from that."""
    launch = plan.launch()
    if launch is None:
        return None
    bases = {at: plan.origins[plan.arguments[at].name].basis for at in launch.scalars}
    guessed = {at for at, basis in bases.items() if basis not in (*_GIVEN, "unused")}
    follows = plan.grid_origin.basis == "derived" and not any(
        type(launch.scalars[at]) is int for at in guessed
    )
    if plan.grid_origin.basis not in _GIVEN and not follows:
        return None
    return Launch(launch.grid, {at: value for at, value in launch.scalars.items() if at not in guessed})


def _faults(access: Access, size: int | None) -> Iterator[tuple[_Fault, int]]:
    """Of the elements that are surely touched, at an address that is exactly known."""
    low, high, live, _ = np.broadcast_arrays(
        *align(access.address.low, access.address.high, access.live.low > 0, access.weight)
    )
    offsets = low[live & (low == high)]
    if offsets.size and (start := int(offsets.min())) < 0:
        yield _WRAPS if -start >= WRAPPED_BYTES else _BEFORE, -start
    if offsets.size and size is not None and (end := int(offsets.max()) + access.element_bytes) > size:
        yield _BEYOND, end - size
