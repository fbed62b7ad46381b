"""What a kernel uses, and what is costly in it."""

from fastapi import APIRouter

from app.analysis.costs import Assembly, Costs
from app.analysis.machine_code import assembly_stage
from app.analysis.pressure import Pressure
from app.analysis.report import LinkedFinding, Report
from app.analysis.resources import Resources, resources
from app.services import analysis, trials
from app.storage.jobs import Job
from app.tuning.trials import TrialRequest
from app.web.dependencies import KernelDep, WorkspaceDep, needs

router = APIRouter(tags=["findings"])


@router.get("/kernels/{kernel_id}/resources")
def get_resources(kernel: KernelDep) -> Resources:
    """`basis` says where each figure is from, and `unknown` why one is null."""
    return resources(kernel)


@router.get("/kernels/{kernel_id}/findings")
def list_findings(kernel_id: str, workspace: WorkspaceDep) -> list[LinkedFinding]:
    """Errors, then warnings, then information."""
    return list(analysis.kernel_report(workspace, kernel_id).findings)


@router.get("/kernels/{kernel_id}/analysis")
def get_analysis(kernel_id: str, workspace: WorkspaceDep) -> Report:
    """The findings with all the facts behind them."""
    return analysis.kernel_report(workspace, kernel_id)


@router.get("/kernels/{kernel_id}/costs")
def get_costs(
    kernel_id: str, kernel: KernelDep, workspace: WorkspaceDep, stage: Assembly | None = None
) -> Costs:
    """Instructions by class for each Python line and TTGIR op. By default, those of PTX or AMDGCN."""
    return analysis.kernel_costs(
        workspace, kernel_id, stage or assembly_stage(kernel) or ("sass" if kernel.has("sass") else "ptx")
    )


@router.get("/kernels/{kernel_id}/registers")
def get_registers(kernel_id: str, workspace: WorkspaceDep) -> Pressure:
    """Live registers on each line of the SASS or AMDGCN, and the values that hold them at the peak."""
    return analysis.kernel_pressure(workspace, kernel_id)


@router.get("/uploads/{upload_id}/analysis")
def get_upload_analysis(upload_id: str, workspace: WorkspaceDep) -> analysis.UploadAnalysis:
    """Resources and counts of findings for the kernels that are done. A POST starts on the rest."""
    return analysis.upload_analysis(workspace, upload_id)


@router.post("/uploads/{upload_id}/analysis", status_code=202, openapi_extra=needs("read"))
def start_upload_analysis(upload_id: str, workspace: WorkspaceDep) -> Job:
    return analysis.start_upload_analysis(workspace, upload_id)


@router.post("/kernels/{kernel_id}/trials", status_code=202)
def start_trial(kernel_id: str, request: TrialRequest, workspace: WorkspaceDep) -> Job:
    """Recompile with the options that an advice names. The job's result says what changed."""
    return trials.start_trial(workspace, kernel_id, request)


@router.post("/kernels/{kernel_id}/trials/offer", openapi_extra=needs("read"))
def offer_trial(kernel_id: str, request: TrialRequest, workspace: WorkspaceDep) -> trials.TrialOffer:
    """Whether these options can be tried here, and what came of it if they were. Nothing is compiled."""
    return trials.offer(workspace, kernel_id, request)
