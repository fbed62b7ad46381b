"""One line on what a common op or instruction does. The lines are in explanations.toml."""

import re
import tomllib
from functools import cache
from pathlib import Path

from app.core.manifest import MLIR_STAGES
from parsers.mlir.ops import row_of

_QUALIFIER = re.compile(r"::\w+")


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def explain(stage: str, op: str) -> str | None:
    """An instruction is looked up with ever fewer modifiers: `ld.global.v4`, `ld.global`, `ld`."""
    if stage in MLIR_STAGES:
        return row_of(op.strip('"')).explanation
    table = _tables().get(stage, {})
    separator = "_" if stage == "amdgcn" else "."
    name = _QUALIFIER.sub("", op)
    while name and name not in table:
        name = name.rpartition(separator)[0]
    return table.get(name)
