"""What inference needs to know about each instruction of a listing."""

import re
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from app.linking.inference.blocks import Blocks
from app.linking.roles import Role, inline_assembly, main_opcode, role_in
from parsers.documents import Instruction, Listing

# ld.global.v4.b32    cp.async.cg.shared.global [ %r1 + 0 ], [ %rd2 + 0 ], 0x10, %r3
_PTX_ACCESS = re.compile(r"(?:\.v(\d))?\.(?:[busf]|bf)(\d{1,3})(x2)?$")
# buffer_load_dwordx4    global_store_b128    buffer_load_ushort
_AMD_ACCESS = re.compile(r"_(?:dword(?:x(\d))?|[bui](\d{1,3})|[us]?(short)|[us]?byte)")
# mma.sync.aligned.m16n8k16    v_mfma_f32_32x32x8_f16
_MATRIX_SHAPE = re.compile(r"(?:\.m|_)(\d{1,3})[nx](\d{1,3})[kx](\d{1,3})")
# How many threads share one product. On Volta, each quarter of a warp works out its own.
_MATRIX_THREADS = ((r"wgmma", 128), (r"v_s?mfma", 64), (r"mma.*m8n8k4.*f16", 8), ("", 32))
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,16}|[1-9]\d{0,19}|0)")
_FLOAT_BITS = re.compile(r"0[fF]([0-9A-Fa-f]{8})")


@dataclass
class Step:
    """One instruction."""

    instruction: Instruction
    role: Role
    stack_id: int
    loop_depth: int
    opcode: str  # for inline assembly in LLVM IR, the PTX opcode
    inputs: tuple[int, ...]  # the earlier steps that wrote what it reads

    @property
    def size(self) -> int | None:
        """Per thread: the bytes that it accesses, or the products that a matrix instruction sums."""
        if self.role is Role.MATRIX:
            shape = _MATRIX_SHAPE.search(self.opcode)
            threads = next(count for pattern, count in _MATRIX_THREADS if re.match(pattern, self.opcode))
            return int(shape[1]) * int(shape[2]) * int(shape[3]) // threads if shape else None
        if self.role is Role.COPY:
            operands = self.instruction.operands
            size = _number(operands[2]) if len(operands) > 2 and ".bulk" not in self.opcode else None
            return int(size) if size else None
        if self.role not in (Role.LOAD, Role.STORE, Role.ATOMIC):
            return None
        if ptx := _PTX_ACCESS.search(self.opcode):
            return int(ptx[1] or 1) * int(ptx[2]) // 8 * (2 if ptx[3] else 1)
        if amd := _AMD_ACCESS.search(self.opcode):
            return (
                int(amd[2]) // 8
                if amd[2]
                else 4 * int(amd[1] or 1)
                if "dword" in amd[0]
                else 1 + bool(amd[3])
            )
        return None

    @property
    def constants(self) -> set[float]:
        return {number for number in map(_number, self.instruction.operands) if number is not None}


def _number(operand: str) -> float | None:
    if bits := _FLOAT_BITS.fullmatch(operand):
        return float(struct.unpack(">f", bytes.fromhex(bits[1]))[0])
    return int(operand, 0) if _INTEGER.fullmatch(operand) else None


def read_steps(listing: Listing, left_out: Collection[int]) -> list[Step]:
    """In the order of the IR that they came from, as far as the listing tells it. `left_out` holds lines."""
    blocks = Blocks(listing)
    places, depths = blocks.places(), blocks.loop_depths()
    kept = (each for each in listing.instructions if each.line not in left_out)
    instructions = sorted(kept, key=lambda each: places[each.line])
    steps: list[Step] = []
    writers: dict[str, int] = {}
    for each in instructions:
        text = listing.lines[each.line - 1]
        assembly = inline_assembly(text) if listing.language == "llir" else ""
        opcode = main_opcode(assembly) if assembly else each.opcode
        role = role_in(listing.language, each.opcode, text)
        inputs = tuple({writers[name] for name in each.reads if name in writers})
        writers |= dict.fromkeys(each.results, len(steps))
        steps.append(Step(each, role, listing.stack_ids[each.line], depths[each.line], opcode, inputs))
    return steps


def inputs_through_memory(steps: Sequence[Step]) -> Iterator[tuple[int, ...]]:
    """A load from shared memory is taken to read the last store."""
    stored: tuple[int, ...] = ()
    for index, step in enumerate(steps):
        yield step.inputs + stored if step.role is Role.SHARED_LOAD else step.inputs
        if step.role is Role.SHARED_STORE:
            stored = (index,)
