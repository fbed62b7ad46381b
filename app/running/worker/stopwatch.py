"""Times launches with events, each after a cache flush, as triton.testing.do_bench does."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from app.running.tasks import Program, Task
from app.running.worker.driver import call, cuda, held
from app.running.worker.flush import CacheFlush
from app.running.worker.launching import LoadedProgram
from app.running.worker.memory import GUARD_BYTES, GuardedBuffer

Samples: TypeAlias = tuple[tuple[float, ...], ...]  # microseconds, for each program

_MOST_SAMPLES = 2000
# Where the buffers lie can move a short kernel's time by a tenth, and where its code lies by 2%. So
# the launches move on through copies of both, and the median does not rest on one allocation's luck.
_ROOM_FOR_COPIES = 2 << 30
# On an H200, a launch after an odd number of launches and one after an even number differ by 0.6 us.
# A flush and a kernel make two, so without a random number of others all samples would be of one kind.
_MOST_SKIPS = 3


class Effort(NamedTuple):
    warm_up_ms: float  # for each program
    measure_ms: float
    fewest_samples: int
    slow_kernel_ms: float  # what may be spent to get those
    placements: int


FULL = Effort(25, 100, 20, 5000, 15)  # as do_bench
BRIEF = Effort(3, 15, 10, 50, 3)


class _Placement(NamedTuple):
    programs: list[LoadedProgram]
    changed: list[GuardedBuffer]  # read and written, so restored before each launch


class Stopwatch:
    def __init__(self, task: Task, buffers: Mapping[str, GuardedBuffer], wait: Callable[[int], None]) -> None:
        self._wait = wait
        self._flush = CacheFlush()
        self._order = random.Random(0)
        free, _ = call(cuda.cuMemGetInfo)
        size = sum((plan.bytes or 0) + plan.bytes_before + 3 * GUARD_BYTES for plan in task.buffers.values())
        self._most_copies = min(free // 4, _ROOM_FOR_COPIES) // max(size, 1)
        self._sets = [buffers]
        self._changed = [name for name, plan in task.buffers.items() if plan.role == "in-place"]

    def samples(self, programs: Sequence[Program], folder: Path, effort: Effort = FULL) -> Samples:
        while len(self._sets) < min(effort.placements, self._most_copies + 1):
            self._sets.append({name: each.elsewhere() for name, each in self._sets[0].items()})
        self._placements = [
            _Placement(
                [LoadedProgram(program, folder, each) for program in programs],
                [each[name] for name in self._changed],
            )
            for each in self._sets[: effort.placements]
        ]
        first, round_ms = self._clocked(1)
        if round_ms > effort.slow_kernel_ms / 3:
            return first
        _, round_ms = self._clocked(5)
        self._measure(int(effort.warm_up_ms * len(first) / round_ms))
        rounds = max(
            effort.measure_ms * len(first) / round_ms,
            min(effort.fewest_samples, effort.slow_kernel_ms / round_ms),
        )
        return self._measure(min(max(int(rounds), 3), _MOST_SAMPLES))

    def _clocked(self, rounds: int) -> tuple[Samples, float]:
        started = time.monotonic()
        return self._measure(rounds), (time.monotonic() - started) * 1e3 / rounds

    def _measure(self, rounds: int) -> Samples:
        """All is queued at once. The flush keeps the GPU busy while the launch is queued behind it."""
        count = len(self._placements[0].programs)
        spare = [held(cuda.cuEventDestroy, call(cuda.cuEventCreate, 0)) for _ in range(2 * count * rounds)]
        pairs: list[list[tuple[object, object]]] = [[] for _ in range(count)]
        for number in range(rounds):
            placement = self._placements[number * len(self._placements) // rounds]
            for which in self._order.sample(range(count), count):  # a fixed order would favour one
                start, end = spare.pop(), spare.pop()
                for buffer in placement.changed:
                    buffer.restore()
                for _ in range(self._order.randrange(_MOST_SKIPS + 1)):
                    self._flush.skip_a_turn()
                self._flush.queue()
                call(cuda.cuEventRecord, start, 0)
                placement.programs[which].launch()
                call(cuda.cuEventRecord, end, 0)
                pairs[which].append((start, end))
        self._wait(max(rounds * count, 1))
        return tuple(tuple(1e3 * call(cuda.cuEventElapsedTime, *pair) for pair in each) for each in pairs)
