"""Launch plans: a grid, scalars and buffers with which a kernel can run, worked out without a GPU."""

from app.launches.plan import BufferOverride, BufferPlan, LaunchPlan, PlanOverrides
from app.launches.planning import (
    counterparts,
    kernel_arguments,
    launch_plan,
    matching_plan,
    plannable_stage,
)
from app.launches.signature import argument_names

__all__ = [
    "BufferOverride",
    "BufferPlan",
    "LaunchPlan",
    "PlanOverrides",
    "argument_names",
    "counterparts",
    "kernel_arguments",
    "launch_plan",
    "matching_plan",
    "plannable_stage",
]
