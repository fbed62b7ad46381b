"""Runs a program of a launch again, so that it computes just what it did in the run.

A program can run alone for as long as it reads what it read in the run. That is certain for buffers that
the kernel never writes. For the others, the programs first run as they did then, and each read leaves a
checksum.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from cachetools import LRUCache

from app.interpreter import Access, Frame, Listener, RefusedError, StopRun
from app.running.cpu.launch import Contents, CpuLaunch
from app.running.results import CpuStage
from app.running.values.route import Route
from app.running.values.watching import Passes, Trace, Watch
from parsers.mlir import Op

Sums: TypeAlias = dict[tuple[int, Op], list[int]]

_KEPT_TRACES = 4


class _Reads(Listener):
    """A checksum of each read of a buffer that the kernel writes, by program and op."""

    def __init__(self, written: set[str]) -> None:
        self._written = written
        self.sums: Sums = defaultdict(list)

    def wants(self, op: Op) -> bool:
        return False

    def access(self, frame: Frame, access: Access) -> None:
        read = {"load": access.values, "atomic": access.old}.get(access.kind)
        if read is None or not self.matters(access.op):
            return
        rows = np.zeros(frame.count, bool)
        for buffer, _, chosen in access.parts:
            if buffer.name in self._written:
                rows |= True if chosen is None else chosen.reshape(frame.count, -1).any(axis=1)
        whole = np.broadcast_to(read, access.addresses.shape)
        for row in np.flatnonzero(rows):
            self.note((int(frame.programs[row]), access.op), zlib.crc32(whole[row].tobytes()))

    def matters(self, op: Op) -> bool:
        return True

    def note(self, reader: tuple[int, Op], checksum: int) -> None:
        self.sums[reader].append(checksum)


class _SameReads(_Reads):
    """Stops a program that runs alone at the first read that is not known to be as in the run."""

    def __init__(self, written: set[str], expected: Sums, watched: Op) -> None:
        super().__init__(written)
        self._expected, self._watched = expected, watched
        self.differ = False

    def matters(self, op: Op) -> bool:
        """What an atomic found mostly goes unused."""
        return op is self._watched or not op.has("atomic") or any(each.uses for each in op.results)

    def note(self, reader: tuple[int, Op], checksum: int) -> None:
        turn = len(self.sums[reader])
        super().note(reader, checksum)
        if self._expected.get(reader, [])[turn : turn + 1] != [checksum]:
            self.differ = True
            raise StopRun


class Replay:
    """`skipped` are the programs that the run left out."""

    def __init__(self, launch: CpuLaunch, skipped: range = range(0)) -> None:
        self.launch, self.skipped = launch, skipped
        self._written = {name for name, buffer in launch.plan.buffers.items() if buffer.is_written}
        self._sums: Sums = {}
        self._traces: LRUCache[tuple[Route, int], Trace] = LRUCache(_KEPT_TRACES)

    def trace(self, stage: CpuStage, route: Route, program: int, asked: Passes) -> Trace:
        trace = self._traces.get((route, program))
        if trace is None or not trace.answers(asked):
            trace = self._alone(stage, route, program, asked) or self._with_all(stage, route, program, asked)
            self._traces[route, program] = trace
        return trace

    def _alone(self, stage: CpuStage, route: Route, program: int, asked: Passes) -> Trace | None:
        reads = _SameReads(self._written, self._sums, route.subject.op)
        watch = Watch(self.launch.kernel, route, program, asked, to_the_end=False)
        try:
            self._run(stage, self._fresh(), reads, watch, [program])
        except RefusedError:  # it may wait for another program
            return None
        return None if reads.differ else watch.trace

    def _with_all(self, stage: CpuStage, route: Route, program: int, asked: Passes) -> Trace:
        reads, watch = (
            _Reads(self._written),
            Watch(self.launch.kernel, route, program, asked, to_the_end=True),
        )
        contents, everyone = self._fresh(), range(math.prod(self.launch.grid))
        parts = [everyone[: self.skipped.start], everyone[self.skipped.stop :]]
        try:
            for programs in filter(None, parts):
                if self._run(stage, contents, reads, watch, programs):
                    break
        except RefusedError as error:
            watch.trace.failure = str(error)
        self._sums |= reads.sums
        return watch.trace

    def _run(
        self, stage: CpuStage, contents: Contents, reads: _Reads, watch: Watch, programs: Sequence[int]
    ) -> bool:
        """Whether a listener stopped it."""
        listeners = [reads, watch.undefined, watch]
        return replace(self.launch, stage=stage).run(contents, listeners, programs).stopped

    @cached_property
    def _initial(self) -> Contents:
        return self.launch.contents()

    def _fresh(self) -> Contents:
        return {name: values.copy() for name, values in self._initial.items()}
