"""Whether a build with other constexprs does the original's work, and on which grid."""

from collections.abc import Iterator

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.launches import LaunchPlan, counterparts, matching_plan
from app.launches.from_ir import roles_of
from app.launches.plan import full_grid, short_grid
from app.launches.planning import reaches_as_far

_SAMPLING_ERROR = 1.5  # of the bytes moved. A tile that skips or repeats work is off by 2 at least


class OtherWorkError(Exception):
    """The message is a sentence about the candidate."""


class NoGridError(OtherWorkError):
    """The fault may be that of the grids that were tried."""


def plan_for_same_work(original: Kernel, plan: LaunchPlan, other: Kernel) -> LaunchPlan:
    """With the grid on which `other` reaches as far into each buffer, and moves as much of it."""
    if doubts := [each for each in other.manifest.warnings if each not in original.manifest.warnings]:
        raise OtherWorkError(doubts[0])
    try:
        matched, kept = matching_plan(original, plan, other, None), _striding_axes(original, plan)
        pairs = zip(full_grid(plan.grid or ()), full_grid(matched.grid or ()), strict=True)
        grid = short_grid([old if axis in kept else new for axis, (old, new) in enumerate(pairs)])
        if grid != matched.grid:
            matched = matching_plan(original, plan, other, grid)
    except BadInputError as error:
        raise OtherWorkError(str(error)) from None
    if not (why := next(_departures(original, plan, matched), None)):
        return matched
    if not reaches_as_far(plan, matched) and _maps_its_id(other, matched):
        tried = "x".join(map(str, matched.grid or ()))
        raise NoGridError(f"No grid was found that covers the original's work. One that does not is {tried}.")
    raise OtherWorkError(why)


def _maps_its_id(kernel: Kernel, plan: LaunchPlan) -> bool:
    """Then the step from one program to the next does not tell how many there must be."""
    roles = roles_of(kernel, plan.stage)
    dividends = (roles.of(op.operands[:1]) for op in roles.evaluator.flow.ops if op.has("divide"))
    return any(each.axes and not each.lanes for each in dividends)


def _striding_axes(kernel: Kernel, plan: LaunchPlan) -> set[int]:
    """Where a program's id only starts a loop, as in a persistent kernel, no tile changes the grid."""
    roles = roles_of(kernel, plan.stage)
    striding: set[int] = set()
    for loop in (op for op in roles.evaluator.flow.ops if op.kind == "scf.for"):
        outside = [site for site in roles.evaluator.sites if loop not in site.op.ancestors()]
        others = roles.of([*loop.operands_as("upper"), *(each for site in outside for each in site.inputs)])
        striding |= roles.of(loop.operands_as("lower")).axes - others.axes
    return striding


def _indexed_by_data(kernel: Kernel, plan: LaunchPlan) -> set[str]:
    """The buffers of gathers and scatters, of which the bytes moved are only a guess."""
    roles = roles_of(kernel, plan.stage)
    sites = (site for site in roles.evaluator.sites if roles.of(site.inputs).loaded_from)
    return {plan.arguments[at].name for site in sites for at in roles.buffers_of(site)}


def _departures(original: Kernel, ours: LaunchPlan, theirs: LaunchPlan) -> Iterator[str]:
    yield from theirs.needs
    for name, own_name in counterparts(ours.arguments, theirs.arguments).items():
        if name not in theirs.buffers:
            continue
        old, new = ours.buffers[own_name], theirs.buffers[name]
        if old.role != new.role:
            yield f"It uses {own_name} as {new.role}, and the original as {old.role}."
        elif (old.reach, old.bytes_before) != (new.reach, new.bytes_before):
            ends = [
                "an unknown number of" if each.reach is None else f"{each.reach:,}" for each in (new, old)
            ]
            yield f"It reaches {ends[0]} bytes into {own_name}, and the original {ends[1]}."
        elif own_name in _indexed_by_data(original, ours):
            continue
        elif max(moved := (new.moved_bytes or 0, old.moved_bytes or 0)) > _SAMPLING_ERROR * min(moved):
            yield f"It touches about {moved[0]:,} bytes of {own_name}, and the original {moved[1]:,}."
    if all(each.reach is None for each in ours.buffers.values() if each.role != "unused"):
        yield "Its addresses are unknown, so nothing shows that it covers the same elements."
