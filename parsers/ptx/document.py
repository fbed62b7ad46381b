"""A parsed PTX module."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from parsers.debug_info.assembly import Assembly
from parsers.documents import Instruction
from parsers.opcodes import Opcode, Role
from parsers.ptx.header import PtxHeader, ptx_header
from parsers.ptx.instructions import parse_instruction
from parsers.ptx.scanner import PtxScan, blank_block_comments, scan_ptx

_COMPILERS_LABEL = re.compile(r"\$L|L?BB\d")
# cp.async.cg.shared.global [ %r1 + 0 ], [ %rd1 + 0 ], 0x10, %r2;
_COPY_SIZE = re.compile(r"\]\s*+,\s*+(4|8|16|0x4|0x8|0x10)\b")
# JTI0_0: .branchtargets $L__BB0_7, $L__BB0_16;
_JUMP_TABLE = re.compile(r"(?<![\w$])([\w$]++):\s*+\.branchtargets\b([\w$,\s]*+)")


class Ptx(Assembly):
    language = "ptx"

    @cached_property
    def scan(self) -> PtxScan:
        return scan_ptx(self.text)

    @cached_property
    def header(self) -> PtxHeader:
        return ptx_header(self.text)

    @cached_property
    def target(self) -> str | None:
        return self.header.target

    @property
    def version(self) -> str | None:
        """Of the PTX language, as in "8.2"."""
        return self.header.version

    @cached_property
    def counts(self) -> Mapping[str, int]:
        counts = Counter(filter(None, self.op_names))
        counts.update(each.opcode for statements in self.scan.statements.values() for each in statements[1:])
        return counts

    @cached_property
    def _code_lines(self) -> list[str]:
        return blank_block_comments(self.text).split("\n") if "*/" in self.text else self.lines

    @cached_property
    def jump_labels(self) -> Mapping[str, int]:
        """Inline assembly uses its labels again and again, and only to wait or to skip."""
        return {name: line for name, line in self.labels.items() if _COMPILERS_LABEL.match(name)}

    @cached_property
    def _jump_tables(self) -> Mapping[str, list[str]]:
        return {name: labels.replace(",", " ").split() for name, labels in _JUMP_TABLE.findall(self.text)}

    def branch_targets(self, line: int) -> Sequence[int]:
        names: list[str] = []
        for each in self.instructions_at(line)[:1]:
            last = each.operands[-1] if each.operands else ""
            names = self._jump_tables.get(last, []) if each.opcode.startswith("brx") else [last]
        return list(filter(None, map(self.jump_labels.get, names)))

    def opcode_at(self, line: int) -> Opcode:
        opcode = super().opcode_at(line)
        size = _COPY_SIZE.search(self.lines[line - 1]) if opcode.role is Role.COPY else None
        return opcode._replace(bits=8 * int(size[1], 0)) if size else opcode

    def instructions_at(self, line: int) -> Sequence[Instruction]:
        if not self.op_at(line):
            return ()
        if statements := self.scan.statements.get(line):
            parsed = [parse_instruction(each.text, line, each.end_line) for each in statements]
        else:
            parsed = [parse_instruction(self._code_lines[line - 1].partition(";")[0], line, line)]
        return [instruction for instruction in parsed if instruction]


def parse_ptx(text: str) -> Ptx:
    return Ptx(text)
