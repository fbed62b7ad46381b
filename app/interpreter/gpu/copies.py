"""Copies between global and shared memory by pointers, and AMD's accesses by a base and offsets."""

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.gpu.barriers import groups
from app.interpreter.gpu.shared import View, read, write
from app.interpreter.gpu.views import part_of
from app.interpreter.ops.atomics import update, update_of
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Dtype, Held, dtype_for
from parsers.mlir import Op


def _addresses(frame: Frame, op: Op, dtype: Dtype) -> Array:
    pointer, offsets = frame.operand(op, "pointer"), frame.operand(op, "offsets")
    if offsets is None:
        return np.asarray(pointer)
    base = pointer.reshape(-1, *[1] * (offsets.ndim - 1))
    return np.asarray(base + offsets.astype(np.int64) * dtype.itemsize)


def _loaded(frame: Frame, op: Op, dtype: Dtype, shape: tuple[int, ...]) -> Array:
    mask, other = frame.operand(op, "mask"), frame.operand(op, "other")
    return frame.load(op, _addresses(frame, op, dtype), dtype, mask, other, shape)


@runs("ttg.async_copy_global_to_local", "amdg.buffer_load_to_local")
def _copy_in(frame: Frame, op: Op, *_: Held) -> None:
    view = frame.operand(op, "buffer")
    write(
        frame, op, view, _loaded(frame, op, view.dtype, view.shape), None, groups(frame, "copies").join(frame)
    )


@decoded
def _commits_itself(op: Op) -> bool:
    """In 2022 there was no op to close a group."""
    return not any(each.has("commit") for each in [op, *op.ancestors()][-1].walk())


@runs("ttg.insert_slice_async")
def _copy_into_slot(frame: Frame, op: Op, pointer: Array, view: View, slot: Array, *_: Array) -> View:
    if op.integer("axis"):
        raise ValueError("its slots are not along the first axis")
    part, copies = part_of(view, [slot], view.shape[1:]), groups(frame, "copies")
    write(frame, op, part, _loaded(frame, op, part.dtype, part.shape), None, copies.join(frame))
    if _commits_itself(op):
        copies.close(frame)
    return view


@runs("amdg.async_copy_local_to_global")
def _copy_out(frame: Frame, op: Op, view: View, pointer: Array, mask: Array | None = None) -> None:
    values = read(frame, op, view, op.operands[0], groups(frame, "copies").join(frame))
    frame.store(op, pointer, values, mask, view.shape)


@runs("amdg.buffer_load")
def _load(frame: Frame, op: Op, *_: Array) -> Array:
    return _loaded(frame, op, dtype_for(op.results[0].type), op.results[0].type.shape)


@runs("amdg.buffer_store")
def _store(frame: Frame, op: Op, values: Array, *_: Array) -> None:
    addresses = _addresses(frame, op, values.dtype)
    frame.store(op, addresses, values, frame.operand(op, "mask"), op.operands[0].type.shape)


@runs("amdg.buffer_atomic_rmw", "amdg.buffer_atomic_cas")
def _update(frame: Frame, op: Op, *_: Array) -> Array:
    values, mask, expected = (frame.operand(op, role) for role in ("value", "mask", "expected"))
    how, addresses = update_of(op) if expected is None else "cas", _addresses(frame, op, values.dtype)
    return update(frame, op, how, addresses, values, mask, op.results[0].type.shape, expected)
