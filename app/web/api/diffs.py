"""Diffs of two kernels at a stage, or of the IR before and after a pass."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from app.core.errors import NotFoundError
from app.diffing.options import ASPECTS, DiffStage, read_options
from app.diffing.pairing import configuration
from app.diffing.summary import Summary, summarize
from app.diffing.view import Cell, ChangedLayout, DiffRow
from app.services.kernels import KernelRow, table_row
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


class Counterpart(KernelRow):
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
def get_row_of_line(
    request: RequestDep,
    workspace: WorkspaceDep,
    line: RowIndex,
    side: Literal["left", "right"] = "right",
    nearest: Annotated[
        bool, Query(description="If this line is not compared, take the nearest that is")
    ] = False,
) -> RowPlace:
    """The row that has this line of one side."""
    diff = open_diff(workspace, request)[1].diff
    numbers = getattr(diff, side).code.numbers
    places = ((index, getattr(row, side)) for index, row in enumerate(diff.rows))
    closest = min(((abs(numbers[at] - line), index) for index, at in places if at is not None), default=None)
    if closest is None or (closest[0] and not nearest):
        raise NotFoundError(f"Line {line} of the {side} side is not among the lines that are compared.")
    return RowPlace(index=closest[1])


@router.get("/diffs/summary")
def get_diff_summary(left: KernelId, right: KernelId, workspace: WorkspaceDep) -> Summary:
    """What changed in numbers: options, resources, instruction classes, findings and source lines."""
    return summarize(workspace.kernel(left), workspace.kernel(right))


@router.get("/kernels/{kernel_id}/counterparts")
def get_counterparts(
    kernel_id: str,
    workspace: WorkspaceDep,
    query: Annotated[str | None, Query(max_length=300, description="A part of the name")] = None,
) -> list[Counterpart]:
    """Kernels that this one is likely to be diffed against, likeliest first. Or those that a query finds."""
    store = workspace.store
    own = store.kernels.get(kernel_id)
    if query is None:
        found = counterparts(workspace, kernel_id, 20)
    else:
        found = [each for each in store.kernels.search(query, None, 50, None).items if each.id != kernel_id]
        found.sort(key=lambda each: each.manifest.name != own.manifest.name)
    uploads = {each: store.uploads.get(each) for each in {each.upload_id for each in found}}
    return [
        Counterpart(
            **dict(table_row(workspace, each)),
            configuration=configuration(each.manifest),
            upload=uploads[each.upload_id],
            relation="parent"
            if each.id == own.parent_id
            else "child"
            if each.parent_id == kernel_id
            else None,
        )
        for each in found
    ]
