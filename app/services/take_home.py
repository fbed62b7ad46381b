"""Overrides and reproducers of stored kernels, as zip archives."""

from contextlib import suppress
from typing import Any

from app.compiling import CompileError, CompileRequest
from app.core.blobs import digest_of
from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.running.runner import Subject
from app.services.compiling import check_compile, kernel_or_blank
from app.services.runs import subject_of
from app.services.workspace import Workspace
from app.storage.jobs import Job
from app.tuning.bundle import zipped
from app.tuning.overriding import Override, edit_in, override_for
from app.tuning.reproducing import ReproduceRequest, reproducer_for

_ARCHIVES = "reproducer/"  # in the cache, since one can always be made again


def _lineage(workspace: Workspace, kernel_id: str | None) -> list[Kernel]:
    lineage: list[Kernel] = []
    while kernel_id:
        lineage.insert(0, workspace.kernel(kernel_id))
        kernel_id = workspace.store.kernels.get(kernel_id).parent_id
    return lineage


def override_of(workspace: Workspace, kernel_id: str, *, hook: bool) -> tuple[Override, bytes]:
    override, files = override_for(edit_in(_lineage(workspace, kernel_id)), by_key=not hook)
    return override, zipped(files, "override")


def start_reproduce(workspace: Workspace, kernel_id: str | None, request: ReproduceRequest) -> Job:
    kernel_or_blank(workspace, kernel_id)
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json", exclude_unset=True)}
    return workspace.jobs.submit(reproduce_job, payload, lane="compile")


def reproduce_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, request = payload["kernel_id"], ReproduceRequest.model_validate(payload["request"])
    kernel = kernel_or_blank(workspace, kernel_id)
    # A shared server runs Python only in its sandbox.
    from_python = CompileRequest(stage="python") if request.stage == "python" else None
    for asked in filter(None, (request.compile, from_python)):
        with suppress(CompileError):
            check_compile(workspace, kernel, asked)
    subject = subject_of(workspace, kernel_id) if kernel_id else Subject(kernel, kernel)
    made, files = reproducer_for(subject, request, workspace.store.runs.input, workspace.settings, progress)
    archive = zipped(files, "reproducer")
    workspace.store.derived.put(_ARCHIVES + digest_of(archive), archive)
    return made.model_dump(mode="json") | {"id": digest_of(archive)}


def reproducer_archive(workspace: Workspace, reproducer_id: str) -> bytes:
    if (archive := workspace.store.derived.get(_ARCHIVES + reproducer_id)) is None:
        raise NotFoundError("There is no such reproducer, or it has left the cache. Make it again.")
    return archive
