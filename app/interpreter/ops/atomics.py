"""Atomics. They take effect in order of program, and then of element."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from app.interpreter.frame import Frame, Running
from app.interpreter.numbers import unsigned
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, filled
from parsers.mlir import Op


def _swap_if_equal(old: Array, value: Array, expected: Array) -> Array:
    return np.where(unsigned(old) == unsigned(expected), value, old)


UPDATES: dict[str, Callable[..., Array]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    **dict.fromkeys(("add", "fadd"), np.add),
    **dict.fromkeys(("max", "umax"), np.fmax),
    **dict.fromkeys(("min", "umin"), np.fmin),
    "load": lambda old, value: old,
    "exch": lambda old, value: value,
    "cas": _swap_if_equal,
}


def update(
    frame: Frame,
    op: Op,
    how: str,
    addresses: Array,
    values: Array,
    mask: Array | None = None,
    shape: Sequence[int] | None = None,
    expected: Array | None = None,
) -> Array:
    """Gives the old values, and zero where the mask is false. `how` names one of `UPDATES`."""
    if shape is None:
        shape = np.broadcast_shapes(
            *(each.shape[1:] for each in (addresses, values, mask) if each is not None)
        )
    access = frame.reach(op, "atomic", addresses, mask, values.itemsize, shape)
    access.values = frame.full(values, shape)
    dtype = unsigned(values).dtype if how in ("umax", "umin") else values.dtype
    operands = [frame.full(each.view(dtype), shape) for each in (values, expected) if each is not None]
    old, new = np.zeros(access.addresses.shape, dtype), np.zeros(access.addresses.shape, dtype)
    for part in access.parts:
        cells = part.buffer.view(access.size).view(dtype)
        given = [part.of(each).ravel() for each in operands]
        found = apply_in_order(UPDATES[how], cells, part.index.ravel(), given)
        where = ... if part.chosen is None else part.chosen
        old[where] = found.reshape(part.index.shape)
        new[where] = UPDATES[how](found, *given).reshape(part.index.shape)
    access.old, access.new = old.view(values.dtype), new.view(values.dtype)
    frame.run.progress += not np.array_equal(unsigned(old), unsigned(new))
    frame.tell("access", access)
    return access.old


def apply_in_order(
    function: Callable[..., Array], cells: Array, index: Array, operands: Sequence[Array]
) -> Array:
    """Updates the cells as if one element at a time, and gives what each element found."""
    found = np.empty(len(index), cells.dtype)
    by_cell = np.argsort(index, kind="stable")
    firsts = np.flatnonzero(np.diff(index[by_cell], prepend=-1))
    counts = np.diff(firsts, append=len(index))
    if isinstance(function, np.ufunc) and len(firsts) < counts.max():  # few cells, each with a long queue
        for queue in np.split(by_cell, firsts[1:]):
            cell = index[queue[0]]
            steps = np.concatenate([cells[cell : cell + 1], operands[0][queue]])
            states = function.accumulate(steps, dtype=cells.dtype)
            found[queue], cells[cell] = states[:-1], states[-1]
        return found
    # In each turn, every cell takes the next of its queue.
    turns = np.arange(len(index)) - np.repeat(firsts, counts)
    by_turn = by_cell[np.argsort(turns, kind="stable")]
    for start, end in pairwise([0, *np.cumsum(np.bincount(turns))]):
        elements = by_turn[start:end]
        found[elements] = old = cells[index[elements]]
        cells[index[elements]] = function(old, *(each[elements] for each in operands))
    return found


@decoded
def update_of(op: Op) -> str:
    how = op.keyword("atomic_rmw_op")
    if how is None:
        raise ValueError("its operation is not known")
    return how


@runs("tt.atomic_rmw")
def _read_modify_write(
    frame: Frame, op: Op, pointer: Array, value: Array, mask: Array | None = None
) -> Array:
    return update(frame, op, update_of(op), pointer, value, mask, op.results[0].type.shape)


@runs("tt.atomic_cas")
def _compare_and_swap(frame: Frame, op: Op, pointer: Array, expected: Array, value: Array) -> Array:
    return update(frame, op, "cas", pointer, value, None, op.results[0].type.shape, expected)


@runs("tt.atomic_load")
def _load(frame: Frame, op: Op, pointer: Array, mask: Array | None = None) -> Array:
    loaded = op.results[0].type
    return update(frame, op, "load", pointer, filled(loaded), mask, loaded.shape)


@runs("tt.atomic_store")
def _store(frame: Frame, op: Op, pointer: Array, value: Array, mask: Array | None = None) -> None:
    update(frame, op, "exch", pointer, value, mask, op.operands[1].type.shape)


@runs("tt.atomic_poll")
def _poll(
    frame: Frame, op: Op, pointer: Array, expected: Array, timeout: Array | None = None
) -> Running[Array]:
    """Time runs out once all others have had a turn, and have done nothing."""
    shape, progress = op.operands[1].type.shape, -1
    seen = frame.full(filled(op.operands[1].type).astype(bool), shape)
    while not (seen := seen | (update(frame, op, "load", pointer, expected, ~seen, shape) == expected)).all():
        if timeout is not None and progress == frame.run.progress:
            break
        progress = frame.run.progress
        yield op
    frame.run.progress += 1
    return seen
