"""The IR after each compiler pass, and which pass brought something in."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from app.compiling.provenance import Introduction, first_with, introductions, snapshot_text
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.services.passes import PassChanges, changes_of, kernel_with_passes, snapshot_kernel
from app.web.api.stages import view_routes
from app.web.dependencies import WorkspaceDep
from app.web.views.reading import Text, open_text

router = APIRouter(prefix="/kernels/{kernel_id}/passes", tags=["passes"])


def _kernel(kernel_id: str, workspace: WorkspaceDep) -> Kernel:
    return kernel_with_passes(workspace, kernel_id)


WithPasses = Annotated[Kernel, Depends(_kernel)]
Index = Annotated[int, Path(ge=0, description="A pass's place in the list")]


@dataclass(frozen=True)
class Snapshot:
    kernel: WithPasses
    index: Index

    def open(self) -> Text:
        return open_text(snapshot_kernel(self.kernel, self.index), "ttgir")


class Pass(BaseModel):
    index: int
    name: str = Field(description='The first is "input": the IR before any pass')
    changed: bool
    options: str | None
    within: str | None = Field(description="The pass that ran this one; the change may be the work of either")


@router.get("")
def list_passes(kernel: WithPasses) -> list[Pass]:
    """From an uploaded pass log, or from a recompile: that is replayed when its passes are first wanted."""
    return [Pass(index=index, **each.model_dump()) for index, each in enumerate(kernel.manifest.passes)]


@router.get("/origin")
def find_origin(
    kernel: WithPasses,
    line: Annotated[int | None, Query(ge=1, description="A line of `stage`, or of the pass `index`")] = None,
    stage: Stage = "ttgir",
    index: Annotated[int | None, Query(ge=0)] = None,
    text: Annotated[
        str | None, Query(min_length=1, max_length=2000, description="An op, a layout, an alias or any text")
    ] = None,
) -> list[Introduction]:
    """Which pass brought in the op and the layouts on a line, or first had something with this text."""
    if line is not None:
        return introductions(kernel, stage if index is None else index, line)
    if text is None or not text.strip():
        raise BadInputError("Give a `line`, or a `text` to look for.")
    return first_with(kernel, text)


@router.get("/{index}/text", response_class=PlainTextResponse)
def get_pass_text(kernel: WithPasses, index: Index) -> PlainTextResponse:
    return PlainTextResponse(snapshot_text(kernel, index))


@router.get("/{index}/changes")
def get_pass_changes(kernel: WithPasses, index: Index) -> PassChanges:
    return changes_of(kernel, index)


router.include_router(view_routes(Snapshot), prefix="/{index}")
