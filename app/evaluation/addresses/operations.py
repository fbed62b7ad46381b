"""What each op without side effects computes. An op that is not here gives an unknown value."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from app.core.budget import check_array
from app.evaluation.addresses import spans
from app.evaluation.addresses.spans import Array, Span, exact
from parsers.mlir.ir import Op

Rule: TypeAlias = Callable[..., Span | None]  # takes the op and its operands' values


def axis_of(op: Op) -> int:
    """The grid axis of `tt.get_program_id` or `tt.get_num_programs`."""
    return "xyz".index(op.keyword("axis") or "x")


def _constant(op: Op) -> Span | None:
    value = op.results[0].constant
    return None if value is None else exact(value)


def _bits(op: Op) -> int:
    return op.operands[-1].type.bits or 64


def _compare(op: Op, a: Span, b: Span) -> Span | None:
    predicate = op.keyword("predicate") or ""
    if predicate.startswith("u") and op.has("compare"):
        a, b = spans.as_unsigned(a, _bits(op)), spans.as_unsigned(b, _bits(op))
    relation = predicate[-2:]
    if relation in ("eq", "ne"):
        holds = spans.differ(a, b)
    elif relation in ("lt", "ge"):
        holds = spans.less(a, b)
    elif relation in ("gt", "le"):
        holds = spans.less(b, a)
    else:
        return None
    return spans.invert(holds) if relation in ("eq", "ge", "le") else holds


def _plain(function: Callable[[Span, Span], Span]) -> Rule:
    return lambda op, a, b: function(a, b)


def _unsigned(function: Callable[[Span, Span], Span]) -> Rule:
    return lambda op, a, b: function(spans.as_unsigned(a, _bits(op)), spans.as_unsigned(b, _bits(op)))


def _logical(on_bits: spans.Elementwise, on_booleans: Callable[[Span, Span], Span]) -> Rule:
    return lambda op, a, b: on_booleans(a, b) if _bits(op) == 1 else spans.bitwise(on_bits, a, b)


def _shift_left(a: Span, b: Span) -> Span:
    return spans.multiply(a, b.map(lambda count: 2 ** np.clip(count, 0, 63)))


def _floor_divide(a: Span, b: Span) -> Span:
    if a.is_exact and b.is_exact:
        return exact(np.floor_divide(*spans.align(a.low, b.low)))
    return spans.divide(a, b, whole=False).map(np.floor)


def _shift_right(a: Span, b: Span) -> Span:
    return _floor_divide(a, b.map(lambda count: 2 ** np.clip(count, 0, 62)))


def _ceiling_divide(a: Span, b: Span) -> Span:
    return spans.negate(_floor_divide(spans.negate(a), b))


def _add_pointer(op: Op, pointer: Span, offset: Span) -> Span | None:
    pointee = op.operands[0].type.pointee or op.results[0].type.pointee
    if pointee is None or pointee.bits is None:
        return None
    return spans.add(pointer, spans.multiply(offset, exact((pointee.bits + 7) // 8)))


def _reshaped(a: Span, change: Callable[[Array], Array]) -> Span:
    return a if a.low.ndim <= 1 else a.map(change)


def _expand_dims(op: Op, a: Span) -> Span:
    axis = min(op.integer("axis") or 0, len(op.operands[0].type.shape)) + 1
    return _reshaped(a, lambda values: np.expand_dims(spans.pad(values, axis), axis))


def _whole(op: Op, values: Array) -> Array:
    """Every element of the op's first operand. Raises ValueError if only a tile's corners are held."""
    shape = op.operands[0].type.shape
    values = spans.pad(values, len(shape) + 1)
    check_array(len(values) * math.prod(shape))
    return np.broadcast_to(values, values.shape[:1] + shape)


def _reshape(op: Op, a: Span) -> Span:
    before, after = op.operands[0].type.shape, op.results[0].type.shape
    if [n for n in before if n > 1] != [n for n in after if n > 1]:
        return _reshaped(a, lambda values: _whole(op, values).reshape(-1, *after))
    # Only axes of length 1 come or go, which works on a tile's corners too.
    programs, *held = spans.pad(a.low, len(before) + 1).shape
    kept = iter(n for n, whole in zip(held, before, strict=True) if whole > 1)
    shape = [next(kept) if whole > 1 else 1 for whole in after]
    return _reshaped(a, lambda values: values.reshape(programs, *shape))


def _transpose(op: Op, a: Span) -> Span:
    order = [axis + 1 for axis in op.integers("order")] or [2, 1]
    return _reshaped(a, lambda values: spans.pad(values, len(order) + 1).transpose(0, *order))


_COMBINERS: dict[str, np.ufunc] = {"arith.addi": np.add, "arith.maxsi": np.maximum, "arith.minsi": np.minimum}


def _reduce_or_scan(op: Op, a: Span, *others: Span) -> Span | None:
    returned = op.body[-1].operands if op.body else []
    step = returned[0].producer if returned and not others else None
    if step is None or step.kind not in _COMBINERS or set(step.operands) != set(op.arguments):
        return None
    if op.attribute("reverse"):
        return None
    combine = _COMBINERS[step.kind]
    along = combine.reduce if op.kind == "tt.reduce" else combine.accumulate
    return a.map(lambda values: along(_whole(op, values), axis=(op.integer("axis") or 0) + 1))


def _same(op: Op, a: Span) -> Span:
    return a


def _bitcast(op: Op, a: Span) -> Span | None:
    return a if op.operands[0].type.is_float == op.results[0].type.is_float else None


def _sign_extend(op: Op, a: Span) -> Span:
    return spans.negate(a) if _bits(op) == 1 else a


def _to_integer(op: Op, a: Span) -> Span:
    return exact(np.trunc(a.low).astype(np.int64)) if a.is_exact else a.map(np.trunc)


_ROUNDING = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "nearbyint": np.rint, "rint": np.rint}


def _round(op: Op, a: Span, *others: Span) -> Span | None:
    # math.floor, or tt.extern_elementwise {symbol = "__nv_floorf"}
    name = str(op.attribute("symbol") or op.kind).removeprefix("__nv_").removeprefix("math.")
    rounding = _ROUNDING.get(name.removesuffix("f"))
    return a.map(rounding) if rounding else None


def _each(kinds: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(kinds.split(), rule)


RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    **_each("arith.addi arith.addf", _plain(spans.add)),
    **_each("arith.subi arith.subf", _plain(spans.subtract)),
    **_each("arith.muli arith.mulf", _plain(spans.multiply)),
    **_each("arith.minsi arith.minnumf arith.minimumf", _plain(spans.minimum)),
    **_each("arith.maxsi arith.maxnumf arith.maximumf", _plain(spans.maximum)),
    "arith.minui": _unsigned(spans.minimum),
    "arith.maxui": _unsigned(spans.maximum),
    "arith.divsi": _plain(spans.divide),
    "arith.divui": _unsigned(spans.divide),
    "arith.divf": lambda op, a, b: spans.divide(a, b, whole=False),
    "arith.floordivsi": _plain(_floor_divide),
    "arith.ceildivsi": _plain(_ceiling_divide),
    "arith.ceildivui": _unsigned(_ceiling_divide),
    "arith.remsi": _plain(spans.remainder),
    "arith.remui": _unsigned(spans.remainder),
    "arith.shli": _plain(_shift_left),
    "arith.shrsi": _plain(_shift_right),
    "arith.shrui": _unsigned(_shift_right),
    "arith.andi": _logical(np.bitwise_and, spans.minimum),
    "arith.ori": _logical(np.bitwise_or, spans.maximum),
    "arith.xori": _logical(np.bitwise_xor, spans.differ),
    "math.absi": lambda op, a: spans.maximum(spans.maximum(a, spans.negate(a)), exact(0)),
    **_each("arith.cmpi arith.cmpf", _compare),
    "arith.select": lambda op, condition, a, b: spans.select(condition, a, b),
    **_each("arith.extsi arith.sitofp", _sign_extend),
    **_each("arith.extui arith.uitofp arith.index_castui", lambda op, a: spans.as_unsigned(a, _bits(op))),
    **_each("arith.fptosi arith.fptoui", _to_integer),
    **_each("math.floor math.ceil math.trunc tt.extern_elementwise", _round),
    **_each("arith.trunci arith.index_cast arith.extf arith.truncf tt.int_to_ptr tt.ptr_to_int", _same),
    **_each("tt.splat tt.broadcast ttg.convert_layout gluon.set_auto_layout", _same),
    **_each("tt.bitcast arith.bitcast", _bitcast),
    "tt.addptr": _add_pointer,
    "tt.expand_dims": _expand_dims,
    **_each("tt.reshape tt.unsplat", _reshape),
    "tt.trans": _transpose,
    **_each("tt.reduce tt.scan", _reduce_or_scan),
}

# Ops whose result can leave the signed range of its type.
OVERFLOWING = frozenset(
    {"tt.reduce", "tt.scan"}
    | {f"arith.{name}" for name in ("addi", "subi", "muli", "shli", "trunci", "index_cast")}
    | {kind for kind in RULES if kind.endswith("ui")}
)
