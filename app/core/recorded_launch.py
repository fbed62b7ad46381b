"""A real launch, as a manifest keeps it. Released ones must always load: add fields with defaults only."""

from collections.abc import Iterable, Iterator
from typing import Literal

from app.core.blobs import Digest
from app.core.record import Record
from app.core.scalars import Real


class LaunchArgument(Record):
    """A scalar's value, a tensor's or descriptor's type and extent, or a tuple."""

    name: str | None = None
    value: bool | int | Real | None = None
    dtype: str | None = None  # NumPy's or PyTorch's name without a prefix: "float32", "bfloat16"
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    # A host tensor descriptor's settings. None where they were not recorded.
    padding: Literal["zero", "nan"] | None = None
    round_f32_to_tf32: bool | None = None
    members: "tuple[LaunchArgument, ...] | None" = None  # a tuple's
    compiled_in: bool = False  # known to be a constexpr or specialized away, so the kernel does not take it
    contents: Digest | None = None  # a tensor's memory before the launch, as .npy, where capture was asked


class RecordedLaunch(Record):
    """A real launch. Arguments are in Python's order, and may include ones that were specialized away."""

    origin: Literal["inductor", "capture", "tritonparse"]
    grid: tuple[int, ...] | None = None
    arguments: tuple[LaunchArgument, ...] = ()


def kept_tensors(arguments: Iterable[LaunchArgument]) -> Iterator[Digest]:
    for argument in arguments:
        yield from [argument.contents] if argument.contents else kept_tensors(argument.members or ())
