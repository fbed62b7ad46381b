"""The wavefronts that each op needs in shared memory, and how many of them bank conflicts add.

The layouts say which instructions are possible, and the PTX which of them were used. Where several remain,
the cheapest counts, so no conflict is claimed that the compiler could have avoided.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from app.analysis.accesses import accesses_by_op
from app.analysis.conversions import conversion_kind
from app.analysis.ir import ops_of
from app.analysis.machine_code import ByLocation
from app.analysis.scratch import has_own_buffer, padded_tile
from app.core.errors import BadInputError, UserError
from app.core.kernel import Kernel
from app.layouts.algebra import LinearLayout, log2
from app.layouts.banks import (
    BANK_BYTES,
    BANKS,
    LINE_BYTES,
    Instruction,
    bank_conflicts,
    possible_instructions,
)
from app.layouts.engine import Layout
from app.layouts.scratch import swizzled_scratch
from app.layouts.values import conversion_of, has_layout, layout_of
from parsers.mlir import Op
from parsers.mlir.ops import Work
from parsers.opcodes import Opcode, Role
from parsers.release import Quirk

MOVERS: tuple[Work, ...] = ("local_load", "local_store", "copy", "convert_layout")


class SharedAccess(NamedTuple):
    """An op's load or store; a conversion has one of each. Wavefronts are for one block and one execution."""

    op: Op
    loads: bool
    ways: int | None = None  # 1 is conflict-free
    wavefronts: int | None = None  # for `cp.async`, with those that short rows in global memory add
    ideal_wavefronts: int | None = None
    instruction: Instruction | None = None  # not known for a swizzled conversion
    unknown: str | None = None


def shared_accesses(kernel: Kernel) -> tuple[SharedAccess, ...]:
    """In written order. Reductions, TMA, and what tensor cores read by themselves are left out."""
    return kernel.memo("shared accesses", lambda: tuple(_shared_accesses(kernel)))


def _shared_accesses(kernel: Kernel) -> Iterator[SharedAccess]:
    for op in ops_of(kernel, *MOVERS):
        try:
            layouts = [
                layout_of(kernel, each) for each in (*op.operands, *op.results) if has_layout(each.type)
            ]
            spaces = {layout.space for layout in layouts}
            if spaces == {"registers", "shared"}:
                yield buffer_access(kernel, op, layouts)
            elif (
                op.has("convert_layout") and len(layouts) == 2 and conversion_kind(kernel, op)[0] == "shared"
            ):
                yield from _through_scratch(kernel, op, *layouts)
        except UserError as error:
            yield SharedAccess(op, op.has("local_load"), unknown=str(error))


def buffer_access(kernel: Kernel, op: Op, layouts: Sequence[Layout]) -> SharedAccess:
    """For an op between registers and a buffer. `layouts` are those of its operands, then its results."""
    loads = layouts[0].space == "shared"
    if op.operand("indices"):
        return SharedAccess(op, loads, unknown="Its addresses depend on the values of its indices.")
    registers, shared = (next(each for each in layouts if each.space == at) for at in ("registers", "shared"))
    return _cheapest(kernel, op, registers, shared, loads)


def _through_scratch(kernel: Kernel, op: Op, before: Layout, after: Layout) -> Iterator[SharedAccess]:
    sides = ((before, False), (after, True))
    if Quirk.UNSWIZZLED_SCRATCH.holds(after.version) and not has_own_buffer(after):
        scratch = _padded_layout(before, after)
        yield from (_cheapest(kernel, op, side, scratch, loads) for side, loads in sides)
        return
    src, dst = (side.linear.without_register_copies() for side, _ in sides)
    is_known = conversion_of(kernel, op).shared_bytes is not None
    bits = 8 * (after.element_bytes or 1)
    swizzled = swizzled_scratch(src, dst, bits, kernel.target, after.version) if is_known else None
    if swizzled is None:
        raise BadInputError("How Triton lays out this conversion's buffer is not known.")
    for (side, loads), ways, lane_bytes in zip(sides, swizzled.ways, swizzled.lane_bytes, strict=True):
        ideal = _instructions(side, bits // 8, lane_bytes) * max(1, lane_bytes // BANK_BYTES)
        yield SharedAccess(op, loads, ways, ideal * ways, ideal)


def _padded_layout(before: Layout, after: Layout) -> Layout:
    """The tiles that take turns in the buffer, as if they lay one after another."""
    (tile, pad), shape, read = padded_tile(before, after), after.linear.shape, after.linear.fastest_dim
    order = sorted(range(len(shape)), key=lambda dim: (dim != read, -dim))
    steps = [(dim, 1 << bit) for dim in order for bit in range(log2(shape[dim]))]
    steps.sort(key=lambda step: step[1] >= tile[step[0]])
    bases = tuple(tuple(size * (each == dim) for each in range(len(shape))) for dim, size in steps)
    padding = ((tile[read], pad),) if pad else ()
    return replace(after, space="shared", linear=LinearLayout(shape, {"offset": bases}), padding=padding)


def _cheapest(kernel: Kernel, op: Op, registers: Layout, shared: Layout, loads: bool) -> SharedAccess:
    def cost(instruction: Instruction) -> SharedAccess:
        conflicts = bank_conflicts(registers, shared, instruction)
        count = _instructions(registers, shared.element_bytes or 1, instruction.lane_bytes)
        passes = BANKS // conflicts.wavefront_lanes
        ideal = min(passes, max(1, instruction.lane_bytes * BANKS // LINE_BYTES))
        wavefronts = count * passes * conflicts.ways
        return SharedAccess(op, loads, conflicts.ways, wavefronts, count * ideal, instruction)

    if kernel.target.is_amd or registers.linear.size("lane") != BANKS:
        return SharedAccess(op, loads, unknown="The banks of AMD's LDS are not modelled.")
    used = _used(kernel, op, possible_instructions(registers, shared, loads), loads)
    unknown = SharedAccess(op, loads, unknown="The instructions that carry it out are not modelled.")
    return min(map(cost, used), key=lambda each: each.wavefronts or 0, default=unknown)


def _instructions(registers: Layout, element_bytes: int, lane_bytes: int) -> int:
    return registers.linear.size("warp") * registers.linear.distinct_registers * element_bytes // lane_bytes


def _used(kernel: Kernel, op: Op, possible: list[Instruction], loads: bool) -> list[Instruction]:
    if op.has("copy"):
        access = accesses_by_op(kernel).get(op)
        widest = max(each.lane_bytes for each in possible if each.name == "st.shared")
        bits = access.width_bits if access else None
        return [Instruction("cp.async", min(bits // 8, widest))] if bits else []
    if not kernel.has("ptx"):
        has_matrices = kernel.target.has("ldmatrix" if loads else "stmatrix")
        return [each for each in possible if has_matrices or "matrix" not in each.name]
    ptx, role = kernel.ptx(), Role.SHARED_LOAD if loads else Role.SHARED_STORE
    located = kernel.memo(("located", role), lambda: ByLocation(ptx, ptx.lines_with(role)))
    opcodes = {ptx.opcode_at(line) for line in located.at(op.stack) or located.lines}
    return [each for each in possible if any(_is_written_as(each, opcode) for opcode in opcodes)]


def _is_written_as(instruction: Instruction, opcode: Opcode) -> bool:
    if "matrix" in instruction.name:
        return ".m8n8" in opcode.name and (".trans" in opcode.name) == (".trans" in instruction.name)
    return "matrix" not in opcode.name and opcode.bits == 8 * instruction.lane_bytes
