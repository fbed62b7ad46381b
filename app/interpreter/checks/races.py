"""Two accesses to one place, of which one writes, and whose order nothing decides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.evaluation.addresses.flow import Flow
from app.interpreter.checks.history import HARMLESS, History, Stamps
from app.interpreter.checks.ordering import Ordering
from app.interpreter.checks.records import Site
from app.interpreter.checks.report import Report, Tile, location, passes_of
from app.interpreter.checks.threads import Sync, is_used, orders_memory
from app.interpreter.frame import Frame, Run
from app.interpreter.listener import Listener
from app.interpreter.memory import Access, Buffer, Part
from app.interpreter.numbers import unsigned
from app.interpreter.table import decoded
from app.interpreter.values import Array, Held
from parsers.mlir import Op, Value
from parsers.mlir.regions import reachable

# Of an element's readers, three are kept: the last, one of another program, and one of another thread.
_READERS = ("read", "read by another program", "read by another thread")


@decoded
def _is_atomic(op: Op) -> bool:
    """A volatile load in a `while` loop polls a flag, and is taken as an atomic that acquires."""
    if op.has("atomic") or (op.has("reads") and op.has("writes")):
        return True
    is_fresh = op.attribute("isVolatile") or op.keyword("cache") == "cv"
    return bool(op.has("reads") and is_fresh and any(each.kind == "scf.while" for each in op.ancestors()))


@decoded
def _semantics(op: Op) -> tuple[bool, bool]:
    """Whether an atomic acquires, and whether it releases, as other programs see it."""
    if op.keyword("scope") == "cta" or op.has("tile_copy"):
        return False, False
    sem = op.keyword("sem") or "acq_rel"
    return op.has("reads") and sem in ("acquire", "acq_rel"), op.has("writes") and sem in (
        "release",
        "acq_rel",
    )


def _sharing_buffers(flow: Flow, ops: Iterable[Op]) -> set[Op]:
    """The accesses that may go to a buffer to which one of these goes."""
    pointers = flow.ancestry(flow.sites[op].pointer for op in ops)
    roots = [
        value
        for value in pointers
        if _is_address(value) and not any(map(_is_address, flow.inputs.get(value, ())))
    ]
    if not all(value.is_argument for value in roots):  # it was loaded, or made from an integer
        return set(flow.sites)
    users: dict[Value, list[Value]] = {}
    for value, inputs in flow.inputs.items():
        for each in inputs:
            users.setdefault(each, []).append(value)
    reached = set(reachable(roots, lambda value: users.get(value, ())))
    return {op for op, site in flow.sites.items() if site.pointer in reached}


def _is_address(value: Value) -> bool:
    return value.type.kind == "tensordesc" or value.type.scalar.kind == "pointer"


@dataclass
class _Touch:
    """The elements of an access that lie in one buffer. All arrays are flat, in the order of effect."""

    frame: Frame
    access: Access
    buffer: Buffer
    cells: Array
    stamps: Array
    values: Array | None  # what is written
    changes: Array | None  # whether it differs from what was there


class Races(Listener):
    hears_overwritten = True

    def __init__(self, report: Report) -> None:
        self._report, self._history = report, History(report)

    def start(self, run: Run) -> None:
        if not hasattr(self, "_stamps"):  # a launch may be run a part at a time
            self._stamps = Stamps(self._report, run)
            self._ordering = Ordering(self._report, run, self._stamps.last_epoch)

    @cached_property
    def _on_written_buffers(self) -> set[Op]:
        flow = self._report.flow
        return _sharing_buffers(flow, (op for op in flow.sites if op.has("writes")))

    @cached_property
    def _on_flags(self) -> set[Op]:
        """An atomic orders nothing unless a program can tell, from what one gave it, who came before."""
        flow = self._report.flow
        return _sharing_buffers(flow, (op for op in flow.sites if _is_atomic(op) and is_used(op)))

    def wants(self, op: Op) -> bool:
        return not op.has("atomic") and self._report.threads.sync(op) > Sync.NONE

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        self._ordering.barrier(frame, self._report.threads.sync(op))

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        if op.has("partition", "waits"):  # others ran meanwhile
            self._ordering.barrier(frame, Sync.PROGRAM)

    def end_batch(self, frame: Frame) -> None:
        self._ordering.end_batch(frame)

    def access(self, frame: Frame, access: Access) -> None:
        op, ordering = access.op, self._ordering
        parts = [
            part for part in access.parts if op in self._on_written_buffers or part.buffer in self._history
        ]
        is_atomic = _is_atomic(op)
        acquires, releases = _semantics(op) if is_atomic and op in self._on_flags else (False, False)
        is_barrier = is_atomic and self._report.threads.sync(op)
        if is_barrier:
            ordering.barrier(frame, Sync.PROGRAM)
        if acquires or releases:
            ordering.synchronize(frame, access, acquires, releases)
        if parts and (stamps := self._stamps.of(frame, access, ordering.epochs(frame))) is not None:
            check = self._atomic if is_atomic else self._read if access.kind == "load" else self._write
            for part in parts:
                if touch := self._touch(frame, access, part, stamps):
                    check(touch)
        elif parts:
            self._report.note("The kernel has too many accesses to check all of them for races.")
        if is_barrier:
            ordering.barrier(frame, Sync.PROGRAM)
        elif releases:
            ordering.released(frame)

    def _touch(self, frame: Frame, access: Access, part: Part, stamps: Array) -> _Touch | None:
        each = self._history.cells(part.buffer, access.size)
        if not each:
            return None

        def flat(array: Array) -> Array:
            return part.of(array).ravel() if each == 1 else part.of(array).repeat(each)

        cells = part.index.ravel()
        if each > 1:
            cells = (cells[:, None] * each + np.arange(each)).ravel()
            cells += self._history.first_cell(part.buffer, access.size)
        written = access.new if access.kind == "atomic" else access.values if access.kind == "store" else None
        values = changes = None
        if written is not None:
            values = flat(unsigned(written))
            changes = (
                np.ones(len(cells), bool) if access.old is None else values != flat(unsigned(access.old))
            )
        return _Touch(frame, access, part.buffer, cells, flat(stamps), values, changes)

    def _earlier(self, touch: _Touch, name: str) -> Array | None:
        return self._history.get(touch.buffer, name, touch.cells)

    def _read(self, touch: _Touch) -> None:
        for name in ("write", "atomic"):
            if (earlier := self._earlier(touch, name)) is not None:
                self._compare(touch, [earlier * (earlier & HARMLESS == 0)])
        history, stamps = self._history, self._stamps
        displaced = self._earlier(touch, _READERS[0])
        history.put(touch.buffer, _READERS[0], touch.cells, touch.stamps)
        last = self._earlier(touch, _READERS[0])
        for others in (displaced, touch.stamps):
            if (
                others is None
                or last is None
                or not (at := np.flatnonzero((others != last) & (others != 0))).size
            ):
                continue
            others, kept, cells = others[at], last[at], touch.cells[at]
            is_foreign = stamps.program(others) != stamps.program(kept)
            for name, chosen in zip(
                _READERS[1:], (is_foreign, ~is_foreign & stamps.apart(others, kept)[0]), strict=True
            ):
                if chosen.any():
                    history.put(touch.buffer, name, cells[chosen], others[chosen])

    def _atomic(self, touch: _Touch) -> None:
        """Atomics do not race with one another. One that changes nothing is a read."""
        written = self._earlier(touch, "write")
        if touch.changes is None:
            polls = touch.access.op.has("load")  # a volatile load is how a plain store is waited for
            self._compare(touch, [None if written is None or polls else written * (written & HARMLESS == 0)])
            return
        if written is not None:
            self._compare(touch, [written * (touch.changes | (written & HARMLESS == 0))])
        self._compare(touch, [self._earlier(touch, name) for name in _READERS], touch.changes)
        self._history.put(touch.buffer, "atomic", touch.cells, touch.stamps + ~touch.changes)

    def _write(self, touch: _Touch) -> None:
        """A store of what is there already does no harm, so any number of programs may store one value."""
        assert touch.values is not None and touch.changes is not None
        history, stamps, program = self._history, touch.stamps, self._stamps.program
        written = self._earlier(touch, "write")
        earlier = [
            *(self._earlier(touch, name) for name in _READERS),
            written,
            self._earlier(touch, "atomic"),
        ]
        self._compare(touch, earlier, touch.changes)
        harmless = ~touch.changes
        if written is not None and harmless.any():  # but to repeat one's own store does not undo it
            harmless &= (program(written) != program(stamps)) | (written & HARMLESS != 0) | (written == 0)
        history.put(touch.buffer, "write", touch.cells, stamps + harmless)
        winners = self._earlier(touch, "write")
        if winners is None or not (lost := winners >> 1 != stamps >> 1).any():
            return
        # Several elements of this store went to one place.
        part = next(each for each in touch.access.parts if each.buffer is touch.buffer)
        kept = touch.buffer.view(touch.access.size).take(part.index.ravel())
        differs = touch.values != kept.repeat(len(lost) // len(kept))
        self._compare(touch, [winners], lost & differs)
        agreed = lost & ~differs & (program(winners) != program(stamps))
        history.put(touch.buffer, "write", touch.cells[agreed], winners[agreed] | HARMLESS)

    def _compare(self, touch: _Touch, earlier: Sequence[Array | None], among: Array | None = None) -> None:
        """Reports the elements that are not ordered after their earlier stamps, each of them once."""
        for others in earlier:
            if others is None:
                continue
            at = np.flatnonzero(others if among is None else among & (others != 0))
            if at.size and (at := at[self._unordered(touch.frame, touch.stamps[at], others[at])]).size:
                self._add(touch, at, others[at])
                among = np.ones(len(others), bool) if among is None else among.copy()
                among[at] = False

    def _unordered(self, frame: Frame, mine: Array, others: Array) -> Array:
        stamps, ordering = self._stamps, self._ordering
        programs, epochs, own = stamps.program(others), stamps.epoch(others), stamps.program(mine)
        by_number = np.argsort(frame.programs)
        rows = by_number[np.searchsorted(frame.programs, own, sorter=by_number)]
        unordered: Array = epochs > ordering.synced(frame, Sync.PROGRAM)[rows]
        if unordered.any():
            two_threads, two_warps = stamps.apart(mine, others)
            unordered &= two_warps | two_threads & (epochs > ordering.synced(frame, Sync.WARP)[rows])
        if (foreign := np.flatnonzero(programs != own)).size:
            unordered[foreign] = ~ordering.has_heard(frame, rows[foreign], programs[foreign], epochs[foreign])
        return unordered

    def _add(self, touch: _Touch, at: Array, others: Array) -> None:
        frame, stamps, report = touch.frame, self._stamps, self._report
        pair = np.array([touch.stamps[at[0]], others[0]])
        programs = stamps.program(pair)
        (tile, element), (other_tile, other_element) = (stamps.slots[int(each)] for each in stamps.slot(pair))

        def describe() -> tuple[Site, dict[str, Any]]:
            site = report.site(frame, tile, programs[0], element, passes_of(frame))
            other = report.site(frame, other_tile, programs[1], other_element)
            address = touch.access.addresses[frame.programs == programs[0]].flat[element]
            fields = location(frame, address)
            what = f"element {fields['byte_offset'] // touch.access.size:,} of {fields['buffer']}"
            return site, {
                "message": self._message(what, tile.op, other_tile.op, site, other),
                "other": other,
                **fields,
            }

        # A write that races has many rivals, and is one problem.
        report.add("race", tile if tile.op.has("writes") else other_tile, len(at), describe)

    def _message(self, what: str, op: Op, other_op: Op, site: Site, other: Site) -> str:
        done = (
            f"{_verb(other_op)} at {other.place}" if op is not other_op else "writes here, with another value"
        )
        if site.program != other.program:
            rival = f"program ({', '.join(map(str, other.program or ()))})"
            atomics = [each for each in self._on_flags if each.has("atomic")]
            if any(not orders_memory(each) or each.keyword("scope") == "cta" for each in atomics):
                advice = 'An atomic with sem="relaxed" or scope="cta" does not order other accesses.'
            elif atomics:
                advice = "No lock or other atomic orders the two: both must be made while one lock is held."
            else:
                advice = "Programs run in any order. Use an atomic, or give each program a place of its own."
            return f"This {_verb(op)} {what}, which {rival} {done}. {advice}"
        rival = "another thread" if other.thread in (None, site.thread) else f"thread {other.thread}"
        if op is other_op and site.element != other.element and not site.passes:
            return f"This writes {what} twice, as elements {list(site.element or ())} and {list(other.element or ())}, with different values. Either may win."
        if not self._report.threads.are_known:
            rival = "what may be another thread"
        return (
            f"This {_verb(op)} {what}, which {rival} of the same program {done}, with no barrier between. "
            "Put tl.debug_barrier() between the two."
        )

    def shared_access(self, frame: Frame, access: Any) -> None:
        if (rival := access.rival) is None:
            return
        tile = Tile(access.op, frame.calls, access.cells.shape[1:])

        def describe() -> tuple[Site, dict[str, Any]]:
            site = self._report.site_now(frame, tile, (rival.row, *rival.element))
            other = self._report.site(frame, Tile(rival.op, frame.calls, ()), frame.programs[rival.row], 0)
            verb = "reads" if access.kind == "load" else "overwrites"
            message = (
                f"This {verb} {access.allocation.space} that the asynchronous {rival.op.name} at {other.place} "
                "may still be using. Wait for that op first."
            )
            return site, {
                "message": message,
                "other": other.model_copy(update={"element": None, "thread": None}),
            }

        self._report.add("race", tile, 1, describe)


def _verb(op: Op) -> str:
    return "reads" if not op.has("writes") else "atomically updates" if _is_atomic(op) else "writes"
