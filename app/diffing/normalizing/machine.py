"""SASS and AMDGCN, with a hole in the place of each register and label."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from app.diffing.code import HOLE, Code, per_distinct
from app.diffing.normalizing.registers import Access, Use, number_registers
from app.diffing.normalizing.text import ENTRY, shielded, tightened, unseen_pattern
from app.diffing.options import DiffOptions
from parsers.amdgcn import Amdgcn
from parsers.documents import Listing
from parsers.opcodes.registers import AMD_REGISTER, SASS_REGISTER, Operand, amd_operands, sass_operands
from parsers.sass import Sass

_SASS_SYMBOL = re.compile(rf"({SASS_REGISTER}|\bLBB\d++\b|\.L_x_\d++)")
# The address, the encoding, Triton's scheduling codes, or the hint to keep an operand at hand.
_SASS_MARGIN = r"/\*[ 0-9a-fx]{1,24}\*/|^[-\w]{1,6}:[-\w:]{7,16}+|\.reuse\b"
_AMD_SYMBOL = re.compile(rf"({AMD_REGISTER}|\.LBB[\d_]++)")
_AMD_DEBUG = re.compile(r"\s*+(?:\.cfi_|\.L(?:tmp|func_|line_table|info_|debug_|cu_)|\.(?:size|set)\s)")
_LOCATION = re.compile(r"\s*+(?:\.loc\s|\.file\s|//## File)")

Reader = Callable[[str, str], Sequence[Operand]]


def normalize_sass(sass: Sass, options: DiffOptions) -> Code:
    lines = _visible_lines(sass, options, "//(?!## File)", lambda number, _: number in sass.noise_lines)
    if options.ignores("comments"):
        lines = [re.sub(_SASS_MARGIN, "", line) for line in lines]
    if options.ignores("debug"):
        _drop_padding(sass, lines)
    code = _machine_code(sass, lines, _SASS_SYMBOL, sass_operands, options)
    code.unseen = unseen_pattern(options, comments=f"{_SASS_MARGIN}|//.*")
    return code


def normalize_amdgcn(amdgcn: Amdgcn, options: DiffOptions) -> Code:
    def is_debug(number: int, line: str) -> bool:
        return bool(_AMD_DEBUG.match(line)) or (number in amdgcn.noise_lines and ".p2align" not in line)

    lines = _visible_lines(amdgcn, options, ";", is_debug)
    code = _machine_code(amdgcn, lines, _AMD_SYMBOL, amd_operands, options)
    code.unseen = unseen_pattern(options, comments=";.*")
    return code


def _visible_lines(
    listing: Listing, options: DiffOptions, comment_start: str, is_debug: Callable[[int, str], bool]
) -> list[str]:
    def is_hidden(number: int, line: str) -> bool:
        if _LOCATION.match(line):
            return options.ignores("locations")
        return options.ignores("debug") and is_debug(number, line)

    lines = shielded(listing.text, comment_start, options).split("\n")
    return ["" if not listing.op_at(n) and is_hidden(n, line) else line for n, line in enumerate(lines, 1)]


def _drop_padding(sass: Sass, lines: list[str]) -> None:
    for function in sass.functions:
        for number in range(function.end_line, function.line, -1):
            if sass.op_at(number) not in (None, "NOP"):
                break
            lines[number - 1] = ""


def _machine_code(
    listing: Listing, lines: Sequence[str], symbol: re.Pattern[str], read: Reader, options: DiffOptions
) -> Code:
    holed, uses = [], {}
    entry = re.compile(rf"(?<![^\W\dL_])(?<!\d){re.escape(listing.entry_name or ENTRY)}(?!\w)")
    for number, line in enumerate(lines, 1):
        opcode = listing.op_at(number)
        if options.ignores("labels") and line and (not opcode or "`" in line or "@rel" in line):
            line = entry.sub(ENTRY, line)
        pieces = symbol.split(line)
        if len(pieces) > 1:
            operands = iter(read(listing.opcode_at(number).name if opcode else "", line))
            covered = [_uses(token, _next_named(token, operands)) for token in pieces[1::2]]
            pieces[1::2] = [HOLE * len(each) for each in covered]
            uses[number] = [use for each in covered for use in each]
        holed.append("".join(pieces))
    symbols = number_registers(listing.flow, uses)
    if options.strict & {"values", "labels"}:
        symbols.pin(lambda name: not options.ignores("labels" if name[0] in ".L" else "values"))
    return Code.of(listing.lines, per_distinct(tightened, holed), symbols)


def _next_named(token: str, operands: Iterator[Operand]) -> Operand | None:
    """Passes over `vcc` and its like, which stay text."""
    for operand in () if token[0] in ".L" else operands:
        if operand.text == token:
            return operand
    return None


@lru_cache(maxsize=8192)
def _uses(token: str, operand: Operand | None) -> list[Use]:
    if operand is None:
        return [Use(token, token, "label" if token[0] in ".L" else "read")]
    replaces = operand.is_exact and not operand.is_partial and not operand.is_read
    access: Access = "read" if not operand.is_written else "write" if replaces else "update"
    return [Use(token, register, access) for register in operand.registers]
