"""Integer arithmetic that wrapped on its way to an address."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from app.interpreter.checks.marks import Marker, Origin, active, address_marks
from app.interpreter.checks.records import ProblemKind, Site
from app.interpreter.checks.report import Report
from app.interpreter.checks.transfer import Marks, greatest
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import SharedAccess
from app.interpreter.memory import Access
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Block, Op, Value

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

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
        """What has been in memory is data."""

    def enter_block(self, frame: Frame, block: Block) -> None:
        loop = block.arguments[0].owner if self._made and block.arguments else None
        if loop and loop.kind == "scf.for":
            marks = greatest(self.of(frame, value) for value in loop.operands_as("lower", "step"))
            if marks is not None:
                frame.set_shadow(block.arguments[0], self.name, marks)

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
        self.arrived(self._report, frame, access.op, marks, access.addresses, _explain)

    def kind_of(self, origin: Op) -> ProblemKind:
        return "overflow"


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


def _explain(origin: Origin, use: Site, buffer: str | None) -> str:
    op, numbers = origin.op, [f"{each:,}" for each in origin.operands]
    bits, effect = op.results[0].type.bits, f"is part of an address at {use.place}"
    if op.kind not in _ARITHMETIC:
        return (
            f"{numbers[0] if numbers else 'A number'} is cut to {bits} bits here, and what is left {effect}."
        )
    formula = f" {_ARITHMETIC[op.kind][0]} ".join(numbers) or "This arithmetic"
    advice = " Cast an operand with .to(tl.int64) first." if bits != 64 else ""
    return f"{formula} overflows {bits} bits, and the wrapped result {effect}.{advice}"
