"""Uploads: create, list, rename, pin, download and delete; and the search for kernels across them."""

from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, StringConstraints
from starlette.concurrency import run_in_threadpool

from app.core.manifest import STAGES, Stage
from app.gate.check import CheckReport
from app.gate.reports import ReportFormat
from app.ingest.zipping import member_name, zipped
from app.services.checked_uploads import FIELDS, store_and_check
from app.services.uploads import Added, add_body, store_body, store_examples
from app.services.workspace import Workspace
from app.storage.kernels import StoredKernel
from app.storage.paging import Page
from app.storage.spool import spooled_body
from app.storage.uploads import Tags, Upload, UploadReport
from app.web.api.checks import answer, site_of
from app.web.bodies import receive_parts
from app.web.dependencies import Cursor, Limit, WorkspaceDep, needs, require_scope
from app.web.files import BINARY
from app.web.templating import attachment, url

router = APIRouter(tags=["uploads"])
Tag = Annotated[str | None, Query(max_length=300)]

_UPLOAD_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": BINARY},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"files": {"type": "array", "items": BINARY}}}
        },
    },
}


class KernelEntry(BaseModel):
    id: str
    url: str
    name: str
    path: str
    upload_id: str
    target: str | None
    triton_version: str | None
    num_warps: int | None
    num_stages: int | None
    stages: list[Stage]


class UploadEntry(Upload):
    url: str


class UploadReply(UploadReport, UploadEntry):
    kernels: list[KernelEntry]


class AddedReply(Added, UploadReply):
    pass


class UploadChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)] | None = (
        None
    )
    pinned: bool | None = None


@router.post(
    "/uploads",
    status_code=201,
    response_model=UploadReply,
    responses={
        200: {"model": CheckReport, "description": "With `check`: stored, and it passed"},
        412: {"model": CheckReport, "description": "With `check`: stored, and it failed"},
    },
    openapi_extra=needs("upload") | {"requestBody": _UPLOAD_BODY},
)
async def create_upload(
    request: Request,
    workspace: WorkspaceDep,
    label: Tag = None,
    project: Tag = None,
    ref: Tag = None,
    commit: Tag = None,
    idempotency_key: Annotated[str | None, Header(max_length=300)] = None,
    check: Annotated[
        ReportFormat | None, Query(description="Check it too, and answer in this format")
    ] = None,
) -> UploadReply | Response:
    """Multipart `files`, each named by its relative path; or one archive or text as the body.

    With `check`, the form also takes `base_ref`, `rules`, and the label, project, ref and commit.
    """
    if check:
        require_scope(request, "read")
    tags = Tags(label=label or "", project=project or None, ref=ref or None, commit=commit or None)
    with spooled_body() as body:
        with body.open("wb") as file:
            parts = await receive_parts(request, file, workspace.settings.max_files, FIELDS if check else ())
        sent = (workspace, body, parts, tags, idempotency_key or None)
        if check:
            report = await run_in_threadpool(store_and_check, *sent, site_of(request))
            return answer(report, check, 200 if report.passed else 412)
        upload = await run_in_threadpool(store_body, *sent)
    return await run_in_threadpool(_reply, request, workspace, upload)


@router.post("/uploads/{upload_id}/files", openapi_extra=needs("upload") | {"requestBody": _UPLOAD_BODY})
async def add_files(upload_id: str, request: Request, workspace: WorkspaceDep) -> AddedReply:
    """Python files, more stages or more kernels, in the same forms as a new upload takes."""
    await run_in_threadpool(workspace.store.uploads.get, upload_id)  # before a large body is read
    with spooled_body() as body:
        with body.open("wb") as file:
            parts = await receive_parts(request, file, workspace.settings.max_files)
        added = await run_in_threadpool(add_body, workspace, upload_id, body, parts)
    return AddedReply(
        **dict(added), **dict(await run_in_threadpool(get_upload, upload_id, request, workspace))
    )


@router.post("/examples", status_code=201, openapi_extra=needs("upload"))
def load_examples(request: Request, workspace: WorkspaceDep) -> UploadReply:
    """The example kernels as an upload. Asking again gives the same one."""
    return _reply(request, workspace, store_examples(workspace))


@router.get("/uploads")
def list_uploads(
    request: Request,
    workspace: WorkspaceDep,
    project: Tag = None,
    ref: Tag = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Page[UploadEntry]:
    page = workspace.store.uploads.page(project=project, ref=ref, limit=limit, cursor=cursor)
    return Page(items=[_upload_entry(request, upload) for upload in page.items], next=page.next)


@router.get("/uploads/{upload_id}")
def get_upload(upload_id: str, request: Request, workspace: WorkspaceDep) -> UploadReply:
    return _reply(request, workspace, workspace.store.uploads.get(upload_id))


@router.patch("/uploads/{upload_id}", openapi_extra=needs("upload"))
def change_upload(
    upload_id: str, change: UploadChange, request: Request, workspace: WorkspaceDep
) -> UploadEntry:
    """Rename an upload, or pin it so that retention spares it."""
    upload = workspace.store.uploads.update(upload_id, label=change.label, pinned=change.pinned)
    return _upload_entry(request, upload)


@router.delete("/uploads/{upload_id}", status_code=204, openapi_extra=needs("upload"))
def delete_upload(upload_id: str, workspace: WorkspaceDep) -> None:
    workspace.store.uploads.delete(upload_id)


@router.get("/uploads/{upload_id}/download", response_class=Response)
def download_upload(upload_id: str, workspace: WorkspaceDep) -> Response:
    """The files byte for byte: a single one as it is, several as a zip archive."""
    store = workspace.store
    label = store.uploads.get(upload_id).label
    files = store.uploads.files(upload_id)
    if len(files) == 1:
        headers = attachment(PurePosixPath(member_name(files[0][0])).name)
        return Response(store.blobs.read(files[0][1]), headers=headers, media_type="application/octet-stream")
    headers = attachment(f"{label.removesuffix('.zip')}.zip")
    return StreamingResponse(zipped(files, store.blobs.read), headers=headers, media_type="application/zip")


@router.get("/kernels", tags=["kernels"])
def search_kernels(
    request: Request,
    workspace: WorkspaceDep,
    query: Annotated[str, Query(max_length=300, description="A part of the name")] = "",
    upload: Annotated[str | None, Query(description="Only this upload's")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Page[KernelEntry]:
    page = workspace.store.kernels.search(query, upload, limit, cursor)
    return Page(items=[_kernel_entry(request, stored) for stored in page.items], next=page.next)


def _upload_entry(request: Request, upload: Upload) -> UploadEntry:
    return UploadEntry(url=url(request, f"/uploads/{upload.id}"), **dict(upload))


def _kernel_entry(request: Request, stored: StoredKernel) -> KernelEntry:
    manifest = stored.manifest
    return KernelEntry(
        id=stored.id,
        url=url(request, f"/kernels/{stored.id}"),
        name=manifest.name,
        path=manifest.path,
        upload_id=stored.upload_id,
        target=manifest.target,
        triton_version=manifest.triton_version,
        num_warps=manifest.num_warps,
        num_stages=manifest.num_stages,
        stages=[stage for stage in STAGES if stage in manifest.stages],
    )


def _reply(request: Request, workspace: Workspace, upload: Upload) -> UploadReply:
    return UploadReply(
        kernels=[_kernel_entry(request, stored) for stored in workspace.store.kernels.of_upload(upload.id)],
        **dict(_upload_entry(request, upload)),
        **dict(workspace.store.uploads.report(upload.id)),
    )
