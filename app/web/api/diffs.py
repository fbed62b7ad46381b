"""Diffs of two kernels at a stage, or of the IR before and after a pass."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from app.core.errors import NotFoundError
from app.diffing.options import ASPECTS, DiffStage, read_options
from app.diffing.pairing import configuration
from app.diffing.summary import Summary, summarize
from app.diffing.view import Cell, ChangedLayout, DiffRow
from app.storage.uploads import Upload
from app.web.dependencies import Limit, WorkspaceDep
from app.web.views.diffs import DiffRequest, MarkedToken, counterparts, marked_tokens, open_diff

router = APIRouter(tags=["diffs"])
KernelId = Annotated[str, Query(max_length=100, description="A kernel's id")]
_ASPECT_LIST = f"^(({'|'.join(ASPECTS)}|all),?)*$"
RowIndex = Annotated[int, Query(ge=0, le=1 << 31)]


def _request(
    left: KernelId,
    right: KernelId,
    stage: Annotated[
        DiffStage | None, Query(description="By default ttgir, or else the first that differs")
    ] = None,
    pass_index: Annotated[
        int | None,
        Query(alias="pass", ge=0, le=1 << 20, description="In place of a stage: what this pass did"),
    ] = None,
    strict: Annotated[
        str,
        Query(
            pattern=_ASPECT_LIST,
            max_length=200,
            description="What to count as a difference too, with commas between",
        ),
    ] = "",
    ignore_layouts: bool = False,
) -> DiffRequest:
    return DiffRequest(left, right, stage, pass_index, read_options([strict], ignore_layouts))


RequestDep = Annotated[DiffRequest, Depends(_request)]


class Diff(BaseModel):
    stage: DiffStage
    identical: bool
    added: int
    removed: int
    row_count: int
    changes: list[tuple[int, int]]  # each run of rows that differ, as [start, end)
    layouts: list[ChangedLayout]
    rows: list[DiffRow]  # the first of those that differ


class ColouredRow(DiffRow):
    left_tokens: list[MarkedToken]
    right_tokens: list[MarkedToken]


class RowPlace(BaseModel):
    index: int


class Counterpart(BaseModel):
    id: str
    name: str
    configuration: str
    upload: Upload
    relation: str | None  # "parent" or "child" of a recompile


@router.get("/diffs")
def get_diff(
    request: RequestDep, workspace: WorkspaceDep, limit: Annotated[int, Query(ge=0, le=1000)] = 100
) -> Diff:
    """Counts are in lines after normalizing. A changed line counts as added and as removed."""
    stage, view = open_diff(workspace, request)
    return Diff(
        stage=stage,
        identical=view.diff.identical,
        added=view.diff.added,
        removed=view.diff.removed,
        row_count=len(view.diff.rows),
        changes=view.diff.changes,
        layouts=view.changed_layouts,
        rows=view.rows(view.differing()[:limit]),
    )


@router.get("/diffs/rows")
def get_diff_rows(
    request: RequestDep, workspace: WorkspaceDep, start: RowIndex = 0, limit: Limit = 100
) -> list[ColouredRow]:
    """A stretch of the two columns, with the rows that are the same, and with tokens for colouring."""
    stage, view = open_diff(workspace, request)

    def tokens(cell: Cell | None) -> list[MarkedToken]:
        return marked_tokens(stage, cell.text, cell.marks) if cell else []

    return [
        ColouredRow(**dict(row), left_tokens=tokens(row.left), right_tokens=tokens(row.right))
        for row in view.rows(range(start, min(start + limit, len(view.diff.rows))))
    ]


@router.get("/diffs/row-of-line")
def get_row_of_line(request: RequestDep, workspace: WorkspaceDep, line: RowIndex) -> RowPlace:
    """The row that has this line of the right side."""
    diff = open_diff(workspace, request)[1].diff
    for index, row in enumerate(diff.rows):
        if row.right is not None and diff.right.code.numbers[row.right] == line:
            return RowPlace(index=index)
    raise NotFoundError(f"Line {line} of the right side is not among the lines that are compared.")


@router.get("/diffs/summary")
def get_diff_summary(left: KernelId, right: KernelId, workspace: WorkspaceDep) -> Summary:
    """What changed in numbers: options, resources, instruction classes, findings and source lines."""
    return summarize(workspace.kernel(left), workspace.kernel(right))


@router.get("/kernels/{kernel_id}/counterparts")
def get_counterparts(kernel_id: str, workspace: WorkspaceDep) -> list[Counterpart]:
    """Kernels that this one is likely to be diffed against, likeliest first."""
    store = workspace.store
    parent_id = store.kernels.get(kernel_id).parent_id
    return [
        Counterpart(
            id=each.id,
            name=each.manifest.name,
            configuration=configuration(each.manifest),
            upload=store.uploads.get(each.upload_id),
            relation="parent" if each.id == parent_id else "child" if each.parent_id == kernel_id else None,
        )
        for each in counterparts(workspace, kernel_id, 20)
    ]
