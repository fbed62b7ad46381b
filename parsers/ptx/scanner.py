"""One pass over PTX. A regular expression settles the plain instructions; Python sees only the rest."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from parsers.debug_info.assembly import AssemblyScan
from parsers.debug_info.line_table import FUNCTION_START, LineTable
from parsers.documents import ParseWarning
from parsers.ptx.header import parse_function
from parsers.ptx.instructions import OPCODE, STATEMENT
from parsers.scanning import unreadable

# Matches every line once: the opcode of a line that holds one whole instruction, or else the line.
_LINE = re.compile(
    rf"[ \t]*+(?:(?:@!?[%\w$]++[ \t]++)?({OPCODE})(?:[ \t][^;\n/]*+)?;[ \t\r]*+\n|([^\n]*+)\n)", re.ASCII
)
_BLOCK_COMMENT = re.compile(r'"[^"\n]*+"|//[^\n]*+|(/\*.*?(?:\*/|\Z))', re.DOTALL)
# $L__BB0_1:        but not the start of ld.global.L1::evict_last
_LABEL = re.compile(r"([\w$%]++)[ \t]*+:(?!:)")
_DEBUG_LABEL = re.compile(r"\$?L_*+(?:tmp|func_begin|func_end)\d")
_FUNCTION_START = re.compile(r"(?:\.(?:visible|weak|extern)\s++)*+\.(?:entry|func)\b")
_SECTION = re.compile(r"\.section\s++([\w.$]++)")
_SECTION_CONTENT = re.compile(r"\.b\d|[{}]|//|[\w$.]++:|\s*$")
_HEADER_END = re.compile(r"[{;]")
_SPACE = re.compile(r"\s*+")
_MARKERS = ("// begin inline asm", "// end inline asm", "// %bb.", "// -- End function", "// .globl", "// @")
_WHOLE_LINE_DIRECTIVES = (".version", ".target", ".address_size")


class Statement(NamedTuple):
    opcode: str
    text: str
    end_line: int


@dataclass
class PtxScan(AssemblyScan):
    # For the lines that hold anything but exactly one instruction and nothing else.
    statements: dict[int, list[Statement]] = field(default_factory=dict)


@dataclass
class _Pending:
    """A statement whose end has not been seen yet."""

    kind: Literal["instruction", "declaration", "header"]
    line: int
    pieces: list[str] = field(default_factory=list)


def scan_ptx(text: str) -> PtxScan:
    return _Scanner(text).run()


def blank_block_comments(text: str) -> str:
    """An opening that nothing closes is left for the scanner to report."""
    end = text.rfind("*/") + 2
    if end < 2:
        return text
    blanked = _BLOCK_COMMENT.sub(
        lambda match: " " + "\n" * match[1].count("\n") if match[1] else match[0], text[:end]
    )
    return blanked + text[end:]


class _Scanner:
    def __init__(self, text: str) -> None:
        ended = text if text.endswith("\n") or not text else text + "\n"
        rows = _LINE.findall(blank_block_comments(ended))
        self.others: list[str] = ["", *[other for _, other in rows]]
        self.table = LineTable("PTX", exact_ranges=False)
        self.scan = PtxScan(self.table, [None, *[opcode or None for opcode, _ in rows]])
        self.pending: _Pending | None = None
        self.depth = 0
        self.in_function = False
        self.in_inline_asm = False

    def run(self) -> PtxScan:
        resume = previous = 0
        noise, directives = self.scan.noise, self.table.directives
        for number, text in enumerate(self.others):
            if not text or number < resume:
                continue
            if self.pending and any(self.scan.op_names[previous + 1 : number]):
                self._abandon()
            previous = number
            if text.startswith((".loc\t", ".loc ")):
                noise.add(number)
                # Triton 3.8 and 3.9 number the lines of inline assembly as if they were Python's.
                if not self.in_inline_asm:
                    directives.append((number, text))
            elif text.startswith("//"):
                self._comment(number, text)
            elif text.startswith(".section"):
                resume = self._section(number, text)
            elif text.startswith((".file\t", ".file ")):
                noise.add(number)
                self.table.add_file(number, text)
            elif not text.startswith(_WHOLE_LINE_DIRECTIVES):
                self._code(number, text.partition("//")[0].rstrip())
        self._abandon()
        self._cut_function(len(self.others) - 1)
        return self.scan

    def _comment(self, number: int, text: str) -> None:
        if text.startswith(_MARKERS):
            self.scan.noise.add(number)
            if text.startswith(_MARKERS[:2]):
                self.in_inline_asm = text.startswith(_MARKERS[0])

    def _section(self, number: int, text: str) -> int:
        """Takes in a debug section, and returns the line after it."""
        end, others = number + 1, self.others
        closed = "}" in text
        while not closed and end < len(others) and not self.scan.op_names[end]:
            line = others[end]
            if not line.startswith(".b8"):
                if line.startswith(".") and not _SECTION_CONTENT.match(line):
                    break
                if not _SECTION_CONTENT.match(line):
                    self.scan.warnings.append(unreadable(end, line, "PTX"))
                closed = line.startswith("}")
            end += 1
        name = _SECTION.match(text)
        self.table.add_section(name[1] if name else "", number, others[number + 1 : end])
        self.scan.noise.update(range(number, end))
        return end

    def _code(self, number: int, code: str) -> None:
        if self.pending and self._interrupts(code):
            self._abandon()
        position = 0
        while position < len(code):
            if self.pending:
                position = self._continue(self.pending, number, code, position)
            else:
                position = self._start(number, code, position)
            if space := _SPACE.match(code, position):
                position = space.end()

    def _interrupts(self, code: str) -> bool:
        """Whether a line starts afresh, so that a lost semicolon costs one statement and not two."""
        is_instruction = self.pending is not None and self.pending.kind == "instruction"
        if is_instruction and (code.startswith(".") or code == "}"):
            return True
        return bool(_LABEL.match(code) or STATEMENT.match(code) or _FUNCTION_START.match(code))

    def _start(self, number: int, code: str, position: int) -> int:
        first = code[position]
        if first in "{};":
            self._punctuation(number, first)
            return position + 1
        if first == ".":
            self.pending = _Pending(
                "header" if _FUNCTION_START.match(code, position) else "declaration", number
            )
        elif label := _LABEL.match(code, position):
            self._label(number, label[1], alone=label.end() == len(code) and not position)
            return label.end()
        else:
            self.pending = _Pending("instruction", number)
        return position

    def _punctuation(self, number: int, character: str) -> None:
        if character == "{":
            self.depth += 1
        elif character == "}":
            self.depth = max(self.depth - 1, 0)
            if not self.depth and self.in_function:
                self._end_function(number)

    def _label(self, number: int, name: str, *, alone: bool) -> None:
        self.table.labels.setdefault(name, number)
        if name.startswith("$L__"):
            self.in_inline_asm = False  # the compiler's own label, so the end marker was lost
        if alone and _DEBUG_LABEL.match(name):
            self.scan.noise.add(number)

    def _continue(self, pending: _Pending, number: int, code: str, position: int) -> int:
        if pending.kind == "header":
            found = _HEADER_END.search(code, position)
            end = found.start() if found else -1
        else:
            end = code.find(";", position)
        piece = code[position : end if end >= 0 else None]
        if pending.kind == "instruction" and not pending.pieces:
            start = STATEMENT.match(piece)
            if not start:
                self.scan.warnings.append(unreadable(number, piece, "PTX"))
                self.pending = None
                return len(code)
        pending.pieces.append(piece)
        if end < 0:
            return len(code)
        self.pending = None
        if pending.kind == "instruction":
            self._instruction(pending, number)
        elif pending.kind == "header" and code[end] == "{":
            self._begin_function(pending)
        return end + 1

    def _instruction(self, pending: _Pending, end_line: int) -> None:
        text = "\n".join(pending.pieces)
        if match := STATEMENT.match(text):
            statements = self.scan.statements.setdefault(pending.line, [])
            statements.append(Statement(match[2], text, end_line))
            self.scan.op_names[pending.line] = statements[0].opcode

    def _begin_function(self, pending: _Pending) -> None:
        self._cut_function(pending.line - 1)
        self.depth = 1
        self.in_inline_asm = False
        if function := parse_function("\n".join(pending.pieces), pending.line):
            self.scan.functions.append(function)
            self.in_function = True
        else:
            self.scan.warnings.append(unreadable(pending.line, pending.pieces[0], "PTX"))

    def _end_function(self, number: int) -> None:
        self.scan.functions[-1] = replace(self.scan.functions[-1], end_line=number)
        self.table.directives.append((number + 1, FUNCTION_START))
        self.in_function = False

    def _cut_function(self, number: int) -> None:
        if self.in_function:
            function = self.scan.functions[-1]
            self.scan.warnings.append(
                ParseWarning(function.line, f"{function.name[:80]} has no closing brace")
            )
            self._end_function(max(number, function.line))

    def _abandon(self) -> None:
        pending, self.pending = self.pending, None
        if pending is None:
            return
        if pending.kind == "header":
            self.scan.warnings.append(ParseWarning(pending.line, "this function has no opening brace"))
            self._begin_function(pending)
        else:
            self.scan.warnings.append(unreadable(pending.line, pending.pieces[0], "PTX"))
