"""Bank conflicts of the instructions that move a tensor between registers and shared memory."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.core.errors import BadInputError
from app.layouts.algebra import combine, log2
from app.layouts.engine import Layout

BANKS = 32
BANK_BYTES = 4
LINE_BYTES = BANKS * BANK_BYTES
_WIDEST_VECTOR_BYTES = 16  # also a row of `ldmatrix` and `stmatrix`


class Instruction(NamedTuple):
    """One 8x8 matrix counts as an instruction, in which each lane has 4 bytes."""

    name: Literal[
        "ld.shared", "st.shared", "cp.async", "ldmatrix", "stmatrix", "ldmatrix.trans", "stmatrix.trans"
    ]
    lane_bytes: int = BANK_BYTES


@dataclass(frozen=True)
class LaneAccess:
    """What one lane touches in the first access of warp 0."""

    lane: int
    element: tuple[int, ...]  # the first of its vector
    address: int
    bank: int
    collides_with: tuple[int, ...]  # lanes of its wavefront that want another word of the same bank


@dataclass(frozen=True)
class BankConflicts:
    ways: int  # passes for each wavefront; 1 is conflict-free. With no instruction, as Triton counts them
    word_ways: int  # the most words wanted from one bank; more than `ways` only for elements under 4 bytes
    vector_bytes: int
    wavefront_lanes: int
    lanes: tuple[LaneAccess, ...]
    notes: tuple[str, ...]


def bank_conflicts(
    registers: Layout, shared: Layout, instruction: Instruction | None = None
) -> BankConflicts:
    """`instruction` is one of `possible_instructions`. The default is the widest plain load or store.

    `shared` may be larger than `registers`: a view keeps the layout of the buffer that it is cut from.
    """
    offsets, element_bytes = _offsets(registers, shared), shared.element_bytes or 1
    held = registers.linear.without_register_copies()
    vector_bytes = _widest_vector(offsets, shared, element_bytes) * element_bytes
    wavefront = LINE_BYTES // max(BANK_BYTES, vector_bytes)
    parts = [0]
    if instruction:
        vector_bytes, wavefront = instruction.lane_bytes, _wavefront_lanes(registers, shared, instruction)
        if instruction.name.endswith(".trans"):  # a lane's two elements come from two rows
            parts.append(offsets["register"][0])
    starts = [combine(offsets["lane"], lane) for lane in range(held.size("lane"))]
    addresses = [shared.padded(start) * element_bytes for start in starts]
    wanted: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)  # by wavefront and bank
    for lane, start in enumerate(starts):
        for word in (shared.padded(start ^ part) * element_bytes // BANK_BYTES for part in parts):
            wanted[lane // wavefront, word % BANKS].append((lane, word))
    word_ways = max(len({word for _, word in group}) for group in wanted.values())
    ways = len({address for address in addresses[:wavefront] if address % LINE_BYTES == 0})

    def access(lane: int, address: int) -> LaneAccess:
        own = address // BANK_BYTES
        others = {other for other, word in wanted[lane // wavefront, own % BANKS] if word != own}
        return LaneAccess(lane, held.apply(lane=lane), address, own % BANKS, tuple(sorted(others)))

    if shared.padding or instruction:  # Triton's count needs a linear layout
        ways = word_ways
    notes = _notes(ways, word_ways, held.size("lane"), bool(shared.padding))
    if held.shape != shared.linear.shape:
        notes += (
            "The tensor is drawn at the start of its buffer. "
            "Elsewhere in it, banks differ and conflicts do not.",
        )
    lanes = tuple(access(lane, address) for lane, address in enumerate(addresses))
    return BankConflicts(ways, word_ways, vector_bytes, wavefront, lanes, notes)


def possible_instructions(registers: Layout, shared: Layout, loads: bool) -> list[Instruction]:
    """What the two layouts allow: matrices first, then plain vectors from the widest."""
    offsets, size = _offsets(registers, shared), shared.element_bytes or 1
    steps, lanes = [step for held in offsets.values() for step in held], offsets["lane"]
    row = [1 << bit for bit in range(log2(max(1, _WIDEST_VECTOR_BYTES // size)))]
    widest, found = _widest_vector(offsets, shared, size), []
    has_whole_rows = all(sum(bool(step & bit) for step in steps) == 1 for bit in row)
    if has_whole_rows and size <= BANK_BYTES:
        if widest * size == BANK_BYTES and lanes[:2] == row[-2:]:
            found.append(Instruction("ldmatrix" if loads else "stmatrix"))
        if size == 2 and lanes[2:] == row and offsets["register"]:
            found.append(Instruction("ldmatrix.trans" if loads else "stmatrix.trans"))
    widths = (widest * size >> bit for bit in range(log2(widest) + 1))
    return found + [Instruction("ld.shared" if loads else "st.shared", width) for width in widths]


def _offsets(registers: Layout, shared: Layout) -> dict[str, list[int]]:
    """How far each register, lane and warp bit moves in the buffer, in elements."""
    _require_pair(registers, shared)
    held = registers.linear.without_register_copies()
    return {
        name: [shared.linear.owner(basis)["offset"] for basis in bases] for name, bases in held.bases.items()
    }


def _wavefront_lanes(registers: Layout, shared: Layout, instruction: Instruction) -> int:
    """How many consecutive lanes are served together."""
    bases = registers.linear.bases["lane"]
    lanes = LINE_BYTES // max(BANK_BYTES, instruction.lane_bytes)
    if instruction.name == "ld.shared" and not all(map(any, bases[:2])):
        return min(BANKS, 2 * lanes)  # neighbours that read the same vector count as one lane
    if (
        instruction.name == "cp.async"
    ):  # data lands by lines of global memory, and each row is taken to start one
        dim, line = registers.linear.fastest_dim, LINE_BYTES // (shared.element_bytes or 1)
        apart = (bit for bit, basis in enumerate(bases) if not sum(basis) == basis[dim] < line)
        return min(lanes, 1 << next(apart, len(bases)))
    return lanes


def _require_pair(registers: Layout, shared: Layout) -> None:
    if registers.space != "registers":
        raise BadInputError(f"The first layout must be one of registers, and {registers.family} is not.")
    if shared.space != "shared":
        raise BadInputError(f"The second layout must be one of shared memory, and {shared.family} is not.")
    if shared.bits is None:
        raise BadInputError("Bank conflicts depend on the size of an element: give a dtype, such as f16.")
    view, buffer = registers.linear.shape, shared.linear.shape
    if len(view) != len(buffer) or any(inner > outer for inner, outer in zip(view, buffer, strict=True)):
        raise BadInputError(f"A tensor of shape {list(view)} does not fit a buffer of shape {list(buffer)}.")


def _widest_vector(offsets: dict[str, list[int]], shared: Layout, element_bytes: int) -> int:
    """The most elements that every thread holds at adjacent, aligned offsets."""
    limit = min(
        [max(1, _WIDEST_VECTOR_BYTES // element_bytes), *(n for pair in shared.padding for n in pair)]
    )
    steps = [step for held in offsets.values() for step in held]
    width = 1
    while width < limit and width in offsets["register"] and sum(bool(step & width) for step in steps) == 1:
        width *= 2
    return width


def _notes(ways: int, word_ways: int, lanes: int, padded: bool) -> tuple[str, ...]:
    notes = []
    if word_ways > ways:
        notes.append(
            f"Triton counts only lanes at the same byte of a bank. "
            f"Counting whole 4-byte words, as the hardware does, it is {word_ways}-way."
        )
    if padded:
        notes.append("With padding, accesses may differ from each other; this is the first one.")
    if lanes != BANKS:
        notes.append(
            f"The model has NVIDIA's 32 banks and its wavefronts. "
            f"Hardware with {lanes} lanes groups them in other ways."
        )
    return tuple(notes)
