"""Follows each load of a loop through the passes after it: to its wait, to its use, and to its dot.

A load overlaps the compute if a dot, or the load's own use in an earlier pass, runs between the load and its
wait. Both sides of a branch are taken to run.
"""

import heapq
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from app.analysis.ir import gpu_ir, in_shared_memory, ops_of
from app.analysis.ptxas import wgmma_serialized
from app.analysis.rings import Rings, Slot
from app.core.kernel import Kernel
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import enclosing_loop, reachable

_MOST_PASSES = 17  # that a load is followed for
_TDM = "tdm"  # AMD's tile copies have a counter and waits of their own


class Moment(NamedTuple):
    """An op in one pass. The load is issued in pass 0."""

    turn: int
    position: int
    op: Op


class Flight(NamedTuple):
    """What is None could not be told, or is not in the loop."""

    overlaps: bool | None = None
    passes: int | None = None  # from its issue to its use
    wait: Op | None = None  # for a load into registers, the first op that needs them
    use: Op | None = None  # the first op that does more than move or cast it
    dot: Op | None = None  # the first that multiplies it, or something made from it
    readers: tuple[Op, ...] = ()  # in other warps; then `passes` is the most that the ring allows
    wait_passes: int | None = None  # from its issue to its wait

    @property
    def by_other_warps(self) -> bool:
        return bool(self.readers)

    @property
    def ahead(self) -> int | None:
        """0 for no overlap. One that overlaps a dot of its own pass counts as 1."""
        return None if self.overlaps is None else max(1, self.passes or 1) if self.overlaps else 0


def passes_ahead(kernel: Kernel) -> dict[Op, int | None]:
    """How many passes before its wait each load in a loop of the TTGIR is issued.

    0 is a load that nothing overlaps, and None is unknown. A dot of its own pass counts as 1.
    """
    return {
        op: max(1, each.wait_passes) if each.overlaps and each.wait_passes is not None else each.ahead
        for op, each in load_flights(kernel).items()
    }


def load_flights(kernel: Kernel) -> dict[Op, Flight]:
    """For each load of global memory in a loop, as its innermost loop runs it."""
    module = gpu_ir(kernel)
    return kernel.memo("flights", lambda: _flights(kernel, module) if module else {})


def _flights(kernel: Kernel, module: Module) -> dict[Op, Flight]:
    timelines: dict[Op, _Timeline] = {}
    found = {}
    for op in ops_of(kernel, "reads"):
        if not op.has("writes", "atomic") and (loop := enclosing_loop(op)):
            if loop not in timelines:
                timelines[loop] = _Timeline(module, loop, is_serialized=wgmma_serialized(kernel))
            found[op] = timelines[loop].flight(op)
    return found


def _at(turn: int, op: Op) -> Moment:
    return Moment(turn, op.position, op)


def _only_moves(op: Op) -> bool:
    return op.has("none", "moves", "slice", "local_store", "fconvert", "resize", "tensor_memory")


class _Timeline:
    def __init__(self, module: Module, loop: Op, *, is_serialized: bool = False) -> None:
        self._module, self._loop, self._rings = module, loop, Rings(loop)
        self._is_serialized = is_serialized  # then a wgmma is over when its op is, whatever the IR says
        self._ops = list(loop.walk())[1:]
        self._reads: dict[Op, list[Value]] = {}
        self._dots = [op for op in self._ops if op.has("dot")]
        # Into a cache, as on Intel's GPUs: a load that looks exposed may then be served at once.
        self._prefetches = any("prefetch" in op.kind for op in self._ops)
        self._syncs = [op for op in self._ops if op.has("waits", "commit", "mbarrier", "tile_copy")]

    def flight(self, load: Op) -> Flight:
        issue = _at(0, load)
        if load.has("asynchronous"):
            wait, slot = self._wait(issue), self._written(issue)
            first = list(self._readers(slot, wait or issue)) if slot else []
        else:
            first = [each for value in load.results for each in self._users(value, 0)]
            wait = next((each for each in self._onward(first) if not each.op.has("none")), None)
        use = next((each for each in self._onward(first) if not _only_moves(each.op)), None)
        if use is None and (handed := self._handed_over(issue, first)):
            return handed
        dot = self._dot_fed(first)
        if wait is None:
            return Flight(use=use and use.op, dot=dot)
        work = [*self._dots, *([use.op] if use else [])]
        overlaps = self._dot_is_running(issue) or any(
            issue < _at(turn, op) < wait for op in work for turn in (0, 1)
        )
        if not overlaps and self._prefetches:
            return Flight(wait=wait.op, use=use and use.op, dot=dot, wait_passes=wait.turn)
        return Flight(overlaps, use and use.turn, wait.op, use and use.op, dot, wait_passes=wait.turn)

    def _after(self, start: Moment, ops: list[Op]) -> Iterator[Moment]:
        later = (_at(turn, op) for turn in range(start.turn, _MOST_PASSES) for op in ops)
        return (each for each in later if each > start)

    # Waits

    def _wait(self, issue: Moment) -> Moment | None:
        copy = issue.op
        if barrier := copy.operand("barrier"):
            return self._barrier_wait(issue, barrier)
        # Each wait lets its `num` latest groups go on. A tile copy is a group of its own.
        is_tile = _TDM in copy.kind
        groups = 0 if is_tile else -1  # that were closed after the copy's own
        for each in self._after(issue, self._syncs):
            op = each.op
            if (_TDM in op.kind) != is_tile:
                continue
            if op.has("tile_copy" if is_tile else "commit"):
                groups += 1
            elif groups < 0 and op.kind.endswith("async_copy_mbarrier_arrive") and op.operands:
                return self._barrier_wait(each, op.operands[0])
            elif op.has("wait") and "tt.descriptor_load" in op.row.origins:  # and not one for stores
                if (pending := op.integer("num")) is None:  # AMD's count instructions
                    return self._token_wait(issue)
                if groups >= pending:
                    return each
        return None

    def _token_wait(self, issue: Moment) -> Moment | None:
        users = [each for value in issue.op.results for each in self._users(value, 0)]
        return next((each for each in self._onward(users) if each.op.has("waits")), None)

    def _barrier_wait(self, start: Moment, barrier: Value) -> Moment | None:
        signalled = self._rings.slot(barrier, start.turn)
        for each in self._after(start, self._barrier_waits):
            awaited = self._rings.slot(each.op.operands[0], each.turn)
            if awaited.may_be(signalled):
                is_certain = None not in (awaited.number, signalled.number) or awaited.ring.type.size == 1
                return each if is_certain else None
        return None

    @cached_property
    def _barrier_waits(self) -> list[Op]:
        return [op for op in self._syncs if op.has("mbarrier") and op.has("waits") and op.operands]

    def _dot_is_running(self, issue: Moment) -> bool:
        """Whether the last dot before the load is asynchronous, and has not been waited for."""
        now = _at(1, issue.op)
        last = max(
            (each for turn in (0, 1) for op in self._dots if (each := _at(turn, op)) < now), default=None
        )
        if last is None:
            return False
        since = [each for turn in (0, 1) for op in self._syncs if last < (each := _at(turn, op)) < now]
        if last.op.has("wgmma"):
            is_async = last.op.attribute("isAsync") or last.op.name.endswith("async")
            waits = (each.op for each in since if each.op.has("wgmma_wait"))
            return bool(is_async) and not self._is_serialized and all(op.integer("pendings") for op in waits)
        if not last.op.has("tcgen05"):
            return False
        barriers = [value for value in last.op.operands if value.type.scalar.text == "i64"]
        signalled = [self._rings.slot(value, last.turn) for value in barriers]
        awaited = [
            self._rings.slot(each.op.operands[0], each.turn)
            for each in since
            if each.op in self._barrier_waits
        ]
        if not signalled:  # a commit after it names the barrier, or it is synchronous
            return "is_async" in last.op.attributes and not awaited
        return not any(one.may_be(other) for one in signalled for other in awaited)

    # Data

    def _users(self, value: Value, turn: int) -> Iterator[Moment]:
        """The ops of the loop that take a value, in this pass or in those that it is carried into."""

        def handed(held: tuple[Value, int]) -> Iterator[tuple[Value, int]]:
            for each in held[0].receivers:
                if each.owner is not self._loop:
                    yield each, held[1]
                elif each.is_argument and held[1] < _MOST_PASSES:
                    yield each, held[1] + 1

        for each, when in reachable([(value, turn)], handed):
            for op in each.uses:
                if self._holds(op) and not op.has("yields", "loop"):
                    yield _at(when, op)

    def _holds(self, op: Op) -> bool:
        return self._loop.position < op.position <= self._loop.end_position

    def _dot_fed(self, first: list[Moment]) -> Op | None:
        """A vector that is broadcast over a tile only scales or masks the operand."""
        onward = self._onward(first, "tt.broadcast") if self._dots else ()
        return next((each.op for each in onward if each.op.has("dot")), None)

    def _onward(self, first: list[Moment], end: str | None = None) -> Iterator[Moment]:
        """In order of time, the ops that get a load's data, as far as a dot, another load or an `end`."""
        pending, seen = sorted(first), set()
        while pending:
            now = heapq.heappop(pending)
            if now.op in seen:
                continue
            seen.add(now.op)
            yield now
            if now.op.has("dot", "reads") or now.op.kind == end:
                continue
            later = [
                each
                for value in now.op.results
                for each in self._users(value, now.turn)
                if not (end and each.op.has("dot") and self._only_sums(each.op, value))
            ]
            if slot := self._written(now):
                later = list(self._readers(slot, now))
            for each in later:
                heapq.heappush(pending, each)

    @staticmethod
    def _only_sums(dot: Op, value: Value) -> bool:
        return any(each is dot.operand("c") for each in reachable([value], lambda each: each.receivers))

    def _written(self, now: Moment) -> Slot | None:
        buffer = now.op.operand("buffer") if now.op.has("local_store", "reads") else None
        if buffer is None:
            return None
        slot = self._rings.slot(buffer, now.turn)
        number = now.op.operand("slot")
        return slot._replace(number=self._rings.number(number, now.turn)) if number else slot

    def _readers(self, slot: Slot, start: Moment) -> Iterator[Moment]:
        """Those of the first pass that reads the slot."""
        turn = None
        for each in self._after(start, self._readers_of(self._ops, slot.ring)):
            if turn is not None and each.turn > turn:
                return
            if any(self._rings.slot(value, each.turn).may_be(slot) for value in self._read_by(each.op)):
                turn = each.turn
                yield each

    def _read_by(self, op: Op) -> list[Value]:
        if op not in self._reads:
            operands = (
                op.operands
                if op.has("local_load", "dot", "convert_layout", "tensor_memory", "writes")
                else ()
            )
            self._reads[op] = [value for value in operands if in_shared_memory(self._module, value.type)]
        return self._reads[op]

    def _readers_of(self, ops: list[Op], ring: Value) -> list[Op]:
        return [op for op in ops if any(self._rings.slot(each, 0).ring is ring for each in self._read_by(op))]

    def _handed_over(self, issue: Moment, first: list[Moment]) -> Flight | None:
        """A producer's load, which another partition of a warp-specialized kernel reads."""
        split = [op for op in self._loop.ancestors() if op.has("partition")]
        slot = next(filter(None, map(self._written, [issue, *self._onward(first)])), None) if split else None
        if slot is None:
            return None
        others = [op for op in split[-1].walk() if not self._holds(op)]
        readers = self._readers_of(others, slot.ring)
        if not readers:
            return None
        use = next(filter(enclosing_loop, readers), readers[0])
        loop = enclosing_loop(use)
        dot = _Timeline(self._module, loop)._dot_fed([_at(0, use)]) if loop else None
        barrier = issue.op.operand("barrier")
        waits = [
            op
            for op in others
            if barrier and op.position < use.position and op.has("waits") and op.operands
            if self._rings.slot(op.operands[0], 0).ring is self._rings.slot(barrier, 0).ring
        ]
        # With one slot the producer waits for the consumer, which may have other work meanwhile.
        spare = slot.depth - 1
        return Flight(
            spare > 0 or None, spare or None, waits[-1] if waits else None, use, dot, tuple(readers)
        )
