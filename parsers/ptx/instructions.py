"""One PTX statement, taken apart."""

import re

from parsers.documents import Instruction
from parsers.opcodes import look_up
from parsers.scanning import split_operands

# Nearly every opcode has a modifier. Asking for one keeps a line of prose from counting as code.
OPCODE = r"[a-z][a-z0-9_]*+(?:\.[\w:]++)++|(?:ret|exit|trap|bra|call|brkpt|pmevent)\b"
# @!%p1 ld.global.L1::evict_last.b32 { %r3 }, [ %rd1 + 0 ]
STATEMENT = re.compile(rf"\s*+(?:@(!?[%\w$]++)\s++)?({OPCODE})(?![\w.:(=])(.*)", re.DOTALL)

# Registers that inline assembly declares have no `%`, so any name counts.
_NAME = re.compile(r"(?<![\w$%.])[%A-Za-z_$][\w$]*+(?:\.[xyz]\b)?")


def parse_instruction(text: str, line: int, end_line: int) -> Instruction | None:
    """`text` has neither comments nor its semicolon."""
    match = STATEMENT.match(text)
    if not match:
        return None
    predicate, opcode, rest = match.groups()
    operands = split_operands(rest.replace("\n", " "))
    row = look_up("ptx", opcode)
    # A call has its result in parentheses, and an address is in brackets.
    writes = bool(operands) and (operands[0][0] == "(" if row.results == 0 else operands[0][0] != "[")
    read_from = operands[1:] if writes and not row.accumulates else operands
    results = _registers(operands[0]) if writes else ()
    reads = () if opcode.startswith("bra") else _registers(",".join(read_from))
    if predicate:
        reads = (predicate.lstrip("!"), *reads)
    return Instruction(line, opcode, operands, predicate, end_line, results, reads)


def _registers(text: str) -> tuple[str, ...]:
    """Registers, special ones included, and symbols such as a parameter's name."""
    return tuple(name for name in _NAME.findall(text) if name != "_")
