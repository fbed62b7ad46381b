"""What each op is. Features ask a row for a trait or an operand's role, and keep no list of names."""

from functools import lru_cache

from parsers.mlir.ops import gpu, portable
from parsers.mlir.ops.row import OpRow, Trait, Work, op

__all__ = ["DIALECTS", "ROWS", "SPELLINGS", "OpRow", "Trait", "Work", "kind_of", "row_of"]

ROWS = {row.kind: row for row in (*portable.ROWS, *gpu.ROWS)}
DIALECTS = {"triton_gpu": "ttg", "triton_nvidia_gpu": "ttng", "amdgpu": "amdg", "nvgpu": "nvg"}
SPELLINGS = {old: row.kind for row in ROWS.values() for old in row.spellings}
# What an op with no row shares with the rest of its dialect.
_BY_DIALECT = {"math": "library elementwise", "arith": "unknown elementwise", "cf": "branch"}


@lru_cache(maxsize=2048)
def kind_of(name: str) -> str:
    """Today's spelling of an op's name."""
    dialect, dot, rest = name.partition(".")
    renamed = DIALECTS.get(dialect, dialect) + dot + rest
    return SPELLINGS.get(renamed, renamed)


@lru_cache(maxsize=2048)
def row_of(name: str) -> OpRow:
    """For any spelling. An op that is not in the table may do anything, and has no explanation."""
    kind = kind_of(name)
    return ROWS.get(kind) or op(kind, _BY_DIALECT.get(kind.partition(".")[0], "unknown"), None)
