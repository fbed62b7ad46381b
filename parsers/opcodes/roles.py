"""What an instruction does, in one vocabulary for LLVM IR, PTX, SASS and AMDGCN."""

from enum import StrEnum, auto
from typing import Literal, TypeAlias

Category: TypeAlias = Literal["memory", "tensor_core", "arithmetic", "synchronization", "other"]


class Role(StrEnum):
    """A role has the category of the paragraph that it stands in: see `_FIRST_ROLES`."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name  # in capitals, so that no role equals an MLIR op's name

    LOAD = auto()  # from global memory
    STORE = auto()
    ATOMIC = auto()
    COPY = auto()  # asynchronous, between global and shared memory, at each thread's own address
    BULK_COPY = auto()  # the same, of a whole tile
    SHARED_LOAD = auto()
    SHARED_STORE = auto()
    SHARED_ATOMIC = auto()
    LOCAL_LOAD = auto()
    LOCAL_STORE = auto()
    TENSOR_MEMORY = auto()
    TENSOR_MAP = auto()
    SHUFFLE = auto()  # between lanes, through the hardware of shared memory
    MEMORY = auto()  # any other access: generic, scalar, to a texture, or only to a cache

    MATRIX = auto()

    BARRIER = auto()
    MBARRIER = auto()
    FENCE = auto()
    COMMIT = auto()  # of copies
    WAIT = auto()
    MATRIX_SYNC = auto()
    MATRIX_WAIT = auto()
    TENSOR_SYNC = auto()
    ELECT = auto()
    VOTE = auto()
    SYNC = auto()  # any other wait or signal

    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FMA = auto()
    FDIV = auto()
    FMAX = auto()
    FSIGN = auto()
    FCMP = auto()
    FCONVERT = auto()
    EXP = auto()
    SPECIAL = auto()  # the other transcendental functions, and roots
    ADD = auto()
    MUL = auto()
    DIV = auto()
    MAX = auto()
    SHL = auto()
    SHR = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    CMP = auto()
    CONVERT = auto()
    SELECT = auto()
    PERMUTE = auto()  # of bytes
    DOT = auto()  # of packed values, within a thread
    REDUCE = auto()  # over a warp
    ARITHMETIC = auto()  # any other

    MOVE = auto()
    LANE_MOVE = auto()  # between lanes, from register to register
    PARAMETER = auto()  # read
    ARGUMENT = auto()  # passed
    ADDRESS = auto()  # from one address space to another
    POLICY = auto()  # a cache policy for a load or store
    TENSOR_ALLOC = auto()
    REGISTER_ALLOC = auto()
    BRANCH = auto()
    CALL = auto()
    RETURN = auto()
    EXIT = auto()
    TRAP = auto()
    OTHER = auto()


_FIRST_ROLES: dict[Role, Category] = {
    Role.LOAD: "memory",
    Role.MATRIX: "tensor_core",
    Role.BARRIER: "synchronization",
    Role.FADD: "arithmetic",
    Role.MOVE: "other",
}
CATEGORIES: dict[Role, Category] = {}
_category = _FIRST_ROLES[Role.LOAD]
for _role in Role:
    CATEGORIES[_role] = _category = _FIRST_ROLES.get(_role, _category)
