"""Which PTX instructions feed which. Registers are followed without regard to control flow."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from parsers.documents import Instruction
from parsers.opcodes import Opcode, look_up

_NAME = re.compile(r"(?<![\w$%.])[%A-Za-z_$][\w$]*")
_INTEGER = re.compile(r"(-?(?:0[xX][0-9A-Fa-f]{1,16}|[1-9]\d{0,19}|0))U?")


class Edge(NamedTuple):
    """What `source` wrote is read by `reader`, through the operand at `position`."""

    source: Instruction
    reader: Instruction
    position: int


Passes: TypeAlias = Callable[[Edge], bool]


def opcode_of(instruction: Instruction) -> Opcode:
    return look_up("ptx", instruction.opcode)


def name_of(instruction: Instruction) -> str:
    return instruction.opcode.partition(".")[0]


def operand(instruction: Instruction, position: int) -> str:
    """Empty where damaged text lacks it."""
    return instruction.operands[position] if position < len(instruction.operands) else ""


def literal(text: str) -> int | None:
    written = _INTEGER.fullmatch(text.strip())
    return int(written[1], 0) if written else None


class DataFlow:
    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions = instructions
        self._into: defaultdict[Instruction, list[Edge]] = defaultdict(list)
        self._out_of: defaultdict[Instruction, list[Edge]] = defaultdict(list)
        writers: defaultdict[str, list[Instruction]] = defaultdict(list)
        for instruction in instructions:
            for register in instruction.results:
                writers[register].append(instruction)
        # Inline assembly declares its own registers, with no `%`, and uses their names again and again.
        latest: dict[str, list[Instruction]] = {}
        for reader in instructions:
            for position in range(bool(reader.results), len(reader.operands)):
                names = _NAME.findall(reader.operands[position])
                found = ((writers if name[0] == "%" else latest).get(name, ()) for name in names)
                for source in dict.fromkeys(each for some in found for each in some):
                    self.connect(Edge(source, reader, position))
            latest.update({register: [reader] for register in reader.results})

    def connect(self, edge: Edge) -> None:
        self._into[edge.reader].append(edge)
        self._out_of[edge.source].append(edge)

    def into(self, reader: Instruction, position: int | None = None) -> list[Edge]:
        return [edge for edge in self._into.get(reader, ()) if position in (None, edge.position)]

    def out_of(self, source: Instruction) -> list[Edge]:
        return self._out_of.get(source, [])

    def constant(self, reader: Instruction, position: int) -> int | None:
        """An operand's value, if it is a number or a register that is only ever set to one."""
        edges = self.into(reader, position)
        if len(edges) == 1 and name_of(edges[0].source) == "mov":
            return literal(operand(edges[0].source, 1))
        return literal(operand(reader, position))

    def onward(self, sources: Iterable[Instruction], passes: Passes) -> Iterator[Edge]:
        """Each edge that is met, nearest first."""
        pending = deque(sources)
        seen = set(pending)
        while pending:
            for edge in self.out_of(pending.popleft()):
                yield edge
                if edge.reader not in seen and passes(edge):
                    seen.add(edge.reader)
                    pending.append(edge.reader)
