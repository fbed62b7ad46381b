"""Promises about addresses that the hardware relies on: hints that widen an access, and TMA's alignment."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from app.analysis.accesses import accesses_by_op, laid_out
from app.evaluation.addresses.windows import tensor_map_parts, window_parts
from app.evaluation.axes.flow import HINTS
from app.interpreter.checks.report import Report, location
from app.interpreter.frame import Frame
from app.interpreter.gpu.windows import window_of
from app.interpreter.listener import Listener
from app.interpreter.memory import Access
from app.interpreter.values import Array, Held
from app.layouts.values import layout_of
from parsers.mlir import Op, Value

_TMA_BYTES = 16


def _is_excused(report: Report, promise: Op, values: Iterable[Value]) -> bool:
    """A promise that only proposed values break is one that real launches may keep."""
    flow, entry = report.flow, report.kernel.mlir(report.stage).entry
    made_from = flow.ancestry(values)
    read = flow.ancestry(site.pointer for op, site in flow.sites.items() if op.result in made_from)
    proposed = (entry.arguments[at] for at in report.proposed) if entry else ()
    if not any(each in read or (each in made_from and not each.type.pointee) for each in proposed):
        return False
    report.remarks[promise] = (
        f"The proposed values are not aligned as {report.place(promise)} needs. Give real ones to check that."
    )
    return True


class Vector(NamedTuple):
    """Neighbours that one instruction moves, with the address and the mask of the first."""

    axis: int  # in the arrays of an access
    length: int
    hints: list[Op]  # the last is the nearest

    def firsts(self, array: Array) -> Array:
        """For each element, the first of its vector."""
        return array.take(np.arange(array.shape[self.axis]) // self.length * self.length, self.axis)

    def places(self, array: Array) -> Array:
        """For each element, its place in its vector."""
        places = np.arange(array.shape[self.axis]) % self.length
        return places.reshape(-1, *[1] * (array.ndim - 1 - self.axis))


class Vectors(Listener):
    """Many hints are false where it does not matter, so only the accesses that they widen are checked."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._vector = cache(self._find_vector)
        self._is_excused = cache(self._find_excuse)

    def _find_vector(self, op: Op) -> Vector | None:
        """A hint on an argument is not counted, as the launch plan keeps those."""
        kernel, flow = self._report.kernel, self._report.flow
        site = flow.sites.get(op)
        if self._report.stage != "ttgir" or site is None or site.form != "pointers" or not site.shape:
            return None
        owners = {value.owner for value in flow.ancestry(site.inputs) if value.owner}
        hints = [each for each in owners if any(name.startswith(HINTS) for name in each.attributes)]
        access = accesses_by_op(kernel).get(op) if hints and site.kind != "atomic" else None
        length = (access.width_bits or 0) // (8 * site.element_bytes) if access and not access.unknown else 0
        if length < 2:
            return None
        axis = layout_of(kernel, laid_out(site).type).linear.fastest_dim
        return Vector(axis + 1, length, sorted(hints, key=lambda each: each.position))

    def _find_excuse(self, op: Op) -> bool:
        hints = vector.hints if (vector := self._vector(op)) else []
        return _is_excused(self._report, hints[-1], (value for each in hints for value in each.results))

    def misplaced(self, access: Access) -> Array | None:
        """The elements that their vector takes elsewhere, or masks otherwise. None if there are none."""
        if (vector := self._vector(access.op)) is None:
            return None
        addresses, mask = access.addresses, access.mask
        wrong = addresses != vector.firsts(addresses) + vector.places(addresses) * access.size
        if mask is not None:
            wrong = wrong & mask | (mask != vector.firsts(mask))
        return wrong if wrong.any() and not self._is_excused(access.op) else None

    def blame(self, op: Op) -> str:
        vector = self._vector(op)
        assert vector is not None
        return (
            f"The compiler moves {vector.length} elements at once here, trusting a hint that is false. "
            "Check tl.multiple_of, tl.max_contiguous or tl.max_constancy "
            f"at {self._report.place(vector.hints[-1])}."
        )

    def access(self, frame: Frame, access: Access) -> None:
        """A load of the wrong elements is left to `UndefinedUses`, as they may be dropped."""
        if (vector := self._vector(access.op)) is None:
            return
        addresses, size = access.addresses, vector.length * access.size
        faulting = (vector.places(addresses) == 0) & (addresses % size != 0)
        faulting &= True if access.mask is None else access.mask
        if faulting.any() and not frame.run.target.is_amd and not self._is_excused(access.op):
            self._add(
                frame, access, faulting, f"This address is not aligned to {size} bytes, so a GPU faults."
            )
        elif access.kind == "store" and (wrong := self.misplaced(access)) is not None:
            self._add(frame, access, wrong, "A GPU stores this element by the address and mask of another.")

    def _add(self, frame: Frame, access: Access, chosen: Array, harm: str) -> None:
        def fields(at: tuple[int, ...]) -> dict[str, Any]:
            return {"message": f"{harm} {self.blame(access.op)}", **location(frame, access.addresses[at])}

        self._report.add_now("out-of-bounds", frame, access.op, chosen, fields)


class Descriptors(Listener):
    """Those that a kernel makes. The host's are checked when they are made."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def wants(self, op: Op) -> bool:
        return op.kind in ("tt.make_tensor_descriptor", "ttng.tensormap_create")

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        parts = window_parts(op.result) if op.result else tensor_map_parts(op)
        if parts is None or frame.run.target.is_amd:
            return
        window = window_of(parts, parts.base.type, frame)
        self._check(frame, op, "base", parts.base, window.base * (window.shape[0] > 0))
        for axis, length in enumerate(window.shape[:-1]):
            stride = window.strides[axis] * (length > 1)
            self._check(frame, op, f"stride along axis {axis}", parts.strides[axis], stride)

    def _check(self, frame: Frame, op: Op, what: str, value: Value, amounts: Array) -> None:
        def fields(at: tuple[int, ...]) -> dict[str, Any]:
            amount = int(frame.full(amounts, ())[at])
            found = frame.memory.locate(amount)
            said = f"{found[1]:,} bytes into {found[0].name}" if found else f"{amount:,} bytes"
            message = f"This descriptor's {what} is {said}, and TMA needs a multiple of {_TMA_BYTES}."
            return {"message": f"{message} Pad the rows, or use pointers.", **location(frame, amount)}

        if (stray := amounts % _TMA_BYTES != 0).any() and not _is_excused(self._report, op, [value]):
            self._report.add_now("out-of-bounds", frame, op, frame.full(stray, ()), fields)
