"""What each instruction is. The rows are in one TOML file for each language:

    'pattern' = ["role", "What it does.", { options }]

The first row counts whose pattern matches the start of the opcode, with no letter after it. Of two roles,
as in "add fadd", the second is for floats. The options are `Opcode`'s fields from `results` on.
"""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from parsers.opcodes.roles import CATEGORIES, Category, Role

__all__ = ["Category", "Direction", "Opcode", "Role", "explain_opcode", "look_up"]

Direction: TypeAlias = Literal["load", "store", "atomic"]

_DIRECTIONS: dict[Role, Direction] = {Role.LOAD: "load", Role.STORE: "store", Role.ATOMIC: "atomic"}
_WRITE_NOTHING = {
    *(Role.STORE, Role.SHARED_STORE, Role.LOCAL_STORE, Role.COPY, Role.BULK_COPY),
    *(Role.BARRIER, Role.SYNC, Role.BRANCH, Role.CALL, Role.RETURN, Role.EXIT),
}
_FLOAT = re.compile(r"[._](?:b?f|tf|u?e\dm)\d")
# ld.global.v4.b32    atom.global.add.noftz.f16x2    ldmatrix.sync.aligned.m8n8.x4.shared.b16
_PTX_WIDTH = re.compile(r"(?:\.v(?P<count>\d))?\.b?[bfsu](?P<bits>\d{1,3})(?P<pair>x2)?$")
_PTX_MATRICES = re.compile(r"(?:ld|st)matrix.*\.m8n8\b.*\.x(\d)")
# LDG.E.128    LDS.U16    REDG.E.ADD.F32x4    LDSM.16.M88.4
_SASS_WIDTH = re.compile(r"\.(?:[FSU]|BF)?(?P<bits>8|16|32|64|128|256)(?:x(?P<count>\d))?\b")
_SASS_MATRICES = re.compile(r"(?:LD|ST)SM(?:.*\.([24])$)?")
# global_load_dwordx4    buffer_store_short    global_load_tr16_b128    ds_read2st64_b32
_AMD_WIDTH = re.compile(r"_(?:[bui](?P<bits>\d{1,3})|[us]?(?P<word>byte|short|dword)(?:x(?P<count>\d\d?))?)")
_AMD_WORDS = {"byte": 8, "short": 16, "dword": 32}


class Opcode(NamedTuple):
    name: str  # with its modifiers
    role: Role = Role.OTHER
    explanation: str | None = None
    bits: int | None = None  # what a thread loads or stores, where that is known
    results: int | None = None  # how many of the first operands it writes, where the usual rule is wrong
    accumulates: bool = False  # it also reads what it writes
    widths: tuple[int, ...] = ()  # SASS: the registers in each operand that is no predicate
    at_most: int = 0  # SASS: a bound on the registers in any operand, where the widths are not known
    conditional: bool = False  # it may jump to its label or go on, even without a predicate

    @property
    def category(self) -> Category:
        return CATEGORIES[self.role]

    @property
    def is_async_copy(self) -> bool:
        return self.role in (Role.COPY, Role.BULK_COPY)

    @property
    def direction(self) -> Direction | None:
        """What it does to global memory at each thread's own address."""
        if self.role is Role.COPY:
            return "store" if "_store" in self.name else "load"
        return _DIRECTIONS.get(self.role)


@cache
def _table(language: str) -> tuple[re.Pattern[str], list[Any]]:
    rows = tomllib.loads(Path(__file__).with_name(f"{language}.toml").read_text(encoding="utf-8"))
    patterns = "|".join(f"(?P<r{number}>{pattern})" for number, pattern in enumerate(rows))
    return re.compile(f"(?:{patterns})(?![A-Za-z])"), list(rows.values())


@lru_cache(maxsize=8192)
def look_up(language: str, name: str) -> Opcode:
    """By its name alone. `Listing.opcode_at` also knows what the rest of its line says."""
    patterns, rows = _table(language)
    short = name[:200].replace("v_dual_", "v_")
    found = patterns.match(short)
    if not found or not found.lastgroup:
        return Opcode(name)
    roles, explanation, *rest = rows[int(found.lastgroup[1:])]
    role = Role[roles.upper().split()[-1 if _FLOAT.search(short) else 0]]
    options = {"results": 0 if role in _WRITE_NOTHING else None, **dict(*rest)}
    options["widths"] = tuple(options.get("widths", ()))
    is_access = role.endswith(("LOAD", "STORE", "ATOMIC")) or role in (Role.COPY, Role.MEMORY)
    bits = _bits(language, short) if is_access else None
    return Opcode(name, role, explanation or None, bits, **options)


def explain_opcode(language: str, name: str) -> str | None:
    """One line on what an instruction does. None for a language that has no instructions."""
    return look_up(language, name).explanation if language in ("llir", "ptx", "sass", "amdgcn") else None


def _bits(language: str, name: str) -> int | None:
    if matrices := _PTX_MATRICES.match(name) or _SASS_MATRICES.match(name):
        return 32 * int(matrices[1] or 1)
    if language == "sass":
        width = _SASS_WIDTH.search(name)
        return int(width["bits"]) * int(width["count"] or 1) if width else 32
    if language == "ptx" and (width := _PTX_WIDTH.search(name)):
        return int(width["bits"]) * int(width["count"] or 1) * (2 if width["pair"] else 1)
    if language == "amdgcn" and "_atomic_" in name:
        return 64 if name.endswith(("64", "_x2")) else 32
    if language == "amdgcn" and (width := _AMD_WIDTH.search(name)):
        addresses = 2 if re.search("read2|write2|2addr", name) else 1
        return int(width["bits"] or _AMD_WORDS[width["word"]]) * int(width["count"] or 1) * addresses
    return None
