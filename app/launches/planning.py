"""The plan for a kernel, and the plan with which a second kernel does the same work."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.launches.fills import integers_of
from app.launches.from_ir import IrPlanner, roles_of
from app.launches.from_ptx import plan_from_ptx
from app.launches.grids import step_along, used_axes
from app.launches.plan import (
    MAX_GRID,
    Argument,
    BufferOverride,
    LaunchPlan,
    PlanOverrides,
    Reason,
    full_grid,
    short_grid,
)
from app.launches.roles import Roles
from app.launches.signature import ir_arguments, is_unnamed
from app.launches.sizing import Sizing
from parsers.dtypes import is_float, item_bytes

_SAME_WORK = Reason(basis="derived", text="Covers the same work as the other kernel's grid.")
_AS_THE_OTHER = Reason(basis="derived", text="The same as the other kernel's.")


def plannable_stage(kernel: Kernel) -> Stage | None:
    """The simplest IR that still tells what the binary does, or else PTX."""
    origin = kernel.manifest.origin
    stages: list[Stage] = ["ttir", "ttgir", "glir", "source"]
    if origin and origin.edited and origin.stage == "ttgir":
        stages.remove("ttir")
    for stage in stages:
        if kernel.has(stage) and kernel.mlir(stage).entry:
            return stage
    return "ptx" if kernel.has("ptx") and kernel.ptx().entry else None


def launch_plan(kernel: Kernel, overrides: PlanOverrides | None = None) -> LaunchPlan:
    if overrides is None or overrides == PlanOverrides():
        return kernel.memo("launch plan", lambda: _plan(kernel, PlanOverrides()))
    return _plan(kernel, overrides)


def _plan(kernel: Kernel, overrides: PlanOverrides) -> LaunchPlan:
    stage = plannable_stage(kernel)
    if stage is None:
        held = ", ".join(kernel.manifest.stages) or "no stage"
        raise BadInputError(
            f"A launch plan needs a whole function in TTIR, TTGIR or PTX. This kernel has {held}."
        )
    return plan_from_ptx(kernel, overrides) if stage == "ptx" else IrPlanner(kernel, stage, overrides).plan()


def kernel_arguments(kernel: Kernel) -> tuple[Argument, ...]:
    stage = plannable_stage(kernel)
    if stage is None or stage == "ptx":
        return launch_plan(kernel).arguments
    return ir_arguments(kernel, roles_of(kernel, stage).evaluator.entry)


def counterparts(first: Sequence[Argument], second: Sequence[Argument]) -> dict[str, str]:
    """For each of the second kernel's arguments, the first kernel's name for it, where it has one."""
    names, others = [each.name for each in first], [each.name for each in second]
    kinds = [[each.kind == "scalar" for each in arguments] for arguments in (first, second)]
    named = not any(map(is_unnamed, names + others))
    buffers = [{each.name for each in arguments if each.kind != "scalar"} for arguments in (first, second)]
    if named and buffers[0] == buffers[1]:
        return {name: name for name in others if name in names}
    if kinds[0] == kinds[1]:
        return dict(zip(others, names, strict=True))
    raise BadInputError(
        "The two kernels take different arguments, so they cannot share inputs: "
        f"({', '.join(names)}) and ({', '.join(others)})."
    )


def matching_plan(kernel: Kernel, plan: LaunchPlan, other: Kernel, grid: Sequence[int] | None) -> LaunchPlan:
    """A plan for `other` with the same scalars and inputs, and a grid that suits its own tiles."""
    stage = plannable_stage(other)
    arguments = kernel_arguments(other)
    names = counterparts(plan.arguments, arguments)
    buffers = {}
    for argument in arguments:
        if (shared := plan.buffers.get(names.get(argument.name, ""))) is None:
            continue
        if stage != "ptx" and argument.dtype and item_bytes(argument.dtype) != item_bytes(shared.element):
            raise BadInputError(
                f"{argument.name} holds {shared.element} in one kernel and {argument.dtype} in the other."
            )
        fields = shared.model_dump(include={"bytes", "dtype", "fill", "low", "high", "step", "input"})
        buffers[argument.name] = BufferOverride(**fields | ({} if stage == "ptx" else {"bytes": None}))
    scalars = {name: plan.scalars[theirs] for name, theirs in names.items() if theirs in plan.scalars}
    # A value that the first kernel never reads is no value at all, unless it was given.
    scalars = {name: value for name, value in scalars.items() if plan.origins[names[name]].basis != "unused"}
    overrides = PlanOverrides(scalars=scalars, buffers=buffers, seed=plan.seed)

    def plan_on(grid: Sequence[int] | None, reason: Reason | None) -> LaunchPlan:
        matched = _plan(other, overrides.model_copy(update={"grid": grid and tuple(grid)}))
        return matched.model_copy(update={"grid_origin": reason}) if reason else matched

    if grid is not None:
        return plan_on(grid, None)
    if stage is None or "ptx" in (stage, plan.stage):
        return plan_on(plan.grid, _AS_THE_OTHER)
    theirs = IrPlanner(other, stage, overrides).sizing()
    first = plan_on(_matching_grid(kernel, plan, theirs, names), _SAME_WORK)
    if reaches_as_far(plan, first):
        return first
    grids = dict.fromkeys(_grids_by_tiles(roles_of(kernel, plan.stage), theirs.roles, plan, first))
    plans = (plan_on(each, _SAME_WORK) for each in grids if each != first.grid)
    return next((each for each in plans if reaches_as_far(plan, each)), first)


def reaches_as_far(plan: LaunchPlan, other: LaunchPlan) -> bool:
    names = counterparts(plan.arguments, other.arguments)
    pairs = ((plan.buffers[names[name]], each) for name, each in other.buffers.items() if name in names)
    return all(ours.reach == theirs.reach for ours, theirs in pairs)


def _grids_by_tiles(
    ours: Roles, theirs: Roles, plan: LaunchPlan, first: LaunchPlan
) -> Iterator[tuple[int, ...]]:
    """Each side of the largest tile that is written scales one axis. Several may scale the same.

    The other axes, such as that of a split sum, are as in the `first` try, or else as in the plan.
    """
    grid = full_grid(plan.grid or ())
    tiles = [
        max((site.shape for site in each.evaluator.sites if site.kind != "load"), key=math.prod, default=())
        for each in (ours, theirs)
    ]
    ratios = [old / new for old, new in zip(*tiles, strict=False) if old != new]
    choices = itertools.product(used_axes(ours), repeat=len(ratios))
    for axes, rest in itertools.product(choices, (full_grid(first.grid or ()), grid)):
        lengths = [float((grid if axis in axes else rest)[axis]) for axis in range(3)]
        for axis, ratio in zip(axes, ratios, strict=True):
            lengths[axis] *= ratio
        if all(each.is_integer() and each <= most for each, most in zip(lengths, MAX_GRID, strict=True)):
            yield short_grid([int(each) for each in lengths])


def _matching_grid(
    kernel: Kernel, plan: LaunchPlan, theirs: Sizing, names: dict[str, str]
) -> tuple[int, ...]:
    launch = plan.launch()
    assert launch is not None  # a plan from IR always has a grid
    held = {at: plan.buffers[each.name] for at, each in enumerate(plan.arguments) if each.kind != "scalar"}
    contents = {
        at: integers_of(dict(each))
        for at, each in held.items()
        if each.low is not None and not is_float(each.element)
    }
    launch = replace(launch, contents=contents)
    ours = Sizing(roles_of(kernel, plan.stage), plan.arguments, dict(launch.scalars), 1, contents)
    their_launch, _ = theirs.settle(launch.grid)
    grid = list(full_grid(launch.grid))
    for axis, (our_limit, their_limit) in enumerate(zip(ours.limits(), theirs.limits(), strict=True)):
        if our_limit and their_limit:
            grid[axis] = -(-grid[axis] * their_limit // our_limit)
            continue
        our_steps = {plan.arguments[at].name: n for at, n in step_along(ours.roles, launch, axis).items()}
        for position, step in step_along(theirs.roles, their_launch, axis).items():
            if our_step := our_steps.get(names.get(theirs.arguments[position].name, "")):
                grid[axis] = -(-grid[axis] * our_step // step)
                break
    return short_grid([min(length, limit) for length, limit in zip(grid, MAX_GRID, strict=True)])
