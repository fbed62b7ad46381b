"""The keywords of each enumerated attribute. The generic form, and old releases, write their numbers."""


def _numbered(first: int, keywords: str) -> dict[int, str]:
    return dict(enumerate(keywords.split(), first))


ENUMS = {
    "cache": _numbered(1, "none ca cg wb cs wt cv"),
    "evict": _numbered(1, "evict_normal evict_first evict_last"),
    "sem": _numbered(1, "relaxed acquire release acq_rel"),
    "scope": _numbered(1, "gpu cta sys"),
    "atomic_rmw_op": _numbered(1, "and or xor add fadd max min umax umin exch"),
    "inputPrecision": _numbered(0, "tf32 tf32x3 ieee bf16x3 bf16x6"),
    "rounding": _numbered(0, "rtz rtne"),
    "propagateNan": {0: "none", 0xFFFF: "all"},
    "padding": _numbered(1, "zero nan"),
    "kind": _numbered(1, "add min max inc dec and or xor"),  # of a reduction through a descriptor
    "op_kind": _numbered(0, "add sub mul fma min max"),  # of packed arithmetic
    "redOp": _numbered(1, "min max"),
    # Where ops give one name different meanings, the op comes first.
    "arith.cmpi predicate": _numbered(0, "eq ne slt sle sgt sge ult ule ugt uge"),
    "arith.cmpf predicate": _numbered(
        0, "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
    ),
    "tt.get_program_id axis": _numbered(0, "x y z"),
    "tt.get_num_programs axis": _numbered(0, "x y z"),
}
# Triton 2.0's `redOp`, as the arith op that combines two elements. Those with `arg` give an index.
OLD_REDUCTIONS = _numbered(
    1,
    "addi addf minsi maxsi minui maxui argminsi argmaxsi argminui argmaxui "
    "minnumf maxnumf argminf argmaxf xori",
)
SCALED_FORMATS = _numbered(0, "e4m3 e5m2 e2m3 e3m2 e2m1 bf16 fp16")  # of the operands of a scaled dot
# A load's or store's hints, once they were printed as keywords. Number 1 is the default, and is left out.
HINT_KEYWORDS = {"cache": "cacheModifier", "evict": "evictionPolicy"}
