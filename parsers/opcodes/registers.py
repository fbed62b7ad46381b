"""SASS and AMDGCN: which registers each operand covers, and which of them an instruction writes."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from parsers.opcodes import Opcode, Role, look_up

SASS_REGISTER = r"\bU?[RP]\d{1,3}\b"
AMD_REGISTER = r"\b[vsa](?:\d{1,4}\b|\[\d{1,4}:\d{1,4}\])"

# desc[UR4]    [R2.64]    R8.reuse.F32x2    PR, which is all the predicates
_SASS_OPERAND = re.compile(rf"({SASS_REGISTER}|\bU?PR\b)((?:\.reuse)?\.(?:64|F32x2|U32))?")
_SASS_PREDICATE = re.compile(r"\s*+!?U?P[\dT]\b")
_SASS_PAIRS = re.compile(r"(?!U?SHF).*\.[FSU]64")
# HMMA.16816.F32.BF16    HGMMA.64x128x16.F32    LDTM.16dp256bit.x8
_SASS_MMA = re.compile(r"([HIQ])MMA\.168(\d\d?)\.(?!.*[SU]4)(F16)?")
_SASS_GROUP_MMA = re.compile(r"[HIQB]GMMA\.64x(\d{1,3})x\d++\.?(F16)?")
_SASS_TENSOR_MEMORY = re.compile(r"(?:LD|ST)TM(?:\.16dp(128|256)bit)?(?:.*\.x(\d{1,3})\b)?")
_AMD_OPERAND = re.compile(rf"{AMD_REGISTER}|\b(?:vcc|exec|m0|scc)(?=_lo\b|_hi\b|\b)")
# These keep a part of their destination, or write it only sometimes.
_AMD_PARTIAL = re.compile(
    r"_d16|(?:write|perm)lane|mix(?:lo|hi)|cmov|_bitset|_cvt_(?:scale|sr_|pk_(?:fp|bf|u)8_)"
    r"|UNUSED_PRESERVE|_dpp(?!.*0xf bank_mask:0xf bound_ctrl)|^\s*+\w++\s++v\d++\.[lh]"
)
_AMD_RETURNS = re.compile(r"\b(?:glc|sc0)\b|_RETURN")
_WIDEST = 256


class Operand(NamedTuple):
    text: str  # "R4", "v[4:7]"
    registers: tuple[str, ...]
    is_read: bool = True
    is_written: bool = False
    is_partial: bool = False  # the write may not happen, or keeps a part of the old value
    is_exact: bool = True  # False where it covers the first of `registers`, and at most the others


@lru_cache(maxsize=4096)
def registers_in(text: str, width: int = 1) -> tuple[str, ...]:
    """Those of a range such as "v[4:7]", or `width` of them from the one that is named."""
    numbered = re.fullmatch(r"([vsa]|U?[RP])\[?(\d{1,4})(?::(\d{1,4})\])?", text)
    if not numbered:
        return (text,)
    first = int(numbered[2])
    numbers = range(first, max(int(numbered[3] or 0) + 1, first + width))[:_WIDEST]
    return tuple(f"{numbered[1]}{number}" for number in numbers)


def sass_operands(name: str, text: str) -> Iterator[Operand]:
    """In the order written. `text` is the whole line, and `name` its opcode, if it has one."""
    opcode = look_up("sass", name)
    guard, _, rest = text.partition(name) if name else (text, "", "")
    yield from (Operand(token, (token,)) for token, _ in _SASS_OPERAND.findall(guard))
    fields = rest.split(",")
    results = _sass_results(fields) if opcode.results is None else opcode.results
    widths, usual, is_exact = _sass_widths(opcode)
    is_partial, position = "@" in guard or "bit_t" in name, 0  # LDTM.16dp32bit_t0_t15 fills half the lanes
    for index, field in enumerate(fields):
        is_result = index < results and "[" not in field
        for token, suffix in _SASS_OPERAND.findall(field):
            if token.endswith("PR"):
                covered, exact = registers_in(f"{token[:-1]}0", 7), False
            elif "P" in token:
                covered, exact = (token,), True
            elif "[" in field and not opcode.at_most:
                covered, exact = registers_in(token, _address_width(name, index, field, token, suffix)), True
            else:
                width = widths[position] if position < len(widths) and "[" not in field else usual
                width = 2 if suffix.endswith(("64", "x2")) else width
                covered, exact = registers_in(token, width), is_exact and "[" not in field
            yield Operand(token, covered, not is_result, is_result, is_partial or token[-1] == "R", exact)
        position += not _SASS_PREDICATE.match(field)


def _sass_results(fields: Sequence[str]) -> int:
    """One register, with the predicates around it: `SHFL PT, R1, ...`, `IADD3 R4, P1, ...`."""
    count, has_register = 0, False
    for field in fields[:-1]:
        is_register = not _SASS_PREDICATE.match(field)
        if "[" in field or (is_register and has_register):
            break
        count, has_register = count + 1, has_register or is_register
    return max(count, 1)


def _address_width(name: str, index: int, field: str, token: str, suffix: str) -> int:
    """Before sm_80 a global address has no suffix to say that it is a pair, and a uniform base never has."""
    is_global = "E" in name.split(".") and not (index == 0 and "STS" in name)
    return 2 if suffix == ".64" or f"desc[{token}]" in field or (is_global and suffix != ".U32") else 1


@lru_cache(maxsize=4096)
def _sass_widths(opcode: Opcode) -> tuple[tuple[int, ...], int, bool]:
    """The registers in each of the first operands and in any other, and whether those are exact."""
    name = opcode.name
    if mma := _SASS_MMA.match(name):
        a = int(mma[2]) * (32 if "TF32" in name else 16 if mma[1] == "H" else 8) // 64
        return (2 if mma[3] else 4, a, a // 2, 2 if mma[3] else 4), 1, True
    if mma := _SASS_GROUP_MMA.match(name):
        accumulator = int(mma[1]) // (4 if mma[2] else 2)
        return (accumulator, 4, accumulator, accumulator), 4, True
    if tile := _SASS_TENSOR_MEMORY.match(name):
        return (), int(tile[1] or 64) // 64 * int(tile[2] or 1), True
    if opcode.widths:
        return opcode.widths, 1, True
    if opcode.at_most or (not opcode.bits and _SASS_PAIRS.match(name)):
        return (), opcode.at_most or 2, False
    bits = opcode.bits or next((int(each) for each in name.split(".") if each in ("64", "128")), 32)
    return (), min(max(bits // 32, 1), 4), True  # 256 bits take two operands


def amd_operands(name: str, text: str) -> Iterator[Operand]:
    """In the order written. `text` is the line without its comment, and `name` its opcode, if it has one."""
    for index, half in enumerate(text.split("::")):  # v_dual_mov_b32 v9, 0 :: v_dual_and_b32 v3, 8, v2
        opcode = look_up("amdgcn", half.strip().partition(" ")[0] if index else name)
        results = 1 if opcode.results is None else opcode.results
        if not name or (opcode.role is Role.ATOMIC and not _AMD_RETURNS.search(half)):
            results = 0
        is_partial = _AMD_PARTIAL.search(half) is not None
        for position, field in enumerate(half.split(",")):
            is_result = position < results
            for token in _AMD_OPERAND.findall(field):
                is_read = opcode.accumulates or not is_result
                yield Operand(token, registers_in(token), is_read, is_result, is_partial)
