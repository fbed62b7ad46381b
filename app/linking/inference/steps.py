"""What inference needs to know about each instruction of a listing."""

import re
import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from app.linking.role_groups import linked_role
from parsers.documents import Instruction, Listing
from parsers.opcodes import Role, look_up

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
    bits: int | None  # of global memory
    inputs: tuple[int, ...]  # the earlier steps that wrote what it reads

    @property
    def size(self) -> int | None:
        """Per thread: the bytes that it accesses, or the products that a matrix instruction sums."""
        if self.role is Role.MATRIX:
            shape = _MATRIX_SHAPE.search(self.opcode)
            threads = next(count for pattern, count in _MATRIX_THREADS if re.match(pattern, self.opcode))
            return int(shape[1]) * int(shape[2]) * int(shape[3]) // threads if shape else None
        return (self.bits or 0) // 8 or None

    @property
    def constants(self) -> set[float]:
        return {number for number in map(_number, self.instruction.operands) if number is not None}


def _number(operand: str) -> float | None:
    if bits := _FLOAT_BITS.fullmatch(operand):
        return float(struct.unpack(">f", bytes.fromhex(bits[1]))[0])
    return int(operand, 0) if _INTEGER.fullmatch(operand) else None


def read_steps(listing: Listing, left_out: Collection[int]) -> list[Step]:
    """In the order of the IR that they came from, as far as the listing tells it. `left_out` holds lines."""
    steps: list[Step] = []
    writers: dict[str, int] = {}
    for each in (each for each in listing.flow.running_order if each.line not in left_out):
        line, is_first = each.line, each.opcode == listing.op_names[each.line]
        opcode = listing.opcode_at(line) if is_first else look_up(listing.language, each.opcode)
        role, depth = linked_role(listing, opcode), listing.flow.loop_depth(line)
        inputs = tuple({writers[name] for name in each.reads if name in writers})
        writers |= dict.fromkeys(each.results, len(steps))
        bits = opcode.bits if opcode.direction else None
        steps.append(Step(each, role, listing.stack_ids[line], depth, opcode.name, bits, inputs))
    return steps


def inputs_through_memory(steps: Sequence[Step]) -> Iterator[tuple[int, ...]]:
    """A load from shared memory is taken to read the last store."""
    stored: tuple[int, ...] = ()
    for index, step in enumerate(steps):
        yield step.inputs + stored if step.role is Role.SHARED_LOAD else step.inputs
        if step.role is Role.SHARED_STORE:
            stored = (index,)
