"""Plans whose buffers come from .npy files."""

from collections.abc import Callable
from typing import TypeAlias

from app.core.kernel import Kernel
from app.launches import LaunchPlan, PlanOverrides, kernel_arguments, launch_plan, plannable_stage
from app.launches.signature import check_overrides
from app.running.arrays import override_from_file

ReadInput: TypeAlias = Callable[[str], bytes]  # by the `input` that a plan names


def plan_with_inputs(kernel: Kernel, overrides: PlanOverrides, read_input: ReadInput) -> LaunchPlan:
    arguments = kernel_arguments(kernel)
    check_overrides(arguments, overrides)
    inferred = plannable_stage(kernel) == "ptx"
    buffers = dict(overrides.buffers)
    for argument in arguments:
        if (given := buffers.get(argument.name)) and given.input:
            content, dtype = read_input(given.input), given.dtype or argument.dtype
            buffers[argument.name] = override_from_file(
                argument.name, given, content, dtype, is_inferred=inferred and not given.dtype
            )
    fields = {name: getattr(overrides, name) for name in PlanOverrides.model_fields}
    return launch_plan(kernel, PlanOverrides(**fields | {"buffers": buffers}))
