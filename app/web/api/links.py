"""Which lines of a kernel's stages belong together."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from app import linking
from app.linking import AnyStage, Basis, LinkGroup, Position
from app.web.dependencies import KernelDep

router = APIRouter(tags=["links"])

_LARGEST = 2**31 - 1
File = Annotated[int | None, Query(ge=0, le=_LARGEST, description="For `python`: a source's id")]
Column = Annotated[
    int | None,
    Query(
        ge=0,
        le=_LARGEST,
        description="For a line of `python`: a character counted from 1, or the column of a link's end",
    ),
]


class SourcePosition(BaseModel):
    file: int = Field(description="A source's id")
    line: int
    column: int | None = Field(description="As the compiler wrote it: from 0 up to Triton 3.7, then from 1")


class Group(BaseModel):
    start: list[int] | list[SourcePosition] = Field(serialization_alias="from")
    to: list[int] | list[SourcePosition]
    basis: Basis


class LinksReply(BaseModel):
    basis: Basis = Field(description="The weakest of the groups' bases")
    groups: list[Group]
    reason: str | None = Field(description="Why the basis is `none`")


class Frame(BaseModel):
    file: str
    line: int
    column: int | None


class LineReply(BaseModel):
    op: str | None = Field(description="The op or instruction that starts on the line, as written")
    frames: list[Frame] = Field(description="Innermost first")
    basis: Basis = Field(description="How the frames are known")


@router.get("/kernels/{kernel_id}/links")
def get_links(
    kernel: KernelDep,
    from_stage: Annotated[AnyStage, Query(alias="from")],
    to_stage: Annotated[AnyStage, Query(alias="to")],
    line: Annotated[int | None, Query(ge=1, le=_LARGEST, description="Only the links of this line")] = None,
    file: File = None,
    column: Column = None,
) -> LinksReply:
    """Between compiler stages, a line stands in the `from` of at most one group."""
    found = linking.links(kernel, from_stage, to_stage, line=line, file=file, column=column)
    groups = [_group(group, basis) for group, basis in zip(found.groups, found.bases, strict=True)]
    return LinksReply(basis=found.basis, groups=groups, reason=found.reason)


@router.get("/kernels/{kernel_id}/stages/{stage}/lines/{line}")
def get_line(
    kernel: KernelDep,
    stage: AnyStage,
    line: Annotated[int, Path(le=_LARGEST)],
    file: File = None,
    column: Column = None,
) -> LineReply:
    """For `python`, the frames are the positions that code comes from: on the line, or at the column."""
    described = linking.describe_line(kernel, stage, line, file=file or 0, column=column)
    frames = [Frame(**frame._asdict()) for frame in described.frames]
    return LineReply(op=described.op, frames=frames, basis=described.basis)


def _group(group: LinkGroup, basis: Basis) -> Group:
    return Group(start=_ends(group.from_ends), to=_ends(group.to_ends), basis=basis)


def _ends(ends: Sequence[int | Position]) -> list[int] | list[SourcePosition]:
    positions = [SourcePosition(**end._asdict()) for end in ends if isinstance(end, Position)]
    return positions or [end for end in ends if isinstance(end, int)]
