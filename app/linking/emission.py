"""Which instructions an MLIR op can turn into, and how likely each is."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from parsers.opcodes import Role

TYPICAL, COMMON, POSSIBLE = 3, 2, 1

_INDEXING = "add mul shl shr and or xor convert move"
_FLOAT_MATH = "fadd fsub fmul fma fdiv fmax fsign fcmp fconvert exp special select"
# Any op may begin with a barrier or a leftover move, and LLVM rewrites integer arithmetic freely.
_ALWAYS_POSSIBLE = f"{_INDEXING} parameter branch cmp select max other"

# The first pattern that matches the whole of an op's kind gives (typical, common, possible) roles.
_ROWS: list[tuple[str, str, str, str]] = [
    (r"(tt|llvm)\.func", "parameter", "move barrier branch cmp shared_load tensor_memory convert", "shuffle"),
    (r"tt\.return", "return", "barrier call tensor_memory", "shared_store"),
    (r"tt\.load|amdg\.(buffer|masked)_load", "load move policy", "", "barrier"),
    (
        r"tt\.store|amdg\.(buffer|masked)_store",
        "store",
        "move fconvert convert cmp and policy",
        "shared_load",
    ),
    (r".*atomic.*", "atomic move", "barrier shared_load shared_store cmp and", "fence load store shuffle"),
    (
        r"ttg\.(async_copy_global_to_local|insert_slice_async)|amdg\.buffer_load_to_local",
        "copy add select",
        f"{_INDEXING} barrier",
        "load shared_store shuffle",
    ),
    (
        r"tt\.descriptor_.*|ttng\.async_tma_(?!store_wait).*",
        "copy",
        "mbarrier barrier and move add",
        "commit fence",
    ),
    (r"ttg\.async_commit_group", "commit move", "", ""),
    (r"(ttg|amdg)\.async_wait|ttng\.async_tma_store_wait", "wait barrier", "move", "tensor_memory"),
    (r"ttg\.local_load", "shared_load move", _INDEXING, "barrier"),
    (r"ttg\.local_(alloc|store)|tensor\.insert_slice", "shared_store", _INDEXING, "barrier fconvert"),
    (
        r"ttg\.convert_layout",
        "shared_load shared_store barrier shuffle select",
        f"{_INDEXING} cmp",
        "fconvert tensor_memory",
    ),
    (r"tt\.dot(_scaled)?", "matrix", "move", "fma fconvert fmul fadd shared_load"),
    (r"ttng\.warp_group_dot", "matrix matrix_sync", f"{_INDEXING} shuffle", "fence barrier"),
    (r"ttng\.warp_group_dot_wait", "matrix_wait move", "convert", "barrier"),
    (r"ttng\.tc_gen5_.*", "matrix matrix_sync", f"{_INDEXING} mbarrier branch barrier cmp", "shuffle"),
    (r"ttng\.tmem_(load|store|alloc|copy)", "tensor_memory", f"{_INDEXING} shuffle barrier", ""),
    (r"ttng\.fence_async_shared", "fence move", "", "barrier tensor_memory"),
    (r"ttng\.tensormap_create", "tensor_map", "move barrier cmp shared_store convert branch", ""),
    (r"ttng\.tensormap_fence.*", "fence", "barrier commit wait", ""),
    (r"ttng\.\w*barrier\w*", "mbarrier", "barrier and add cmp branch", "tensor_memory fence"),
    (r"(gpu|ttg|tt)\.\w*barrier", "barrier", "", "fence"),
    (r"ttg\.warp_(specialize|yield|return)", "barrier", "branch shared_store shared_load", ""),
    (r"ttg\.memdesc_(index|subview|subslice)|(ttg|tensor)\.extract_slice", "add shl", "mul", ""),
    (r"ttg\.global_scratch_alloc", "", "move add mul convert parameter", ""),
    (r"ttng\.reinterpret_tensor_descriptor", "convert", "", ""),
    (
        r"tt\.(reduce|scan|histogram|gather)",
        "shuffle shared_load shared_store barrier",
        f"{_INDEXING} cmp select",
        "fadd fmax atomic",
    ),
    (r"tt\.(call|assert|print)|llvm\.call", "call", "move convert branch barrier parameter xor", ""),
    (r"scf\.(for|while)", "branch move", "add cmp mul convert shl or", "barrier"),
    (r"scf\.(if|condition)|cf\..*", "branch", "", "barrier"),
    (r"tt\.(get_program_id|get_num_programs)", "move", "parameter", ""),
    (r"tt\.make_range", "and shl shr or move", "parameter add", "shuffle"),
    (r"tt\.(addptr|advance)", "add mul", "shl convert or", ""),
    (r"arith\.(addi|subi)", "add or", "move", ""),
    (r"arith\.muli|tt\.mulhiui|arith\.mul[su]i_extended", "mul shl", "add move parameter", ""),
    (r"arith\.(ceil|floor)?(div|rem)[su]i", "div shr", "add mul and", "fconvert fdiv fmul"),
    (r"arith\.(min|max)[su]i|math\.absi", "max", "move add", ""),
    (r"arith\.andi", "and", "cmp select", ""),
    (r"arith\.ori", "or", "", ""),
    (r"arith\.xori", "xor", "", ""),
    (r"arith\.shli", "shl", "mul", ""),
    (r"arith\.shr[su]i", "shr", "", ""),
    (r"arith\.cmpi", "cmp", "", ""),
    (r"arith\.cmpf", "fcmp", "", ""),
    (r"arith\.select", "select", "xor shr", "fmax"),
    (r"arith\.(ext[su]i|trunci|index_cast)", "", "convert", ""),
    (r"arith\.addf", "fadd fma", "", "fsub"),
    (r"arith\.subf", "fsub fma", "fsign", "fadd"),
    (r"arith\.mulf", "fmul", "", "fma fadd fsign"),
    (r"arith\.divf|tt\.precise_divf", "fdiv", "move", "fadd fsub fmul fma fsign fcmp fconvert shared_load"),
    (r"arith\.(max|min)(num|imum)?f|tt\.clampf", "fmax", "", "fcmp"),
    (r"arith\.negf|math\.absf", "fsign", "", "fsub"),
    (r"arith\.(extf|truncf|fpto[su]i|[su]itofp)|tt\.fp_to_fp", "fconvert", "move select", "fmul fadd fcmp"),
    (r"math\.exp", "exp fmul", "", _FLOAT_MATH),
    (r"math\.exp2", "exp", "", _FLOAT_MATH),
    (r"math\.fma", "fma", "", ""),
    (r"math\.r?sqrt|tt\.precise_sqrt", "special", "", _FLOAT_MATH),
    (
        r"math\..*|arith\.remf|tt\.extern_elementwise",
        "special fma move",
        f"{_FLOAT_MATH} branch and or",
        "call",
    ),
    (r"tt\.elementwise_inline_asm", "", " ".join(Role), ""),
]

# These only rename or rearrange values.
_SILENT = re.compile(
    r"tt\.(splat|unsplat|broadcast|expand_dims|reshape|trans|bitcast|join|split|cat|int_to_ptr|ptr_to_int)"
    r"|tt\.(reduce|scan)\.return|arith\.(constant|bitcast)|scf\.yield|ub\.poison|builtin\.module"
    r"|ttg\.(local_dealloc|alloc_tensor|memdesc_(trans|reshape|reinterpret))|llvm\.(intr\.)?assume"
)


def is_silent(kind: str) -> bool:
    return _SILENT.fullmatch(kind) is not None


@lru_cache(maxsize=1024)
def emits(kind: str) -> Mapping[Role, int]:
    """How likely each role is. An op that is not known may emit anything."""
    if is_silent(kind):
        return {}
    for pattern, *tiers in _ROWS:
        if re.fullmatch(pattern, kind):
            weights = {Role(name.upper()): POSSIBLE for name in _ALWAYS_POSSIBLE.split()}
            for weight, names in zip((POSSIBLE, COMMON, TYPICAL), reversed(tiers), strict=True):
                weights |= {Role(name.upper()): weight for name in names.split()}
            return weights
    return dict.fromkeys(Role, POSSIBLE)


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
