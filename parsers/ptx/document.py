"""A parsed PTX module."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from parsers.debug_info.assembly import Assembly
from parsers.documents import Instruction
from parsers.ptx.header import PtxHeader, ptx_header
from parsers.ptx.instructions import parse_instruction
from parsers.ptx.scanner import PtxScan, blank_block_comments, scan_ptx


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
