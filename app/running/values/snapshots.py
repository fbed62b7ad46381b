"""One program's copy of one value, and its elements as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from app.evaluation.addresses.windows import element_bytes
from app.interpreter import Access, Frame
from app.interpreter.checks import Undefined
from app.interpreter.checks.marks import cells_of
from app.interpreter.gpu.shared import SharedAccess, View
from app.interpreter.gpu.windows import Window
from app.interpreter.memory import Memory
from app.interpreter.values import Array, take
from app.running.values.records import Tensor
from parsers.mlir import Type, Value

_OVERHEAD_BYTES = 1024
_REACH = 1 << 46  # an address this near to a buffer was made from it


@dataclass
class Snapshot:
    type: Type
    array: Array | None = None
    description: str | None = None  # in place of an array
    # For pointers: the index of each one's buffer among these names, or -1. The array is then bytes from it.
    buffer_names: Sequence[str] = ()
    buffers: Array | None = None
    flags: dict[Literal["masked", "undefined", "outside"], Array] = field(default_factory=dict)

    @property
    def weight(self) -> int:
        return _OVERHEAD_BYTES + (0 if self.array is None else self.array.nbytes + 2 * self.array.size)

    @property
    def has_nan(self) -> bool:
        if self.array is None or not self.type.is_float:
            return False
        return bool((np.isnan(self.array) & self.meaningful).any())

    @property
    def meaningful(self) -> Array:
        return ~(self.flag("masked") | self.flag("undefined"))

    def flag(self, name: Literal["masked", "undefined", "outside"]) -> Array:
        return self.flags.get(name, np.zeros(self.type.shape, bool))

    def note_access(self, access: Access, row: int, *, is_result: bool) -> None:
        """For a value that an access takes or gives, element by element."""
        if self.array is None or access.addresses.shape[1:] != self.array.shape:
            return
        if access.mask is not None:
            self.flags["masked"] = ~access.mask[row]
        if access.outside is not None:
            self.flags["outside"] = access.outside[row].copy()
        for unread in (access.outside, access.misaligned) if is_result else ():
            if unread is not None:
                self.flags["undefined"] = self.flag("undefined") | unread[row]


class Unknowns(Undefined):
    def in_view(self, frame: Frame, view: View) -> Array:
        """Which elements of a buffer were never written, or were given something undefined."""
        size = view.dtype.itemsize
        cells = cells_of(
            frame, SharedAccess(view.allocation.op, "load", view.allocation, view.cells, size, None)
        )
        written_size, written = self._written.get(view.allocation, (0, None))
        unknown: Array = (view.cells < 0) | (written_size == 0)
        if written is not None and written_size == size:
            unknown = unknown | ~written[cells]
        marks = self._shared.get(view.allocation, {}).get(size)
        return unknown if marks is None else unknown | (marks[cells] != 0)


def snapshot_of(frame: Frame, value: Value, row: int, undefined: Unknowns) -> Snapshot:
    held, snapshot = frame[value], Snapshot(value.type, description=_in_words(frame, value, row))
    if snapshot.description:
        return snapshot
    is_view = isinstance(held, View)
    unknown = undefined.in_view(frame, held) if is_view else undefined.of(frame, value)
    held = held.contents(frame) if is_view else held
    snapshot.array = np.array(frame.full(held, value.type)[row])
    if unknown is not None:
        snapshot.flags["undefined"] = np.array(frame.full(unknown, value.type)[row], bool)
    if value.type.pointee:
        _locate(snapshot, snapshot.array, frame.memory)
    return snapshot


def _in_words(frame: Frame, value: Value, row: int) -> str | None:
    """For a value that has no elements to show."""
    held = frame[value]
    if isinstance(held, Window):
        return _described(take(held, np.array([row])), frame.memory, value.type)
    if value.type.kind == "tensordesc":
        return "The address of a tensor map that the kernel made. The TTIR shows its shape and strides."
    if isinstance(held, View):  # barrier objects keep their state beside their allocation
        return (
            "Barrier objects, whose bits are the hardware's own."
            if held.allocation in frame.batch.state
            else None
        )
    return None if isinstance(held, np.ndarray) else "It holds no numbers."


def _described(window: Window, memory: Memory, shaped: Type) -> str:
    """A block pointer or a descriptor, with all in elements."""
    size, address = element_bytes(shaped), int(window.base[0])
    buffer, offset = memory.locate(address) or (None, address)
    parts = {
        "base": _pointer(buffer.name if buffer else None, offset, size),
        "shape": [int(each[0]) for each in window.shape],
        "strides": [int(each[0]) // size for each in window.strides],
        "offsets": [int(each[0]) for each in window.start],
    }
    return "\n".join(f"{name} = {part}" for name, part in parts.items())


def _locate(snapshot: Snapshot, addresses: Array, memory: Memory) -> None:
    snapshot.buffer_names = [each.name for each in memory.buffers]
    snapshot.buffers = np.full(addresses.shape, -1, np.int16)
    inside = np.zeros(addresses.shape, bool)
    for index, buffer in enumerate(memory.buffers):
        own = (np.abs(addresses - buffer.address) < _REACH) & (snapshot.buffers < 0)
        inside |= own & (addresses >= buffer.start) & (addresses <= buffer.end - _stride(snapshot.type))
        snapshot.buffers[own] = index
        addresses[own] -= buffer.address
    snapshot.flags["outside"] = ~inside


def _stride(pointer: Type) -> int:
    return max(1, ((pointer.pointee and pointer.pointee.bits) or 0) // 8)


def tensor_of(snapshot: Snapshot) -> Tensor | None:
    if snapshot.array is None:
        return None
    numbers, meaningful = snapshot.array.ravel(), snapshot.meaningful.ravel()
    kind: Literal["float", "int", "bool", "pointer"]
    if snapshot.buffers is not None:
        pairs = zip(snapshot.buffers.ravel().tolist(), numbers.tolist(), strict=True)
        names, stride = [*snapshot.buffer_names, None], _stride(snapshot.type)
        kind, texts = "pointer", [_pointer(names[buffer], offset, stride) for buffer, offset in pairs]
    elif snapshot.type.is_float:
        # The shortest digits that name an f16 can be far from it: 65504 would read 65500.
        numbers = numbers if numbers.dtype == np.float64 else numbers.astype(np.float32)
        kind, texts = "float", numbers.astype(str).tolist()
    elif numbers.dtype == bool:
        kind, texts = "bool", np.where(numbers, "true", "false").tolist()
    else:
        kind, texts = "int", [str(each) for each in numbers.tolist()]
    undefined = np.flatnonzero(snapshot.flag("undefined")).tolist()
    for index in undefined:
        texts[index] = "?"
    plain = np.flatnonzero(meaningful & np.isfinite(numbers))
    return Tensor(
        kind=kind,
        shape=snapshot.array.shape,
        bits=snapshot.type.bits or 0,
        elements=texts,
        minimum=texts[plain[numbers[plain].argmin()]] if len(plain) else None,
        maximum=texts[plain[numbers[plain].argmax()]] if len(plain) else None,
        nan=np.flatnonzero(meaningful & np.isnan(numbers)).tolist(),
        infinite=np.flatnonzero(meaningful & np.isinf(numbers)).tolist(),
        masked=np.flatnonzero(snapshot.flag("masked")).tolist(),
        undefined=undefined,
        outside=np.flatnonzero(snapshot.flag("outside") & ~snapshot.flag("masked")).tolist(),
    )


def _pointer(buffer: str | None, offset: int, stride: int) -> str:
    if buffer is None:
        return hex(offset % 2**64)
    return f"{buffer}{offset / stride if offset % stride else offset // stride:+}"
