"""SASS in three forms: Triton's own, nvdisasm's and cuobjdump's."""

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from parsers.documents import Frame, Function, Instruction, Listing, ParseWarning, Stack, StackTable
from parsers.opcodes import Opcode, Role, look_up
from parsers.opcodes.registers import Operand, sass_operands
from parsers.scanning import MAX_STACK_DEPTH, capped, split_operands, unreadable

PTX_FILE = ".nv_debug_ptx_txt"
_PTX_PLACE = f'//## File "{PTX_FILE}", line '

# --:-:2:-:1	@!P0 LDG.E.128 R4, desc[UR6][R2.64];          /*0070*/     LDG.E.EL R4, [R2.64] ;
# nvdisasm pads with spaces, and `re` passes over one repeated character far faster than over a class.
_MARGIN = r"(?: *+[ \t]*+/\*[0-9a-f]++\*/|[-\w]{1,6}+:[-\w:]{7,16}+|) *+[ \t{]*+"
_OPCODE = r"([A-Z][A-Z0-9_]++[\w.]*+)"
# Matches every line once: the PTX line of a mark, the opcode of an instruction, or else the whole line.
_LINE = re.compile(
    rf"(?:\t{re.escape(_PTX_PLACE)}(\d{{1,9}}+)"
    rf"|{_MARGIN}(?:@!?\w++[ \t]++)?+{_OPCODE}(?>;|[ \t].*;).*+|(.*+))\n",
    re.ASCII,
)
_INSTRUCTION = re.compile(rf"{_MARGIN}(?:@(!?\w++)[ \t]++)?+{_OPCODE}([^;]*+)", re.ASCII)
# //## File "/project/add.py", line 12 inlined at "/project/main.py", line 30
_PLACE = re.compile(r'"([^"]*+)", line (\d{1,9})\b')
_PLACE_PREFIX = "//## File"
# Function:add          Function : add          .section .text.add,"ax",@progbits
_FUNCTION = re.compile(r"(?:Function\s*+:\s*+|\.section\s++\.text\.)([^\s,]++)")
_ADDRESS = re.compile(r"\s*+/\*([0-9a-f]{1,16})\*/")
_LABEL = re.compile(r"([\w$.]++):\s*+$")
_TARGET = re.compile(r"(?:\.target\s++|code for |arch = )sm_(\d{2,3}[a-z]?)\b|EF_CUDA_SM(\d{2,3})\b")
_DATA = re.compile(r"/\*[0-9a-f]++\*/\s*+\.|/\* 0x[0-9a-f]++ \*/")
_HARMLESS = (
    ".",
    "//",
    "code for ",
    "Fatbin ",
    "===",
    "arch = ",
    "code version",
    "host = ",
    "compile_size",
    "}",
)
_JUMP_ADDRESS = re.compile(r"(?:BRA|JMP|CALL)[^;]*[\s,](0x[0-9a-f]{1,16})\s*+;")


@dataclass
class _Scan:
    op_names: list[str | None]
    starts: list[tuple[int, str]] = field(default_factory=list)  # of functions
    labels: dict[str, int] = field(default_factory=dict)
    ptx_marks: list[tuple[int, int]] = field(default_factory=list)
    source_marks: list[tuple[int, Stack]] = field(default_factory=list)
    noise: set[int] = field(default_factory=set)
    warnings: list[ParseWarning] = field(default_factory=list)
    places: dict[str, int | Stack | None] = field(default_factory=dict)  # by a mark's text

    def other_line(self, number: int, text: str) -> None:
        if text.startswith(_PLACE_PREFIX):
            self._place(number, text)
        elif function := _FUNCTION.match(text):
            self.starts.append((number, function[1]))
            self.ptx_marks.append((number, 0))
            self.source_marks.append((number, ()))
        elif label := _LABEL.match(text):
            self.labels.setdefault(label[1], number)
            if text.startswith(".text."):
                self.noise.add(number)
        elif text.startswith(_HARMLESS) or _DATA.match(text):
            self.noise.add(number)
        else:
            self.warnings.append(unreadable(number, text, "SASS"))

    def _place(self, number: int, text: str) -> None:
        self.noise.add(number)
        if text not in self.places:
            self.places[text] = _read_place(text)
        place = self.places[text]
        if place is None:
            self.warnings.append(unreadable(number, text, "SASS"))
        elif isinstance(place, int):
            self.ptx_marks.append((number, place))
        elif not (self.source_marks and self.source_marks[-1][0] == number - 1 and self.source_marks[-1][1]):
            # With `-gi`, the lines that follow the first name its callers again, one by one.
            self.source_marks.append((number, place))


def _read_place(text: str) -> int | Stack | None:
    """A line of the PTX, or a stack in the source."""
    places = _PLACE.findall(text)[:MAX_STACK_DEPTH]
    if not places:
        return None
    if places[0][0].startswith(PTX_FILE):
        return int(places[0][1])
    return tuple(Frame(file, int(line)) for file, line in places if int(line))


class Sass(Listing):
    language = "sass"
    ambiguous = ("LDS",)

    @cached_property
    def _scan(self) -> _Scan:
        rows = _LINE.findall(self.text if self.text.endswith("\n") or not self.text else self.text + "\n")
        scan = _Scan([None, *[opcode or None for _, opcode, _ in rows]])
        for number, (ptx_line, _, other) in enumerate(rows, 1):
            if ptx_line:
                scan.ptx_marks.append((number, int(ptx_line)))
                scan.noise.add(number)
            elif other and (text := other.strip()):
                scan.other_line(number, text)
        return scan

    @cached_property
    def op_names(self) -> Sequence[str | None]:
        return self._scan.op_names

    @cached_property
    def ptx_lines(self) -> Sequence[int]:
        """By line number: the PTX line of the last mark, or 0. Only nvdisasm writes these marks."""
        return self._spread(self.ptx_marks)

    @property
    def ptx_marks(self) -> Sequence[tuple[int, int]]:
        """Each mark's own line, and the PTX line that it names."""
        return self._scan.ptx_marks

    @property
    def beyond_marks(self) -> list[int]:
        """The lines for which no mark holds."""
        return list(chain(self._padding, *self.routines))

    @cached_property
    def _located(self) -> tuple[list[Stack], list[int]]:
        table = StackTable()
        ids = self._spread([(line, table.intern(stack)) for line, stack in self._scan.source_marks])
        # ptxas records no place for a warp group's multiply, so the mark above it is another instruction's.
        for line, _ in self.lines_where(lambda name: "GMMA" in name) if any(ids) else ():
            ids[line] = 0
        return table.stacks, ids

    def _spread(self, marks: Sequence[tuple[int, int]]) -> list[int]:
        """Gives each instruction the value of the last mark above it."""
        names = self.op_names
        values = [0] * len(names)
        if not any(value for _, value in marks):
            return values
        for (start, value), (end, _) in zip(marks, [*marks[1:], (len(names), 0)], strict=True):
            values[start:end] = [value] * (end - start)
        values = [value if name else 0 for value, name in zip(values, names, strict=True)]
        for line in self.beyond_marks:
            values[line] = 0
        return values

    @cached_property
    def routines(self) -> Sequence[range]:
        """The lines of ptxas's own subroutines, as for a division, with their labels. They have no marks."""
        starts = [(line, name) for name, line in self.labels.items() if name.startswith("$")]
        ends = sorted(
            [*(line for line, _ in (*starts, *self._scan.starts)), *self._padding, self.line_count + 1]
        )
        return [range(line, ends[bisect_right(ends, line)]) for line, name in starts if "$__cuda_" in name]

    @cached_property
    def _padding(self) -> list[int]:
        """A function ends in a branch to itself and NOPs up to its alignment. No PTX asked for them."""
        padding = []
        for function in self.functions:
            for line in range(function.end_line, function.line, -1):
                name = self.op_names[line]
                if name == "NOP" or (name == "BRA" and self._branches_to_itself(line)):
                    padding.append(line)
                elif name:
                    break
        return padding

    def _branches_to_itself(self, line: int) -> bool:
        label = _LABEL.match(self.lines[line - 2].strip())
        return label is not None and f"({label[1]})" in self.lines[line - 1]

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        return self._located[0]

    @cached_property
    def stack_ids(self) -> Sequence[int]:
        return self._located[1]

    @cached_property
    def warnings(self) -> Sequence[ParseWarning]:
        return capped(self._scan.warnings)

    @cached_property
    def noise_lines(self) -> Collection[int]:
        return self._scan.noise

    @cached_property
    def labels(self) -> Mapping[str, int]:
        return self._scan.labels

    @cached_property
    def target(self) -> str | None:
        match = _TARGET.search(self.text, 0, 4096)
        return f"sm_{match[1] or match[2]}" if match else None

    @cached_property
    def functions(self) -> Sequence[Function]:
        starts = self._scan.starts
        ends = [*(line - 1 for line, _ in starts[1:]), self.line_count]
        marked = (
            set(re.findall(r'\.other\s++([^\s,]++),@"STO_CUDA_ENTRY', self.text)) if len(starts) > 1 else ()
        )
        return [
            Function(name, line, end, is_entry=name in marked or not marked)
            for (line, name), end in zip(starts, ends, strict=False)
        ]

    def opcode_at(self, line: int) -> Opcode:
        name = self.op_names[line] or ""
        # ptxas pads asynchronous copies and fences with loads whose predicate is never true.
        return look_up("sass", "NOP" if name == "LDS" and "@!PT " in self.lines[line - 1] else name)

    def branch_targets(self, line: int) -> Sequence[int]:
        address, function = _JUMP_ADDRESS.search(self.lines[line - 1], 0, 400), self.function_at(line)
        target = address and self._lines_by_address.get((function.line if function else None, address[1]))
        return [target] if target else super().branch_targets(line)

    def branch_target(self, line: int) -> int | None:
        """The line that a branch or call goes to. A released name."""
        is_jump = self.opcode_at(line).role in (Role.BRANCH, Role.CALL)
        return next(iter(self.branch_targets(line)), None) if is_jump else None

    def is_guarded(self, line: int) -> bool:
        """`BRA.U UP0, ...` has its predicate as an operand."""
        return any("P" in each.text for each in self.operands_at(line))

    @cached_property
    def _lines_by_address(self) -> Mapping[tuple[int | None, str], int]:
        starts, start, lines = {function.line for function in self.functions}, None, {}
        for line, text in enumerate(self.lines, 1):
            start = line if line in starts else start
            if self.op_names[line] and (address := _ADDRESS.match(text)):
                lines[start, hex(int(address[1], 16))] = line
        return lines

    def instructions_at(self, line: int) -> Sequence[Instruction]:
        match = _INSTRUCTION.match(self.lines[line - 1]) if self.op_at(line) else None
        if not match:
            return ()
        predicate, _, rest = match.groups()
        operands = split_operands(rest.partition('(*"')[0])  # without a note such as (*"SpillRefill"*)
        return [self._instruction(line, operands, predicate)]

    def operands_at(self, line: int) -> Sequence[Operand]:
        name = self.op_at(line)
        return sass_operands(name, self.lines[line - 1].partition(";")[0]) if name else ()


def parse_sass(text: str) -> Sass:
    return Sass(text)
