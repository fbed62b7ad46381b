"""Arithmetic that costs many times what it seems to: in f64, and division by a run-time integer."""

from parsers.mlir import Op, Value
from parsers.mlir.regions import reachable


def in_float64(op: Op) -> bool:
    """Whether it computes in f64 or converts from or to it. Moving such values is no arithmetic."""
    values = (*op.operands, *op.results)
    return op.has("elementwise") and any(each.type.scalar.text == "f64" for each in values)


def divides_at_run_time(op: Op) -> bool:
    return op.has("divide") and len(op.operands) == 2 and not _is_constant(op.operands[1])


def may_be_wide(division: Op) -> bool:
    """Whether its operands are likely to need more than 32 bits, as a hash does and an index does not."""
    made_from = reachable(division.operands, _made_from)
    return any(isinstance(each.constant, int) and abs(each.constant) >> 32 for each in made_from)


def _made_from(value: Value) -> list[Value]:
    op = value.producer
    return value.sources or (op.operands if op and not op.has("reads") else [])


def _is_constant(value: Value) -> bool:
    op = value.producer
    if op and op.operands and op.has("none", "resize", "convert_layout"):
        return all(map(_is_constant, op.operands))
    return value.constant is not None
