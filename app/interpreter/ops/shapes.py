"""Ops that move elements about, whatever their type."""

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Held, merge, spread, take
from parsers.mlir import Op


@decoded
def axis_in(op: Op) -> int:
    """The op's `axis`, as an axis of the arrays."""
    axis = op.integer("axis")
    if axis is None:
        raise ValueError("it has no axis")
    return axis + 1


def whole(op: Op, *operands: Array) -> list[Array]:
    """The first operands with all their elements, for the same number of programs."""
    programs = max(map(len, operands))
    pairs = zip(operands, op.operands, strict=False)
    return [np.broadcast_to(array, (programs, *value.type.shape)) for array, value in pairs]


@decoded
def _range_of(op: Op) -> Array:
    start, end = op.integer("start"), op.integer("end")
    if start is None or end is None or end - start != op.results[0].type.size:
        raise ValueError("its bounds do not fit its type")
    return np.arange(start, end, dtype=np.int32)[None]


@runs("tt.make_range")
def _make_range(frame: Frame, op: Op) -> Array:
    return _range_of(op)


@runs("ttg.convert_layout", "gluon.set_auto_layout")
def _same(frame: Frame, op: Op, a: Held) -> Held:
    return a


@runs("tt.splat", "tt.broadcast")
def _broadcast(frame: Frame, op: Op, a: Array) -> Array:
    added = len(op.results[0].type.shape) + 1 - a.ndim
    return a.reshape(len(a), *[1] * added, *a.shape[1:]) if added else a


@runs("tt.expand_dims")
def _expand_dims(frame: Frame, op: Op, a: Array) -> Array:
    return a[(slice(None),) * axis_in(op) + (None,)]


@runs("tt.reshape", "tt.unsplat")
def _reshape(frame: Frame, op: Op, a: Array) -> Array:
    shape = op.results[0].type.shape
    if a.size == len(a):
        return a.reshape(len(a), *[1] * len(shape))
    return spread(a, op.operands[0].type.shape).reshape(len(a), *shape)


@decoded
def _order(op: Op) -> list[int]:
    return [0, *(axis + 1 for axis in op.integers("order") or (1, 0))]


@runs("tt.trans")
def _transpose(frame: Frame, op: Op, a: Array) -> Array:
    return a.transpose(_order(op))


@runs("tt.join")
def _join(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    return np.stack(np.broadcast_arrays(a, b), axis=-1)


@runs("tt.split")
def _split(frame: Frame, op: Op, a: Array) -> list[Array]:
    return [a[..., 0], a[..., -1]]


@runs("tt.cat")
def _concatenate(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    return np.concatenate(whole(op, a, b), axis=1)


@runs("tt.gather")
def _gather(frame: Frame, op: Op, source: Array, indices: Array) -> Array:
    """An index past the axis gives zero."""
    source, indices = whole(op, source, indices)
    inside = (indices >= 0) & (indices < source.shape[axis_in(op)])
    picked = np.take_along_axis(source, indices * inside, axis_in(op))
    return np.where(inside, picked, np.zeros(1, source.dtype))


@runs("arith.select")
def _select(frame: Frame, op: Op, condition: Array, a: Held, b: Held) -> Held:
    if condition.size == 1:
        return a if condition.item() else b
    if isinstance(a, np.ndarray):
        return np.where(condition.reshape(condition.shape + (1,) * (a.ndim - condition.ndim)), a, b)
    rows = np.flatnonzero(condition), np.flatnonzero(~condition)
    if not all(map(len, rows)):
        return a if len(rows[0]) else b
    return merge(rows, [take(a, rows[0]), take(b, rows[1])])
