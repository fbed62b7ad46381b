"""A buffer's element type, from the arithmetic on what is loaded from it and stored to it.

PTX loads and stores untyped words. Their bits are followed through moves, packing and shared memory to
the instructions that give them a meaning. A type is named only if that evidence agrees with itself, and
with the width by which addresses are scaled.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from app.launches.ptx import operand_types
from app.launches.ptx.dataflow import DataFlow, Edge, name_of, opcode_of
from app.launches.ptx.operand_types import WHOLE, carries_data, piece_moved
from app.launches.ptx.shared import writes_shared
from parsers.documents import Instruction
from parsers.dtypes import PTX_DTYPES, DType, is_float, item_bytes

_INTEGERS: dict[int, DType] = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}


class Clue(NamedTuple):
    dtype: DType
    piece: int  # the fewest bits that were kept together on the way here
    instruction: Instruction
    is_flag: bool = False  # a test against zero, or a choice of 0 or 1


class Guess(NamedTuple):
    dtype: DType | None
    why: str


@dataclass
class Evidence:
    flow: DataFlow
    clues: list[Clue] = field(default_factory=list)
    copied_from: dict[Instruction, int] = field(default_factory=dict)  # global loads, and their pieces
    is_reinterpreted: bool = False  # integer arithmetic stands between the bits and a float

    def add_readers(self, loads: Iterable[Instruction]) -> None:
        flow, found = self.flow, len(self.clues)
        pending = [(load, operand_types.word_bits(load)) for load in loads]
        seen = set(pending)
        while pending:
            source, piece = pending.pop()
            for edge in flow.out_of(source):
                reader = edge.reader
                if not carries_data(edge):
                    continue
                if (moved := piece_moved(flow, reader)) is None:
                    if dtype := operand_types.type_read(flow, edge):
                        self.clues.append(
                            Clue(dtype, piece, reader, operand_types.tests_for_zero(flow, reader))
                        )
                elif (step := (reader, min(piece, moved))) not in seen:
                    seen.add(step)
                    pending.append(step)
        integers = [each.instruction for each in self.clues[found:] if not is_float(each.dtype)]
        edges = flow.onward(filter(self._keeps_bits, integers), self._passes_bits)
        self.is_reinterpreted |= any(map(self._is_read_as_float, edges))

    def add_writers(self, stores: Iterable[Instruction]) -> None:
        flow, found = self.flow, len(self.clues)
        pending = [(store, operand_types.word_bits(store)) for store in stores]
        seen = set(pending)
        while pending:
            reader, piece = pending.pop()
            for source in (edge.source for edge in flow.into(reader) if carries_data(edge)):
                if loads_global(source):
                    self.copied_from[source] = min(piece, self.copied_from.get(source, WHOLE))
                elif operand_types.makes_flag(flow, source):
                    width = _INTEGERS.get(operand_types.word_bits(source) // 8, "int32")
                    self.clues.append(Clue(width, piece, source, is_flag=True))
                elif (moved := piece_moved(flow, source)) is None:
                    if dtype := operand_types.type_written(flow, source):
                        self.clues.append(Clue(dtype, piece, source))
                elif (step := (source, min(piece, moved))) not in seen:
                    if dtype := operand_types.type_of_literals(source):
                        self.clues.append(Clue(dtype, piece, source))
                    seen.add(step)
                    pending.append(step)
        integers = [each.instruction for each in self.clues[found:] if not is_float(each.dtype)]
        self.is_reinterpreted |= any(
            is_float(operand_types.type_written(flow, each) or "int8") for each in self._origins(integers)
        )

    def _keeps_bits(self, instruction: Instruction) -> bool:
        """Whether its result is made of its operands' bits, with no conversion to or from a float."""
        if piece_moved(self.flow, instruction) is not None:
            return True
        types = [PTX_DTYPES.get(each, "float32") for each in operand_types.type_names(instruction)]
        return name_of(instruction) not in ("setp", "ld", "atom") and not any(map(is_float, types))

    def _passes_bits(self, edge: Edge) -> bool:
        return carries_data(edge) and self._keeps_bits(edge.reader)

    def _is_read_as_float(self, edge: Edge) -> bool:
        return carries_data(edge) and is_float(operand_types.type_read(self.flow, edge) or "int8")

    def _origins(self, results: Iterable[Instruction]) -> Iterator[Instruction]:
        pending = list(results)
        seen = set(pending)
        while pending:
            yield (reader := pending.pop())
            if self._keeps_bits(reader):
                sources = {edge.source for edge in self.flow.into(reader) if carries_data(edge)} - seen
                seen |= sources
                pending += sources

    def floats(self, widest: int) -> dict[DType, Instruction]:
        """Each float type that an element of at most `widest` bytes is taken as, and where first."""
        found: dict[DType, Instruction] = {}
        for dtype, piece, instruction, _ in sorted(self.clues, key=lambda clue: clue.instruction.line):
            if dtype == "float32" and piece == 16:  # a bfloat16 is the upper half of a float32
                dtype = "bfloat16"
            # A float64 goes through a shuffle in halves.
            if is_float(dtype) and item_bytes(dtype) <= widest and min(8 * item_bytes(dtype), 32) <= piece:
                found.setdefault(dtype, instruction)
        return found

    def guess(self, widest: int, is_exact: bool) -> Guess:
        """`widest` bounds an element's bytes, and with `is_exact` states them."""
        floats = self.floats(widest)
        if len(floats) == 1:
            [(dtype, instruction)] = floats.items()
            if not is_exact or item_bytes(dtype) == widest:
                return Guess(dtype, _from(instruction))
        if len(floats) > 1:
            return Guess(None, f"Its values are taken as {' and as '.join(floats)}.")
        if not self.clues:
            return Guess(None, "No arithmetic on its values shows their type.")
        if self.is_reinterpreted or any(is_float(clue.dtype) for clue in self.clues):
            return Guess(None, "Its bits are rearranged to or from a float, which fits several types.")
        if any(not name.startswith("%") for clue in self.clues for name in clue.instruction.results):
            return Guess(None, "Inline assembly works on its bits, which fits several types.")
        first = min((clue.instruction for clue in self.clues), key=lambda each: each.line)
        if widest == 1 and all(clue.is_flag for clue in self.clues):
            return Guess("bool", f"Bytes that are only zero or not zero, as on PTX line {first.line}.")
        widths = {min(8 * item_bytes(clue.dtype), clue.piece) for clue in self.clues}
        if widths == {8 * widest} or (is_exact and min(widths) <= 8 * widest):
            return Guess(_INTEGERS[widest], _from(first))
        return Guess(None, "It holds integers, but their width is not clear.")


def loads_global(instruction: Instruction) -> bool:
    opcode = opcode_of(instruction)
    return writes_shared(instruction) if opcode.is_async_copy else opcode.direction in ("load", "atomic")


def _from(instruction: Instruction) -> str:
    return f"From the {name_of(instruction)} on PTX line {instruction.line}."
