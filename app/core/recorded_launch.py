"""A real launch, as a manifest keeps it. Released ones must always load: add fields with defaults only."""

from typing import Literal

from app.core.record import Record


class LaunchArgument(Record):
    """A scalar with its value, or a tensor with its type and extent. Never a tensor's contents."""

    name: str | None = None
    value: bool | int | float | None = None
    dtype: str | None = None  # NumPy's or PyTorch's name without a prefix: "float32", "bfloat16"
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None


class RecordedLaunch(Record):
    """A real launch. Arguments are in Python's order, and may include ones that were specialized away."""

    origin: Literal["inductor", "capture", "tritonparse"]
    grid: tuple[int, ...] | None = None
    arguments: tuple[LaunchArgument, ...] = ()
