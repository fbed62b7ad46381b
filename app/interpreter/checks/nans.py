"""The first op that made a NaN from inputs that had none, of those NaNs that are not dropped."""

from collections.abc import Sequence

import numpy as np

from app.interpreter.checks.marks import Marker, Origin
from app.interpreter.checks.records import FirstNan
from app.interpreter.checks.report import Report, first_true, location
from app.interpreter.checks.transfer import Marks, carry, dot, greatest
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import SharedAccess
from app.interpreter.memory import Access
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value

_SIGNS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"}


@decoded
def _may_make_one(op: Op) -> bool:
    computes = op.has("fadd", "fsub", "fmul", "fdiv", "fma", "root", "library", "assembly", "dot", "combines")
    return computes and any(value.type.is_float for value in op.results)


class Nans(Marker):
    name = "nan"

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report
        self._earliest = 0
        self._in_sums: Marks = None  # the NaNs that the running dot found in tensor memory

    def drops(self, op: Op) -> bool:
        """A comparison's answer for a NaN is defined, and is how a kernel guards against one."""
        return op.row.gives == "compared"

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        if not _may_make_one(op):
            return []
        nans = [_nans(frame, value) for value in op.results]
        if all(each is None for each in nans):
            return []
        before = [_nans(frame, value) for value in op.operands]
        had_some = any(each is not None for each in before)
        handed_on = carry(frame, op, operands, before) if had_some else [None] * len(nans)
        return [self._mark_new(frame, op, *each) for each in zip(op.results, nans, handed_on, strict=True)]

    def _mark_new(self, frame: Frame, op: Op, value: Value, nans: Marks, handed_on: Marks) -> Marks:
        new = nans if nans is None or handed_on is None else nans & (handed_on == 0)
        if new is None or not new.any():
            return None
        operands = [frame[each] for each in op.operands] if op.has("elementwise") else ()
        return self.mark(frame, op, value.type.shape, new, operands)

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
        if access.op.has("dot") and access.value and access.value is access.op.operand("c"):
            self._in_sums = _nans(frame, access.value)
        super().shared_access(frame, access)

    def shared_marks(self, frame: Frame, access: SharedAccess) -> Marks:
        """A dot into tensor memory has no result, and has already written over its sums."""
        op, marks = access.op, super().shared_marks(frame, access)
        sums, in_sums, self._in_sums = op.operand("c") if op.has("dot") else None, self._in_sums, None
        if sums is None or (nans := _nans(frame, sums)) is None:
            return marks
        before = [in_sums if value is sums else _nans(frame, value) for value in op.operands]
        return greatest([marks, self._mark_new(frame, op, sums, nans, dot(frame, op, (), before))])

    def access(self, frame: Frame, access: Access) -> None:
        marks = self.stored(frame, access) if access.kind != "load" else None
        if marks is None or marks.max() <= self._earliest:
            return
        at = first_true(marks)
        self._earliest = marks[at]
        origin = self.origin(self._report, frame, marks[at], at[0])
        buffer = location(frame, access.addresses[at]).get("buffer", "memory")
        message = f"{_cause(origin)}, which reaches {buffer} at {self._report.place(access.op)}."
        self._report.first_nan = FirstNan(message=message, **dict(origin.site))


def _nans(frame: Frame, value: Value) -> Array | None:
    """None where there are none."""
    if not value.type.is_float:
        return None
    held = frame[value]
    found: Array = np.isnan(held if isinstance(held, np.ndarray) else held.contents(frame))
    return found if found.any() else None


def _cause(origin: Origin) -> str:
    op, numbers = origin.op, [f"{float(each):g}" for each in origin.operands]
    if not numbers:
        what = "dot" if op.has("dot") else op.kind.rpartition(".")[2]
        return f"From inputs that have none, this {what} makes a NaN"
    if sign := _SIGNS.get(op.row.work):
        return f"{numbers[0]} {sign} {numbers[1]} makes a NaN"
    name = op.attributes.get("symbol", op.name.rpartition(".")[2]).strip('"').removeprefix("__nv_")
    return f"{name}({', '.join(numbers)}) makes a NaN"
