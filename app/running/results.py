"""What a run is asked for, and what it found. Runs are stored: add fields with defaults only."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field, model_validator

from app.core.errors import UserError
from app.core.manifest import Record
from app.launches import LaunchPlan, PlanOverrides
from app.launches.plan import Grid
from app.linking.places import Place
from parsers.dtypes import DType

FaultKind: TypeAlias = Literal[
    "out-of-bounds", "illegal-address", "assert", "timeout", "memory", "driver", "unsupported", "hang"
]
CpuStage: TypeAlias = Literal["ttgir", "ttir", "glir", "source"]
Verdict: TypeAlias = Literal["identical", "close", "unstable", "different"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # from best to worst


class RunOptions(PlanOverrides):
    gpu: Annotated[str, Field(max_length=200)] | None = None  # by name; any, by default
    against_grid: Grid | None = None
    shared_bytes: Annotated[int, Field(ge=0, le=1 << 20)] | None = None
    time_limit_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None  # for one launch
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None  # relative


class DeviceOptions(RunOptions):
    """For a run that may be on either device."""

    # By output: the .npy file that it should equal, named as a buffer's `input` is.
    expected: dict[str, Annotated[str, Field(max_length=4096)]] = Field(default_factory=dict)
    stage: CpuStage | None = None  # what the CPU runs; by default the TTGIR, where there is one
    checks: bool = True  # whether the CPU looks for bugs

    @model_validator(mode="before")
    @classmethod
    def _without_a_plans_stage(cls, given: Any) -> Any:
        """A whole plan is a valid request. Its `stage` is where it came from, and chooses nothing."""
        return given | {"stage": None} if isinstance(given, dict) and "grid_origin" in given else given


class Binary(Record):
    """Which machine code ran, and how it was launched."""

    source: Literal["cubin", "ptx", "recompiled"]
    description: str
    threads: int
    shared_bytes: int
    shared_bytes_known: bool


class Timing(Record):
    median_us: float
    p20_us: float
    p80_us: float
    min_us: float
    count: int
    samples_us: tuple[float, ...]  # in the order taken


class Output(Record):
    dtype: DType
    shape: tuple[int, ...]
    nan: int
    infinite: int
    unwritten: int | None  # None where the kernel also reads the buffer
    minimum: float | None  # of the finite elements that were written
    maximum: float | None
    preview: tuple[str, ...]  # elements from `preview_start` on, as text, because JSON has no NaN
    preview_start: int = 0
    stable: bool = True  # two launches gave the same bits
    kept: bool = False  # whether it can be downloaded


class Discrepancy(Record):
    error: float | None  # None: one side is NaN or infinite, or only one side wrote the element
    index: tuple[int, ...]
    value: str
    other_value: str
    position: int = 0  # in the flat buffer


class Writer(Record):
    """The last store or atomic to an element, in a run on the CPU."""

    place: Place
    program: tuple[int, int, int]


class OutputDifference(Record):
    verdict: Verdict
    differing: int  # elements that are not equal
    beyond_tolerance: int
    tolerance: float
    largest_absolute: Discrepancy | None = None
    largest_relative: Discrepancy | None = None
    first_wrong: Discrepancy | None = None  # the first element beyond the tolerance
    writer: Writer | None = None  # of that element. On the CPU, None means that nothing wrote it


class OutputCheck(Record):
    """Outputs against those of a file, another kernel or the GPU. No time is compared."""

    name: str  # of what they were held against
    kernel_id: str | None = None
    verdict: Verdict
    outputs: dict[str, OutputDifference]
    conclusion: str | None = None

    @property
    def passed(self) -> bool:
        return self.verdict in ("identical", "close")


def worst_of(differences: Mapping[str, OutputDifference]) -> Verdict:
    return max((each.verdict for each in differences.values()), key=VERDICTS.index, default="identical")


class Comparison(Record):
    name: str
    kernel_id: str | None = None
    grid: tuple[int, ...]
    binary: Binary
    timing: Timing
    speedup: float  # the other kernel's median over this one's: above 1, this one is faster
    speedup_low: float  # a 99% interval
    speedup_high: float
    exceeds_noise: bool
    verdict: Verdict
    outputs: dict[str, OutputDifference]


class RunResult(Record):
    device: Literal["gpu"] = "gpu"
    name: str
    gpu: str
    median_us: float
    timing: Timing
    bytes_moved: int | None
    gb_per_second: float | None
    peak_gb_per_second: float | None
    binary: Binary
    plan: LaunchPlan
    outputs: dict[str, Output]
    printed: str = ""
    notes: tuple[str, ...] = ()
    comparison: Comparison | None = None
    with_upload: bool = False  # timed with all kernels of its upload, which reads no outputs
    floor_us: float | None = None  # of such a run: no build of its work is faster
    expected: OutputCheck | None = None

    @property
    def failed(self) -> bool:
        return any(
            each and each.verdict in ("different", "unstable") for each in (self.comparison, self.expected)
        )


class Fault(Record):
    kind: FaultKind
    message: str
    in_other_kernel: bool = False
    places: tuple[Place, ...] = ()
    printed: str = ""

    @property
    def is_for_the_cpu(self) -> bool:
        """Whether a run on the CPU can find the line behind this fault of a GPU."""
        return self.kind in ("out-of-bounds", "illegal-address", "assert") and not self.in_other_kernel


class RunFailedError(UserError):
    """The kernel was launched, or was about to be, and did not come through."""

    exit_status = 1

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault
        if fault.kind in ("memory", "driver", "unsupported"):
            self.exit_status = 3

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.fault,), vars(self)
