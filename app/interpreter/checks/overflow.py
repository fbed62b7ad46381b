"""Integer arithmetic that wrapped on its way to an address."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from app.interpreter.checks.marks import Marker, active, address_marks
from app.interpreter.checks.records import Site
from app.interpreter.checks.report import Report, Tile, location
from app.interpreter.checks.transfer import Marks
from app.interpreter.frame import Frame
from app.interpreter.memory import Access
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value

# Each with its sign in Python, and what it gives in a type that is wide enough.
_ARITHMETIC: dict[str, tuple[str, Any]] = {
    "arith.addi": ("+", np.add),
    "arith.subi": ("-", np.subtract),
    "arith.muli": ("*", np.multiply),
    "arith.shli": ("<<", lambda a, b: a * 2.0**b),
}
_KEEP_MAGNITUDE = {*_ARITHMETIC, "arith.divsi", "arith.floordivsi", "arith.ceildivsi", "arith.extsi"}


@decoded
def _on_purpose(op: Op) -> bool:
    """Whether it makes a wrapped number into one that may be meant, as a hash's mask, shift or clamp does."""
    if op.kind in _KEEP_MAGNITUDE or op.has("select", "offset", "none", "moves", "collective"):
        return False
    result = op.results[0].type
    if op.has("resize"):  # to a byte or a half, or from one as unsigned
        return min(result.bits or 0, op.operands[0].type.bits or 0) < 32
    return result.kind not in ("pointer", "tensordesc") and result.scalar.kind != "pointer"


class Overflows(Marker):
    name = "overflow"

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    @cached_property
    def _in_addresses(self) -> set[Value]:
        flow = self._report.flow
        return flow.ancestry(value for site in flow.sites.values() for value in (site.pointer, *site.indices))

    def wants(self, op: Op) -> bool:
        return not self._in_addresses.isdisjoint(op.results) and not op.has("reads")

    def shared_access(self, frame: Frame, access: Any) -> None:
        """What has been in memory is data."""

    def drops(self, op: Op) -> bool:
        return _on_purpose(op)

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        super().after_op(frame, op, operands, results)
        if op.kind == "arith.extui" and (marks := self.of(frame, op.results[0])) is not None:
            # It only passed the limit of a signed integer.
            frame.set_shadow(op.results[0], self.name, marks * (operands[0] >= 0))

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        result = op.results[0]
        wrapped = _wrapped(op, operands, results[0])
        earlier = [self.of(frame, value) for value in op.operands] if op.has("add") else []
        if (marks := self.of(frame, result)) is not None and earlier:
            # A sum may wrap back, and the difference of two wrapped numbers is right.
            undone = np.zeros((), bool) if wrapped is None else wrapped
            if op.kind == "arith.subi" and earlier[0] is not None and earlier[1] is not None:
                undone = undone | (earlier[0] != 0) & (earlier[1] != 0)
            wrapped = None if wrapped is None else wrapped & (marks == 0)
            frame.set_shadow(result, self.name, marks * ~undone)
        return [] if wrapped is None else [self.mark(frame, op, result.type.shape, wrapped, operands)]

    def access(self, frame: Frame, access: Access) -> None:
        marks = active(frame, access, address_marks(frame, access, self.name)) if self._made else None
        if marks is None:
            return
        for tile, count, at in self.by_origin(marks):

            def describe(at: tuple[int, ...] = at) -> tuple[Site, dict[str, Any]]:
                origin = self.origin(self._report, frame, marks[at], at[0])
                use = self._report.site_now(frame, Tile(access.op, frame.calls, marks.shape[1:]), at)
                fields = location(frame, access.addresses[at])
                return origin.site, {
                    "message": _message(origin.op, origin.operands, use),
                    "other": use,
                    **fields,
                }

            self._report.add("overflow", tile, count, describe)


def _wrapped(op: Op, operands: Sequence[Array], result: Array) -> Array | None:
    """The elements whose exact value does not fit, if there are any."""
    if op.kind == "arith.trunci" and result.itemsize == 4:
        wrapped = operands[0] != result
    elif op.kind in _ARITHMETIC and result.dtype != bool:
        # An f64 is not exact, but a number that wrapped is off by at least the whole range.
        exact = _ARITHMETIC[op.kind][1](*(each.astype(np.float64) for each in operands))
        wrapped = np.abs(exact - result) > 2.0 ** (8 * result.itemsize - 1)
    else:
        return None
    return wrapped if wrapped.any() else None


def _message(op: Op, operands: Sequence[int], use: Site) -> str:
    bits = op.results[0].type.bits
    if op.kind not in _ARITHMETIC:
        number = f"{operands[0]:,}" if operands else "The number"
        return f"{number} does not fit the {bits} bits that it is cast to, and is part of an address at {use.place}."
    sum_ = f"{operands[0]:,} {_ARITHMETIC[op.kind][0]} {operands[1]:,}" if operands else "This arithmetic"
    advice = " Cast an operand with .to(tl.int64) first." if bits != 64 else ""
    return (
        f"{sum_} overflows {bits} bits, and the wrapped result is part of an address at {use.place}.{advice}"
    )
