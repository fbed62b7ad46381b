"""Shared and tensor memory. Elements are kept in their logical order, whatever the layout's swizzle.

An asynchronous op takes effect at once, and leaves a note until a wait has covered it. An access that meets
such a note could have come first on a GPU, and the listeners are told so.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame
from app.interpreter.values import Array, Dtype, Held, dtype_for, spread
from parsers.mlir import Op, Type, Value

_MOST_UNDER_WAY = 64  # in one allocation: far more than a pipeline has stages


class Pending(NamedTuple):
    """What an asynchronous op is waiting for."""

    queue: object  # ops of one queue keep their order
    rows: Callable[[], Array]  # in which of the op's programs nobody has waited for it yet


class Rival(NamedTuple):
    """An asynchronous op on the same element, for which nobody has waited."""

    op: Op
    row: int
    element: tuple[int, ...]


@dataclass(slots=True)
class SharedAccess:
    op: Op
    kind: Literal["load", "store"]
    allocation: "Allocation"
    cells: Array  # (1 or programs, *shape), in units of `size` bytes. -1 is outside the allocation
    size: int
    value: Value | None  # the tensor that is stored, or the buffer that is read
    rival: Rival | None = None


@dataclass(eq=False, slots=True)
class _UnderWay:
    access: SharedAccess
    slots: Array
    pending: Pending


class Allocation:
    """One buffer, for each program of a batch."""

    def __init__(self, op: Op, programs: int, nbytes: int) -> None:
        self.op, self.nbytes = op, nbytes
        self.space = "tensor memory" if op.has("tensor_memory") else "shared memory"
        self.bytes = np.zeros((programs, -(-nbytes // 8) * 8), np.uint8)
        self.under_way: deque[_UnderWay] = deque(maxlen=_MOST_UNDER_WAY)
        # Once it is reinterpreted: the layouts that it is seen in, and which of them wrote each byte.
        self.layouts: list[object] = []
        self.written_as: Array | None = None


@dataclass(frozen=True, slots=True)
class View:
    """A memory descriptor."""

    allocations: Array  # of objects
    cells: Array
    dtype: Dtype
    layout: int = 0  # among its allocation's

    @property
    def allocation(self) -> Allocation:
        first: Allocation = self.allocations[0]
        if any(each is not first for each in self.allocations[1:]):
            raise ValueError("programs that took different branches hold different buffers")
        return first

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape[1:]

    def at(self, cells: Array) -> "View":
        return replace(self, cells=cells)

    def places(self, frame: Frame) -> tuple[Array, Array]:
        """The elements of all programs' allocations in one row, and the place of each of this view's."""
        elements = self.allocation.bytes.view(f"u{self.dtype.itemsize}")
        starts = frame.slots.reshape(-1, *[1] * len(self.shape)) * elements.shape[1]
        return elements.reshape(-1), starts + self.cells

    def contents(self, frame: Frame) -> Array:
        """Zero outside the allocation, and where nothing was written."""
        elements, places = self.places(frame)
        bits = elements.take(places)
        return (bits if self.cells.min() >= 0 else bits * (self.cells >= 0)).view(self.dtype)


def allocate(frame: Frame, op: Op, shaped: Type) -> View:
    dtype = dtype_for(shaped)
    allocation = Allocation(op, len(frame.batch.programs), shaped.size * dtype.itemsize)
    return View(np.array([allocation]), np.arange(shaped.size).reshape(1, *shaped.shape), dtype)


def read(frame: Frame, op: Op, view: View, value: Value | None, pending: Pending | None = None) -> Array:
    written_as = view.allocation.written_as
    if written_as is not None:
        layouts = written_as.reshape(-1, view.dtype.itemsize)[view.places(frame)[1]]
        if (layouts != view.layout).any():
            raise RefusedError(op, "it reads a reinterpreted buffer that was not written in the same layout")
    _note(frame, SharedAccess(op, "load", view.allocation, view.cells, view.dtype.itemsize, value), pending)
    return view.contents(frame)


def write(
    frame: Frame, op: Op, view: View, values: Array, value: Value | None, pending: Pending | None = None
) -> None:
    if values.itemsize != view.dtype.itemsize:
        raise TypeError("the buffer has another element type")
    elements, places = view.places(frame)
    bits = np.broadcast_to(values.view(elements.dtype), places.shape)
    if view.cells.min() < 0:
        inside = np.broadcast_to(view.cells >= 0, places.shape)
        places, bits = places[inside], bits[inside]
    elements[places] = bits
    frame.run.progress += 1
    if view.allocation.written_as is not None:
        view.allocation.written_as.reshape(-1, view.dtype.itemsize)[places] = view.layout
    _note(frame, SharedAccess(op, "store", view.allocation, view.cells, view.dtype.itemsize, value), pending)


def tensor_of(frame: Frame, op: Op, value: Value, pending: Pending | None = None) -> Array:
    """All elements of an operand, be it in registers or in a buffer."""
    held: Held = frame[value]
    return read(frame, op, held, value, pending) if isinstance(held, View) else spread(held, value.type.shape)


def _note(frame: Frame, access: SharedAccess, pending: Pending | None) -> None:
    if not frame.run.hearers("shared_access"):
        return
    under_way = access.allocation.under_way
    for other in list(under_way):
        rows = other.pending.rows()
        in_order = pending is not None and pending.queue is other.pending.queue
        if not rows.any():
            under_way.remove(other)
        elif "store" in (access.kind, other.access.kind) and not in_order:
            access.rival = access.rival or _meeting(frame, access, other, rows)
    if pending:
        under_way.append(_UnderWay(access, frame.slots, pending))
    frame.tell("shared_access", access)


def _meeting(frame: Frame, access: SharedAccess, other: _UnderWay, unawaited: Array) -> Rival | None:
    mine, theirs = access.cells * access.size, other.access.cells * other.access.size
    if mine.max() < theirs.min() or theirs.max() < mine.min():
        return None
    size = max(access.size, other.access.size)
    _, rows, others = np.intersect1d(frame.slots, other.slots[unawaited], return_indices=True)
    pairs = zip(rows % len(mine), np.flatnonzero(unawaited)[others] % len(theirs), strict=True)
    for (own, their), row in dict(zip(pairs, rows, strict=True)).items():  # each pair of views once
        shared = np.isin(mine[own] // size, theirs[their] // size) & (mine[own] >= 0)
        if shared.any():
            return Rival(other.access.op, int(row), tuple(np.argwhere(shared)[0].tolist()))
    return None
