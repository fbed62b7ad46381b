"""The CI gate, and a project's figures over its commits."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.gate.check import CheckReport
from app.gate.reports import MEDIA_TYPES, ReportFormat, render_report
from app.services.checks import (
    CheckRequest,
    Name,
    ProjectHistory,
    check_uploads,
    keep_check,
    kept_report,
    latest_of_ref,
    project_history,
)
from app.web.dependencies import WorkspaceDep, needs
from app.web.templating import url

router = APIRouter(tags=["checks"])
Format = Annotated[ReportFormat, Query(alias="format")]

_OTHER_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {
            media: {"schema": {"type": "string"}} for name, media in MEDIA_TYPES.items() if name != "json"
        },
        "headers": {
            "X-Check-Passed": {"schema": {"enum": ["true", "false"]}, "description": "In any format"}
        },
    }
}


@router.get("/checks", response_model=CheckReport, responses=_OTHER_FORMATS)
def get_check(
    request: Request,
    workspace: WorkspaceDep,
    head: Name,
    base: Name | None = None,
    base_ref: Name | None = None,
    project: Name | None = None,
    report_format: Format = "json",
) -> Response:
    """Hold the head upload against a base, under the default rules."""
    policy = CheckRequest(head=head, base=base, base_ref=base_ref).policy()
    base = base or latest_of_ref(workspace, base_ref or "", project, head)
    return answer(check_uploads(workspace, base, head, policy, site_of(request)), report_format)


@router.post("/checks", response_model=CheckReport, responses=_OTHER_FORMATS, openapi_extra=needs("read"))
def post_check(
    asked: CheckRequest, request: Request, workspace: WorkspaceDep, report_format: Format = "json"
) -> Response:
    """The same, under the given rules. The check is kept with them, and the report links to it."""
    return answer(keep_check(workspace, asked, site_of(request)), report_format)


@router.get("/checks/{check_id}", response_model=CheckReport, responses=_OTHER_FORMATS)
def get_kept_check(
    check_id: Name, request: Request, workspace: WorkspaceDep, report_format: Format = "json"
) -> Response:
    """A posted check, as it was answered."""
    return answer(kept_report(workspace.store.checks.get(check_id), site_of(request)), report_format)


@router.get("/projects/{project:path}/history")
def get_project_history(
    project: Name,
    workspace: WorkspaceDep,
    ref: Annotated[Name | None, Query(description="By default the main branch. Empty for all refs")] = None,
    limit: Annotated[int, Query(ge=1, le=200, description="The latest so many commits")] = 30,
) -> ProjectHistory:
    """Each kernel's registers, spills, shared memory and instruction count, commit by commit."""
    return project_history(workspace, project, ref, limit)


def site_of(request: Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc}{url(request, '')}"


def answer(report: CheckReport, report_format: ReportFormat, status: int = 200) -> Response:
    headers = {"X-Check-Passed": str(report.passed).lower()}
    return Response(render_report(report, report_format), status, headers, MEDIA_TYPES[report_format])
