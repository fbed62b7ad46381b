"""What a run on the CPU found. Runs are stored: add fields with defaults only."""

from typing import Literal, TypeAlias

from pydantic import Field

from app.core.manifest import Record
from app.interpreter.checks import FirstNan, Problem
from app.launches import LaunchPlan
from app.running.results import CpuStage, Output, OutputCheck

# Where a buffer's end came from. "reach" is the kernel's own highest address, which no access can pass.
Bound: TypeAlias = Literal["given", "recorded", "reach"]
NonFinite: TypeAlias = Literal["nan", "infinity"]


class RunProblem(Problem):
    caveat: str | None = None  # the proposed values that have a part in it


class RunNan(FirstNan):
    caveat: str | None = None


class CpuRunResult(Record):
    device: Literal["cpu"] = "cpu"
    name: str
    stage: CpuStage
    plan: LaunchPlan
    descriptor_flags: dict[str, dict[str, int]]  # padding and rounding, which the plan does not hold
    ir_digest: str | None = None  # of the text that ran
    input_digests: dict[str, str] = Field(default_factory=dict)  # of each buffer's file
    summary: str  # what was found, and how far that goes
    checked: bool  # whether bugs were looked for
    unchecked: tuple[str, ...] = ()  # what the checks left out
    problems: tuple[RunProblem, ...] = ()  # in the order met
    first_nan: RunNan | None = None
    made: tuple[NonFinite, ...] = ()  # from inputs that had none. It is information, and no problem
    bounds: dict[str, Bound]
    programs: int
    programs_run: int  # to their end
    incomplete: str | None = None  # what did not run, and why
    skipped: tuple[int, int] | None = None  # the programs left out for time: the first, and the one after
    is_sample: bool = False  # it was cut short to be quick, and `full_size` would run all of it
    outputs: dict[str, Output]
    printed: str = ""
    notes: tuple[str, ...] = ()
    comparison: OutputCheck | None = None  # with another kernel
    expected: OutputCheck | None = None
    gpu_comparison: OutputCheck | None = None

    @property
    def output_checks(self) -> list[OutputCheck]:
        return [each for each in (self.comparison, self.expected, self.gpu_comparison) if each]

    @property
    def failed(self) -> bool:
        return bool(self.problems) or not all(each.passed for each in self.output_checks)
