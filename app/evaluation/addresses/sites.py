"""The ops that touch global memory, with the part that each operand plays."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from app.evaluation.addresses.windows import element_bytes, tile_type
from parsers.mlir.ir import Op, Value

AccessKind: TypeAlias = Literal["load", "store", "atomic"]

# The name without its dialect -> (kind, the position of the pointers, the position of the mask).
_THROUGH_POINTERS: dict[str, tuple[AccessKind, int, int | None]] = {
    "load": ("load", 0, 1),
    "store": ("store", 0, 2),
    "atomic_rmw": ("atomic", 0, 2),
    "atomic_cas": ("atomic", 0, None),
    "async_copy_global_to_local": ("load", 0, 2),
    "insert_slice_async": ("load", 0, 3),
}
_THROUGH_DESCRIPTORS: dict[str, AccessKind] = {
    "descriptor_load": "load",
    "descriptor_gather": "load",
    "descriptor_store": "store",
    "descriptor_scatter": "store",
    "descriptor_reduce": "atomic",
    "async_tma_copy_global_to_local": "load",
    "async_tma_gather": "load",
    "async_tma_copy_local_to_global": "store",
    "async_tma_scatter": "store",
    "async_tma_reduce": "atomic",
}
# %a_desc[%row, %k]
_INDEXED = re.compile(r"(%[\w.$#-]+)\s*\[([^\]]*)\]")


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
            return list(range(len(self.indices)))
        written = self.op.attributes.get("boundaryCheck", "").rpartition(":")[2]
        return [int(axis) for axis in re.findall(r"\d+", written)]


def site_of(op: Op) -> Site | None:
    dialect, _, name = op.kind.partition(".")
    name = name.removeprefix("experimental_")
    if not op.operands:
        return None
    if name in _THROUGH_POINTERS and dialect in ("tt", "ttg"):
        return _pointer_site(op, *_THROUGH_POINTERS[name])
    if name in _THROUGH_DESCRIPTORS:
        return _descriptor_site(op, _THROUGH_DESCRIPTORS[name])
    if name.startswith(("buffer_load", "buffer_store", "buffer_atomic")):
        return _buffer_site(op, name)
    return None


def _pointer_site(op: Op, kind: AccessKind, pointer_at: int, mask_at: int | None) -> Site:
    pointer = op.operands[pointer_at]
    pointee = pointer.type.pointee
    if pointee is not None and pointee.shape:
        return Site(op, kind, "block", pointer, pointee.shape, element_bytes(pointee))
    mask = op.operands[mask_at] if mask_at is not None and mask_at < len(op.operands) else None
    size = ((pointee.bits or 8) + 7) // 8 if pointee else 1
    return Site(op, kind, "pointers", pointer, pointer.type.shape, size, mask)


def _indexed(op: Op) -> tuple[Value, tuple[Value, ...]] | None:
    written = _INDEXED.search(op.syntax)
    by_name = {operand.name: operand for operand in op.operands}
    names = [written[1], *(name.strip() for name in written[2].split(","))] if written else []
    if not names or not all(name in by_name for name in names):
        return None
    return by_name[names[0]], tuple(by_name[name] for name in names[1:])


def _descriptor_site(op: Op, kind: AccessKind) -> Site:
    descriptor, indices = _indexed(op) or (op.operands[0], ())
    shape = tile_type(descriptor.type).shape
    if indices and indices[0].type.shape:  # a gather or scatter takes one index for each row
        shape = indices[0].type.shape + shape[1:]
    predicate = op.operands[-1] if op.operands[-1].type.text == "i1" else None
    return Site(op, kind, "descriptor", descriptor, shape, element_bytes(descriptor.type), predicate, indices)


def _buffer_site(op: Op, name: str) -> Site | None:
    # amdg.buffer_store %value, %base[%offsets], %mask
    base, offsets = _indexed(op) or (op.operands[0], ())
    if len(offsets) != 1 or base.type.pointee is None:
        return None
    kind: AccessKind = "load" if "load" in name else "store" if "store" in name else "atomic"
    later = op.operands[op.operands.index(offsets[0]) + 1 :]
    mask = next((operand for operand in later if operand.type.bits == 1), None)
    return Site(op, kind, "pointers", base, offsets[0].type.shape, element_bytes(base.type), mask, offsets)
