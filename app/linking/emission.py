"""Which instructions an MLIR op can turn into, and how likely each is."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from parsers.mlir.ops import Work, row_of
from parsers.opcodes import Role

TYPICAL, COMMON, POSSIBLE = 3, 2, 1

_INDEXING = "add mul shl shr and or xor convert move"
_FLOAT_MATH = "fadd fsub fmul fma fdiv fmax fsign fcmp fconvert exp special select"
# Any op may begin with a barrier or a leftover move, and LLVM rewrites integer arithmetic freely.
_ALWAYS_POSSIBLE = f"{_INDEXING} parameter branch cmp select max other"

# The typical, common and possible roles, by an op's work.
_ROLES: dict[Work, tuple[str, str, str]] = {
    "function": ("parameter", "move barrier branch cmp shared_load tensor_memory convert", "shuffle"),
    "return": ("return", "barrier call tensor_memory", "shared_store"),
    "load": ("load move policy", "", "barrier"),
    "store": ("store", "move fconvert convert cmp and policy", "shared_load"),
    "atomic": ("atomic move", "barrier shared_load shared_store cmp and", "fence load store shuffle"),
    "copy": ("copy add select", f"{_INDEXING} barrier", "load shared_store shuffle"),
    "tile_copy": ("copy", "mbarrier barrier and move add", "commit fence"),
    "commit": ("commit move", "", ""),
    "wait": ("wait barrier", "move", "tensor_memory"),
    "local_load": ("shared_load move", _INDEXING, "barrier"),
    "local_store": ("shared_store", _INDEXING, "barrier fconvert"),
    "convert_layout": (
        "shared_load shared_store barrier shuffle select",
        f"{_INDEXING} cmp",
        "fconvert tensor_memory",
    ),
    "mma": ("matrix", "move", "fma fconvert fmul fadd shared_load"),
    "wgmma": ("matrix matrix_sync", f"{_INDEXING} shuffle", "fence barrier"),
    "wgmma_wait": ("matrix_wait move", "convert", "barrier"),
    "tcgen05": ("matrix matrix_sync", f"{_INDEXING} mbarrier branch barrier cmp", "shuffle"),
    "tensor_memory": ("tensor_memory", f"{_INDEXING} shuffle barrier", ""),
    "fence": ("fence move", "", "barrier tensor_memory"),
    "tensor_map": ("tensor_map", "move barrier cmp shared_store convert branch", ""),
    "tensor_map_fence": ("fence", "barrier commit wait", ""),
    "mbarrier": ("mbarrier", "barrier and add cmp branch", "tensor_memory fence"),
    "barrier": ("barrier", "", "fence"),
    "partition": ("barrier", "branch shared_store shared_load", ""),
    "slice": ("add shl", "mul", ""),
    "global_scratch": ("", "move add mul convert parameter", ""),
    "descriptor_cast": ("convert", "", ""),
    "collective": ("shuffle shared_load shared_store barrier", f"{_INDEXING} cmp select", "fadd fmax atomic"),
    "call": ("call", "move convert branch barrier parameter xor", ""),
    "loop": ("branch move", "add cmp mul convert shl or", "barrier"),
    "branch": ("branch", "", "barrier"),
    "grid": ("move", "parameter", ""),
    "range": ("and shl shr or move", "parameter add", "shuffle"),
    "offset": ("add mul", "shl convert or", ""),
    "add": ("add or", "move", ""),
    "multiply": ("mul shl", "add move parameter", ""),
    "divide": ("div shr", "add mul and", "fconvert fdiv fmul"),
    "extreme": ("max", "move add", ""),
    "and": ("and", "cmp select", ""),
    "or": ("or", "", ""),
    "xor": ("xor", "", ""),
    "shl": ("shl", "mul", ""),
    "shr": ("shr", "", ""),
    "compare": ("cmp", "", ""),
    "fcompare": ("fcmp", "", ""),
    "select": ("select", "xor shr", "fmax"),
    "resize": ("", "convert", ""),
    "fadd": ("fadd fma", "", "fsub"),
    "fsub": ("fsub fma", "fsign", "fadd"),
    "fmul": ("fmul", "", "fma fadd fsign"),
    "fdiv": ("fdiv", "move", "fadd fsub fmul fma fsign fcmp fconvert shared_load"),
    "fextreme": ("fmax", "", "fcmp"),
    "fsign": ("fsign", "", "fsub"),
    "fconvert": ("fconvert", "move select", "fmul fadd fcmp"),
    "exp": ("exp fmul", "", _FLOAT_MATH),
    "exp2": ("exp", "", _FLOAT_MATH),
    "fma": ("fma", "", ""),
    "root": ("special", "", _FLOAT_MATH),
    "library": ("special fma move", f"{_FLOAT_MATH} {_INDEXING} branch cmp call other", ""),
    "assembly": ("", " ".join(Role), ""),
}


def is_silent(kind: str) -> bool:
    return row_of(kind).work == "none"


@lru_cache(maxsize=1024)
def emits(kind: str) -> Mapping[Role, int]:
    """How likely each role is. An op that is not known may emit anything."""
    work = row_of(kind).work
    if work in ("none", "unknown"):
        return dict.fromkeys(Role, POSSIBLE) if work == "unknown" else {}
    tiers = zip(
        (POSSIBLE, POSSIBLE, COMMON, TYPICAL), (_ALWAYS_POSSIBLE, *reversed(_ROLES[work])), strict=True
    )
    return {Role(name.upper()): weight for weight, names in tiers for name in names.split()}


# Without asynchronous copies or tensor cores, as on Volta and Turing, these roles do their work.
_STAND_INS = {Role.COPY: (Role.LOAD, Role.SHARED_STORE), Role.MATRIX: (Role.FMA,)}


def likelihood(kind: str, role: Role, present: Collection[Role]) -> int:
    """How likely an op is to emit a role, in a listing that has only the roles in `present`."""
    weights = emits(kind)
    for missing, stand_ins in _STAND_INS.items():
        if (
            role in stand_ins
            and role in weights
            and missing not in present
            and weights.get(missing) == TYPICAL
        ):
            return TYPICAL
    return weights.get(role, 0)
