"""The CI gate, and a project's figures over its commits."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from app.core.errors import BadInputError
from app.gate.check import CheckReport
from app.gate.policy import read_policy
from app.gate.reports import MEDIA_TYPES, ReportFormat, render_report
from app.services.checks import ProjectHistory, check_uploads, latest_of_ref, project_history
from app.services.workspace import Workspace
from app.web.dependencies import WorkspaceDep, needs
from app.web.templating import url

router = APIRouter(tags=["checks"])
Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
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


class CheckRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    head: Name = Field(description="An upload's id")
    base: Name | None = Field(None, description="An upload's id")
    base_ref: Name | None = Field(None, description="In place of `base`: the latest upload of this ref")
    project: Name | None = Field(
        None, description="Where to look for `base_ref`. By default, the head's project"
    )
    rules: Annotated[str, Field(max_length=200_000)] | dict[str, Any] | None = Field(
        None, description="The rules file's text, or its tables as JSON"
    )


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
    asked = CheckRequest(head=head, base=base, base_ref=base_ref, project=project, rules=None)
    return _answer(request, workspace, asked, report_format)


@router.post("/checks", response_model=CheckReport, responses=_OTHER_FORMATS, openapi_extra=needs("read"))
def post_check(
    asked: CheckRequest, request: Request, workspace: WorkspaceDep, report_format: Format = "json"
) -> Response:
    """The same, under the given rules. It stores nothing."""
    return _answer(request, workspace, asked, report_format)


@router.get("/projects/{project:path}/history")
def get_project_history(
    project: Name,
    workspace: WorkspaceDep,
    ref: Annotated[Name | None, Query(description="By default the main branch. Empty for all refs")] = None,
    limit: Annotated[int, Query(ge=1, le=200, description="The latest so many uploads")] = 30,
) -> ProjectHistory:
    """Each kernel's registers, spills, shared memory and instruction count, upload by upload."""
    return project_history(workspace, project, ref, limit)


def _answer(
    request: Request, workspace: Workspace, asked: CheckRequest, report_format: ReportFormat
) -> Response:
    if bool(asked.base) == bool(asked.base_ref):
        raise BadInputError(
            "Give either base, an upload's id, or base_ref, a ref whose latest upload is the base."
        )
    policy = read_policy(asked.rules)
    base = asked.base or latest_of_ref(workspace, asked.base_ref or "", asked.project, asked.head)
    site = f"{request.url.scheme}://{request.url.netloc}{url(request, '')}"
    report = check_uploads(workspace, base, asked.head, policy, site)
    return Response(
        render_report(report, report_format),
        media_type=MEDIA_TYPES[report_format],
        headers={"X-Check-Passed": str(report.passed).lower()},
    )
