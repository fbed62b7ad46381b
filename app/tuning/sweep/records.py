"""What a sweep is asked for, and what it found. Tunings are stored: add fields with defaults only."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from app.compiling.request import Constant
from app.core.manifest import Record
from app.core.scalars import Real
from app.running.results import RunOptions
from app.running.results import Verdict as Agreement
from app.verdicts.demands import Cause

DEFAULT_BUDGET_SECONDS = 60
Values: TypeAlias = dict[str, bool | int | float | str | None]
Status: TypeAlias = Literal[
    "timed",  # and its outputs are the original's
    "built",  # there was no GPU to time it on
    "differs",
    "fault",
    "other-work",  # only for values that the user gave
    "no-grid",  # none was found for it, and there may yet be one
    "cannot-launch",
    "cannot-compile",
]
Ending: TypeAlias = Literal["finished", "budget", "cancelled"]


class TuneRequest(RunOptions):
    vary: dict[
        Annotated[str, Field(max_length=500)], Annotated[list[Constant], Field(min_length=1, max_length=256)]
    ] = Field(
        default_factory=dict,
        max_length=32,
        description="Options, constexprs or blocked layouts. By default the sweep chooses them",
        examples=[{"num_warps": [4, 8], "BLOCK": [512, 1024]}],
    )
    full_size: bool = True  # `device: "cpu"` only keeps it off the GPU
    budget_seconds: float = Field(DEFAULT_BUDGET_SECONDS, gt=0, le=3600)


class Candidate(Record):
    values: Values  # of all that the sweep varies
    status: Status
    error: str | None = None  # why it cannot win
    is_original: bool = False
    kernel_id: str | None = None
    grid: tuple[int, ...] | None = None
    config: str | None = None  # a `triton.Config`; None for other layouts, which no config gives
    registers: int | None = None
    spill_store_bytes: int | None = None
    shared_bytes: int | None = None
    occupancy_percent: float | None = None
    cause: Cause | None = None  # of its estimated verdict
    verdict: str | None = None
    median_us: float | None = None
    outputs: Agreement | None = None  # against the original's; None where they were not compared
    unchecked: str | None = None  # why they were not, though it has other constexprs


class Winner(Record):
    """The fastest candidate, as it was timed again in turns with the original."""

    values: Values
    kernel_id: str | None = None
    config: str | None
    grid: tuple[int, ...]
    median_us: float
    original_us: float
    speedup: float
    speedup_low: float  # a 99% interval
    speedup_high: float


class Tuning(Record):
    id: str
    name: str
    created_at: datetime
    target: str
    gpu: str | None  # that it was timed on
    scalars: dict[str, int | Real | None]
    varied: tuple[str, ...]
    tiles: tuple[str, ...]  # those of `varied` that are tile sizes
    original: Candidate
    candidates: tuple[Candidate, ...]  # the best first: by time, or with no GPU by the model's estimate
    winner: Winner | None = None  # only if it is faster by more than noise
    message: str
    notes: tuple[str, ...] = ()
    ended: Ending | None = None  # None while it runs
    seconds: float
