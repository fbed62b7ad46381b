"""What is asked, and the answer with the figures behind it."""

from typing import Annotated, Literal

from pydantic import Field

from app.analysis.advice import Trials
from app.analysis.report import LinkedFinding
from app.core.manifest import Record
from app.core.scalars import Real
from app.launches import PlanOverrides
from app.linking.places import Place, SourceLine
from app.verdicts.demands import Cause, Flaw


class VerdictRequest(PlanOverrides):
    gpu: Annotated[str, Field(max_length=100)] | None = Field(
        None, description="By default the usual model of the kernel's target", examples=["H100", "MI300X"]
    )


class UnitLoad(Record):
    name: str
    amount: float
    measure: Literal["bytes", "flops", "instructions", "wavefronts", "turns"]
    busy_us: float  # if it ran at its usual best, with all SMs sharing the work


class Waves(Record):
    blocks: int
    blocks_per_sm: int
    sms: int
    waves: float


class Roofline(Record):
    flops: float
    needed_bytes: float | None  # each byte that is read or written, once; a profile does not tell
    dram_bytes: float
    peak_flops_per_s: float  # for the kernel's mix of formats
    peak_bytes_per_s: float


class Saving(Record):
    cause: Flaw
    saved_us: float  # if this alone were mended


class Verdict(Record):
    basis: Literal["estimated", "measured"] = "estimated"
    cause: Cause = "unknown"
    is_flaw: bool = False  # something to mend, and not a limit of the hardware
    message: str
    trials: Trials = ()  # the options that its advice names
    frames: tuple[SourceLine, ...] = ()  # four at most
    places: tuple[Place, ...] = ()  # the same, in the stages
    floor_us: float | None = None  # from cold caches, no build of this work is faster
    estimated_us: float | None = None
    measured_us: float | None = None
    gpu: str | None = None
    gpus: tuple[str, ...] = ()  # the models that can be asked for
    grid: tuple[int, ...] | None = None
    scalars: dict[str, int | Real] = Field(default_factory=dict)
    guessed: tuple[str, ...] = ()  # the scalars and buffers whose values nobody gave, and "grid"
    assumptions: tuple[str, ...] = ()
    units: tuple[UnitLoad, ...] = ()  # busiest first
    waves: Waves | None = None
    roofline: Roofline | None = None
    savings: tuple[Saving, ...] = ()  # largest first
    findings: tuple[LinkedFinding, ...] = ()  # the kernel's, by what they cost this launch
