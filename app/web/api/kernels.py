"""One kernel: what it holds, and its Python files. Also the rows of an upload's table."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from starlette.concurrency import run_in_threadpool

from app.core.errors import OverLimitError
from app.services import kernels
from app.services.kernels import KernelDetail, KernelSummary, UploadTable
from app.web.dependencies import WorkspaceDep, needs
from app.web.files import TAKES_FILE

router = APIRouter(tags=["kernels"])

_MAX_SOURCE_BYTES = 16 << 20


@router.get("/kernels/{kernel_id}")
def get_kernel(kernel_id: str, workspace: WorkspaceDep) -> KernelDetail:
    """Parses every stage, and disassembles the cubin. `summary` does neither."""
    return kernels.detail(workspace, kernel_id)


@router.get("/kernels/{kernel_id}/summary")
def get_kernel_summary(kernel_id: str, workspace: WorkspaceDep) -> KernelSummary:
    """Answers at once for a kernel of any size. Its `warnings` leave out those of the parsers."""
    return kernels.summary(workspace, kernel_id)


@router.put("/kernels/{kernel_id}/sources/{source_id}", openapi_extra=needs("upload") | TAKES_FILE)
async def attach_python_file(
    kernel_id: str,
    source_id: Annotated[int, Path(ge=0)],
    request: Request,
    workspace: WorkspaceDep,
    name: Annotated[str, Query(max_length=4096, description="What a refusal is to call the file")] = "",
) -> KernelSummary:
    """The body is the Python file. One that does not fit the kernel's locations is refused."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > _MAX_SOURCE_BYTES:
            raise OverLimitError(f"A Python file may have at most {_MAX_SOURCE_BYTES >> 20} MB.")
    await run_in_threadpool(kernels.attach, workspace, kernel_id, source_id, bytes(content), name)
    return await run_in_threadpool(kernels.summary, workspace, kernel_id)


@router.get("/uploads/{upload_id}/table", tags=["uploads"])
def get_upload_table(upload_id: str, workspace: WorkspaceDep, name: str | None = None) -> UploadTable:
    """A row per kernel, recompiled ones included, with what tells builds of one name apart.

    With `name`, only the builds of that name.
    """
    return kernels.upload_table(workspace, upload_id, name)
