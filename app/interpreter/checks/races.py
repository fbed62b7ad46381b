"""Two accesses to one place, of which one writes, and whose order nothing decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from app.interpreter.checks import race_wording
from app.interpreter.checks.accesses import Accesses, semantics
from app.interpreter.checks.history import HARMLESS, History, Stamps
from app.interpreter.checks.ordering import Ordering
from app.interpreter.checks.report import Details, Report, Tile, location, passes_of
from app.interpreter.checks.threads import Sync
from app.interpreter.checks.unlocks import Unlocks
from app.interpreter.frame import Frame, Run
from app.interpreter.gpu.shared import SharedAccess
from app.interpreter.listener import Listener
from app.interpreter.memory import Access, Part
from app.interpreter.numbers import unsigned
from app.interpreter.values import Array, Held
from parsers.mlir import Op

# Of an element's readers, three are kept: the last, one of another program, and one of another thread.
_READERS = ("reader", "other program", "other thread")
_MOST_FLAGS = 32  # that one atomic touches, and that are told apart


@dataclass
class _Touch:
    """The elements of an access that lie in one buffer. Its arrays are flat, with one entry for each cell."""

    frame: Frame
    access: Access
    part: Part
    cells: Array
    stamps: Array
    racing: Array  # those that have been counted

    def flat(self, array: Array) -> Array:
        """From an array of the access's shape."""
        chosen = self.part.of(array).ravel()
        return chosen if len(chosen) == len(self.cells) else chosen.repeat(len(self.cells) // len(chosen))

    def changes(self) -> Array:
        """Whether what is written differs from what was there."""
        access = self.access
        new = access.values if access.new is None else access.new
        if new is None or access.old is None:
            return np.full(len(self.cells), access.kind != "load")
        return self.flat(unsigned(new) != unsigned(access.old))


class Races(Listener):
    hears_overwritten = True

    def __init__(self, report: Report) -> None:
        self._report = report

    def start(self, run: Run) -> None:
        self._accesses, self._stamps = Accesses(self._report.flow), Stamps(self._report, run)
        self._history, self._unlocks = History(self._report), Unlocks(self._report)
        flags = (self._report.flow.sites[op].shape for op in self._accesses.on_flags)
        are_many = any(prod(shape) > _MOST_FLAGS for shape in flags)
        self._ordering = Ordering(self._report, run, self._stamps.last_epoch, by_buffer=are_many)

    def start_batch(self, frame: Frame) -> None:
        self._ordering.start_batch(frame)

    def wants(self, op: Op) -> bool:
        return not op.has("atomic") and self._report.threads.sync(op) > Sync.NONE

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        self._ordering.barrier(frame, self._report.threads.sync(op))

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        if op.has("partition", "waits", "barrier"):  # other partitions ran meanwhile
            self._ordering.barrier(frame, Sync.PROGRAM)

    def end_batch(self, frame: Frame) -> None:
        self._ordering.end_batch(frame)

    def access(self, frame: Frame, access: Access) -> None:
        op, ordering = access.op, self._ordering
        is_atomic = op in self._accesses.atomics
        acquires, releases = semantics(op) if op in self._accesses.on_flags else (False, False)
        if releases:
            self._unlocks.released(frame, op, ordering.times(frame))
        elif access.kind == "store" and self._accesses.on_flags:
            self._unlocks.stored(frame, op, access.addresses.shape[1:], ordering.times(frame))
        is_barrier = is_atomic and self._report.threads.sync(op)
        if is_barrier:
            ordering.barrier(frame, Sync.PROGRAM)
        if acquires or releases:
            ordering.synchronize(frame, access, acquires, releases)
        check = self._atomic if is_atomic else self._read if access.kind == "load" else self._write
        for part in access.parts:
            may_race = op in self._accesses.on_written_buffers or part.buffer in self._history
            if may_race and (touch := self._touch(frame, access, part)):
                check(touch)
        if is_barrier:
            ordering.barrier(frame, Sync.PROGRAM)
        elif releases:
            ordering.end_epoch(frame)

    def _touch(self, frame: Frame, access: Access, part: Part) -> _Touch | None:
        """None past a limit."""
        cells = self._history.cells(part, access.size)
        stamps = self._stamps.of(frame, access, self._ordering.times(frame).epochs[frame.slots])
        if cells is None or stamps is None:
            return None
        touch = _Touch(frame, access, part, cells, stamps, np.zeros(len(cells), bool))
        touch.stamps = touch.flat(stamps)
        return touch

    def _get(self, touch: _Touch, name: str) -> Array | None:
        return self._history.get(touch.part.buffer, name, touch.cells)

    def _put(self, touch: _Touch, name: str, stamps: Array, chosen: Array | None = None) -> None:
        if chosen is None:
            self._history.put(touch.part.buffer, name, touch.cells, stamps)
        elif chosen.any():
            self._history.put(touch.part.buffer, name, touch.cells[chosen], stamps[chosen])

    def _read(self, touch: _Touch) -> None:
        for name in ("writer", "atomic"):
            if (earlier := self._get(touch, name)) is not None:
                self._compare(touch, earlier, earlier & HARMLESS == 0)
        displaced, stamps = self._get(touch, _READERS[0]), self._stamps
        self._put(touch, _READERS[0], touch.stamps)
        last = self._get(touch, _READERS[0])
        for others in (displaced, touch.stamps):
            if others is not None and last is not None and (lost := (others != last) & (others != 0)).any():
                is_foreign = stamps.program(others) != stamps.program(last)
                self._put(touch, _READERS[1], others, lost & is_foreign)
                if (own := lost & ~is_foreign).any():
                    self._put(touch, _READERS[2], others, own & (stamps.apart(others, last) != 0))

    def _atomic(self, touch: _Touch) -> None:
        """Atomics do not race with one another, and one that changes nothing is a read."""
        if touch.access.op.has("load"):  # a volatile load, which may well wait for a plain store
            return
        changes = touch.changes()
        if (written := self._get(touch, "writer")) is not None:
            self._compare(touch, written, changes | (written & HARMLESS == 0))
        for name in _READERS:
            self._compare(touch, self._get(touch, name), changes)
        self._put(touch, "atomic", touch.stamps + ~changes)

    def _write(self, touch: _Touch) -> None:
        """A store of what is there already does no harm, so any number of programs may store one value."""
        changes, program = touch.changes(), self._stamps.program
        for name in (*_READERS, "atomic"):
            self._compare(touch, self._get(touch, name), changes)
        written, harmless = self._get(touch, "writer"), ~changes
        self._compare(touch, written, changes)
        if written is not None and harmless.any():  # but to repeat one's own store does not undo it
            harmless &= (
                (program(written) != program(touch.stamps)) | (written & HARMLESS != 0) | (written == 0)
            )
        stamps = touch.stamps + harmless
        self._put(touch, "writer", stamps)
        winners = self._get(touch, "writer")
        if winners is not None and (lost := winners != stamps).any():  # several elements went to one place
            self._write_twice(touch, winners, lost)

    def _write_twice(self, touch: _Touch, winners: Array, lost: Array) -> None:
        access, program = touch.access, self._stamps.program
        assert access.values is not None
        differs = touch.flat(unsigned(access.values) != access.read(unsigned(access.values).dtype))
        self._compare(touch, winners, lost & differs, at_once=True)
        self._put(
            touch, "writer", winners | HARMLESS, lost & ~differs & (program(winners) != program(touch.stamps))
        )

    def _compare(self, touch: _Touch, others: Array | None, among: Array, at_once: bool = False) -> None:
        """Reports those of some elements that are not ordered after other stamps."""
        if others is None:
            return
        [at] = (among & (others != 0) & ~touch.racing).nonzero()
        if not at.size:
            return
        mine, others = (touch.stamps, others) if len(at) == len(others) else (touch.stamps[at], others[at])
        [racing] = self._unordered(touch.frame, mine, others).nonzero()
        if racing.size:
            touch.racing[at[racing]] = True
            self._add(touch, np.array([mine[racing[0]], others[racing[0]]]), len(racing), at_once)

    def _unordered(self, frame: Frame, mine: Array, others: Array) -> Array:
        stamps, ordering = self._stamps, self._ordering
        programs, epochs, own = stamps.program(others), stamps.epoch(others), stamps.program(mine)
        synced, slots = ordering.times(frame).synced, _slots_of(frame, own)
        is_own = programs == own
        unordered: Array = is_own & (epochs > synced[Sync.PROGRAM][slots])
        if np.count_nonzero(unordered):
            bits = stamps.apart(mine, others)
            unordered &= bits >= np.where(epochs > synced[Sync.WARP][slots], 1, stamps.lanes)
        [foreign] = (~is_own).nonzero()
        if foreign.size:
            slots = np.broadcast_to(slots, own.shape)[foreign]
            unordered[foreign] = ~ordering.has_heard(frame, slots, programs[foreign], epochs[foreign])
            if self._unlocks.overtaken and not unordered[last := foreign[-1]]:
                self._unlocks.relied_on(stamps.slots[int(stamps.slot(others[last]))][0].op)
        return unordered

    def _add(self, touch: _Touch, pair: Array, count: int, at_once: bool) -> None:
        """`pair` has the stamps of the first such element, and of its rival."""
        frame, stamps, report = touch.frame, self._stamps, self._report
        program, other_program = stamps.program(pair)
        (tile, element), (other_tile, other_element) = (stamps.slots[int(each)] for each in stamps.slot(pair))

        def describe() -> Details:
            site = report.site(frame, tile, program, element, passes_of(frame))
            other = report.site(frame, other_tile, other_program, other_element, site.passes * at_once)
            fields = location(frame, touch.access.addresses[frame.programs == program].flat[element])
            what = f"element {fields['byte_offset'] // touch.access.size:,} of {fields['buffer']}"
            ops = tile.op, other_tile.op
            if program != other_program:
                message = race_wording.between_programs(what, *ops, other, self._accesses.on_flags)
            elif at_once:
                message = race_wording.within_store(what, site, other)
            else:
                message = race_wording.between_threads(what, *ops, site, other)
            return site, {"message": message, "other": other, **fields}

        # A write that races has many rivals, and is one problem.
        report.add("race", tile if tile.op.has("writes") else other_tile, count, describe)

    def shared_access(self, frame: Frame, access: SharedAccess) -> None:
        if (rival := access.rival) is None:
            return
        tile = Tile(access.op, frame.calls, access.cells.shape[1:])

        def describe() -> Details:
            site = self._report.site_now(frame, tile, (rival.row, *rival.element))
            other = self._report.site(frame, Tile(rival.op, frame.calls, ()), frame.programs[rival.row], 0)
            other = other.model_copy(update={"element": None, "thread": None})
            return site, {"message": race_wording.with_asynchronous(access, rival.op, other), "other": other}

        self._report.add("race", tile, 1, describe)


def _slots_of(frame: Frame, programs: Array) -> Array:
    """Their places in the batch. One stands for all, where the frame has one program."""
    if frame.count == 1:
        return frame.slots
    by_number = np.argsort(frame.programs)
    return frame.slots[by_number][np.searchsorted(frame.programs[by_number], programs)]
