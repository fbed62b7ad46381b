"""The shared memory that an op borrows while it runs. The IR does not state it, so these are estimates."""

import math

from app.core.errors import UserError
from app.core.kernel import Kernel
from app.layouts.algebra import LinearLayout
from app.layouts.engine import Layout
from app.layouts.values import conversion_of, layout_of
from parsers.mlir import Op, Type, Value
from parsers.release import Quirk

_TENSOR_MAP_BYTES = 128
_WIDEST_BYTES = 16
_ADDRESS_BYTES, _OFFSET_BYTES = 8, 4


def element_bytes(of: Type) -> int:
    return max(1, (of.bits or 8) // 8)


def conversion_scratch(kernel: Kernel, op: Op) -> int | None:
    """For a conversion through shared memory."""
    try:
        conversion = conversion_of(kernel, op)
        if conversion.shared_bytes is not None:
            return conversion.shared_bytes
        if not (
            Quirk.UNSWIZZLED_SCRATCH.holds(layout_of(kernel, op.results[0]).version) or kernel.target.is_amd
        ):
            return None
        return _padded_scratch(kernel, op.operands[0], op.results[0])
    except UserError:
        return None


def _padded_scratch(kernel: Kernel, source: Value, result: Value) -> int:
    before, after = layout_of(kernel, source), layout_of(kernel, result)
    if has_own_buffer(after):
        return result.type.size * element_bytes(result.type)
    tile, pad = padded_tile(before, after)
    tile[after.linear.fastest_dim] += pad
    return math.prod(tile) * element_bytes(result.type)


def has_own_buffer(after: Layout) -> bool:
    """Whether a conversion to this layout is rewritten into a store to a swizzled buffer, and a load."""
    return after.family == "dot_op" and Quirk.OPERAND_OWN_BUFFER.holds(after.version)


def padded_tile(before: Layout, after: Layout) -> tuple[list[int], int]:
    """Up to 3.4, and on AMD: one tile of the larger layout. Older releases pad each row by a vector."""
    extents = zip(after.linear.shape, before.tile, after.tile, strict=True)
    tile = [min(extent, max(one, other)) for extent, one, other in extents]
    last, written, read = len(tile) - 1, before.linear.fastest_dim, after.linear.fastest_dim
    if math.prod(tile) == tile[read] or not Quirk.PADS_SCRATCH_ROWS.holds(after.version):
        return tile, 0
    from_mma = "mma" in before.family and after.family == "blocked"
    stored = before.linear.adjacent(written) if written == read == last else 1
    loaded = after.linear.adjacent(read) if read == last or from_mma else 1
    return tile, min(max(stored, loaded), _WIDEST_BYTES // (after.element_bytes or 1))


def op_scratch(kernel: Kernel, op: Op) -> int | None:
    """For any op but a conversion. None where its size is not known."""
    if op.has("tensor_map"):
        return _TENSOR_MAP_BYTES
    if op.has("partition"):
        return sum(map(_captured_bytes, op.operands))
    if not op.operands or not op.results:
        return 0
    source, result = op.operands[0].type, op.results[0]
    if op.has("atomic"):
        return _atomic_scratch(kernel, op, result)
    if op.kind == "tt.histogram":
        return max(result.type.size, 32) * element_bytes(result.type)
    try:
        layout = layout_of(kernel, source).linear
    except UserError:
        return None
    axis = op.integer("axis") or 0
    if not 0 <= axis < len(source.shape):
        return None
    warps = _spread(layout, "warp", axis)
    if warps == 1:
        return 0
    if op.kind == "tt.gather":
        return source.size * element_bytes(source)
    partial_results = source.size // source.shape[axis] * warps
    if op.kind == "tt.reduce" and Quirk.REDUCE_SLOT_PER_THREAD.holds(kernel.release.newest):
        partial_results = max(partial_results, layout.size("warp") * layout.size("lane"))
    if op.kind == "tt.scan":
        partial_results *= _spread(layout, "register", axis) // layout.adjacent(axis)
    return partial_results * sum(element_bytes(operand.type) for operand in op.operands)


def _atomic_scratch(kernel: Kernel, op: Op, result: Value) -> int | None:
    """One thread has each result, and passes it on to those that hold a copy."""
    if not result.uses or (op.kind == "tt.atomic_poll" and op.operand("timeout") is None):
        return 0
    if not result.type.shape:
        return element_bytes(result.type)
    try:
        layout = layout_of(kernel, result)
    except UserError:
        return None
    has_copies = not all(any(basis) for bases in layout.linear.bases.values() for basis in bases)
    is_shared = has_copies and not Quirk.ATOMICS_LEAVE_COPIES.holds(layout.version)
    return result.type.size * element_bytes(result.type) * is_shared


def _captured_bytes(value: Value) -> int:
    """What a value takes on its way to the warps of a partition."""
    if value.type.kind == "memdesc":
        return _ADDRESS_BYTES + _OFFSET_BYTES * len(value.type.shape)
    return element_bytes(value.type) if value.type.kind == "scalar" else _ADDRESS_BYTES


def _spread(layout: LinearLayout, level: str, axis: int) -> int:
    """How many warps, or registers, hold different parts of the axis."""
    return 1 << sum(basis[axis] != 0 for basis in layout.bases.get(level, ()))
