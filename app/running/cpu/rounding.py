"""Whether rounding alone can make an output differ as much as a GPU's does."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from app.interpreter import RefusedError
from app.interpreter.nudges import Nudges
from app.running.cpu.child import report_step
from app.running.cpu.launch import CpuLaunch
from app.running.cpu.listeners import Pace
from app.running.outputs import Captured, compare, usual_tolerance

_TRIES = 4
_ROOM = 4  # errors may be this many times as large as those of the nudged runs, and as frequent
_LEVELS = 10


def is_rounding(
    launch: CpuLaunch,
    ours: Mapping[str, Captured],
    theirs: Mapping[str, Captured],
    tolerance: float | None,
    seconds: float,
) -> bool:
    """Runs the launch again with its floats nudged, and sets the errors beside those of `theirs`."""
    report_step("Running with another rounding")
    ours = {name: replace(each, unwritten=None) for name, each in ours.items()}
    errors = {
        (name, level): count
        for name, other in theirs.items()
        for level, count in _errors_by_size(ours[name], other, tolerance).items()
    }
    seen: Counter[tuple[str, float]] = Counter()
    deadline = time.monotonic() + seconds
    for seed in range(_TRIES):
        contents, left = launch.contents(), deadline - time.monotonic()
        try:
            if (
                left <= 0
                or launch.run(contents, [Pace(math.prod(launch.grid), left, left), Nudges(seed)]).stopped
            ):
                break
        except RefusedError:
            break
        for name, level in errors:
            nudged = replace(ours[name], values=contents[name][-len(ours[name].values) :])
            seen[name, level] += compare(nudged, ours[name], level / _ROOM).beyond_tolerance
        if errors and all(count <= _ROOM * seen[key] for key, count in errors.items()):
            return True
    return False


def _errors_by_size(ours: Captured, theirs: Captured, tolerance: float | None) -> dict[float, int]:
    """How many elements are beyond the tolerance, and beyond each of some multiples of it."""
    counts, level = {}, usual_tolerance(ours.dtype) if tolerance is None else tolerance
    for _ in range(_LEVELS):
        if not (count := compare(theirs, ours, level).beyond_tolerance):
            break
        counts[level] = count
        level = max(level * _ROOM, usual_tolerance(ours.dtype))
    return counts
