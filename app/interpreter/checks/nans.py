"""The first op that made a NaN from inputs that had none, of those NaNs that are not dropped."""

from collections.abc import Sequence

import numpy as np

from app.interpreter.checks.marks import Marker, Origin
from app.interpreter.checks.records import FirstNan
from app.interpreter.checks.report import Report, first_true, location
from app.interpreter.checks.transfer import Marks, carry
from app.interpreter.frame import Frame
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

    def drops(self, op: Op) -> bool:
        """A comparison's answer for a NaN is defined, and is how a kernel guards against one."""
        return op.row.gives == "compared"

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        if not _may_make_one(op):
            return []
        nans = [_nans(frame, *pair) for pair in zip(op.results, results, strict=True)]
        if all(each is None for each in nans):
            return []
        before = [_nans(frame, *pair) for pair in zip(op.operands, operands, strict=True)]
        handed_on = carry(frame, op, operands, before) if any(each is not None for each in before) else []
        shown = operands if op.has("elementwise") else ()
        marks: list[Marks] = []
        for at, (value, new) in enumerate(zip(op.results, nans, strict=True)):
            if new is not None and handed_on and (old := handed_on[at]) is not None:
                new = new & (old == 0)
            is_made = new is not None and new.any()
            marks.append(self.mark(frame, op, value.type.shape, new, shown) if is_made else None)  # type: ignore[arg-type]
        return marks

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


def _nans(frame: Frame, value: Value, held: Held) -> Array | None:
    """None where there are none."""
    if not value.type.is_float or held is None:
        return None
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
