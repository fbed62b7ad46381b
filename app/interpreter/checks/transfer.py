"""Which elements of an op's results depend on marked elements of its operands.

A mark is a positive integer, in an array shaped as values are. Where several meet, the greatest goes on.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import unsigned
from app.interpreter.ops.shapes import axis_in
from app.interpreter.table import decoded, rule_for
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value

Marks: TypeAlias = Array | None
Transfer: TypeAlias = Callable[[Frame, Op, Sequence[Held], Sequence[Marks]], Marks | list[Marks]]


def carry(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> list[Marks]:
    """The marks of each result, from those of each operand, of which one at least has some."""
    given = _transfer_for(op)(frame, op, operands, marks)
    return given if isinstance(given, list) else [given] * len(op.results)


def greatest(marks: Iterable[Marks]) -> Marks:
    found = [each for each in marks if each is not None]
    return reduce(np.maximum, found) if found else None


def fitted(marks: Marks, shape: Sequence[int]) -> Marks:
    """For a tensor of another shape. Along an axis that does not correspond, one mark covers all."""
    if marks is None:
        return None
    if marks.ndim != len(shape) + 1:
        return marks.reshape(len(marks), -1).max(1).reshape(-1, *[1] * len(shape))  # type: ignore[no-any-return]
    for axis, extent in enumerate(shape, 1):
        have = marks.shape[axis]
        if have not in (1, extent):
            marks = marks.max(axis, keepdims=True) if extent % have else marks.repeat(extent // have, axis)
    return marks


@decoded
def _transfer_for(op: Op) -> Transfer:
    if op.has("select"):
        return _select
    if op.has("and", "or", "multiply"):
        return _absorbing
    if op.has("xor") and _flipped_axis(op):
        return _flip
    if op.has("dot"):
        return dot
    if op.has("reads"):
        return _load
    if op.has("collective"):
        return _collective if op.has("combines") else _gather if op.operand("indices") else _histogram
    if op.has("combines"):
        return _map
    changes_shape = len({value.type.shape for value in (*op.operands, *op.results)}) > 1
    return _rearranged if op.has("none") and (changes_shape or op.kind == "tt.trans") else _elementwise


def _shape(value: Value) -> tuple[int, ...]:
    """A descriptor or a block pointer has one mark."""
    return value.type.shape if value.type.kind == "tensor" else ()


def _elementwise(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> list[Marks]:
    return [greatest(fitted(each, _shape(result)) for each in marks) for result in op.results]


def _map(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> list[Marks]:
    return [greatest(marks) * each for each in _swayed(frame, op, operands, marks)]


def _or_zeros(marks: Marks, like: Value) -> Array:
    return np.zeros((1,) * (len(like.type.shape) + 1), np.int64) if marks is None else marks


def _rearranged(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    return rule_for(op)(frame, op, *map(_or_zeros, marks, op.operands))  # type: ignore[no-any-return]


def _select(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    condition, a, b = operands
    shape, doubt = _shape(op.results[0]), marks[0]
    condition = condition.reshape(condition.shape + (1,) * (len(shape) + 1 - condition.ndim))
    if doubt is not None:
        doubt = doubt.reshape(doubt.shape + (1,) * (len(shape) + 1 - doubt.ndim))
        if isinstance(a, np.ndarray):  # the condition does not matter where both sides are the same
            doubt = doubt * ((unsigned(a) != unsigned(b)) | _marked(greatest(marks[1:])))
    chosen = np.where(condition, *(0 if each is None else each for each in marks[1:]))
    return greatest([chosen, doubt])


def _marked(marks: Marks) -> Array:
    return np.zeros((), bool) if marks is None else marks != 0


def _absorbing(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    """With a sound 0, an integer's `and` and product are sound. So is its `or` with all ones."""
    a, b = ((~value if op.has("or") else value) != 0 for value in operands)
    return greatest(marks) * ((a | _marked(marks[0])) & (b | _marked(marks[1])))  # type: ignore[no-any-return]


@decoded
def _flipped_axis(op: Op) -> int | None:
    """`tl.flip` and `tl.sort` swap neighbours as x ^ xor_sum(x), in which an element's own bits cancel."""
    source = op.operands[1].producer
    while source and source.operands and source.has("none", "convert_layout"):
        source = source.operands[0].producer
    if source is None or source.kind != "tt.reduce" or source.operands != op.operands[:1]:
        return None
    is_pair = op.operands[0].type.shape[axis_in(source) - 1] == 2
    return axis_in(source) if is_pair and source.body[0].has("xor") else None


def _flip(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    return None if marks[0] is None else np.flip(marks[0], _flipped_axis(op))


def dot(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    """A mark in `a` covers a row of the product, and one in `b` a column. Scales have rows for either."""
    of = dict(zip(op.operands, marks, strict=True))
    a, b, c = (of.get(op.operand(role)) for role in "abc")  # type: ignore[arg-type]
    if c is not None and (accumulates := frame.operand(op, "accumulate")) is not None:
        c = c * accumulates.reshape(-1, *[1] * (c.ndim - 1))
    lines = [None if each is None else each.max(axis, keepdims=True) for each, axis in ((a, -1), (b, -2))]
    if op.kind == "tt.dot_scaled":
        for scale in op.operands_as("scale"):
            if (each := of[scale]) is not None:
                is_of_a = op.operands[1] is scale
                lines.append(each.max(-1)[..., None] if is_of_a else each.max(-1)[..., None, :])
    return greatest([c, *lines])


def _load(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    """What is in memory is sound. A bad address is reported, and goes no further."""
    of = dict(zip(op.operands, marks, strict=True))
    mask, other = op.operand("mask"), op.operand("other")
    if mask is None:
        return None
    filler = of[other] if other else None
    return greatest([of[mask], None if filler is None else filler * ~frame[mask]])


def _collective(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> list[Marks]:
    axis, merged = axis_in(op), _or_zeros(greatest(marks), op.operands[0])
    if op.kind == "tt.scan":
        order = (slice(None),) * axis + (slice(None, None, -1 if op.attribute("reverse") else 1),)
        merged = np.maximum.accumulate(merged[order], axis)[order]
    else:
        merged = merged.max(axis)
    if len(operands) == 1:
        return [merged]
    return [merged * each for each in _swayed(frame, op, operands, marks)]


def _swayed(frame: Frame, op: Op, operands: Sequence[Array], marks: Sequence[Marks]) -> list[Array]:
    """The results that change with the marked elements. One operand may say which of another's to skip."""
    rule = rule_for(op)
    results = rule(frame, op, *operands)
    swayed = [np.zeros(each.shape, bool) for each in results]
    for trial in range(4):
        pairs = zip(operands, marks, strict=True)
        tried = [value if at is None else np.where(at, _extreme(value, trial), value) for value, at in pairs]
        for changed, result, other in zip(swayed, results, rule(frame, op, *tried), strict=True):
            changed |= unsigned(result) != unsigned(other)
    return swayed


def _extreme(like: Array, trial: int) -> Array:
    if like.dtype.kind == "i":
        return np.array((np.iinfo(like.dtype).min, np.iinfo(like.dtype).max, 1, 0)[trial], like.dtype)
    return np.array(trial > 0 if like.dtype == bool else (-np.inf, np.inf, np.nan, 1)[trial]).astype(
        like.dtype
    )


def _gather(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    return greatest([None if marks[0] is None else rule_for(op)(frame, op, marks[0], operands[1]), marks[1]])


def _histogram(frame: Frame, op: Op, operands: Sequence[Held], marks: Sequence[Marks]) -> Marks:
    counted = _or_zeros(marks[0], op.operands[0]) * (operands[1] if len(operands) > 1 else 1)
    merged = _or_zeros(greatest([counted, *marks[1:]]), op.operands[0])
    return fitted(merged.reshape(len(merged), -1).max(1), op.results[0].type.shape)
