"""Bank conflicts of a plain `ld.shared` or `st.shared` between registers and shared memory."""

from collections import defaultdict
from dataclasses import dataclass

from app.core.errors import BadInputError
from app.layouts.algebra import combine
from app.layouts.engine import Layout

BANKS = 32
BANK_BYTES = 4
_LINE_BYTES = BANKS * BANK_BYTES
_WIDEST_VECTOR_BYTES = 16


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
    ways: int  # passes for each wavefront, as Triton counts them; 1 is conflict-free
    word_ways: int  # the most words wanted from one bank; more than `ways` only for elements under 4 bytes
    vector_bytes: int
    wavefront_lanes: int
    lanes: tuple[LaneAccess, ...]
    notes: tuple[str, ...]


def bank_conflicts(registers: Layout, shared: Layout) -> BankConflicts:
    """`shared` may be larger than `registers`: a view keeps the layout of the buffer that it is cut from."""
    _require_pair(registers, shared)
    element_bytes = shared.element_bytes or 1
    held = registers.linear.without_register_copies()
    offsets = {
        name: [shared.linear.owner(basis)["offset"] for basis in bases] for name, bases in held.bases.items()
    }
    vector_bytes = _widest_vector(offsets, shared, element_bytes) * element_bytes
    wavefront = _LINE_BYTES // max(BANK_BYTES, vector_bytes)
    addresses = [
        shared.padded(combine(offsets["lane"], lane)) * element_bytes for lane in range(held.size("lane"))
    ]
    words = [address // BANK_BYTES for address in addresses]
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    for lane, word in enumerate(words):
        groups[lane // wavefront, word % BANKS].append(lane)
    word_ways = max(len({words[lane] for lane in group}) for group in groups.values())
    ways = len({address for address in addresses[:wavefront] if address % _LINE_BYTES == 0})
    lanes = tuple(
        LaneAccess(
            lane,
            held.apply(lane=lane),
            addresses[lane],
            word % BANKS,
            tuple(other for other in groups[lane // wavefront, word % BANKS] if words[other] != word),
        )
        for lane, word in enumerate(words)
    )
    if shared.padding:  # Triton's count needs a linear layout
        ways = word_ways
    notes = _notes(ways, word_ways, held.size("lane"), bool(shared.padding))
    if held.shape != shared.linear.shape:
        notes += (
            "The tensor is drawn at the start of its buffer. "
            "Elsewhere in it, banks differ and conflicts do not.",
        )
    return BankConflicts(ways, word_ways, vector_bytes, wavefront, lanes, notes)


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
