"""Which release, and which pass, changed a kernel."""

from fastapi import APIRouter

from app.services import bisecting
from app.storage.jobs import Job
from app.tuning.bisecting.results import Bisection, BisectRequest
from app.web.dependencies import WorkspaceDep

router = APIRouter(tags=["bisecting"])


@router.post("/kernels/{kernel_id}/bisect", status_code=202)
def start_bisect(kernel_id: str, request: BisectRequest, workspace: WorkspaceDep) -> Job:
    """Over the installed toolchains. While the job runs, its result has the `releases` tried so far."""
    return bisecting.start_bisect(workspace, kernel_id, request)


@router.get("/bisections/{job_id}")
def get_bisection(job_id: str, workspace: WorkspaceDep) -> Bisection:
    """The result of a finished job. Its builds, and the two sides of its diff, are stored kernels."""
    return bisecting.bisection_of(workspace, job_id)
