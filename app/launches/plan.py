"""A launch plan, and the parts of it that a user can set. A whole plan is valid as overrides."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from app.core.manifest import Record, Stage
from app.core.scalars import Real
from app.evaluation.addresses import Launch
from app.linking.places import Place
from parsers.dtypes import DType

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_PROGRAMS = 1 << 40
MAX_BUFFER_BYTES = 1 << 40

Whole: TypeAlias = Annotated[int, Field(ge=-(2**63), lt=2**64)]
Number: TypeAlias = Whole | Annotated[float, Field(allow_inf_nan=False)]
Grid: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_GRID[0])], ...], Field(min_length=1, max_length=3)
]
Fill: TypeAlias = Literal["normal", "uniform", "ascending", "zeros", "file"]
Device: TypeAlias = Literal["gpu", "cpu", "both"]  # both: on each, to compare their outputs
Role: TypeAlias = Literal["input", "output", "in-place", "unused"]


class Reason(Record):
    """Where a value came from."""

    basis: Literal["user", "recorded", "derived", "proposed", "unused", "unknown"]
    text: str


BY_USER = Reason(basis="user", text="Set by you.")
UNUSED = Reason(basis="unused", text="The kernel never reads it.")


class BufferOverride(Record):
    bytes: Annotated[int, Field(ge=0, le=MAX_BUFFER_BYTES)] | None = None
    dtype: DType | None = None
    fill: Fill | None = None
    low: Number | None = None
    high: Number | None = None
    step: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    input: Annotated[str, Field(max_length=4096)] | None = None  # an uploaded .npy file's id
    shape: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(max_length=32)] | None = None


class PlanOverrides(Record):
    grid: Grid | None = None
    scalars: dict[str, Whole | Real | None] = Field(default_factory=dict)
    buffers: dict[str, BufferOverride] = Field(default_factory=dict)
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    recorded_launch: Annotated[int, Field(ge=0)] | None = None  # among the kernel's; the first by default
    device: Device = "gpu"
    full_size: bool = False  # on the CPU: the sizes that a GPU would get, and all programs

    @property
    def is_small(self) -> bool:
        return self.device != "gpu" and not self.full_size


class Argument(Record):
    name: str
    kind: Literal["scalar", "pointer", "descriptor"]
    dtype: DType | None = None  # a scalar's own, or that of the elements behind it
    divisibility: int = 1  # what the compiler was promised
    tile: tuple[int, ...] = ()  # a descriptor's; its shape and its strides are the scalars that follow it


class BufferUse(Record):
    kind: Literal["load", "store", "atomic"]
    place: Place


class BufferPlan(Record):
    bytes: int | None
    bytes_before: int = 0  # room below the pointer, for a kernel that reaches there
    dtype: DType | None  # None where only PTX is at hand, and it does not tell
    dtype_origin: Reason | None = None  # None where the IR states the type
    shape: tuple[int, ...] | None = None
    role: Role
    fill: Fill
    low: int | float | None = None  # both ends are included
    high: int | float | None = None
    step: int | None = None  # between ascending values, which start again after `high`
    input: str | None = None
    fill_origin: Reason
    reach: int | None = None  # the end of the last byte that the kernel can touch
    moved_bytes: int | None = None  # read plus written, counting each byte once either way
    uses: tuple[BufferUse, ...] = ()

    @property
    def element(self) -> DType:
        """Bytes stand in for a type that is not known."""
        return self.dtype or "uint8"

    @property
    def is_written(self) -> bool:
        return self.role in ("output", "in-place")


class LaunchPlan(Record):
    grid: tuple[int, ...] | None
    scalars: dict[str, int | Real | None]
    buffers: dict[str, BufferPlan]
    seed: int = 0
    arguments: tuple[Argument, ...]  # in the kernel's order
    grid_origin: Reason
    origins: dict[str, Reason]  # of each scalar's value and each buffer's size
    stage: Stage  # what it was worked out from
    recorded_launch: int | None = None
    needs: tuple[str, ...] = ()  # what must be settled before it can run
    notes: tuple[str, ...] = ()

    @property
    def recorded(self) -> bool:
        return self.recorded_launch is not None

    def passed(self, scalar: str) -> int | float:
        """0 stands in for a value that is not known. -0.0 keeps its sign."""
        value = self.scalars[scalar]
        return 0 if value is None else value

    def launch(self) -> Launch | None:
        """For the address evaluator. What the buffers hold is left unknown."""
        if self.grid is None:
            return None
        values = {position: self.scalars.get(each.name) for position, each in enumerate(self.arguments)}
        return Launch(
            full_grid(self.grid), {key: value for key, value in values.items() if value is not None}
        )


def full_grid(grid: Sequence[int]) -> tuple[int, int, int]:
    x, y, z, *_ = (*grid, 1, 1)
    return x, y, z


def short_grid(grid: Sequence[int]) -> tuple[int, ...]:
    return short_grid(grid[:-1]) if len(grid) > 1 and grid[-1] == 1 else tuple(grid)
