"""The pages that compare: two kernels, two uploads, and a project's uploads."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from app.core.errors import BadInputError, NotFoundError
from app.core.manifest import PassSnapshot
from app.diffing.figures import TITLES
from app.diffing.kernels import require_common_stages, require_pass
from app.diffing.pairing import configuration
from app.gate.check import CheckReport
from app.gate.plots import PLOTTED, plot
from app.gate.policy import Policy
from app.gate.reports import change_in, configuration_of, headline
from app.services.checks import check_uploads, kept_report, project_history
from app.services.passes import kernel_with_passes
from app.services.workspace import Workspace
from app.storage.checks import KeptCheck
from app.storage.uploads import Upload
from app.web.dependencies import WorkspaceDep
from app.web.templating import render, url
from parsers.release import NEWEST, dotted

router = APIRouter()

_PLOTTED_KERNELS = 200


class _Side(NamedTuple):
    id: str
    name: str
    about: str
    upload: Upload
    for_script: dict[str, Any]


@router.get("/diff")
def diff_page(
    request: Request,
    workspace: WorkspaceDep,
    left: str = "",
    right: str = "",
    pass_index: Annotated[int | None, Query(alias="pass")] = None,
) -> HTMLResponse:
    if not (left and right):
        raise BadInputError(
            "A diff needs two kernels. Press Diff on a kernel's page, or tick two in an upload."
        )
    sides = [_side(workspace, kernel_id) for kernel_id in (left, right)]
    subject: dict[str, Any] = {
        "left": sides[0].for_script,
        "right": sides[1].for_script,
        "pass": pass_index,
        "stages": [],
    }
    neighbours = []
    if pass_index is None:
        subject["stages"] = require_common_stages(workspace.kernel(left), workspace.kernel(right))
    else:
        kernel = kernel_with_passes(workspace, left)
        name = require_pass(kernel, pass_index).name
        sides = [
            side._replace(about=f"{when} {name}")
            for side, when in zip(sides, ("before", "after"), strict=True)
        ]
        neighbours = _neighbours(kernel.manifest.passes, pass_index)
    return render(request, "diff.html", sides=sides, subject=subject, neighbours=neighbours)


@router.get("/compare")
def compare_page(request: Request, workspace: WorkspaceDep, base: str = "", head: str = "") -> HTMLResponse:
    if not (base and head):
        raise BadInputError("A comparison needs two uploads. Open the newer one, and press Compare.")
    return _report_page(request, workspace, check_uploads(workspace, base, head, Policy(), url(request, "")))


@router.get("/checks/{check_id}")
def check_page(check_id: str, request: Request, workspace: WorkspaceDep) -> HTMLResponse:
    kept = workspace.store.checks.get(check_id)
    return _report_page(request, workspace, kept_report(kept, url(request, "")), kept)


def _report_page(
    request: Request, workspace: Workspace, report: CheckReport, kept: KeptCheck | None = None
) -> HTMLResponse:
    base = None
    with suppress(NotFoundError):  # a kept check outlives its base
        base = workspace.store.uploads.get(report.base or "")
    return render(
        request,
        "compare.html",
        base=base,
        head=workspace.store.uploads.get(report.head or ""),
        kept=kept,
        report=report,
        headline=headline(report),
        listed=[kernel for kernel in report.kernels if not kernel.is_quiet],
        same=[kernel for kernel in report.kernels if kernel.is_quiet],
        figures=TITLES,
        change_in=change_in,
        configuration_of=configuration_of,
    )


@router.get("/projects/{project:path}")
def project_page(
    project: str,
    request: Request,
    workspace: WorkspaceDep,
    ref: str | None = None,
    kernel: str = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 30,
) -> HTMLResponse:
    history = project_history(workspace, project, ref, limit)
    labels = [(upload.commit or "")[:8] or upload.label for upload in history.uploads]
    wanted = [series for series in history.kernels if kernel.lower() in series.name.lower()]
    return render(
        request,
        "project.html",
        history=history,
        kernel=kernel,
        titles=[TITLES[name] for name in PLOTTED],
        rows=[
            (series, [plot(series, name, labels) for name in PLOTTED]) for series in wanted[:_PLOTTED_KERNELS]
        ],
        left_out=max(len(wanted) - _PLOTTED_KERNELS, 0),
    )


def _side(workspace: Workspace, kernel_id: str) -> _Side:
    stored = workspace.store.kernels.get(kernel_id)
    manifest, upload = stored.manifest, workspace.store.uploads.get(stored.upload_id)
    release = workspace.kernel(kernel_id).release
    version = manifest.triton_version or (dotted(release.newest) if release.newest < NEWEST else None)
    made = f"recompiled: {', '.join(manifest.origin.changes) or 'unchanged'}" if manifest.origin else None
    about = [made or upload.label, upload.ref, (upload.commit or "")[:8], configuration(manifest)]
    sources = [source.path for source in manifest.sources]
    for_script = {"id": kernel_id, "name": manifest.name, "release": version, "sources": sources}
    return _Side(kernel_id, manifest.name, " · ".join(filter(None, about)), upload, for_script)


def _neighbours(passes: Sequence[PassSnapshot], current: int) -> list[tuple[int, str]]:
    """The pass, between the nearest others that changed something."""
    changing = [index for index, snapshot in enumerate(passes) if index and snapshot.changed]
    earlier, later = [at for at in changing if at < current][-1:], [at for at in changing if at > current][:1]
    return [
        *((index, f"← {passes[index].name}") for index in earlier),
        (current, f"{current}. {passes[current].name}"),
        *((index, f"{passes[index].name} →") for index in later),
    ]
