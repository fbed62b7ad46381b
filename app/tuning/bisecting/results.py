"""What a bisection is asked for, and what it found."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import Field

from app.compiling.request import StartStage, TargetName
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.diffing.figures import Figures
from app.running.results import RunOptions

Outcome: TypeAlias = Literal["found", "good-is-not-good", "bad-is-not-bad", "undecided"]
Part: TypeAlias = Literal["frontend", "ttir-passes", "ttgir-passes", "lowering", "llvm", "ptxas"]
ReleaseName: TypeAlias = Annotated[str, Field(min_length=1, max_length=64, examples=["3.6.0"])]


class BisectRequest(RunOptions):
    """The fields of a launch plan count where there is a GPU."""

    good: ReleaseName
    bad: ReleaseName
    start: Literal["python", "source", "ttir", "glir", "ttgir", "llir", "ptx"] | None = Field(
        None, description="Where to start; by default the Python, or else the earliest IR"
    )
    target: TargetName | None = None
    rules: Annotated[str, Field(max_length=200_000)] | dict[str, Any] | None = Field(
        None, description="The gate's rules, as TOML or as its tables"
    )
    use_gpu: bool = Field(True, description="Also compare times and outputs, where there is a GPU")


class Symptom(Record):
    rule: str  # one of the gate's, or "compile", "slower", "output" or "fault"
    message: str
    size: float | None = None  # by how much it got worse, where the rule has a figure


class TriedRelease(Record):
    release: str
    state: Literal["good", "bad", "skipped"]
    symptoms: tuple[Symptom, ...] = ()  # a good release may have some that the bad one has not
    reason: str | None = None  # why it was skipped
    figures: Figures | None = None
    median_us: float | None = None
    kernel_id: str | None = None


class Experiment(Record):
    """One stage of the last good build, finished by the first bad release."""

    stage: StartStage
    is_bad: bool | None  # whether it has most of the loss; None where that could not be told
    has_some: bool = False
    message: str


class BisectionCause(Record):
    parts: tuple[Part, ...]  # of the compiler; several where nothing tells them apart
    pass_name: str | None = None
    message: str
    differences: tuple[str, ...] = ()  # in the pass's output
    experiments: tuple[Experiment, ...] = ()
    stage: Stage | None = None  # with the two ids: the diff that shows it
    left_id: str | None = None
    right_id: str | None = None


class Bisection(Record):
    outcome: Outcome
    message: str
    start: StartStage
    gpu: str | None = None
    last_good: str | None = None
    first_bad: str | None = None
    releases: tuple[TriedRelease, ...]  # oldest first
    cause: BisectionCause | None = None
    notes: tuple[str, ...] = ()


class Sides(NamedTuple):
    left: Kernel
    right: Kernel


@dataclass(frozen=True)
class Bisected:
    """With the kernels, for whoever keeps or shows them."""

    result: Bisection
    builds: dict[str, Kernel] = field(default_factory=dict)  # by release
    sides: Sides | None = None
