"""The shared buffer that Triton, from 3.5, reserves for a conversion.

Triton lays the buffer out so that neither side has bank conflicts: index bits go to a vector, to the
banks, or to the 128-byte lines. A line bit that both sides keep in registers needs no space, since the
conversion can run once for each of its values. So the size follows from which bits become line bits.
"""

from dataclasses import dataclass
from itertools import product, takewhile
from typing import NamedTuple

from app.layouts.algebra import LinearLayout, Span, log2
from parsers.release import Quirk, Version
from parsers.targets import Target


@dataclass(frozen=True)
class _Instruction:
    """Which lane bits lie inside one 16-byte row, and which tell apart the rows of one pass."""

    in_row: tuple[int, ...]
    across_rows: tuple[int, ...]


_PLAIN = _Instruction((), (0, 1, 2))
_MATRIX = _Instruction((0, 1), (2, 3, 4))  # ldmatrix, stmatrix
_TRANSPOSING = _Instruction((2, 3, 4), (0, 1))  # their .trans forms


@dataclass(frozen=True)
class _Side:
    registers: list[int]
    lanes: list[int]
    warps: list[int]


@dataclass(frozen=True)
class _Swizzle:
    vector: list[int]
    passes: tuple[list[int], list[int]]  # the bits that vary within one pass of the store, and of the load
    kept_rounds: int = 0  # round bits that stay in the buffer, to fill the .x4 of both instructions


class Scratch(NamedTuple):
    """Each pair is for the store, then the load."""

    elements: int
    ways: tuple[int, ...]  # of its bank conflicts
    lane_bytes: tuple[int, ...]  # in one instruction


def swizzled_scratch(
    src: LinearLayout, dst: LinearLayout, bits: int, target: Target, version: Version
) -> Scratch | None:
    """For 32 lanes and bases that are single bits. None for clusters and other vendors."""
    if target.vendor != "nvidia" or src.size("block") > 1 or bits > 128:
        return None
    writer, reader = _side(src), _side(dst)
    matrix = [_MATRIX] * (bits <= 32) + [_TRANSPOSING] * (bits == 16)
    stores = [_PLAIN, *matrix] if target.has("stmatrix") else [_PLAIN]
    loads = [_PLAIN, *matrix] if target.has("ldmatrix") else [_PLAIN]
    swizzles = [
        swizzle
        for store, load in product(stores, loads)
        if (swizzle := _wide_swizzle(writer, reader, store, load, bits))
    ]
    outcomes = []
    for swizzle in swizzles or [_narrow_swizzle(writer, reader, bits)]:
        lines = _line_bits(swizzle, log2(src.elements), bits)
        ways = tuple(1 << _shared_rank(lines, varying) for varying in swizzle.passes)
        rounds = sum(line in writer.registers and line in reader.registers for line in lines)
        kept = 0 if Quirk.SCRATCH_KEEPS_NO_ROUNDS.holds(version) else swizzle.kept_rounds
        runs = (takewhile(side.registers.__contains__, swizzle.vector) for side in (writer, reader))
        widths = tuple(bits // 8 << len(list(run)) for run in runs)
        outcomes.append(Scratch(src.elements >> max(0, rounds - kept), ways, widths))
    return min(outcomes, key=lambda each: (sum(each.ways), each.elements))


def _side(layout: LinearLayout) -> _Side:
    """Ties go to the lowest index bit, and here Triton counts dimension 0 as the fastest."""
    mirrored = LinearLayout(
        layout.shape[::-1],
        {name: tuple(basis[::-1] for basis in held) for name, held in layout.bases.items()},
    )
    return _Side(mirrored.flat("register"), mirrored.flat("lane"), mirrored.flat("warp"))


def _shared_rank(first: list[int], second: list[int]) -> int:
    return Span(first).rank + Span(second).rank - Span(first + second).rank


def _common(first: list[int], second: list[int]) -> list[int]:
    return [step for step in first if step and step in second]


def _wide_swizzle(
    writer: _Side, reader: _Side, store: _Instruction, load: _Instruction, bits: int
) -> _Swizzle | None:
    """A swizzle in which both instructions move whole 16-byte rows, if the layouts allow it."""
    (wide, wide_op), (narrow, narrow_op) = sorted(
        [(writer, store), (reader, load)], key=lambda side: len(side[1].in_row)
    )
    from_registers = log2(128 // bits) - len(narrow_op.in_row)
    vector = _common(wide.registers, narrow.registers)[:from_registers]
    narrow_lanes = [narrow.lanes[bit] for bit in narrow_op.in_row]
    extra = len(narrow_op.in_row) - len(wide_op.in_row)
    if (
        len(vector) < from_registers
        or not all(narrow_lanes)
        or any(step not in wide.registers for step in narrow_lanes[:extra])
        or narrow_lanes[extra:] != [wide.lanes[bit] for bit in wide_op.in_row]
    ):
        return None
    vector += narrow_lanes
    passes = []
    for side, instruction in ((writer, store), (reader, load)):
        spare = [step for step in side.registers if step not in vector][: 3 - len(instruction.across_rows)]
        passes.append(spare + [side.lanes[bit] for bit in instruction.across_rows])
    if any(len(varying) < 3 for varying in passes):
        return None
    return _Swizzle(vector, (passes[0], passes[1]), kept_rounds=0 if _PLAIN in (store, load) else 2)


def _narrow_swizzle(writer: _Side, reader: _Side, bits: int) -> _Swizzle:
    """Plain loads and stores of the registers that both sides have, filled up to a whole bank."""
    vector = _common(writer.registers, reader.registers)[: log2(128 // bits)]
    bank = log2(max(1, 32 // bits))
    if len(vector) < bank:
        # Bits that one side has in its warps cannot cause that side a conflict.
        options = [_common(writer.registers, reader.warps), _common(reader.registers, writer.warps)]
        vector += max(options, key=lambda steps: (len(steps), -min(steps, default=0)))
        vector += _common(writer.warps, reader.warps)
        warps = [[step for step in side.warps if step] for side in (writer, reader)]
        vector += [side[bit] for bit in range(max(map(len, warps))) for side in warps if bit < len(side)]
        vector = list(dict.fromkeys(vector))[:bank]
    lanes = 5 - log2(max(1, (bits << len(vector)) // 32))
    return _Swizzle(vector, (writer.lanes[:lanes], reader.lanes[:lanes]))


def _line_bits(swizzle: _Swizzle, index_bits: int, bits: int) -> list[int]:
    """Lines take first the bits that vary in neither pass, then XORs of a bit from each pass."""
    wanted = max(0, index_bits - log2(1024 // bits))
    stored, loaded = ({step for step in swizzle.vector + varying if step} for varying in swizzle.passes)
    lines = [1 << bit for bit in range(index_bits) if 1 << bit not in stored | loaded]
    fewer, more = sorted([sorted(stored - loaded), sorted(loaded - stored)], key=len)
    unpaired = min(max(0, wanted - len(fewer) - len(lines)), len(fewer))
    lines += [a ^ b for a, b in zip(fewer[unpaired:], more[unpaired:], strict=False)]
    return (lines + fewer[:unpaired] + more[:unpaired])[:wanted]
