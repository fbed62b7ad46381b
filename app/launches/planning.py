"""The plan for a kernel, and the plan with which a second kernel does the same work."""

from collections.abc import Sequence
from dataclasses import replace

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.launches.fills import integers_of
from app.launches.from_ir import IrPlanner, roles_of
from app.launches.from_ptx import plan_from_ptx
from app.launches.grids import step_along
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
    reason = None
    if grid is None and stage not in (None, "ptx") and plan.stage != "ptx":
        grid, reason = (
            _matching_grid(kernel, plan, IrPlanner(other, stage or "ttir", overrides).sizing(), names),
            _SAME_WORK,
        )
    elif grid is None:
        grid, reason = plan.grid, _AS_THE_OTHER
    matched = _plan(other, overrides.model_copy(update={"grid": grid and tuple(grid)}))
    return matched.model_copy(update={"grid_origin": reason}) if reason else matched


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
