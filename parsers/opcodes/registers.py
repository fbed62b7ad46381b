"""SASS and AMDGCN: which registers each operand covers, and which of them an instruction writes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from parsers.opcodes import Opcode, Role, look_up

SASS_REGISTER = r"\bU?[RP]\d{1,3}\b"
AMD_REGISTER = r"\b[vsa](?:\d{1,4}\b|\[\d{1,4}:\d{1,4}\])"

# desc[UR4]    [R2.64]    R8.reuse.F32x2    PR, which is all the predicates
_SASS_OPERAND = re.compile(rf"({SASS_REGISTER}|\bU?PR\b)((?:\.reuse)?\.(?:64|F32x2|U32))?")
_SASS_PREDICATE = re.compile(r"\s*+!?U?P[\dT]\b")
_SASS_PAIRS = re.compile(r"(?!U?SHF).*\.[FSU]64")
_SASS_CONVERSIONS = ("F2F.", "I2F.", "F2I.", "FRND.")
# HMMA.16816.F32.BF16    HGMMA.64x128x16.F32    LDTM.16dp256bit.x8
_SASS_MMA = re.compile(r"([HIQ])MMA\.168(\d\d?)\.(?!.*[SU]4)(F16)?")
_SASS_GROUP_MMA = re.compile(r"[HIQB]GMMA\.64x(\d{1,3})x\d++\.?(F16)?")
_SASS_TENSOR_MEMORY = re.compile(r"(?:LD|ST)TM(?:\.16dp(128|256)bit)?(?:.*\.x(\d{1,3})\b)?")
_AMD_OPERAND = re.compile(rf"{AMD_REGISTER}|\b(?:vcc|exec|m0|scc)(?=_lo\b|_hi\b|\b)")
# These keep a part of their destination, or write it only sometimes.
_AMD_PARTIAL = re.compile(
    r"_d16|(?:write|perm)lane|mix(?:lo|hi)|cmov|_bitset|_cvt_(?:scale|sr_|pk_(?:fp|bf|u)8_)"
)
_AMD_MERGES = re.compile(r"UNUSED_PRESERVE|row_mask:(?!0xf bank_mask:0xf bound_ctrl)|^[^,]*\.[lh],")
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


def sass_operands(name: str, text: str) -> list[Operand]:
    """In the order written. `text` is the whole line, and `name` its opcode, if it has one."""
    guard, _, rest = text.partition(name) if name else (text, "", "")
    is_guarded = "@" in guard
    operands = list(_sass_field("", guard.partition("@")[2] if name else text, -1))
    fields, results, position = rest.split(","), look_up("sass", name).results, 0
    results = _sass_results(fields) if results is None else results
    for index, field in enumerate(fields):
        operands += _sass_field(name, field, position, index < results, is_guarded)
        position += "P" not in field or not _SASS_PREDICATE.match(field)
    return operands


@lru_cache(maxsize=16384)
def _sass_field(
    name: str, field: str, position: int, is_result: bool = False, is_guarded: bool = False
) -> Sequence[Operand]:
    """`position` counts the operands that are no predicates."""
    opcode, is_address, operands = look_up("sass", name), "[" in field, []
    widths, usual, is_exact = _sass_widths(opcode)
    is_result = is_result and not is_address
    for token, suffix in _SASS_OPERAND.findall(field):
        first, width, exact = token, widths[position] if 0 <= position < len(widths) else usual, is_exact
        if token.endswith("PR"):
            first, width, exact = f"{token[:-1]}0", 7, False
        elif "P" in token:
            width, exact = 1, True
        elif suffix.endswith(("64", "x2")):
            width = 2
        elif is_address and opcode.at_most:
            width, exact = usual, False
        elif is_address:
            # Before sm_80 no suffix says that a global address is a pair, and a uniform base never has one.
            is_global = "E" in name.split(".") and not suffix and not (position == 0 and "STS" in name)
            width = 2 if is_global or f"desc[{token}]" in field else 1
        # LDTM.16dp32bit_t0_t15 fills half of the lanes.
        is_partial = is_guarded or first != token or "bit_t" in name
        operands.append(
            Operand(token, registers_in(first, width), not is_result, is_result, is_partial, exact)
        )
    return operands


def _sass_results(fields: Sequence[str]) -> int:
    """One register, with the predicates around it: `SHFL PT, R1, ...`, `IADD3 R4, P1, ...`."""
    count, has_register = 0, False
    for field in fields[:-1]:
        is_register = not _SASS_PREDICATE.match(field)
        if "[" in field or (is_register and has_register):
            break
        count, has_register = count + 1, has_register or is_register
    return max(count, 1)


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
    if name.startswith(_SASS_CONVERSIONS) and "64" in name:
        return _conversion_widths(name), 1, True
    if opcode.widths:
        return opcode.widths, 1, True
    if opcode.at_most or (not opcode.bits and _SASS_PAIRS.match(name)):
        return (), opcode.at_most or 2, False
    bits = opcode.bits or next((int(each) for each in name.split(".") if each in ("64", "128")), 32)
    return (), min(max(bits // 32, 1), 4), True  # 256 bits take two operands


def _conversion_widths(name: str) -> tuple[int, int]:
    """F2F names its result's type and then its operand's. The others name those that are not 32 bits wide."""
    floats, integers = (2 if re.search(kind, name) else 1 for kind in (r"\.F64", r"\.[SU]64"))
    if name.startswith("F2F"):
        return 1 + name.startswith("F2F.F64"), 1 + bool(re.search(r"F\d\d\.F64", name))
    return {"I2F": (floats, integers), "F2I": (integers, floats)}.get(name[:3], (floats, floats))


def amd_operands(name: str, text: str) -> list[Operand]:
    """In the order written. `text` is the line without its comment, and `name` its opcode, if it has one."""
    if "::" in text:  # v_dual_mov_b32 v9, 0 :: v_dual_and_b32 v3, 8, v2
        halves = (half.strip() for half in text.split("::"))
        return [each for half in halves for each in amd_operands(name and half.partition(" ")[0], half)]
    opcode = look_up("amdgcn", name)
    operands: list[Operand] = []
    results = 1 if opcode.results is None else opcode.results
    if not name or (opcode.role is Role.ATOMIC and not _AMD_RETURNS.search(text)):
        results = 0
    is_partial = _keeps_part(name) or ((":" in text or "." in text) and _AMD_MERGES.search(text) is not None)
    for position, field in enumerate(text.replace(name, "", 1).split(",")):
        is_result = position < results
        operands += _amd_field(field, opcode.accumulates or not is_result, is_result, is_partial)
    return operands


@lru_cache(maxsize=4096)
def _keeps_part(name: str) -> bool:
    return _AMD_PARTIAL.search(name) is not None


@lru_cache(maxsize=16384)
def _amd_field(field: str, is_read: bool, is_written: bool, is_partial: bool) -> Sequence[Operand]:
    tokens = _AMD_OPERAND.findall(field)
    return [Operand(token, registers_in(token), is_read, is_written, is_partial) for token in tokens]
