"""How each op changes what is known. A rule takes the op, its result, and what is known of its operands."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

from app.evaluation.axes.bounds import (
    Axis,
    Bound,
    Cause,
    Known,
    constant,
    either,
    extents,
    in_shorter_runs,
    least,
    merged,
    opaque,
    power_of_two_in,
    repeated,
    scaled,
)
from parsers.mlir.ir import Op, Value

Rule: TypeAlias = Callable[[Op, Value, Sequence[Known]], Known | None]
AxisRule: TypeAlias = Callable[[Op, Known, Known, Axis, Axis, int], Axis]


def _blind(op: Op, *operands: Bound) -> Bound:
    """1, because of what the operands already blame, or else because of this op."""
    inherited = tuple(cause for cause in merged(*operands) if cause.kind == "loaded")
    return Bound(1, inherited or (Cause("operation", op),))


def _constant(op: Op, result: Value, _: Sequence[Known]) -> Known | None:
    return None if result.constant is None else constant(result, int(result.constant))


def _range(op: Op, result: Value, _: Sequence[Known]) -> Known:
    start = op.integer("start") or 0
    divisibility = Bound(power_of_two_in(start), (Cause("constant", op, number=start),))
    return Known((Axis(Bound(extents(result)[0]), divisibility, Bound(1, (Cause("range", op),))),))


def _program_id(op: Op, result: Value, _: Sequence[Known]) -> Known:
    return opaque(result, Cause("program", op))


def _unchanged(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    return operands[0]


def _truncate(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    return operands[0]._replace(constant=None)


def _bitcast(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    """Pointers to neighbours are no longer that once their elements have another size."""
    size = _element_bytes(op.operands[0])
    if size == _element_bytes(result):
        return operands[0]
    step = _blind(op)._replace(size=size)
    axes = (
        Axis(_blind(op), in_shorter_runs(axis.divisibility, step), axis.constancy)
        if axis.contiguity.size > 1
        else axis
        for axis in operands[0].axes
    )
    return operands[0]._replace(axes=tuple(axes))


def _splat(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    return operands[0]._replace(axes=repeated(result, operands[0].axes[0].divisibility))


def _expand_dims(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    axes, position = operands[0].axes, op.integer("axis") or 0
    added = Axis(Bound(1, (Cause("uniform"),)), least(*(axis.common_divisor for axis in axes)), Bound(1))
    return operands[0]._replace(axes=(*axes[:position], added, *axes[position:]))


def _broadcast(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    axes = (
        axis if before != 1 else Axis(Bound(1, (Cause("uniform"),)), axis.divisibility, Bound(after))
        for axis, before, after in zip(
            operands[0].axes, extents(op.operands[0]), extents(result), strict=False
        )
    )
    return operands[0]._replace(axes=tuple(axes))


def _transpose(op: Op, result: Value, operands: Sequence[Known]) -> Known | None:
    axes = operands[0].axes
    order = op.integers("order") or [1, 0]
    if sorted(order) != list(range(len(axes))):
        return None
    return operands[0]._replace(axes=tuple(axes[index] for index in order))


def _reshape(op: Op, result: Value, operands: Sequence[Known]) -> Known | None:
    """Elements keep their order, so runs along the last dimension survive, cut to its new length."""
    if "allow_reorder" in op.syntax or op.attribute("allow_reorder"):
        return None
    last, row = operands[0].axes[-1], Bound(extents(result)[-1])
    row_start = scaled(row, _element_bytes(result))
    divisibility = (
        least(last.divisibility, row_start) if last.contiguity.size > row.size else last.divisibility
    )
    inner = Axis(least(last.contiguity, row), divisibility, least(last.constancy, row))
    outer = opaque(result, Cause("operation", op)).axes[:-1]
    return operands[0]._replace(axes=(*outer, inner))


def _element_bytes(value: Value) -> int:
    """What one step of an offset adds to the value: 1, unless it is a pointer."""
    pointee = value.type.pointee
    return max(1, (pointee.bits or 8) // 8) if pointee else 1


def _load(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    loaded = Bound(1, (Cause("loaded", op),))
    axes = zip(*(operand.axes for operand in operands), strict=False)
    return Known(
        tuple(
            Axis(loaded, loaded, Bound(min(a.constancy.size for a in each), loaded.causes)) for each in axes
        )
    )


def _select(op: Op, result: Value, operands: Sequence[Known]) -> Known | None:
    if len(operands) != 3:
        return None
    condition, chosen, other = operands
    if condition.constant is not None:
        return chosen if condition.constant else other
    both = either(chosen, other)
    if not op.operands[0].type.shape:
        return both
    axes = []
    for axis, switch in zip(both.axes, condition.axes, strict=False):
        run = Bound(switch.constancy.size, _blind(op, switch.constancy).causes)
        contiguity = least(axis.contiguity, run)
        # Triton does this even where no run is cut, so a choice between multiples of 16 is no longer one.
        divisibility = in_shorter_runs(axis.divisibility, Bound(contiguity.size, run.causes))
        axes.append(Axis(contiguity, divisibility, least(axis.constancy, switch.constancy)))
    return both._replace(axes=tuple(axes))


def _extreme(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    return either(operands[0], operands[-1])._replace(argument=None)


def _sum_contiguity(op: Op, left: Axis, right: Axis, extent: int) -> Bound:
    if right.constancy.size >= extent:
        return left.contiguity
    if op.kind == "arith.subi":
        if left.constancy.size >= extent and right.contiguity.size > 1:
            return Bound(1, (Cause("stride", op, number=-1),))
        subtracted = _blind(op, right.contiguity)._replace(size=right.constancy.size)
        return (
            subtracted._replace(size=1)
            if left.constancy.size >= extent
            else least(left.contiguity, subtracted)
        )
    if left.constancy.size >= extent:
        return right.contiguity
    options = (least(left.contiguity, right.constancy), least(left.constancy, right.contiguity))
    best = max(options, key=lambda bound: bound.size)
    if best.size > 1:
        return best
    # Both vary. The one that varies faster decides how far apart neighbours are.
    fastest = [axis for axis in (left, right) if axis.constancy.size == least(left[2], right[2]).size]
    return Bound(1, merged(*(axis.contiguity for axis in fastest)) or (Cause("operation", op),))


def _add(op: Op, _left: Known, _right: Known, left: Axis, right: Axis, extent: int) -> Axis:
    bases = (operand for operand in op.operands if operand.type.pointee)
    element_bytes = _element_bytes(next(bases, op.operands[0]))
    contiguity = _sum_contiguity(op, left, right, extent)
    divisibility = least(left.divisibility, scaled(right.divisibility, element_bytes))
    shorter, longer = sorted((left.contiguity.size, right.contiguity.size))
    if shorter > 1 and not (op.kind == "arith.subi" and shorter == longer):
        divisibility = in_shorter_runs(divisibility, _blind(op)._replace(size=2))  # two counts step by two
    elif shorter == 1 < longer:
        run = contiguity if contiguity.size > 1 else _blind(op, contiguity)
        divisibility = in_shorter_runs(divisibility, scaled(run, element_bytes))
    return Axis(contiguity, divisibility, least(left.constancy, right.constancy))


def _multiply(op: Op, first: Known, second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    if 1 in (first.constant, second.constant):
        return right if first.constant == 1 else left
    if left.constancy.size >= extent:
        first, second, left, right = second, first, right, left
    factors = (left.common_divisor, right.common_divisor)
    divisibility = scaled(Bound(factors[0].size, merged(*factors)), factors[1].size)
    if right.constancy.size < extent or any(cause.kind == "loaded" for cause in left.contiguity.causes):
        contiguity = _blind(op, left.contiguity, right.contiguity)
    elif left.constancy.size >= extent:
        contiguity = left.contiguity
    elif not left.is_index:
        contiguity = _blind(op)
    else:
        number = second.constant if second.constant is not None else right.divisibility.size
        argument = second.argument or _only_argument(right.divisibility)
        unexplained = argument is None and second.constant is None
        contiguity = _blind(op) if unexplained else Bound(1, (Cause("stride", op, argument, number),))
    return Axis(contiguity, divisibility, least(left.constancy, right.constancy))


def _only_argument(bound: Bound) -> Value | None:
    """The argument in a factor such as `2 * stride`."""
    arguments = [cause.value for cause in bound.causes if cause.kind != "constant"]
    return arguments[0] if len(arguments) == 1 else None


def _aligned_runs(op: Op, index: Axis, divisor: Axis, extent: int) -> Bound:
    """How long `index // divisor` stays the same, which is how long `index % divisor` counts upward."""
    if index.contiguity.size < extent or divisor.constancy.size < extent:
        return _blind(op, index.contiguity, divisor.contiguity)
    return least(index.contiguity, index.divisibility, divisor.divisibility)


def _divide(op: Op, _first: Known, second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    if second.constant == 1:
        return left
    runs, divisor = _aligned_runs(op, left, right, extent), abs(second.constant or 0)
    exact = divisor and divisor == power_of_two_in(divisor) and left.contiguity.size == 1
    blind = _blind(op, left.contiguity)
    return Axis(
        blind,
        Bound(max(1, left.divisibility.size // divisor), left.divisibility.causes) if exact else blind,
        max(runs, least(left.constancy, right.constancy), key=lambda bound: bound.size),
    )


def _remainder(op: Op, _first: Known, _second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    steady, runs = right.constancy.size > 1 or extent == 1, _aligned_runs(op, left, right, extent)
    wraps = (Cause("range", op),) * (left.contiguity.size >= extent > 1)
    divisibility = least(left.divisibility, right.divisibility) if steady else _blind(op)
    if max(left.contiguity.size, right.contiguity.size) > runs.size:
        divisibility = in_shorter_runs(divisibility, runs)
    return Axis(Bound(runs.size, runs.causes + wraps), divisibility, least(left.constancy, right.constancy))


def _shift(op: Op, _first: Known, second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    if second.constant == 0:
        return left
    contiguity = divisibility = _blind(op, left.contiguity)
    if second.constant is not None and 0 < second.constant < 64:
        factor, common = 1 << second.constant, left.common_divisor
        if op.kind != "arith.shli":
            divisibility = Bound(max(1, common.size // factor), common.causes)
        else:
            divisibility = scaled(common, factor)
            if left.contiguity.size > 1:
                contiguity = Bound(1, (Cause("stride", op, number=factor),))
    return Axis(contiguity, divisibility, least(left.constancy, right.constancy))


def _bitwise(op: Op, _first: Known, _second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    blind = _blind(op, left.contiguity, right.contiguity)
    return Axis(blind, blind, least(left.constancy, right.constancy))


def _compare(op: Op, _first: Known, _second: Known, left: Axis, right: Axis, extent: int) -> Axis:
    """`index < limit` changes only at a multiple of what divides both, if the limit is fixed."""
    constancy, test = least(left.constancy, right.constancy), (op.keyword("predicate") or "")[-2:]
    index, limit = (left, right) if test in ("lt", "ge") else (right, left)
    if test in ("lt", "ge", "gt", "le") and limit.constancy.size >= extent:
        runs = least(index.contiguity, index.divisibility, limit.divisibility)
        constancy = runs if runs.size >= constancy.size else constancy
    elif constancy.size == 1:
        constancy = _blind(op, left.contiguity, right.contiguity)
    return Axis(_blind(op), _blind(op), constancy)


def _binary(axis_rule: AxisRule, fold: Callable[[int, int], int] | None = None) -> Rule:
    def rule(op: Op, result: Value, operands: Sequence[Known]) -> Known | None:
        if len(operands) != 2:
            return None
        first, second = operands
        if fold and first.constant is not None and second.constant is not None:
            return constant(result, fold(first.constant, second.constant) % (1 << 64))
        pairs = zip(first.axes, second.axes, extents(result), strict=False)
        axes = tuple(axis_rule(op, first, second, left, right, extent) for left, right, extent in pairs)
        return Known(axes, argument=first.argument if op.kind == "tt.addptr" else None)

    return rule


def _for_each(kinds: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(kinds.split(), rule)


RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    "tt.make_range": _range,
    "tt.splat": _splat,
    "tt.expand_dims": _expand_dims,
    "tt.broadcast": _broadcast,
    "tt.trans": _transpose,
    "tt.reshape": _reshape,
    "tt.load": _load,
    "tt.bitcast": _bitcast,
    "arith.trunci": _truncate,
    "arith.select": _select,
    "arith.addi": _binary(_add, operator.add),
    "arith.subi": _binary(_add, operator.sub),
    "tt.addptr": _binary(_add),
    "arith.muli": _binary(_multiply, operator.mul),
    "arith.cmpi": _binary(_compare),
    **_for_each("tt.get_program_id tt.get_num_programs", _program_id),
    **_for_each("arith.divsi arith.divui", _binary(_divide)),
    **_for_each("arith.remsi arith.remui", _binary(_remainder)),
    **_for_each("arith.shli arith.shrsi arith.shrui", _binary(_shift)),
    **_for_each("arith.andi arith.ori arith.xori", _binary(_bitwise)),
    **_for_each("arith.minsi arith.minui arith.maxsi arith.maxui", _extreme),
    **_for_each("arith.extsi arith.extui arith.index_cast ttg.convert_layout", _unchanged),
}
_NO_OPERANDS = (_constant, _range, _program_id)


def transfer(op: Op, result: Value, operands: Sequence[Known]) -> Known:
    rule = RULES.get(op.kind)
    known = rule(op, result, operands) if rule and (operands or rule in _NO_OPERANDS) else None
    if known is None or len(known.axes) != len(extents(result)):
        from_memory = op.has("reads", "local_load", "tensor_memory")
        inherited = _blind(op, *(axis.contiguity for operand in operands for axis in operand.axes))
        return opaque(result, Cause("loaded", op) if from_memory else inherited.causes[0])
    if any(map(_is_no_longer_uniform, known.axes, extents(result))):
        return known._replace(
            axes=tuple(
                axis._replace(contiguity=_blind(op)) if _is_no_longer_uniform(axis, extent) else axis
                for axis, extent in zip(known.axes, extents(result), strict=True)
            )
        )
    return known


def _is_no_longer_uniform(axis: Axis, extent: int) -> bool:
    """`tl.minimum(i, last)` has no runs because `last` has none, and yet it is not one value."""
    causes = axis.contiguity.causes
    return axis.constancy.size == 1 < extent and bool(causes) and causes[0].kind == "uniform"


def offset_pointer(op: Op, base: Known, offsets: Known, shape_of: Value) -> Known:
    """A scalar pointer plus a tensor of offsets, as AMD's buffer ops take them."""
    pointers = _splat(op, shape_of, [base])
    pairs = zip(pointers.axes, offsets.axes, extents(shape_of), strict=False)
    axes = tuple(_add(op, pointers, offsets, left, right, extent) for left, right, extent in pairs)
    return Known(axes, argument=base.argument)
