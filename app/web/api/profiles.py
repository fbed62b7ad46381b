"""What Nsight Compute measured, and the times of all kernels of an upload."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from app.linking import AnyStage
from app.profiling.heat import Heat
from app.services import profiles, timings
from app.services.runs import RunRequest
from app.storage.jobs import Job
from app.web.dependencies import WorkspaceDep
from app.web.files import BYTES, gives_file
from app.web.templating import attachment

router = APIRouter(tags=["profiles"])

Launch = Annotated[int, Query(ge=0, le=1 << 20, description="Among the kernel's `launches`")]


@router.get("/kernels/{kernel_id}/profile")
def get_profile(kernel_id: str, workspace: WorkspaceDep, launch: Launch = 0) -> profiles.ProfileReply:
    """The measured verdict, the hottest lines, each access and each instruction. 404 with no profile."""
    return profiles.kernel_profile(workspace, kernel_id, launch)


@router.get("/kernels/{kernel_id}/profile/lines")
def get_profile_lines(kernel_id: str, workspace: WorkspaceDep, stage: AnyStage, launch: Launch = 0) -> Heat:
    """Each line's share of the samples, and what its warps waited for."""
    return profiles.kernel_heat(workspace, kernel_id, stage, launch)


@router.get("/kernels/{kernel_id}/profile/report", **gives_file())
def download_report(kernel_id: str, workspace: WorkspaceDep, launch: Launch = 0) -> Response:
    """The .ncu-rep file of a profile that was taken here."""
    content = profiles.report_file(workspace, kernel_id, launch)
    return Response(content, media_type=BYTES, headers=attachment("profile.ncu-rep"))


@router.post("/kernels/{kernel_id}/profile", status_code=202)
def start_profile(
    kernel_id: str, workspace: WorkspaceDep, request: Annotated[RunRequest | None, Body()] = None
) -> Job:
    """Profile one launch. The result has `verdict`, and the `kernel_id` of the build that ran."""
    return profiles.start_profile(workspace, kernel_id, request or RunRequest())


@router.get("/uploads/{upload_id}/timings")
def get_timings(upload_id: str, workspace: WorkspaceDep) -> timings.UploadTimings:
    """Each kernel's time, its share of the total and its floor, from the last time that all were timed."""
    return timings.upload_timings(workspace, upload_id)


@router.post("/uploads/{upload_id}/timings", status_code=202)
def start_timings(
    upload_id: str, workspace: WorkspaceDep, request: Annotated[timings.TimingRequest | None, Body()] = None
) -> Job:
    """Time every kernel on its recorded or proposed launch."""
    return timings.start_timings(workspace, upload_id, request or timings.TimingRequest())
