"""Values that are not defined: those that a mask left out, quotients by zero, and unwritten shared memory."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from app.interpreter.checks.marks import Marker, active, address_marks, cells_of, for_each_cell
from app.interpreter.checks.records import ProblemKind, Site
from app.interpreter.checks.report import Report, Tile, location
from app.interpreter.checks.transfer import Marks, fitted, greatest
from app.interpreter.frame import Frame
from app.interpreter.memory import Access
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value
from parsers.mlir.regions import control_values


@decoded
def _pads_with_nothing(op: Op) -> bool:
    """The hardware pads a descriptor's tile. For AMD's buffer ops, Triton drops an `other` of zero."""
    is_padded = op.has("tile_copy") or op.operand("offsets") or op.operand("other")
    return not (is_padded or "padding" in op.attributes)


@decoded
def _only_chooses(op: Op) -> bool:
    """A branch that does nothing but give values is a select."""
    acts = ("writes", "call", "local_store", "copy", "tile_copy")
    return op.kind == "scf.if" and not any(each.has(*acts) for each in op.walk())  # type: ignore[arg-type]


@decoded
def _steering(op: Op) -> list[Value]:
    return [] if _only_chooses(op) else control_values(op)


class Undefined(Marker):
    """Only keeps the shadow, which is not zero in the elements that are undefined."""

    name = "undefined"

    def __init__(self) -> None:
        super().__init__()
        # The size of an allocation's elements, and which are written. None once all are.
        self._written: WeakKeyDictionary[Any, tuple[int, Array | None]] = WeakKeyDictionary()

    def shared_access(self, frame: Frame, access: Any) -> None:
        super().shared_access(frame, access)
        if access.allocation not in self._written:
            self._written[access.allocation] = access.size, for_each_cell(frame, access, bool)
        size, written = self._written[access.allocation]
        if written is None:
            return
        written[:, -1] = True
        if access.kind == "store" and size == access.size:
            written[cells_of(frame, access)] = True
        if size != access.size or written.all():
            self._written[access.allocation] = size, None
        elif access.kind == "load" and (fresh := ~written[cells_of(frame, access)]).any():
            marks = self.mark(frame, access.op, fresh.shape[1:], fresh)
            self._read[access.value] = greatest([marks, self._read.get(access.value)])

    def access(self, frame: Frame, access: Access) -> None:
        op = access.op
        if access.kind == "store":
            return
        if access.mask is not None and _pads_with_nothing(op):
            self.copied = self.mark(frame, op, access.mask.shape[1:], ~_compact(access.mask))
        if op.has("copy") and (mask := op.operand("mask")):
            self.copied = greatest([self.copied, self.of(frame, mask)])

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        if op.has("divide") and not operands[1].all():
            return [self.mark(frame, op, op.results[0].type.shape, operands[1] == 0, operands)]
        return [self.copied] if self.copied is not None else []

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        super().after_op(frame, op, operands, results)
        if op.regions and _only_chooses(op) and (doubt := self.of(frame, op.operands[0])) is not None:
            shapes = (value.type.shape if value.type.kind == "tensor" else () for value in op.results)
            self._give(frame, op, [fitted(doubt, shape) for shape in shapes])


def _compact(array: Array) -> Array:
    """Without the repeats of a broadcast."""
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


class UndefinedUses(Undefined):
    """Reports those that reach memory, an address, a store's mask or a branch."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        for value in _steering(op):
            if (marks := self.of(frame, value)) is not None:
                self._reached(frame, op, frame.full(marks, ()), "decides a branch or a loop's bounds")

    def access(self, frame: Frame, access: Access) -> None:
        op = access.op
        if frame.run.shadowed:
            addresses = active(frame, access, address_marks(frame, access, self.name))
            self._reached(frame, op, addresses, "is part of an address")
            if access.kind != "load":
                self._reached(frame, op, self.stored(frame, access), "reaches memory", access.addresses)
                if (mask := self.of(frame, op.operand("mask"))) is not None:
                    self._reached(frame, op, frame.full(mask, access.addresses.shape[1:]), "decides a mask")
        super().access(frame, access)

    def _reached(self, frame: Frame, op: Op, marks: Marks, harm: str, addresses: Array | None = None) -> None:
        if marks is None:
            return
        for tile, count, at in self.by_origin(marks):

            def describe(at: tuple[int, ...] = at) -> tuple[Site, dict[str, Any]]:
                origin = self.origin(self._report, frame, marks[at], at[0])
                use = self._report.site_now(frame, Tile(op, frame.calls, marks.shape[1:]), at)
                fields = {} if addresses is None else location(frame, addresses[at])
                effect = f"reaches {fields['buffer']}" if fields else harm
                message = _message(origin.op, origin.operands, f"{effect} at {use.place}")
                return origin.site, {"message": message, "other": use, **fields}

            kind: ProblemKind = "division-by-zero" if tile.op.has("divide") else "undefined-value"
            self._report.add(kind, tile, count, describe)


def _message(op: Op, operands: Sequence[Any], effect: str) -> str:
    if op.has("divide"):
        dividend = f"{operands[0]:,}" if operands else "an integer"
        return (
            f"This divides {dividend} by zero, and the result {effect}. "
            "A GPU does not trap, but gives an arbitrary number. Guard the divisor, or mask the element."
        )
    if not op.has("reads"):
        return f"This reads memory that nothing has written, and the value {effect}."
    if op.has("atomic"):
        return f"An atomic gives no value where its mask is false, and such a value {effect}. Use tl.where."
    argument = "other" if op.operand("mask") else "padding_option"
    return (
        f"This load has no `{argument}`, so what it masks off is undefined, and such a value {effect}. "
        f"Give it `{argument}` (for a block pointer, `padding_option`), or drop those elements with tl.where."
        if argument == "other"
        else f"This load has no `padding_option`, so what lies past the boundary is undefined, and {effect}."
    )
