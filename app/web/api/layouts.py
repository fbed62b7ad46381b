"""Layouts: of a typed encoding, of a conversion, of a shared-memory access, and of a kernel's values."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.layouts.conversions import convert
from app.layouts.engine import Layout
from app.layouts.picture import Colouring, Picture
from app.layouts.svg import to_svg
from app.layouts.typed import typed_layout
from app.web.dependencies import KernelDep, needs
from app.web.templating import attachment
from app.web.views import layouts
from app.web.views.layouts import ConflictsReply, ConversionReply, LayoutMap, ListedLayout, PlaceLayout

router = APIRouter(tags=["layouts"])

_EXAMPLE = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>"
)
EncodingText = Annotated[
    str, Field(description="An attribute, its bare fields, alias lines, or a whole type", examples=[_EXAMPLE])
]
StageWithLayouts = Literal["ttgir", "glir", "source"]


class TensorRequest(BaseModel):
    shape: list[int] | None = Field(
        None, description="By default, a pasted type's shape or one tile", examples=[[64, 8]]
    )
    dtype: str | None = Field(None, max_length=200, examples=["f16"])
    triton_version: str | None = Field(
        None, max_length=100, description="By default, the newest release that spells the encoding so"
    )

    def layout(self, encoding: str, like: Layout | None = None, shape: list[int] | None = None) -> Layout:
        """The second layout of a pair has the first one's shape, whether given or worked out."""
        extents = shape or self.shape or (like.linear.shape if like else None)
        dtype = self.dtype or (f"i{like.bits}" if like and like.bits else None)
        return typed_layout(encoding, extents, dtype, self.triton_version)


class LayoutRequest(TensorRequest):
    encoding: EncodingText


class ConversionRequest(TensorRequest):
    src: EncodingText
    dst: EncodingText
    target: str | None = Field(None, max_length=100, description="For the scratch size; by default sm_90")


class ConflictsRequest(TensorRequest):
    distributed: EncodingText
    shared: EncodingText
    shared_shape: list[int] | None = Field(None, description="The buffer's, where the tensor is a part of it")


class SvgRequest(LayoutRequest):
    color: Colouring | None = None
    slice: list[int] = Field([], description="An index into each dimension before the last two")


@router.post("/layouts", openapi_extra=needs("read"))
def derive_layout(asked: LayoutRequest) -> LayoutMap:
    """An index reaches the XOR of the `bases` of its set bits."""
    return layouts.layout_map(asked.layout(asked.encoding))


@router.post("/layouts/conversion", openapi_extra=needs("read"))
def describe_conversion(asked: ConversionRequest) -> ConversionReply:
    src = asked.layout(asked.src)
    dst = asked.layout(asked.dst, like=src)
    return layouts.conversion_reply(convert(src, dst, asked.target), src, dst)


@router.post("/layouts/bank-conflicts", openapi_extra=needs("read"))
def count_bank_conflicts(asked: ConflictsRequest) -> ConflictsReply:
    """For a plain `ld.shared` or `st.shared`. `ways` is 1 where there are none."""
    registers = asked.layout(asked.distributed)
    return layouts.conflicts_reply(registers, asked.layout(asked.shared, registers, asked.shared_shape))


@router.post(
    "/layouts/svg",
    openapi_extra=needs("read"),
    response_class=Response,
    responses={200: {"content": {"image/svg+xml": {}}}},
)
def draw_layout(asked: SvgRequest) -> Response:
    image = to_svg(Picture(asked.layout(asked.encoding), asked.color, asked.slice))
    return Response(image, media_type="image/svg+xml", headers=attachment("layout.svg"))


@router.get("/kernels/{kernel_id}/layouts")
def list_kernel_layouts(kernel: KernelDep, stage: StageWithLayouts = "ttgir") -> list[ListedLayout]:
    """Each encoding, with the types that have it and the lines on which they stand."""
    return layouts.kernel_layouts(kernel, stage)


@router.get("/kernels/{kernel_id}/stages/{stage}/lines/{line}/layout")
def get_layout_at(
    kernel: KernelDep, stage: StageWithLayouts, line: int, column: Annotated[int | None, Query(ge=1)] = None
) -> PlaceLayout:
    """Of the value, type or alias at `column`, or else of the line's op; with what that op moves."""
    return layouts.layout_at(kernel, stage, line, column)
