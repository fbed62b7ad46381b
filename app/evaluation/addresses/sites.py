"""The ops that touch global memory, with the part that each operand plays."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from app.evaluation.addresses.windows import element_bytes, tile_type
from parsers.mlir.ir import Op, Value

AccessKind: TypeAlias = Literal["load", "store", "atomic"]


@dataclass(frozen=True, eq=False)
class Site:
    op: Op
    kind: AccessKind
    form: Literal["pointers", "block", "descriptor"]
    pointer: Value  # the pointers, block pointer or descriptor
    shape: tuple[int, ...]
    element_bytes: int
    mask: Value | None = None
    indices: tuple[Value, ...] = ()  # a descriptor's coordinates, or an AMD buffer op's offsets

    @property
    def inputs(self) -> list[Value]:
        return [self.pointer, *self.indices, *([self.mask] if self.mask else [])]

    @property
    def checked_axes(self) -> list[int]:
        """The axes along which elements outside a window's shape are skipped."""
        if self.form == "descriptor":
            return list(range(len(self.shape)))
        return self.op.integers("boundaryCheck")


def site_of(op: Op) -> Site | None:
    if not op.has("reads", "writes") or not op.operands:
        return None
    kind: AccessKind = "store" if not op.has("reads") else "atomic" if op.has("writes") else "load"
    mask = op.operand("mask")
    if descriptor := op.operand("descriptor"):
        indices, shape = tuple(op.operands_as("indices")), tile_type(descriptor.type).shape
        if indices and indices[0].type.shape:  # a gather or scatter takes one index for each row
            shape = indices[0].type.shape + shape[1:]
        return Site(op, kind, "descriptor", descriptor, shape, element_bytes(descriptor.type), mask, indices)
    pointer, offsets = op.operand("pointer"), op.operand("offsets")
    if pointer is None:
        return None
    pointee = pointer.type.pointee
    if pointee is not None and pointee.shape:
        return Site(op, kind, "block", pointer, pointee.shape, element_bytes(pointee))
    size, shape = element_bytes(pointee) if pointee else 1, (offsets or pointer).type.shape
    return Site(op, kind, "pointers", pointer, shape, size, mask, (offsets,) if offsets else ())
