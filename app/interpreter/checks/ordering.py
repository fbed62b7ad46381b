"""What is sure to happen before what: barriers within a program, and atomics between programs.

A program counts its time in epochs, which each barrier and each release ends. Its vector clock holds, for
every other program, the last epoch that it has heard of through an acquire.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

import numpy as np

from app.interpreter.checks.report import Report
from app.interpreter.checks.threads import Sync
from app.interpreter.frame import Batch, Frame, Run
from app.interpreter.memory import Access
from app.interpreter.values import Array
from parsers.mlir import Op

_MOST_CLOCK_BYTES = 256 << 20


@dataclass
class Times:
    """Of the programs of a batch, by their slots."""

    epochs: Array
    synced: dict[Sync, Array]  # the last epoch that a barrier ended
    clocks: dict[int, Array] = field(default_factory=dict)  # of those that have one
    stores: dict[Op, Array] = field(default_factory=dict)  # the last epoch of each that several warps do


class Ordering:
    def __init__(self, report: Report, run: Run, last_epoch: int, by_buffer: bool) -> None:
        """With `by_buffer`, all flags in a buffer count as one, which can only hide a race."""
        self._report, self._last_epoch, self._by_buffer = report, last_epoch, by_buffer
        self._programs = prod(run.grid)
        self._batches: dict[Batch, Times] = {}
        self._released: dict[int, Array] = {}  # a clock for each flag's address
        self._clocks = 0
        self._is_lost = False  # past the limit, nothing is known about other programs

    def start_batch(self, frame: Frame) -> None:
        epochs, warp, program = np.zeros((3, frame.count), np.int64)
        self._batches[frame.batch] = Times(epochs + 1, {Sync.WARP: warp, Sync.PROGRAM: program})

    def end_batch(self, frame: Frame) -> None:
        self._clocks -= len(self._batches.pop(frame.batch).clocks)

    def times(self, frame: Frame) -> Times:
        return self._batches[frame.batch]

    def barrier(self, frame: Frame, reach: Sync) -> None:
        times = self.times(frame)
        times.synced[Sync.WARP][frame.slots] = times.synced[reach][frame.slots] = times.epochs[frame.slots]
        self.end_epoch(frame)

    def end_epoch(self, frame: Frame) -> None:
        """What comes next is not covered by the barriers and releases so far."""
        epochs = self.times(frame).epochs
        epochs[frame.slots] = np.minimum(epochs[frame.slots] + 1, self._last_epoch)

    def has_heard(self, frame: Frame, slots: Array, programs: Array, epochs: Array) -> Array:
        """Whether the programs in `slots` know these epochs of others to be over. Equal slots adjoin."""
        heard = np.full(len(slots), self._is_lost)
        clocks = self.times(frame).clocks
        if clocks and not self._is_lost:
            ends = (np.nonzero(slots[1:] != slots[:-1])[0] + 1).tolist()
            for start, end in zip([0, *ends], [*ends, len(slots)], strict=True):
                if (clock := clocks.get(slots[start])) is not None:
                    heard[start:end] = clock[programs[start:end]] >= epochs[start:end]
        return heard

    def synchronize(self, frame: Frame, access: Access, acquires: bool, releases: bool) -> None:
        """For an atomic, in the order in which the programs of the frame did it."""
        times = self.times(frame)
        for row, flag in self._flags(access):
            if self._is_lost:
                return
            slot = frame.slots[row]
            clock, released = self._clock(times.clocks, slot), self._clock(self._released, flag)
            if acquires:
                np.maximum(clock, released, out=clock)
            if releases:
                clock[frame.programs[row]] = times.epochs[slot]
                np.maximum(clock, released, out=released)

    def _flags(self, access: Access) -> Iterator[tuple[int, int]]:
        """Each row of the access, with each address that it touches."""
        for part in access.parts:
            addresses = access.addresses.reshape(len(access.addresses), -1)
            chosen = None if part.chosen is None else part.chosen.reshape(addresses.shape)
            for row, own in enumerate(addresses):
                touched = own if chosen is None else own[chosen[row]]
                flags = [part.buffer.address] * bool(touched.size) if self._by_buffer else touched.tolist()
                yield from ((row, flag) for flag in flags)

    def _clock(self, clocks: dict[int, Array], key: int) -> Array:
        if key not in clocks:
            clocks[key] = np.zeros(self._programs, np.uint32)
            self._clocks += 1
            if self._clocks * (clocks[key].nbytes + 200) > _MOST_CLOCK_BYTES:
                self._is_lost = True
                self._report.note(
                    "Races between programs were not checked to the end: too many programs synchronize "
                    "through atomics. Try a smaller grid."
                )
        return clocks[key]
