"""Overrides and reproducers."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Response

from app.core.errors import BadInputError
from app.services import take_home
from app.storage.jobs import Job
from app.tuning.overriding import Override
from app.tuning.reproducing import ReproduceRequest
from app.web.dependencies import WorkspaceDep
from app.web.files import gives_file
from app.web.templating import attachment

router = APIRouter(tags=["take home"])

Hook = Annotated[bool, Query(description="Recognise the build by its IR, even where its key is known")]
_ZIP = "application/zip"


@router.get("/kernels/{kernel_id}/override")
def get_override(kernel_id: str, workspace: WorkspaceDep, hook: Hook = False) -> Override:
    """The settings that make the user's program run this recompile in place of the uploaded build."""
    return take_home.override_of(workspace, kernel_id, hook=hook)[0]


@router.get("/kernels/{kernel_id}/override.zip", **gives_file(_ZIP))
def download_override(kernel_id: str, workspace: WorkspaceDep, hook: Hook = False) -> Response:
    """The files of that override, with a script that runs a command under its settings."""
    archive = take_home.override_of(workspace, kernel_id, hook=hook)[1]
    return Response(archive, media_type=_ZIP, headers=attachment("override.zip"))


@router.post("/kernels/{kernel_id}/reproduce", status_code=202)
def reproduce(
    kernel_id: str, workspace: WorkspaceDep, request: Annotated[ReproduceRequest | None, Body()] = None
) -> Job:
    """Takes a launch plan. The job's result has `id`, `kind` (launch or crash), `script` and `notes`."""
    return take_home.start_reproduce(workspace, kernel_id, request or ReproduceRequest())


@router.post("/reproduce", status_code=202)
def reproduce_text(request: ReproduceRequest, workspace: WorkspaceDep) -> Job:
    """The same for a text that belongs to no kernel."""
    if request.compile is None or request.compile.text is None:
        raise BadInputError("There is no `text` in `compile`.")
    return take_home.start_reproduce(workspace, None, request)


@router.get("/reproducers/{reproducer_id}", **gives_file(_ZIP))
def download_reproducer(
    reproducer_id: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], workspace: WorkspaceDep
) -> Response:
    """The folder that such a job made, as a zip archive."""
    archive = take_home.reproducer_archive(workspace, reproducer_id)
    return Response(archive, media_type=_ZIP, headers=attachment("reproducer.zip"))
