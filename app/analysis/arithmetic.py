"""Arithmetic that costs many times what it seems to: f64, run-time division, products without tl.dot."""

from parsers.mlir import Op, Value
from parsers.mlir.regions import reachable

_SMALLEST_TILE = 16  # that tl.dot takes


def in_float64(op: Op) -> bool:
    """Whether it computes in f64 or converts from or to it. Moving such values is no arithmetic."""
    values = (*op.operands, *op.results) if op.operands else ()
    return op.has("elementwise") and any(each.type.scalar.text == "f64" for each in values)


def divides_at_run_time(op: Op) -> bool:
    return op.has("divide") and len(op.operands) == 2 and not _is_constant(op.operands[1])


def may_be_wide(division: Op) -> bool:
    """Whether its operands are likely to need more than 32 bits, as a hash does and an index does not."""
    made_from = reachable(division.operands, _made_from)
    return any(isinstance(each.constant, int) and abs(each.constant) >> 32 for each in made_from)


def is_outer_product(op: Op) -> bool:
    """A matrix product that is written out: two broadcast blocks are multiplied, and the products summed."""
    spread = [_repeated_axes(each) for each in op.operands]
    if not op.result or len(spread) != 2 or not all(spread) or spread[0] & spread[1]:
        return False
    is_large = all(op.result.type.shape[axis] >= _SMALLEST_TILE for axis in spread[0] | spread[1])
    users = [user for each in reachable(op.results, _converted) for user in each.uses]
    sums = (user for user in users if user.has("fadd") and user.result)
    return is_large and (
        any(user.kind == "tt.reduce" for user in users)
        or any(each.owner and each.owner.has("loop") for user in sums for each in user.results[0].receivers)
    )


def _converted(value: Value) -> list[Value]:
    return [each for op in value.uses if op.has("fconvert", "convert_layout") for each in op.results]


def _repeated_axes(value: Value) -> set[int]:
    op = value.producer
    if op and op.operands and op.has("fconvert", "convert_layout"):
        return _repeated_axes(op.operands[0])
    if op is None or op.kind != "tt.broadcast" or not op.operands:
        return set()
    extents = zip(op.operands[0].type.shape, value.type.shape, strict=False)
    return {axis for axis, (before, after) in enumerate(extents) if before < after}


def _made_from(value: Value) -> list[Value]:
    op = value.producer
    return value.sources or (op.operands if op and not op.has("reads") else [])


def _is_constant(value: Value) -> bool:
    op = value.producer
    if op and op.operands and op.has("none", "resize", "convert_layout"):
        return all(map(_is_constant, op.operands))
    return value.constant is not None
