"""What every parser returns. Lines count from 1, and only "\\n" ends one.

A document is columnar: `op_names` and `stack_ids` hold one cheap entry per line and are indexed by
line number, so entry 0 is padding. Richer objects are built when they are first asked for.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple, TypeAlias

from parsers.flow import Flow
from parsers.opcodes import Opcode, Role, look_up
from parsers.opcodes.registers import Operand

_WORD = re.compile(r"[\w$.]++")


class Frame(NamedTuple):
    """A place in a source file. The column is the number that the compiler wrote, unconverted."""

    file: str
    line: int
    column: int | None = None


Stack: TypeAlias = tuple[Frame, ...]  # innermost frame first


class ParseWarning(NamedTuple):
    line: int
    message: str


class StackTable:
    """Gives each distinct call stack a small id. Id 0 is the empty stack."""

    def __init__(self) -> None:
        self.stacks: list[Stack] = [()]
        self._ids: dict[Stack, int] = {(): 0}

    def intern(self, stack: Stack) -> int:
        stack_id = self._ids.setdefault(stack, len(self.stacks))
        if stack_id == len(self.stacks):
            self.stacks.append(stack)
        return stack_id


class Document:
    """One stage's text. A parser overrides the cached properties, or assigns to them."""

    language = ""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        """Line `n` is `lines[n - 1]`."""
        lines = self.text.split("\n")
        if not lines[-1]:
            lines.pop()
        return lines

    @cached_property
    def line_count(self) -> int:
        return self.text.count("\n") + (self.text[-1:] not in ("", "\n"))

    @cached_property
    def op_names(self) -> Sequence[str | None]:
        """By line number: the op or instruction that starts on the line, as written."""
        return [None] * (self.line_count + 1)

    @cached_property
    def stack_ids(self) -> Sequence[int]:
        """By line number: an index into `stacks`. Only a line on which code starts has one above 0."""
        return [0] * (self.line_count + 1)

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        return [()]

    @cached_property
    def counts(self) -> Mapping[str, int]:
        """The ops or instructions inside function bodies, by name as written."""
        return Counter(filter(None, self.op_names))

    @cached_property
    def warnings(self) -> Sequence[ParseWarning]:
        return []

    @cached_property
    def entry_name(self) -> str | None:
        return None

    @cached_property
    def noise_lines(self) -> Collection[int]:
        """Lines that hold nothing but debug information or assembler markers."""
        return frozenset()

    def op_at(self, line: int) -> str | None:
        return self.op_names[line] if 0 < line <= self.line_count else None

    def stack_at(self, line: int) -> Stack:
        return self.stacks[self.stack_ids[line]] if 0 < line <= self.line_count else ()


class Instruction(NamedTuple):
    line: int
    opcode: str  # with its modifiers: "ld.global.v4.b32", "LDG.E.128", "fadd"
    operands: tuple[str, ...]  # split at top-level commas: ("{ %r1, %r2 }", "[ %rd1 + 0 ]")
    predicate: str | None = None  # "%p1", "!P0"
    end_line: int = 0  # the line on which the statement ends
    results: tuple[str, ...] = ()  # registers or values written
    reads: tuple[str, ...] = ()  # registers or values read, the predicate among them


class Parameter(NamedTuple):
    name: str
    type: str  # "u64", "b8", "ptr addrspace(1)"
    size: int | None = None  # in bytes, with the array's length counted
    alignment: int | None = None  # of the parameter itself, where it is stated
    is_pointer: bool = False  # only where the text says so: older PTX declares pointers as plain u64


@dataclass(frozen=True)
class Function:
    name: str
    line: int
    end_line: int
    is_entry: bool = False
    parameters: tuple[Parameter, ...] = ()
    threads: int | None = None  # per block, where the text states it


class Listing(Document):
    """A flat list of instructions: LLVM IR, PTX, SASS or AMDGCN."""

    ambiguous: tuple[str, ...] = ()  # the starts of the opcodes whose role only the whole line tells

    @cached_property
    def target(self) -> str | None:
        """As in "sm_90a" or "gfx942", where the text states it."""
        return None

    @cached_property
    def files(self) -> Sequence[str]:
        """The paths of the source files that its debug information names."""
        return list(dict.fromkeys(frame.file for stack in self.stacks for frame in stack))

    @cached_property
    def functions(self) -> Sequence[Function]:
        """The functions that have a body, in the order written."""
        return []

    @cached_property
    def labels(self) -> Mapping[str, int]:
        """Each label's line; the first, where a name is used again in another scope."""
        return {}

    @property
    def jump_labels(self) -> Mapping[str, int]:
        """The labels that count for control flow."""
        return self.labels

    @cached_property
    def flow(self) -> Flow:
        return Flow(self)

    @cached_property
    def entry(self) -> Function | None:
        return next((function for function in self.functions if function.is_entry), None)

    @cached_property
    def entry_name(self) -> str | None:
        return self.entry.name if self.entry else None

    @cached_property
    def instructions(self) -> Sequence[Instruction]:
        """Every instruction, taken apart. Far dearer than `op_names`: ask for single lines if few matter."""
        return [instruction for line, _ in self.coded_lines() for instruction in self.instructions_at(line)]

    def instructions_at(self, line: int) -> Sequence[Instruction]:
        """The instructions that start on a line. Only PTX has several."""
        return ()

    def coded_lines(self) -> Iterator[tuple[int, str]]:
        """Each line on which an instruction starts, with its opcode."""
        return ((line, name) for line, name in enumerate(self.op_names) if name)

    def lines_where(self, wanted: Callable[[str], object]) -> list[tuple[int, str]]:
        """Each line, with its opcode as written, whose opcode passes the test."""
        opcodes, names = {name for name in self.counts if wanted(name)}, self.op_names
        lines = compress(count(), map(opcodes.__contains__, names)) if opcodes else ()
        return [(line, names[line] or "") for line in lines]

    def lines_with(self, *roles: Role) -> list[int]:
        found = self.lines_where(
            lambda name: name.startswith(self.ambiguous) or look_up(self.language, name).role in roles
        )
        return [line for line, _ in found if self.opcode_at(line).role in roles]

    def opcode_at(self, line: int) -> Opcode:
        """What the instruction on a line is."""
        return look_up(self.language, self.op_names[line] or "")

    def operands_at(self, line: int) -> Sequence[Operand]:
        """Those that are physical registers."""
        return ()

    def branch_targets(self, line: int) -> Sequence[int]:
        """The lines that a branch or a call can go to, as far as the text tells."""
        words = _WORD.findall(self.lines[line - 1].partition(";")[0])
        return list(filter(None, map(self.jump_labels.get, words)))

    def is_guarded(self, line: int) -> bool:
        """Whether a predicate decides if this line's jump is taken."""
        return any(each.predicate for each in self.instructions_at(line))

    def _instruction(self, line: int, operands: tuple[str, ...], predicate: str | None) -> Instruction:
        results: list[str] = []
        reads: list[str] = []
        for each in self.operands_at(line):
            registers = each.registers if each.is_exact else each.registers[:1]
            results += registers * each.is_written
            reads += registers * each.is_read
        return Instruction(line, self.op_names[line] or "", operands, predicate, line, (*results,), (*reads,))

    def function_at(self, line: int) -> Function | None:
        index = bisect_right(self.functions, line, key=lambda function: function.line) - 1
        return self.functions[index] if index >= 0 and line <= self.functions[index].end_line else None
