"""Launch plans and runs for stored kernels."""

import io
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from app.analysis.findings import Finding, plan_findings
from app.analysis.traffic import Traffic, traffic
from app.core.errors import JobFailedError, NotFoundError, OverLimitError, UnavailableError
from app.core.manifest import Record
from app.core.progress import Progress, Silent
from app.launches import LaunchPlan, PlanOverrides, plannable_stage
from app.running import arrays
from app.running.anywhere import cpu_session, run_anywhere
from app.running.binaries import unrunnable
from app.running.cpu.launch import cpu_stages, why_not_on_cpu
from app.running.cpu.results import CpuRunResult
from app.running.devices import no_gpu_message
from app.running.expected import read_expected
from app.running.inputs import input_of, plan_with_inputs
from app.running.results import CpuStage, DeviceOptions, RunFailedError, RunResult
from app.running.runner import Runner, Subject, plan_run
from app.services.workspace import Workspace
from app.storage.jobs import Job
from app.storage.runs import CPU, StoredRun
from parsers.dtypes import DTYPES, DType

KEPT_OUTPUT_BYTES = 256 << 20  # for each run
_LARGEST_INPUT_DOWNLOAD = 1 << 30


class PlanReply(LaunchPlan):
    traffic: Traffic
    findings: tuple[Finding, ...]  # accesses out of bounds, and offsets that overflow
    recorded_launches: int  # how many the kernel came with
    cannot_run: str | None  # why this server cannot run the kernel on the device asked for, whatever the plan
    cpu_stages: tuple[CpuStage, ...] = ()  # what the CPU can run, the default first
    dtypes: tuple[DType, ...]  # what a buffer may be said to hold


class RunRequest(DeviceOptions):
    against: Annotated[str, Field(max_length=200)] | None = None  # the id of a kernel to compare with
    keep_outputs: bool = True


class RunReply(RunResult):
    id: str
    kernel_id: str
    created_at: datetime


class CpuRunReply(CpuRunResult):
    id: str
    kernel_id: str
    created_at: datetime
    # Programs that list a kernel's runs read these of each.
    gpu: None = None
    median_us: None = None


class UploadedInput(Record):
    id: str
    dtype: str
    shape: tuple[int, ...]


def subject_of(workspace: Workspace, kernel_id: str) -> Subject:
    kernel = planned_from = workspace.kernel(kernel_id)
    while plannable_stage(planned_from) in (None, "ptx"):
        parent_id = workspace.store.kernels.get(kernel_id).parent_id
        if parent_id is None:
            return Subject(kernel, kernel)
        kernel_id, planned_from = parent_id, workspace.kernel(parent_id)
    return Subject(kernel, planned_from)


def cannot_run(workspace: Workspace, kernel_id: str, gpu: str | None = None) -> str | None:
    return unrunnable(workspace.kernel(kernel_id)) or lacks_gpu(workspace, gpu)


def lacks_gpu(workspace: Workspace, gpu: str | None) -> str | None:
    offered = workspace.jobs.gpus()
    if not offered:
        return "No worker with a GPU is connected." if workspace.settings.broker_url else no_gpu_message()
    if gpu and gpu not in offered:
        return f"There is no GPU named {gpu!r} here. There is: {', '.join(offered)}."
    return None


def plan_for(workspace: Workspace, kernel_id: str, overrides: PlanOverrides) -> PlanReply:
    kernel = subject_of(workspace, kernel_id).planned_from
    plan = plan_with_inputs(kernel, overrides, workspace.store.runs.input)
    own = workspace.kernel(kernel_id)
    predicted = traffic(own, plan.launch())
    return PlanReply(
        **dict(plan),
        traffic=predicted,
        findings=plan_findings(kernel, plan),
        recorded_launches=len(kernel.manifest.launches),
        cannot_run=(None if overrides.device == "gpu" else why_not_on_cpu(own))
        or (None if overrides.device == "cpu" else cannot_run(workspace, kernel_id)),
        cpu_stages=tuple(cpu_stages(own)),
        dtypes=tuple(DTYPES),
    )


def subjects_of(workspace: Workspace, kernel_id: str, request: RunRequest) -> tuple[Subject, Subject | None]:
    other = subject_of(workspace, request.against) if request.against else None
    return subject_of(workspace, kernel_id), other


def check_run(workspace: Workspace, kernel_id: str, request: RunRequest) -> None:
    """Refuses at once what could only fail later."""
    subjects, read_input = subjects_of(workspace, kernel_id, request), workspace.store.runs.input
    if request.device == "gpu":
        read_expected(plan_run(*subjects, request, read_input)[0].plan, request.expected, read_input)
    else:
        cpu_session(Runner(workspace.settings, Silent(), read_input), *subjects, request)
    for each in filter(None, () if request.device == "cpu" else (kernel_id, request.against)):
        if reason := cannot_run(workspace, each, request.gpu):
            raise UnavailableError(reason)


def start_run(workspace: Workspace, kernel_id: str, request: RunRequest) -> Job:
    check_run(workspace, kernel_id, request)
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json")}
    if request.device == "cpu":
        return workspace.jobs.submit(run_job, payload, lane="compile")
    return workspace.jobs.submit(run_job, payload, lane="gpu", gpu=request.gpu)


def run_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, request = payload["kernel_id"], RunRequest.model_validate(payload["request"])
    runner = Runner(
        workspace.settings, progress, workspace.store.runs.input, KEPT_OUTPUT_BYTES * request.keep_outputs
    )
    try:
        run = run_anywhere(runner, *subjects_of(workspace, kernel_id, request), request)
    except RunFailedError as error:
        raise JobFailedError(str(error), {"fault": error.fault.model_dump(mode="json")}) from None
    result = run.result.model_dump(mode="json")
    if run.result.comparison:
        result["comparison"]["kernel_id"] = request.against
    progress.step("Storing the outputs")
    gpu = run.result.gpu if isinstance(run.result, RunResult) else CPU
    stored = workspace.store.runs.add(kernel_id, gpu, result, run.files)
    return run_reply(stored).model_dump(mode="json")


def run_reply(stored: StoredRun) -> RunReply | CpuRunReply:
    reply = CpuRunReply if stored.gpu == CPU else RunReply
    return reply(**stored.result, id=stored.id, kernel_id=stored.kernel_id, created_at=stored.created_at)


def add_input(workspace: Workspace, kernel_id: str, content: bytes) -> UploadedInput:
    array = arrays.read_npy(content)
    input_id = workspace.store.runs.add_input(kernel_id, "input", content)
    return UploadedInput(id=input_id, dtype=array.dtype.name, shape=array.shape)


def input_of_run(workspace: Workspace, run_id: str, name: str) -> bytes:
    """What a buffer held before the launch, as .npy. It is made again from the seed."""
    run = run_reply(workspace.store.runs.get(run_id))
    plan = run.plan
    if (buffer := plan.buffers.get(name)) is None:
        raise NotFoundError(
            f"Run {run_id!r} has no buffer named {name!r}. It has: {', '.join(plan.buffers)}."
        )
    if (buffer.bytes or 0) > _LARGEST_INPUT_DOWNLOAD:
        raise OverLimitError(
            f"{name} is larger than 1 GiB. `tritonscope run --save` writes inputs of any size."
        )
    kernel, npy = subject_of(workspace, run.kernel_id).planned_from, io.BytesIO()
    file = input_of(kernel, buffer.input, workspace.store.runs.input) if buffer.input else None
    arrays.write_npy(npy, arrays.shaped(arrays.initial_contents(name, buffer, plan.seed, file), buffer))
    return npy.getvalue()
