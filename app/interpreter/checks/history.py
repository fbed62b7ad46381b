"""Who last touched each element of a buffer. A stamp is one integer that says who, where and when."""

from math import prod

import numpy as np

from app.interpreter.checks.report import Report, Slots, Tile
from app.interpreter.checks.threads import partition_of
from app.interpreter.frame import Frame, Run
from app.interpreter.memory import Access, Buffer, Part
from app.interpreter.values import Array

_SLOT_BITS = 25
_PARTITION_SHIFT = 12  # above the number of any thread
_MOST_BYTES = 512 << 20

# The lowest bit of a write's stamp: a reader would find the same value with or without that write.
HARMLESS = 1


class Stamps:
    """From the top: an epoch, the slot of an op's element, a program, and a flag. Zero is nobody."""

    def __init__(self, report: Report, run: Run) -> None:
        self._report, self._threads = report, report.threads
        self._slot_shift = 1 + min(prod(run.grid).bit_length(), 31)
        self._epoch_shift = self._slot_shift + _SLOT_BITS
        self.last_epoch = (1 << min(63 - self._epoch_shift, 32)) - 1
        self.slots = Slots()
        # For each slot: its thread or -1, and the bits in which those that also need the element differ.
        self._holders = np.zeros((2, 0), np.int32)
        self.lanes = 32

    def of(self, frame: Frame, access: Access, epochs: Array) -> Array | None:
        """For each element of the access. None once the slots have run out."""
        tile = Tile(access.op, frame.calls, access.addresses.shape[1:])
        if tile not in self.slots:
            if self.slots.count + tile.size > 1 << _SLOT_BITS:
                self._report.note("The kernel has too many accesses to check all of them for races.")
                return None
            self._holders = np.concatenate([self._holders, self._holders_of(tile, access)], 1, dtype=np.int32)
        who = (epochs << self._epoch_shift) + (frame.programs << 1)
        return (self.slots.of(tile) << self._slot_shift) + who.reshape(-1, *[1] * len(tile.shape))  # type: ignore[no-any-return]

    def _holders_of(self, tile: Tile, access: Access) -> Array:
        op, threads = tile.op, np.full(tile.size, -1)
        if holders := self._threads.holders(op, tile.shape):
            threads, self.lanes = holders.threads | partition_of(op) << _PARTITION_SHIFT, holders.lanes
        elif not self._threads.are_known and not op.has("tile_copy"):
            threads = _positions(access.addresses[0])
        copies = self._threads.needed_copies(op) if op.has("load") else 0
        return np.stack([threads, np.full(tile.size, copies)])

    def program(self, stamps: Array) -> Array:
        return (stamps & (1 << self._slot_shift) - 1) >> 1

    def slot(self, stamps: Array) -> Array:
        return stamps >> self._slot_shift & (1 << _SLOT_BITS) - 1

    def epoch(self, stamps: Array) -> Array:
        return stamps >> self._epoch_shift

    def apart(self, a: Array, b: Array) -> Array:
        """For stamps of one program, the bits in which their threads differ: 0 for one thread."""
        (one, its_copies), (other, other_copies) = (self._holders.take(self.slot(each), 1) for each in (a, b))
        return np.where((one | other) >= 0, (one ^ other) | its_copies | other_copies, 0)


def _positions(addresses: Array) -> Array:
    """TTIR has no threads. Layouts follow the order in memory, so one place in that order is one thread."""
    origin = addresses.flat[0]
    strides = [
        abs(addresses.take([-1], axis).flat[0] - origin) / addresses.shape[axis]
        for axis in range(addresses.ndim)
    ]
    order = np.argsort(np.negative(strides), kind="stable")
    places = np.arange(addresses.size).reshape([addresses.shape[axis] for axis in order])
    return places.transpose(np.argsort(order)).ravel()


class History:
    """Arrays of stamps for the buffers, each made when it is first written."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._arrays: dict[Buffer, dict[str, Array]] = {}
        self._grains: dict[Buffer, int] = {}  # the bytes that one stamp is for
        self._given_up: set[Buffer] = set()

    def __contains__(self, buffer: Buffer) -> bool:
        return buffer in self._arrays

    def cells(self, part: Part, size: int) -> Array | None:
        """The places of the stamps for elements of this size. None if the buffer is too large to check."""
        buffer, index = part.buffer, part.index.ravel()
        grain = self._grains.setdefault(buffer, size)
        arrays = self._arrays.setdefault(buffer, {})
        if size < grain and self._fits(buffer, len(arrays) * len(buffer.bytes) // size):
            skipped = (buffer.before % grain - buffer.before % size) // size
            for name, stamps in arrays.items():
                arrays[name] = np.pad(stamps.repeat(grain // size), (skipped, grain // size))
            self._grains[buffer] = grain = size
        if buffer in self._given_up:
            return None
        if size == grain:
            return index
        firsts: Array = index * (size // grain) + buffer.before % size // grain
        return np.add.outer(firsts, np.arange(size // grain)).ravel()

    def get(self, buffer: Buffer, name: str, index: Array) -> Array | None:
        """None if there are no stamps."""
        stamps = self._arrays[buffer].get(name)
        found = None if stamps is None else stamps.take(index)
        return found if found is not None and np.count_nonzero(found) else None

    def put(self, buffer: Buffer, name: str, index: Array, stamps: Array) -> None:
        arrays = self._arrays[buffer]
        if name not in arrays:
            cells = len(buffer.bytes) // self._grains[buffer]
            if not self._fits(buffer, cells):
                return
            arrays[name] = np.zeros(cells, np.int64)
        arrays[name][index] = stamps

    def _fits(self, buffer: Buffer, cells: int) -> bool:
        used = sum(stamps.nbytes for arrays in self._arrays.values() for stamps in arrays.values())
        if used + 8 * cells > _MOST_BYTES:
            self._given_up.add(buffer)
            self._arrays[buffer].clear()
            self._report.note(f"{buffer.name} is too large to check for races. Try a smaller launch.")
        return buffer not in self._given_up
