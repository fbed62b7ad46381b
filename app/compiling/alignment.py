"""Which parameter each argument is, in IR that has no names and lacks those that were 1 or None."""

import ast
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb

from parsers.mlir import Value

_MOST_PAIRINGS = 200_000


def aligned(
    names: Sequence[str],
    arguments: Sequence[Value],
    file: str,
    function: ast.FunctionDef,
    guesses: Mapping[str, str | None],
) -> dict[str, Value | None]:
    """None for a parameter that the IR lacks. One on which the best pairings differ is left out."""
    if not 0 < comb(len(names), len(arguments)) <= _MOST_PAIRINGS:
        return {}
    written = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    places = {name: {(each.lineno, each.col_offset) for each in written if each.id == name} for name in names}

    def likeness(name: str, value: Value) -> int:
        """It is of the kind that the text asks for, and its uses stand where the name does."""
        used = {(at.line, at.column) for op in value.uses for at in op.stack if at.file == file}
        is_pointer, is_float = ((guesses[name] or "").startswith(start) for start in "*f")
        on_its_line = {line for line, _ in used} & {line for line, _ in places[name]}
        same_kind = (is_pointer, is_float) == (value.type.kind == "pointer", value.type.is_float)
        return same_kind + bool(on_its_line) + bool(used & places[name])

    scores = [{name: likeness(name, value) for name in names} for value in arguments]
    totals = {kept: sum(map(dict.__getitem__, scores, kept)) for kept in combinations(names, len(arguments))}
    most = max(totals.values())
    first, *others = (dict(zip(kept, arguments, strict=True)) for kept in totals if totals[kept] == most)
    return {
        name: first.get(name) for name in names if all(each.get(name) is first.get(name) for each in others)
    }
