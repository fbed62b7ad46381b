"""What is sure to happen before what: barriers within a program, and atomics between programs.

A program counts its time in epochs, which each barrier and each release ends. Its vector clock holds, for
every other program, the last epoch that it has heard of through an acquire.
"""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from app.interpreter.checks.report import Report
from app.interpreter.checks.threads import Sync
from app.interpreter.frame import Frame, Run
from app.interpreter.memory import Access, Buffer
from app.interpreter.values import Array

_MOST_CLOCK_BYTES = 256 << 20


@dataclass
class _Times:
    """Of the programs of a batch."""

    epochs: Array
    synced: dict[Sync, Array]  # the last epoch that a barrier ended
    clocks: dict[int, Array] = field(default_factory=dict)  # of those that have one


class Ordering:
    def __init__(self, report: Report, run: Run, last_epoch: int) -> None:
        self._report, self._programs, self._last_epoch = report, prod(run.grid), last_epoch
        self._released = np.zeros((1, 0), np.uint32)  # a clock for each location. The first stays empty
        self._locations: dict[Buffer, Array] = {}  # for each word, its row there
        self._rows = 1
        self._clocks = 0  # that running programs hold
        self.is_lost = False  # past the limit, nothing is known about other programs

    def _times(self, frame: Frame) -> _Times:
        if self not in frame.batch.state:
            epochs, warp, program = np.zeros((3, len(frame.batch.programs)), np.int64)
            frame.batch.state[self] = _Times(epochs + 1, {Sync.WARP: warp, Sync.PROGRAM: program})
        return frame.batch.state[self]  # type: ignore[no-any-return]

    def end_batch(self, frame: Frame) -> None:
        self._clocks -= len(self._times(frame).clocks)

    def epochs(self, frame: Frame) -> Array:
        return self._times(frame).epochs[frame.slots]

    def synced(self, frame: Frame, reach: Sync) -> Array:
        return self._times(frame).synced[reach][frame.slots]

    def barrier(self, frame: Frame, reach: Sync) -> None:
        times = self._times(frame)
        times.synced[Sync.WARP][frame.slots] = times.synced[reach][frame.slots] = times.epochs[frame.slots]
        self.end_epoch(frame)

    def end_epoch(self, frame: Frame) -> None:
        """What comes next is not covered by the barriers and releases so far."""
        epochs = self._times(frame).epochs
        epochs[frame.slots] = np.minimum(epochs[frame.slots] + 1, self._last_epoch)

    def has_heard(self, frame: Frame, rows: Array, programs: Array, epochs: Array) -> Array:
        """Whether these epochs of other programs are over, as the programs in `rows` know. `rows` ascend."""
        heard = np.full(len(rows), self.is_lost)
        clocks = self._times(frame).clocks
        if clocks and not self.is_lost:
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
                if (clock := clocks.get(frame.slots[rows[start]])) is not None:
                    heard[start:end] = clock[programs[start:end]] >= epochs[start:end]
        return heard

    def synchronize(self, frame: Frame, access: Access, acquires: bool, releases: bool) -> None:
        """For an atomic, in the order in which the programs of the frame did it."""
        times = self._times(frame)
        locations = self._rows_of(access, releases)
        fresh = sum(slot not in times.clocks for slot in frame.slots.tolist())
        if not self._make_room(fresh):
            return
        self._clocks += fresh
        for slot, program, rows in zip(frame.slots.tolist(), frame.programs, locations, strict=True):
            if slot not in times.clocks:
                times.clocks[slot] = np.zeros(self._programs, np.uint32)
            clock, rows = times.clocks[slot], np.unique(rows[rows > 0]) if rows.size > 1 else rows[rows > 0]
            if acquires and rows.size:
                np.maximum(clock, self._released[rows].max(0), out=clock)
            if releases:
                clock[program] = times.epochs[slot]
                self._released[rows] = np.maximum(self._released[rows], clock)

    def _rows_of(self, access: Access, adding: bool) -> Array:
        """For each program, the rows of the locations that it touches, and zeros."""
        rows = np.zeros(access.addresses.shape, np.int32)
        for buffer, index, chosen in access.parts:
            if buffer not in self._locations:
                self._locations[buffer] = np.zeros(len(buffer.bytes) // 4 + 1, np.int32)
            known, words = self._locations[buffer], index * access.size // 4
            if adding:
                new = np.unique(words[known[words] == 0])
                known[new] = np.arange(self._rows, self._rows + len(new))
                self._rows += len(new)
            rows[... if chosen is None else chosen] = known[words]
        return rows.reshape(len(rows), -1)

    def _make_room(self, fresh: int) -> bool:
        have, grown = len(self._released), 1 << self._rows.bit_length()
        self.is_lost |= (grown + self._clocks + fresh) * self._programs * 4 > _MOST_CLOCK_BYTES
        if self.is_lost:
            self._report.note(
                "Races between programs were not checked to the end: too many programs synchronize through "
                "atomics. Try a smaller grid."
            )
        elif grown > have:
            released, self._released = self._released, np.zeros((grown, self._programs), np.uint32)
            self._released[:have, : released.shape[1]] = released
        return not self.is_lost
