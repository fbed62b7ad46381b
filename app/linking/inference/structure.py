"""Links two MLIR stages that share no locations, by the shape of what each op computes."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from app.linking.relation import Relation, line_by_line, unlinked
from parsers.mlir import Module, Op, Value
from parsers.mlir.names import FUNCTION_KINDS, MODULE_KIND

_DEPTH = 6
_MOST_OFFERED = 4
_GPU_DIALECTS = ("ttg.", "ttng.", "amdg.")
_TELLING_ATTRIBUTES = ("axis", "start", "end", "symbol")
_VALUES = re.compile(r"%[\w$.#-]+|[\s,()\[\]]")


def match_ops(later: Module, earlier: Module) -> Relation:
    """Each op links to the earlier ops that agree with it through the most levels of operands."""
    table: dict[Hashable, int] = {}
    ours, theirs = _fingerprints(later, table), _fingerprints(earlier, table)
    edges: dict[int, tuple[int, ...]] = {}
    for our_level, their_level in zip(reversed(ours), reversed(theirs), strict=True):
        candidates = _by_fingerprint(their_level)
        for fingerprint, ops in _by_fingerprint(our_level).items():
            for op, lines in zip(ops, _paired(len(ops), candidates.get(fingerprint, [])), strict=True):
                if lines:
                    edges.setdefault(op.line, lines)
    for op in later.walk():  # what the passes added goes with the op that it serves
        producer = op.operands[0].producer if op.operands and op.kind.startswith(_GPU_DIALECTS) else None
        if producer and op.line not in edges and producer.line in edges:
            edges[op.line] = edges[producer.line]
    if not edges:
        return unlinked("The stages share no locations, and no op of one is like an op of the other.")
    return line_by_line("inferred", edges, later.line_count, earlier.line_count)


def _by_fingerprint(level: Mapping[Op, int]) -> dict[int, list[Op]]:
    alike = defaultdict(list)
    for op, fingerprint in level.items():
        alike[fingerprint].append(op)
    return alike


def _paired(count: int, candidates: Sequence[Op]) -> list[tuple[int, ...]]:
    """As many on both sides pair off in order. Otherwise each is offered all of a few."""
    if count == len(candidates):
        return [(op.line,) for op in candidates]
    return [tuple(op.line for op in candidates) if len(candidates) <= _MOST_OFFERED else ()] * count


def _fingerprints(module: Module, table: dict[Hashable, int]) -> list[dict[Op, int]]:
    """Level 0 tells only the op itself; each further level takes in one more level of operands."""

    def number(key: Hashable) -> int:
        return table.setdefault(key, len(table))

    ops = [op for op in module.walk() if op.kind != MODULE_KIND]
    own = {op: number(_description(op)) for op in ops}
    inputs = {op: [_origin(value) for value in op.operands[: _operands_kept(op)]] for op in ops}
    levels = [own]
    for _ in range(_DEPTH):
        below = levels[-1]
        operands = {
            op: tuple(below[each.producer] if each.producer else -1 - each.index for each in inputs[op])
            for op in ops
        }
        levels.append({op: number((own[op], operands[op])) for op in ops})
    return levels


def _work_of(op: Op) -> str:
    """The kind of the op of the stage before, for one that the passes put in its place."""
    return op.row.origins[0] if op.row.origins and op.has("reads", "writes", "dot") else op.kind


def _operands_kept(op: Op) -> int:
    """Pipelining gives loads new masks, and loops new variables."""
    kind = _work_of(op)
    return {"tt.load": 1, "tt.dot": 2, "scf.for": 3, "scf.yield": 0}.get(kind, 4)


def _description(op: Op) -> Hashable:
    kind = _work_of(op)
    if kind in FUNCTION_KINDS:
        return kind, op.symbol
    if kind in ("scf.for", "scf.yield", "tt.dot"):
        return kind
    subject = op.operands[0] if op.operands and (kind == "tt.load" or not op.results) else op.result
    shape = (subject.type.shape, subject.type.scalar.text) if subject else None
    keywords = _VALUES.sub("", op.syntax) if kind == "arith.constant" or op.has("grid") else ""
    return (
        kind,
        shape,
        keywords,
        tuple(op.integer(name) for name in _TELLING_ATTRIBUTES),
        op.attributes.get("symbol"),
    )


def _origin(value: Value) -> Value:
    """Looks through layout conversions, and from a loop's variable to its first value."""
    for _ in range(16):
        if value.is_argument and value.sources and value.owner and value.owner.has("loop"):
            value = value.sources[0]
        elif value.producer and value.producer.operands and value.producer.has("moves"):
            value = value.producer.operands[0]
        else:
            break
    return value
