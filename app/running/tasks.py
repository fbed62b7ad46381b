"""What the runner and the GPU worker tell each other, through files in one folder."""

from typing import Literal, TypeAlias

from pydantic import Field

from app.core.manifest import Record
from app.launches import BufferPlan
from app.running.results import FaultKind, Output, OutputDifference

TASK_FILE, OUTCOME_FILE, STEP_FILE = "task.json", "outcome.json", "step"
# "run": launch, read the outputs and time. "time": no outputs. "profile": one launch for the profiler.
# A "reference" keeps its buffers and outputs. A "challenge" or a "final" that follows is compared with it.
Purpose: TypeAlias = Literal["run", "time", "profile", "reference", "challenge", "final"]


def input_file(position: int) -> str:
    return f"input-{position}.npy"


def output_file(position: int) -> str:
    return f"output-{position}.npy"


class TensorMap(Record):
    """All outermost axis first, in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    swizzle: int  # 0 to 3: none, 32, 64 or 128 bytes
    element: str  # as the driver's CU_TENSOR_MAP_DATA_TYPE_ names end
    element_bytes: int  # the unit of the strides
    pads_with_nan: bool


class PackedArgument(Record):
    """A scalar's bytes, a buffer's address, or a tensor map of a buffer."""

    hex: str = ""
    buffer: str | None = None
    tensor_map: TensorMap | None = None


class Program(Record):
    cubin_file: str
    entry: str
    grid: tuple[int, int, int]
    cluster: tuple[int, int, int]
    threads: int
    shared_bytes: int
    scratch_bytes: tuple[int, int]  # for each block: global scratch, then the profiler's
    cooperative: bool
    dependent: bool  # programmatic dependent launch
    parameters: tuple[PackedArgument, ...]


class Task(Record):
    gpu_index: int
    launch_seconds: float
    seed: int
    buffers: dict[str, BufferPlan]
    programs: tuple[Program, ...]  # the kernel, then the one that it is compared with
    tolerance: float | None
    keep_bytes: int  # outputs are written to files for as long as they fit in this
    purpose: Purpose = "run"
    inner_epsilon: float = 0  # of the kernel that is compared with: see rounding.py


class Overrun(Record):
    """Bytes that changed in a guard zone."""

    buffer: str
    first: int  # from the buffer's pointer
    count: int


class RunFailure(Record):
    kind: FaultKind
    detail: str = ""
    program: int = 0
    breaches: tuple[Overrun, ...] = ()


class Outcome(Record):
    failure: RunFailure | None = None
    samples_us: tuple[tuple[float, ...], ...] = ()  # for each program
    outputs: dict[str, Output] = Field(default_factory=dict)
    differences: dict[str, OutputDifference] = Field(default_factory=dict)
