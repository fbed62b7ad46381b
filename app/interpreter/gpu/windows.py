"""Block pointers and tensor descriptors: a base, a shape and strides, through which tiles are reached."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.evaluation.addresses.windows import WindowParts, element_bytes
from app.interpreter.frame import Frame
from app.interpreter.library.rounding import rounded
from app.interpreter.values import Array, Dtype, Held
from parsers.mlir import Op, Type, Value

_NO, _YES = np.zeros(1, bool), np.ones(1, bool)


@dataclass(frozen=True, slots=True)
class Window:
    """Each array has one number for each program."""

    base: Array
    shape: tuple[Array, ...]
    strides: tuple[Array, ...]  # in bytes
    start: tuple[Array, ...]
    pads_with_nan: Array = field(default_factory=_NO.copy)
    rounds_to_tf32: Array = field(default_factory=_NO.copy)
    enabled: Array = field(default_factory=_YES.copy)  # AMD's descriptors hold their predicate

    def tile(
        self, offsets: Sequence[Array], shape: Sequence[int], checked: Collection[int] | None = None
    ) -> "Tile":
        """An offset is a number, or for the first axis a tensor of rows. By default all axes are checked."""
        rank = len(self.shape)
        extents = [1] * (rank - len(shape)) + [*shape]  # a tile may leave out leading axes of length 1
        addresses, inside = _along(self.base, 0, rank), _along(_YES, 0, rank)
        offsets = [*offsets, *[np.zeros(1, int)] * (rank - len(offsets))]
        for axis, (extent, offset) in enumerate(zip(extents, offsets, strict=True)):
            steps = offset if offset.ndim > 1 else offset[:, None] + np.arange(extent)
            index = _along(self.start[axis][:, None] + steps, axis, rank)
            addresses = addresses + index * _along(self.strides[axis], 0, rank)
            if checked is None or axis in checked:
                inside = inside & (index >= 0) & (index < _along(self.shape[axis], 0, rank))
        added = tuple(range(1, 1 + rank - len(shape)))
        return Tile(self, addresses.squeeze(added), inside.squeeze(added), tuple(shape))


@dataclass(frozen=True, slots=True)
class Tile:
    window: Window
    addresses: Array
    inside: Array
    shape: tuple[int, ...]

    def load(self, frame: Frame, op: Op, dtype: Dtype) -> Array:
        rank = len(self.shape)
        padding = _along(np.where(self.window.pads_with_nan, np.nan, 0).astype(dtype), 0, rank)
        values = frame.load(op, self.addresses, dtype, self.inside, padding, self.shape)
        if dtype == np.float32 and self.window.rounds_to_tf32.any():
            shorter = rounded(values.astype(np.float64), dtype, fraction=10)
            return np.where(_along(self.window.rounds_to_tf32, 0, rank), shorter, values)
        return values

    def store(self, frame: Frame, op: Op, values: Array) -> None:
        frame.store(op, self.addresses, values, self.inside, self.shape)


def _along(array: Array, axis: int, rank: int) -> Array:
    """From (programs,) or (programs, n), with the n along this axis of a tile."""
    return array.reshape(len(array), *(-1 if each == axis else 1 for each in range(rank)))


def window_of(parts: WindowParts, shaped: Type, held: Frame | dict[Value, Held]) -> Window:
    """`shaped` is any type that shows the element."""

    def numbers(values: Sequence[Value], unit: int = 1) -> tuple[Array, ...]:
        return tuple(held[value].astype(np.int64) * unit for value in values)

    size, rank = element_bytes(shaped), len(parts.shape)
    strides = (*numbers(parts.strides, 1 if parts.strides_in_bytes else size), np.array([size]))
    start = numbers(parts.start) or (np.zeros(1, np.int64),) * rank
    return Window(held[parts.base], numbers(parts.shape), strides[:rank], start)
