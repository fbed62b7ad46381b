"""Launch plans, runs on the GPU or the CPU, and their inputs and outputs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response
from starlette.concurrency import run_in_threadpool

from app.launches import PlanOverrides
from app.services import runs
from app.services.runs import CpuRunReply, PlanReply, RunReply, RunRequest, UploadedInput
from app.storage.jobs import Job
from app.storage.paging import Page
from app.web.dependencies import ENDS_WITH_CLIENT, Cursor, Limit, WorkspaceDep, needs
from app.web.files import BYTES, TAKES_FILE, gives_file
from app.web.templating import attachment

router = APIRouter(tags=["runs"])


@router.post("/kernels/{kernel_id}/launch-plan", openapi_extra=needs("read"), dependencies=[ENDS_WITH_CLIENT])
def launch_plan(
    kernel_id: str, workspace: WorkspaceDep, overrides: Annotated[PlanOverrides | None, Body()] = None
) -> PlanReply:
    """A grid, scalars and buffers that fit whatever is given. Needs no GPU."""
    return runs.plan_for(workspace, kernel_id, overrides or PlanOverrides())


@router.post("/kernels/{kernel_id}/runs", status_code=202)
def start_run(
    kernel_id: str, workspace: WorkspaceDep, request: Annotated[RunRequest | None, Body()] = None
) -> Job:
    """Time the kernel on a GPU, or check it on the CPU.

    The job's result is the run, or `{fault}` if the kernel failed.
    """
    return runs.start_run(workspace, kernel_id, request or RunRequest())


@router.get("/kernels/{kernel_id}/runs")
def list_runs(
    kernel_id: str,
    workspace: WorkspaceDep,
    limit: Limit = 20,
    cursor: Cursor = None,
    device: Literal["gpu", "cpu"] | None = None,
) -> Page[RunReply | CpuRunReply]:
    """Newest first."""
    page = workspace.store.runs.page(workspace.store.kernels.get(kernel_id).id, limit, cursor, device)
    return Page(items=[runs.run_reply(stored) for stored in page.items], next=page.next)


@router.post(
    "/kernels/{kernel_id}/inputs",
    status_code=201,
    openapi_extra=TAKES_FILE,
)
async def upload_input(kernel_id: str, request: Request, workspace: WorkspaceDep) -> UploadedInput:
    """Keep a .npy file. A plan names it by its id, as a buffer's `input`."""
    return await run_in_threadpool(runs.add_input, workspace, kernel_id, await request.body())


@router.get("/runs/{run_id}")
def get_run(run_id: str, workspace: WorkspaceDep) -> RunReply | CpuRunReply:
    return runs.run_reply(workspace.store.runs.get(run_id))


@router.get("/runs/{run_id}/inputs/{name}", **gives_file())
def download_input(run_id: str, name: str, workspace: WorkspaceDep) -> Response:
    """What the buffer held before the launch, as .npy."""
    return _npy(runs.input_of_run(workspace, run_id, name), f"{name}.in.npy")


@router.get("/runs/{run_id}/outputs/{name}", **gives_file())
def download_output(run_id: str, name: str, workspace: WorkspaceDep) -> Response:
    """What the buffer held after one launch, as .npy."""
    return _npy(workspace.store.runs.output(run_id, name), f"{name}.out.npy")


def _npy(content: bytes, filename: str) -> Response:
    return Response(content, media_type=BYTES, headers=attachment(filename))
