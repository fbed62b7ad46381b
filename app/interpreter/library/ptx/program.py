"""Reads a block of assembly, and runs it for all elements at once."""

import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.interpreter.library.bits import U, low_bits
from app.interpreter.library.ptx.decoding import decode
from app.interpreter.library.ptx.types import Decoded, PtxType, UnknownAssemblyError
from app.interpreter.values import Array
from parsers.ptx.instructions import parse_instruction
from parsers.scanning import split_operands

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# The braces that open and close scopes, and then one statement.
_STATEMENT = re.compile(r"([{}\s]*+)([^;]*+);?")
# .reg .b32 a<2>, b
_DECLARATION = re.compile(r"\.reg\s*+\.\w++\s++([^.]+)")
_NAME = re.compile(r"(?<![\w.])[%A-Za-z_$][\w$]*+")
_NUMBERED = re.compile(r"([^<]+)<(\d{1,4})>")
# They change only when things happen, or how soon a cache has them. The last four are AMD's.
_NO_EFFECT = re.compile(
    r"(?:griddepcontrol|prefetchu?|nanosleep|fence\.proxy|bar\.warp|pmevent|s_waitcnt|s_nop|s_sleep|s_setprio)\b[^\n]*"
)


class Statement(NamedTuple):
    text: str
    predicate: str | None
    instruction: Decoded
    operands: tuple[str, ...]


def parse(text: str) -> list[Statement]:
    """Each declared register gets a name of its own, so that scopes need no more thought."""
    statements: list[Statement] = []
    scopes: ChainMap[str, str] = ChainMap()
    code = re.sub(r"\$\{(\d+)\}", r"$\1", _COMMENT.sub("", text))
    for number, (braces, written) in enumerate(_STATEMENT.findall(code)):
        for brace in "".join(braces.split()):
            scopes = scopes.new_child() if brace == "{" else scopes.parents
        if declared := _DECLARATION.fullmatch(written):
            scopes.update({name: f"{name}$${number}" for name in _declared_names(declared[1])})
        elif written and not _NO_EFFECT.fullmatch(written.strip()):
            statements.append(_statement(" ".join(written.split()), scopes))
    return statements


def _declared_names(text: str) -> list[str]:
    names = []
    for name in split_operands(text):
        several = _NUMBERED.fullmatch(name)
        names += [f"{several[1]}{index}" for index in range(int(several[2]))] if several else [name]
    return names


def _statement(text: str, scopes: ChainMap[str, str]) -> Statement:
    def renamed(operand: str) -> str:
        return _NAME.sub(lambda name: scopes.get(name[0], name[0]), operand)

    parsed = parse_instruction(text, 0, 0)
    instruction = decode(parsed.opcode, len(parsed.operands) - 1) if parsed else None
    if parsed is None or instruction is None:
        raise UnknownAssemblyError(f"`{text[:80]}` is not among the instructions that are known here")
    predicate = parsed.predicate and renamed(parsed.predicate)
    return Statement(text, predicate, instruction, tuple(map(renamed, parsed.operands)))


@dataclass
class Registers:
    """The bits of each register, and for which elements it has been written."""

    bits: dict[str, Array]
    written: dict[str, Array]

    def read(self, operand: str, type: PtxType, active: Array) -> Array:
        if operand[0] == "{":
            parts = split_operands(operand[1:-1])
            width = type.width // len(parts)
            pieces = (low_bits(self.read(part, type, active), width) for part in parts)
            return np.asarray(sum((piece << U(width * at) for at, piece in enumerate(pieces)), U(0)))
        if operand[0] == "!":
            return self.read(operand[1:].strip(), type, active) ^ U(1)
        if operand not in self.bits:
            return type.literal(operand.partition("$$")[0])
        if (active & ~self.written[operand]).any():
            raise UnknownAssemblyError(f"`{operand.partition('$$')[0]}` is read before it is written")
        return low_bits(self.bits[operand], type.width)

    def output(self, name: str, is_used: bool) -> Array:
        """Assembly that is there for its effect must still have a result, which it need not write."""
        if is_used and not np.all(self.written.get(name, False)):
            raise UnknownAssemblyError(f"the result `{name}` is not always written")
        return self.bits.get(name, np.zeros(1, U))

    def write(self, operand: str, bits: Array, width: int, active: Array) -> None:
        parts = split_operands(operand.strip("{}").replace("|", ","))
        for at, name in enumerate(parts):
            share = width // len(parts) if "{" in operand else 1
            piece = low_bits(bits >> U(share * at), share) if len(parts) > 1 else bits
            self.bits[name] = np.where(active, piece, self.bits.get(name, U(0)))
            self.written[name] = active | self.written.get(name, False)


def execute(statements: Sequence[Statement], inputs: dict[str, Array]) -> Registers:
    everywhere = np.ones(1, bool)
    registers = Registers(dict(inputs), dict.fromkeys(inputs, everywhere))
    for text, predicate, instruction, (target, *sources) in statements:
        active = registers.read(predicate, PtxType("pred"), everywhere) != 0 if predicate else everywhere
        pairs = zip(sources, instruction.sources, strict=True)
        result = instruction.function(*(registers.read(name, type, active) for name, type in pairs))
        if result is None:
            raise UnknownAssemblyError(f"`{text[:80]}` cannot be computed exactly here")
        if instruction.result.name == "pred" and "|" not in target:
            result = result & U(1)
        registers.write(target, result, instruction.result.width, active)
    return registers
