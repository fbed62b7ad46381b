"""Which SASS instructions are of a kind with which PTX instructions, and what else ptxas makes for them."""

import re
from enum import IntFlag, auto
from functools import lru_cache

from parsers.opcodes import Role, look_up


class Kind(IntFlag):
    # ptxas makes these of its own accord, or turns one instruction into another of its family.
    MOVE = auto()
    INTEGER = auto()
    FLOAT = auto()
    CONTROL = auto()
    LOCAL = auto()
    ORDERING = auto()
    # Each of these needs a PTX instruction that asks for it.
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    SHARED_LOAD = auto()
    SHARED_STORE = auto()
    MATRIX_LOAD = auto()
    MATRIX_STORE = auto()
    COPY = auto()
    BULK_COPY = auto()
    COMMIT = auto()
    TENSOR_MEMORY = auto()
    TENSOR_ALLOC = auto()
    TENSOR_MAP = auto()
    MATRIX = auto()
    GROUP_MATRIX = auto()
    MATRIX_SYNC = auto()
    MATRIX_WAIT = auto()
    BARRIER = auto()
    MBARRIER = auto()
    MBARRIER_WAIT = auto()
    ELECT = auto()
    SHUFFLE = auto()
    REDUCE = auto()
    LANE_MOVE = auto()
    REGISTER_ALLOC = auto()
    FDIV = auto()
    EXP = auto()
    SPECIAL = auto()


_PLAIN = Kind.MOVE | Kind.INTEGER | Kind.CONTROL
DEFINITE = ~(_PLAIN | Kind.FLOAT | Kind.LOCAL | Kind.ORDERING)
_FUNCTIONS = Kind.FDIV | Kind.EXP | Kind.SPECIAL
_ACCESSES = Kind.LOAD | Kind.STORE | Kind.ATOMIC | Kind.SHARED_LOAD | Kind.SHARED_STORE

# Where one role holds instructions that never become each other: the SASS, and then the PTX.
_BY_NAME = {
    Kind.GROUP_MATRIX: r"[A-Z]GMMA|wgmma\.mma",
    Kind.MATRIX_LOAD: r"LDSM|ldmatrix",
    Kind.MATRIX_STORE: r"STSM|stmatrix",
    Kind.MBARRIER_WAIT: r"SYNCS\.PHASECHK|mbarrier\.(try|test)_wait",
    Kind.CONTROL: r"WARPSYNC|ENDCOLLECTIVE|bar\.warp",
    _ACCESSES: r"(LD|ST)\b|wmma\.(load|store)|multimem",
}
# Any other role is the kind of its name, or else goes with the integers.
_BY_ROLE = {
    **dict.fromkeys((Role.PARAMETER, Role.ARGUMENT, Role.POLICY, Role.OTHER), Kind.MOVE),
    **dict.fromkeys((Role.FADD, Role.FSUB, Role.FMUL, Role.FMA, Role.FMAX), Kind.FLOAT),
    **dict.fromkeys((Role.FSIGN, Role.FCMP, Role.FCONVERT), Kind.FLOAT),
    **dict.fromkeys((Role.BRANCH, Role.CALL, Role.RETURN, Role.EXIT, Role.TRAP, Role.SYNC), Kind.CONTROL),
    **dict.fromkeys((Role.LOCAL_LOAD, Role.LOCAL_STORE), Kind.LOCAL),
    **dict.fromkeys((Role.FENCE, Role.WAIT, Role.TENSOR_SYNC, Role.MEMORY), Kind.ORDERING),
    Role.SHARED_ATOMIC: Kind.ATOMIC,
}
_ROUTINE = _PLAIN | Kind.ORDERING | _ACCESSES | Kind.ELECT | Kind.REDUCE | Kind.SHUFFLE | Kind.COMMIT
# What ptxas expands a PTX instruction into, beside its own kind and the moves that any may need.
_EXPANSIONS = {
    **dict.fromkeys((Role.DIV, Role.FDIV, Role.EXP, Role.SPECIAL), _PLAIN | Kind.FLOAT | _FUNCTIONS),
    **dict.fromkeys((Role.TENSOR_ALLOC, Role.TENSOR_MAP, Role.ATOMIC, Role.SHARED_ATOMIC), _ROUTINE),
    **dict.fromkeys((Role.LOAD, Role.STORE, Role.BARRIER), Kind.ORDERING),
    Role.MBARRIER: _PLAIN | Kind.ORDERING,
    **dict.fromkeys((Role.COPY, Role.BULK_COPY, Role.CALL, Role.ARGUMENT, Role.FCONVERT), _PLAIN),
    Role.MATRIX: Kind.MATRIX_SYNC | Kind.MATRIX_WAIT,  # where it serializes them
    Role.FENCE: Kind.COMMIT,
    Role.MEMORY: _ACCESSES,
}


@lru_cache(maxsize=8192)
def kind_of(language: str, name: str) -> Kind:
    role = look_up(language, name).role
    named = (kind for kind, pattern in _BY_NAME.items() if re.match(pattern, name))
    return next(named, None) or _BY_ROLE.get(role) or Kind.__members__.get(role, Kind.INTEGER)


@lru_cache(maxsize=8192)
def made_from(name: str) -> tuple[int, int]:
    """The kinds of SASS that are of a kind with a PTX instruction, and those that may serve it."""
    kind = kind_of("ptx", name)
    if kind in (Kind.MOVE, Kind.INTEGER):
        kind = Kind.MOVE | Kind.INTEGER  # a move may pack or extend, and a sum with 0 is a move
    return int(kind), int(Kind.MOVE | _EXPANSIONS.get(look_up("ptx", name).role, 0))
