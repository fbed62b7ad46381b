"""Why a launch is slow."""

from typing import Annotated

from fastapi import APIRouter, Body, Request

from app.services import verdicts
from app.storage.jobs import Job
from app.verdicts import Verdict, VerdictRequest
from app.web.dependencies import ENDS_WITH_CLIENT, WorkspaceDep, needs

router = APIRouter(tags=["verdicts"])


@router.post("/kernels/{kernel_id}/verdict", openapi_extra=needs("read"), dependencies=[ENDS_WITH_CLIENT])
def get_verdict(
    kernel_id: str,
    request: Request,
    workspace: WorkspaceDep,
    launch: Annotated[VerdictRequest | None, Body()] = None,
) -> Verdict:
    """What limits a launch on a GPU model. Needs no GPU. With the execute scope, IR is compiled first."""
    may_compile = "execute" in request.state.caller.scopes
    return verdicts.kernel_verdict(workspace, kernel_id, launch or VerdictRequest(), may_compile=may_compile)


@router.get("/uploads/{upload_id}/verdicts")
def get_upload_verdicts(upload_id: str, workspace: WorkspaceDep) -> verdicts.UploadVerdicts:
    """For the kernels that are done, on each one's recorded or proposed launch. A POST starts on the rest."""
    return verdicts.upload_verdicts(workspace, upload_id)


@router.post("/uploads/{upload_id}/verdicts", status_code=202, openapi_extra=needs("read"))
def start_upload_verdicts(upload_id: str, workspace: WorkspaceDep) -> Job:
    return verdicts.start_upload_verdicts(workspace, upload_id)
