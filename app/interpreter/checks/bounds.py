"""Accesses outside their buffers, and asserts that fail."""

import re
from collections.abc import Sequence
from typing import Any

from app.interpreter.checks.marks import address_marks
from app.interpreter.checks.overflow import Overflows
from app.interpreter.checks.report import Report, location
from app.interpreter.checks.undefined import Undefined
from app.interpreter.errors import StopRun
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import SharedAccess
from app.interpreter.listener import Listener
from app.interpreter.memory import Access
from app.interpreter.values import Held
from parsers.mlir import Op
from parsers.mlir.syntax import STRING_PATTERN

VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}


class Bounds(Listener):
    def __init__(self, report: Report) -> None:
        self._report = report

    def access(self, frame: Frame, access: Access) -> None:
        for chosen in (access.outside, access.misaligned):
            if chosen is None:
                continue
            for name in (Overflows.name, Undefined.name):  # such an address is reported where it was made
                if (marks := address_marks(frame, access, name)) is not None:
                    chosen = chosen & (marks == 0)
            if chosen.any():
                self._report.add_now(
                    "out-of-bounds", frame, access.op, chosen, lambda at: _describe(frame, access, at)
                )

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
        if access.cells.min() < 0:
            chosen = frame.full(access.cells < 0, access.cells.shape[1:])
            allocation = access.allocation
            made_at = self._report.place(allocation.op)
            message = (
                f"This {VERBS[access.kind]} outside the {allocation.nbytes:,} bytes of {allocation.space} "
                f"reserved at {made_at}. Check the index of the view."
            )
            self._report.add_now("out-of-bounds", frame, access.op, chosen, lambda at: {"message": message})


def _describe(frame: Frame, access: Access, at: tuple[int, ...]) -> dict[str, Any]:
    address, size, verb = int(access.addresses[at]), access.size, VERBS[access.kind]
    found = frame.memory.locate(address)
    if found is None:
        return {"message": f"This {verb} the address {address % 2**64:#x}, which is in no buffer."}
    buffer = found[0]
    first, length = address - buffer.start, len(buffer.bytes)
    span = f"byte {first:,}" if size == 1 else f"bytes {first:,} to {first + size - 1:,}"
    if first < 0:
        message = (
            f"This {verb} {-first:,} bytes before the start of {buffer.name}, at element {first // size:,}."
        )
    elif first + size > length:
        message = (
            f"This {verb} {span} of {buffer.name}, which has {length:,} bytes: "
            f"element {first // size:,}, where there are {length // size:,}."
        )
    else:
        message = f"This {verb} {span} of {buffer.name}, which are not aligned to {size} bytes."
        return {"message": f"{message} Check the offset from before the cast.", **location(frame, address)}
    return {"message": f"{message} {_advice(access)}", **location(frame, address)}


def _advice(access: Access) -> str:
    op = access.op
    if op.has("tile_copy"):
        return "Check the descriptor's shape and strides."
    pointer = op.operand("pointer")
    if pointer and pointer.type.pointee and pointer.type.pointee.shape:
        return "Check boundary_check, and the block pointer's shape and strides."
    return "Check the offset, and the mask." if op.operand("mask") else "Check the offset, or add a mask."


class Asserts(Listener):
    def __init__(self, report: Report) -> None:
        self._report = report

    def wants(self, op: Op) -> bool:
        return op.kind in ("tt.assert", "llvm.intr.assume")

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        if operands[0].all():
            return
        failed = frame.full(operands[0] == 0, op.operands[0].type)
        if op.kind == "tt.assert":
            text = re.search(STRING_PATTERN, op.attributes.get("message", op.syntax))
            said = f": {text[0]}" if text and len(text[0]) > 2 else ""
            message = f"The assert failed{said}. The run ends here, as it does on a GPU."
        else:
            message = "The condition of tl.assume is false, so the compiled code may do anything."
        self._report.add_now("assert", frame, op, failed, lambda at: {"message": message})
        if op.kind == "tt.assert":
            raise StopRun
