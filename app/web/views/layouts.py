"""Layouts as the REST API and the pages get them: bases, never a cell for each element."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from app.analysis.bank_conflicts import MOVERS, SharedAccess, buffer_access
from app.core.errors import NotFoundError, UserError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.layouts.banks import Instruction, LaneAccess, bank_conflicts
from app.layouts.conversions import Conversion, Kind, Reach
from app.layouts.engine import Layout, Space, derive
from app.layouts.pointing import Pointed, pointed_at
from app.layouts.summary import summarize
from app.layouts.typed import natural_shape
from app.layouts.usage import TypeUse, uses_by_encoding
from app.layouts.values import conversion_of, filled_shape, has_layout, layout_of
from parsers.mlir import Op, Value
from parsers.release import dotted

_LISTED_LINES = 200
_TENSOR_CORE_READERS = {"wgmma": "wgmma", "tcgen05": "tcgen05.mma"}


class LayoutMap(BaseModel):
    encoding: str
    family: str
    space: Space
    shape: tuple[int, ...]
    bases: dict[str, tuple[tuple[int, ...], ...]]
    element_bits: int | None
    buffers: int | None
    padding: tuple[tuple[int, int], ...]
    shared_bytes: int | None
    warp_tile: tuple[int, ...]
    tile: tuple[int, ...]
    read_as: str
    summary: str
    notes: tuple[str, ...]


class ConversionReply(BaseModel):
    kind: Kind
    basis: Literal["exact", "inferred"]
    reach: Reach
    leaves_thread: float
    leaves_warp: float
    leaves_cta: float
    tensor_bytes: int | None
    moved_bytes: int | None
    shared_bytes: int | None
    notes: tuple[str, ...]
    src: LayoutMap
    dst: LayoutMap


class ConflictsReply(BaseModel):
    ways: int
    word_ways: int
    vector_bytes: int
    wavefront_lanes: int
    lanes: tuple[LaneAccess, ...]
    notes: tuple[str, ...]
    distributed: LayoutMap
    shared: LayoutMap
    instruction: str | None  # null for the widest plain load or store, which is then only assumed
    unknown: str | None = None  # why the figures may not be those of the kernel's op


class PlaceLayout(BaseModel):
    """All null where the place has no layout. `problem` says why one that it has cannot be drawn."""

    name: str | None = None
    type: str | None = None
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    layout: LayoutMap | None = None
    conversion: ConversionReply | None = None
    bank_conflicts: ConflictsReply | None = None
    notes: list[str] = []
    problem: str | None = None


class ListedType(BaseModel):
    shape: tuple[int, ...]
    dtype: str
    count: int  # of lines
    lines: list[int]  # the first 200
    column: int  # on the first line
    problem: str | None


class ListedLayout(BaseModel):
    name: str
    encoding: str
    line: int | None  # of its alias
    types: list[ListedType]


def layout_map(layout: Layout) -> LayoutMap:
    return LayoutMap(
        encoding=layout.encoding,
        family=layout.family,
        space=layout.space,
        shape=layout.linear.shape,
        bases=dict(layout.linear.bases),
        element_bits=layout.bits,
        buffers=layout.buffers,
        padding=layout.padding,
        shared_bytes=layout.shared_bytes,
        warp_tile=layout.warp_tile,
        tile=layout.tile,
        read_as=dotted(layout.version),
        summary=summarize(layout),
        notes=layout.notes,
    )


def conversion_reply(conversion: Conversion, src: Layout, dst: Layout) -> ConversionReply:
    return ConversionReply(**vars(conversion), src=layout_map(src), dst=layout_map(dst))


def conflicts_reply(
    registers: Layout, shared: Layout, instruction: Instruction | None = None
) -> ConflictsReply:
    return ConflictsReply(
        **vars(bank_conflicts(registers, shared, instruction)),
        distributed=layout_map(registers),
        shared=layout_map(shared),
        instruction=instruction.name if instruction else None,
    )


def kernel_layouts(kernel: Kernel, stage: Stage) -> list[ListedLayout]:
    module = kernel.mlir(stage)
    return [
        ListedLayout(
            name=name,
            encoding=module.resolve(name),
            line=module.alias_lines.get(name),
            types=[_listed_type(kernel, stage, use) for use in uses],
        )
        for name, uses in uses_by_encoding(kernel, stage).items()
    ]


def _listed_type(kernel: Kernel, stage: Stage, use: TypeUse) -> ListedType:
    problem = None
    try:
        layout_of(kernel, use.type, stage)
    except UserError as error:
        problem = str(error)
    return ListedType(
        shape=use.type.shape,
        dtype=use.type.scalar.text,
        count=len(use.lines),
        lines=use.lines[:_LISTED_LINES],
        column=use.column,
        problem=problem,
    )


def layout_at(kernel: Kernel, stage: Stage, line: int, column: int | None) -> PlaceLayout:
    line_count = kernel.mlir(stage).line_count
    if not 1 <= line <= line_count:
        raise NotFoundError(f"There is no line {line}: this kernel's {stage} has {line_count} lines.")
    pointed = pointed_at(kernel, stage, line, column)
    if pointed is None:
        return PlaceLayout()
    place = PlaceLayout(name=pointed.name)
    try:
        place.layout = layout_map(_pointed_layout(kernel, stage, pointed, place))
    except UserError as error:
        place.problem = str(error)
        return place
    if pointed.op:
        try:
            _add_movement(kernel, stage, pointed.op, place)
        except UserError as error:
            place.notes.append(f"What this op moves is not known. {error}")
    return place


def _pointed_layout(kernel: Kernel, stage: Stage, pointed: Pointed, place: PlaceLayout) -> Layout:
    if pointed.subject is None:
        place.notes.append("No value has this layout itself, so one tile of it is shown.")
        encoding = kernel.mlir(stage).resolve(pointed.name or "")
        return derive(encoding, natural_shape(encoding, None), None, kernel.release)
    type_ = pointed.subject.type if isinstance(pointed.subject, Value) else pointed.subject
    place.type, place.shape, place.dtype = type_.text, type_.shape, type_.scalar.text
    layout = layout_of(kernel, pointed.subject, stage)
    if rows := filled_shape(type_, layout.encoding):
        place.notes.append(
            f"This descriptor moves one row at a time; the map is of {rows[0]} such rows, the fewest that "
            "a gather or a scatter moves."
        )
    elif type_.shape[-len(layout.linear.shape) :] != layout.linear.shape and layout.buffers is None:
        part, whole = (" \u00d7 ".join(map(str, shape)) for shape in (type_.shape, layout.linear.shape))
        place.notes.append(
            f"This value is a {part} view; the map is of the {whole} buffer that it is cut from."
        )
    return layout


def _add_movement(kernel: Kernel, stage: Stage, op: Op, place: PlaceLayout) -> None:
    if op.has("dot") and (reader := _TENSOR_CORE_READERS.get(op.row.work)):
        if place.layout and place.layout.space == "shared":
            place.notes.append(
                f"{reader} reads this buffer by itself, with no ld.shared, so no conflicts are counted."
            )
        return
    if not op.has(*MOVERS):
        return
    layouts = [
        layout_of(kernel, value, stage) for value in (*op.operands, *op.results) if has_layout(value.type)
    ]
    registers = [layout for layout in layouts if layout.space == "registers"]
    shared = [layout for layout in layouts if layout.space == "shared"]
    if registers and shared:
        access = buffer_access(kernel, op, layouts)
        place.bank_conflicts = reply = conflicts_reply(registers[0], shared[0], access.instruction)
        reply.unknown = access.unknown
        reply.notes = (*_instruction_notes(kernel, access), *reply.notes)
    elif len(registers) == 2 and op.has("convert_layout"):
        place.conversion = conversion_reply(conversion_of(kernel, op, stage), registers[0], registers[1])


def _instruction_notes(kernel: Kernel, access: SharedAccess) -> Iterator[str]:
    if access.instruction and not kernel.has("ptx"):
        yield "There is no PTX to check, so this is the cheapest instruction that the layouts allow."
    elif access.instruction and "matrix" in access.instruction.name:
        yield f"The PTX uses {access.instruction.name}, which moves a matrix as 8 rows of 16 bytes."
    if (
        kernel.has("ptx")
        and not access.loads
        and any(name.startswith("wgmma") for name in kernel.ptx().counts)
    ):
        yield "This kernel's PTX uses wgmma, whose reads of shared memory are not counted here."
