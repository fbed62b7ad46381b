"""Sweeps over a kernel's configs, and what they found."""

from typing import Annotated

from fastapi import APIRouter, Body

from app.services import tuning
from app.storage.jobs import Job
from app.storage.paging import Page
from app.tuning.sweep.records import TuneRequest, Tuning
from app.web.dependencies import WorkspaceDep

router = APIRouter(tags=["tuning"])


@router.post("/kernels/{kernel_id}/tune", status_code=202)
def start_tune(
    kernel_id: str, workspace: WorkspaceDep, request: Annotated[TuneRequest | None, Body()] = None
) -> Job:
    """Build other configs, and time them if there is a GPU. The job's result is the tuning, also so far."""
    return tuning.start_tune(workspace, kernel_id, request or TuneRequest())


@router.get("/kernels/{kernel_id}/tune")
def latest_tuning(kernel_id: str, workspace: WorkspaceDep) -> Tuning:
    return tuning.latest_tuning(workspace, kernel_id)


@router.get("/kernels/{kernel_id}/tunings")
def list_tunings(kernel_id: str, workspace: WorkspaceDep) -> Page[Tuning]:
    """All of them, newest first. One that was cancelled has what was found by then."""
    return Page(items=tuning.tunings(workspace, kernel_id), next=None)
