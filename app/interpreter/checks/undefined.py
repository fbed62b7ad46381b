"""Undefined values: from masks, false hints, division by zero, long shifts and unwritten shared memory."""

from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from app.core.kernel import Kernel
from app.interpreter.checks.alignment import Vectors
from app.interpreter.checks.marks import Marker, Origin, active, address_marks, cells_of, for_each_cell
from app.interpreter.checks.records import ProblemKind, Site
from app.interpreter.checks.report import Report
from app.interpreter.checks.transfer import Marks, fitted, greatest
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import Allocation, SharedAccess
from app.interpreter.memory import Access
from app.interpreter.numbers import unsigned
from app.interpreter.ops.integers import SHIFTS
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.documents import Stack
from parsers.mlir import Op, Value
from parsers.mlir.regions import control_values


@decoded
def _pads_with_nothing(op: Op) -> bool:
    """The hardware pads a descriptor's tile."""
    return not (op.has("tile_copy") or op.operand("other") or "padding" in op.attributes)


def _bare_loads(kernel: Kernel) -> set[Stack]:
    """The places in the Python where no load has an `other`."""
    loads = [op for op in kernel.mlir("ttir").kernel_ops if op.has("reads")] if kernel.has("ttir") else []
    return {op.stack for op in loads if op.stack} - {op.stack for op in loads if not _pads_with_nothing(op)}


@decoded
def _only_chooses(op: Op) -> bool:
    """A branch that does nothing but give values is a select."""
    acts = (each.has("writes", "call", "local_store", "copy", "tile_copy", "tcgen05") for each in op.walk())
    return op.kind == "scf.if" and not any(acts)


@decoded
def _steering(op: Op) -> list[Value]:
    return [] if _only_chooses(op) else control_values(op)


@decoded
def _longest_shift(op: Op) -> int:
    """Half of a rotation by 0 shifts by the whole width, which compilers know and keep right."""
    shifted = op.results[0]
    partners = (each.producer for use in shifted.uses for each in use.operands)
    is_left = op.kind == "arith.shli"
    rotates = any(
        each and each.kind in SHIFTS and (each.kind == "arith.shli") != is_left for each in partners
    )
    return (shifted.type.bits or 64) - (not rotates)


class Undefined(Marker):
    """Only keeps the shadow, which is not zero in the elements that are undefined."""

    name = "undefined"

    def __init__(self, kernel: Kernel | None = None) -> None:
        super().__init__()
        self._kernel = kernel
        # The size of an allocation's elements, and which are written. None once all are.
        self._written: WeakKeyDictionary[Allocation, tuple[int, Array | None]] = WeakKeyDictionary()

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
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
        elif access.kind == "load" and access.value and (fresh := ~written[cells_of(frame, access)]).any():
            marks = self.mark(frame, access.op, fresh.shape[1:], fresh)
            self._read[access.value] = greatest([marks, self._read.get(access.value)])

    def access(self, frame: Frame, access: Access) -> None:
        op = access.op
        if access.kind == "store":
            return
        if access.mask is not None and self._leaves_undefined(op):
            self.copied = self.mark(frame, op, access.mask.shape[1:], ~_compact(access.mask))
        if op.has("copy") and (mask := op.operand("mask")):
            self.copied = greatest([self.copied, self.of(frame, mask)])

    def _leaves_undefined(self, op: Op) -> bool:
        """From AMD's buffer ops Triton drops an `other` of zero, so only the TTIR tells."""
        if not _pads_with_nothing(op) or not op.operand("offsets"):
            return _pads_with_nothing(op)
        kernel = self._kernel
        return kernel is not None and op.stack in kernel.memo("bare loads", lambda: _bare_loads(kernel))

    def made(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> list[Marks]:
        if op.has("divide") and not operands[1].all():
            return [self.mark(frame, op, op.results[0].type.shape, operands[1] == 0, operands)]
        if op.kind in SHIFTS and (too_far := unsigned(operands[1]) > _longest_shift(op)).any():
            return [self.mark(frame, op, op.results[0].type.shape, too_far, operands)]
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

    def __init__(self, report: Report, vectors: Vectors) -> None:
        super().__init__(report.kernel)
        self._report, self._vectors = report, vectors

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
        if access.kind == "load" and (wrong := self._vectors.misplaced(access)) is not None:
            self.copied = greatest([self.copied, self.mark(frame, op, wrong.shape[1:], wrong, [wrong])])

    def _reached(self, frame: Frame, op: Op, marks: Marks, harm: str, addresses: Array | None = None) -> None:
        self.arrived(self._report, frame, op, marks, addresses, partial(_explain, self._vectors, harm))

    def kind_of(self, origin: Op) -> ProblemKind:
        return "division-by-zero" if origin.has("divide") else "undefined-value"


def _explain(vectors: Vectors, harm: str, origin: Origin, use: Site, buffer: str | None) -> str:
    op, effect = origin.op, f"{f'reaches {buffer}' if buffer else harm} at {use.place}"
    if op.has("divide"):
        dividend = f"{origin.operands[0]:,}" if origin.operands else "an integer"
        return (
            f"This divides {dividend} by zero, and the result {effect}. "
            "A GPU does not trap, but gives an arbitrary number. Guard the divisor, or mask the element."
        )
    if op.kind in SHIFTS:
        bits, count = op.results[0].type.bits, f"{origin.operands[1]:,}" if origin.operands else "too much"
        return (
            f"This shifts a {bits}-bit integer by {count}, which is undefined, and the result {effect}. "
            f"Keep the count from 0 to {(bits or 64) - 1}, or use a wider type."
        )
    if origin.operands:  # of a load's marks, only those of misplaced elements keep any
        blame = vectors.blame(op)
        return f"A GPU loads this element by the address and mask of another, and it {effect}. {blame}"
    if not op.has("reads"):
        return f"This reads shared or tensor memory that nothing has written, and the value {effect}."
    remedy = "drop those elements with tl.where"
    if not op.has("atomic"):
        remedy = f"pass `other` (`padding_option` for a block pointer), or {remedy}"
    caution = " Multiplying by 0 is not enough, as it may be a NaN." * bool(
        op.result and op.result.type.is_float
    )
    return f"What this masks off is undefined, and such a value {effect}. To mend it, {remedy}.{caution}"
