"""Follows bad elements from the op that made them to where they do harm. Most never get there."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from app.interpreter.checks.records import ProblemKind, Site
from app.interpreter.checks.report import Details, Report, Slots, Tile, first_true, location, passes_of
from app.interpreter.checks.transfer import Marks, carry, dot, fitted, greatest
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import Allocation, SharedAccess
from app.interpreter.listener import Listener
from app.interpreter.memory import Access
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value
from parsers.mlir.regions import CONTROL

# A mark is this, less the number of its event and the slot of its element. So the earliest is the greatest.
_TOP = (1 << 63) - 1
_SLOT_BITS = 32
_SLOT_MASK = (1 << _SLOT_BITS) - 1
_REMEMBERED_BYTES = 16 << 20


class _Event(NamedTuple):
    """One run of an op that made marks."""

    programs: Array
    passes: tuple[int, ...]
    operands: Sequence[Array]

    def nbytes(self) -> int:
        return 500 + self.programs.nbytes + sum(each.nbytes for each in self.operands)


class Origin(NamedTuple):
    site: Site
    op: Op
    operands: list[Any]  # the numbers that the element was made from, if they are still known


Explain: TypeAlias = Callable[[Origin, Site, str | None], str]  # from where it went, and into which buffer


@decoded
def _addressing(op: Op) -> list[Value]:
    return op.operands_as("pointer", "descriptor", "indices", "offsets")


def address_marks(frame: Frame, access: Access, name: str) -> Marks:
    shape = access.addresses.shape[1:]
    return greatest(fitted(frame.shadow(value, name), shape) for value in _addressing(access.op))


def active(frame: Frame, access: Access, marks: Marks) -> Marks:
    """In the access's shape, and None if all the marked elements are masked off."""
    if marks is not None and access.mask is not None:
        marks = marks * access.mask
    return frame.full(marks, access.addresses.shape[1:]) if marks is not None and marks.any() else None


def for_each_cell(frame: Frame, access: SharedAccess, dtype: type) -> Array:
    """Zeros for each program and element of an allocation, and one more for all that is outside it."""
    return np.zeros((len(frame.batch.programs), access.allocation.nbytes // access.size + 1), dtype)


def cells_of(frame: Frame, access: SharedAccess) -> tuple[Array, Array]:
    """An index into such an array."""
    return frame.slots.reshape(-1, *[1] * (access.cells.ndim - 1)), access.cells


class Marker(Listener):
    """Keeps the shadow `name`. A subclass says where marks are made, and what they must not reach."""

    name: str

    def __init__(self) -> None:
        self._slots = Slots()
        self._events: LRUCache[int, _Event] = LRUCache(_REMEMBERED_BYTES, _Event.nbytes)
        self._made = 0
        self._shared: WeakKeyDictionary[Allocation, dict[int, Array]] = WeakKeyDictionary()  # by element size
        # Of the op that is running: what it has read from shared memory, and what it is copying there.
        self._read: dict[Value, Marks] = {}
        self.copied: Marks = None

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        """New marks for the first results of an op."""
        return []

    def drops(self, op: Op) -> bool:
        """Whether its results are sound, whatever its operands."""
        return False

    def mark(
        self, frame: Frame, op: Op, shape: Sequence[int], bad: Array, operands: Sequence[Array] = ()
    ) -> Array:
        event = _Event(frame.programs, passes_of(frame), operands)
        if event.nbytes() <= _REMEMBERED_BYTES:
            self._events[self._made] = event
        marks = _TOP - (self._made << _SLOT_BITS) - self._slots.of(Tile(op, frame.calls, tuple(shape)))
        self._made += 1
        return np.where(bad, marks, 0)

    def of(self, frame: Frame, value: Value | None) -> Marks:
        """Of an operand of the op that is running. For a view of memory, those of its contents."""
        if value is None or not self._made:
            return None
        return self._read[value] if value in self._read else frame.shadow(value, self.name)

    def stored(self, frame: Frame, access: Access) -> Marks:
        """Of what a store or an atomic gives to memory."""
        values = access.op.operands_as("value", "expected", "buffer") if self._made else ()
        shape = access.addresses.shape[1:]
        return active(frame, access, greatest(_reshaped(self.of(frame, each), shape) for each in values))

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        if results and not _is_control(op):
            if self._made and not self.drops(op):
                self._give(frame, op, self._carried(frame, op, operands))
            self._give(frame, op, self.made(frame, op, operands, results))
        self._read.clear()
        self.copied = None

    def _carried(self, frame: Frame, op: Op, operands: Sequence[Held]) -> list[Marks]:
        marks = [self.of(frame, value) for value in op.operands]
        if all(each is None for each in marks) or not _takes_marks(frame, op.results[0]):
            return []
        if self._read and not op.has("dot"):  # a load from shared or tensor memory
            return [greatest(self._read.values())]
        return carry(frame, op, operands, marks)

    def _give(self, frame: Frame, op: Op, marks: Sequence[Marks]) -> None:
        for value, each in zip(op.results, marks, strict=False):
            if each is not None and _takes_marks(frame, value) and each.any():
                frame.set_shadow(value, self.name, greatest([each, frame.shadow(value, self.name)]))  # type: ignore[arg-type]

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
        kept, where = self._shared.get(access.allocation, {}).get(access.size), cells_of(frame, access)
        if access.kind == "load":
            if kept is not None and access.value:
                self._read[access.value] = kept[where]
            return
        marks = _reshaped(self.shared_marks(frame, access), access.cells.shape[1:])
        if kept is None and marks is not None and marks.any():
            kept = for_each_cell(frame, access, np.int64)
            self._shared.setdefault(access.allocation, {})[access.size] = kept
        if kept is not None:
            kept[where] = 0 if marks is None else marks

    def shared_marks(self, frame: Frame, access: SharedAccess) -> Marks:
        """Of what is written to shared or tensor memory."""
        op = access.op
        if op.has("dot"):
            return dot(frame, op, (), [self.of(frame, value) for value in op.operands])
        return self.of(frame, access.value) if access.value else greatest([self.copied, *self._read.values()])

    def arrived(
        self, report: Report, frame: Frame, op: Op, marks: Marks, addresses: Array | None, explain: Explain
    ) -> None:
        """Reports each op that made some of the marks on the elements of the running op."""
        if marks is None:
            return
        tiles = np.searchsorted(self._slots.starts, _TOP - marks & _SLOT_MASK, "right") - 1

        def describe(at: tuple[int, ...]) -> Details:
            origin = self.origin(report, frame, marks[at], at[0])
            use = report.site_now(frame, Tile(op, frame.calls, marks.shape[1:]), at)
            fields = {} if addresses is None else location(frame, addresses[at])
            return origin.site, {
                "message": explain(origin, use, fields.get("buffer")),
                "other": use,
                **fields,
            }

        left = marks != 0
        while left.any():
            at = first_true(marks * left)
            tile, same = self._slots.tiles[tiles[at]], left & (tiles == tiles[at])
            report.add(self.kind_of(tile.op), tile, int(same.sum()), partial(describe, at))
            left &= ~same

    def kind_of(self, origin: Op) -> ProblemKind:
        raise NotImplementedError

    def origin(self, report: Report, frame: Frame, mark: int, row: int) -> Origin:
        number, slot = divmod(_TOP - int(mark), 1 << _SLOT_BITS)
        (tile, element), program, event = self._slots[slot], frame.programs[row], self._events.get(number)
        site = report.site(frame, tile, program, element, event.passes if event else ())
        if event is None:
            return Origin(site, tile.op, [])
        whole = (len(event.programs), *tile.shape)
        at = (int((event.programs == program).argmax()), *(site.element or ()))
        return Origin(site, tile.op, [np.broadcast_to(each, whole)[at].item() for each in event.operands])


@decoded
def _is_control(op: Op) -> bool:
    """The interpreter itself takes shadows through these."""
    return op.has(*CONTROL, "waits") or (bool(op.regions) and not op.has("combines"))


def _takes_marks(frame: Frame, value: Value) -> bool:
    """Tokens take none, nor do views of memory, which old releases type as tensors."""
    return isinstance(frame[value], np.ndarray) or value.type.kind in ("pointer", "tensordesc")


def _reshaped(marks: Marks, shape: Sequence[int]) -> Marks:
    """A copy may drop or add leading axes of length 1."""
    if marks is None or marks.ndim == len(shape) + 1:
        return marks
    return marks.reshape(len(marks), *shape) if marks[0].size == np.prod(shape) else fitted(marks, shape)
