"""Shorthands over `parsers.opcodes`, for opcodes whose language is not at hand."""

from typing import NamedTuple

from parsers.opcodes import Category, Opcode, Role, look_up
from parsers.opcodes import Direction as Direction


def _opcode(name: str) -> Opcode:
    return look_up("sass" if name[:1].isupper() else "ptx" if "." in name else "amdgcn", name)


def instruction_class(stage: str, opcode: str) -> Category:
    return look_up(stage, opcode).category


def is_async_copy(opcode: str) -> bool:
    return _opcode(opcode).is_async_copy


class GlobalAccess(NamedTuple):
    direction: Direction
    bits: int | None  # per thread; None for `cp.async`, whose size is an operand
    asynchronous: bool = False


def global_access(name: str) -> GlobalAccess | None:
    opcode = _opcode(name)
    if opcode.direction and (opcode.bits or opcode.role is Role.COPY):
        return GlobalAccess(opcode.direction, opcode.bits, opcode.is_async_copy)
    return None
