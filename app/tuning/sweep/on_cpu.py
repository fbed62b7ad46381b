"""With no GPU to compare outputs, the interpreter runs both builds: whole, or at the ends of their grids."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.errors import UserError
from app.core.wording import first_line
from app.interpreter import Access, Frame, Listener
from app.launches.from_ir import roles_of
from app.running.cpu.child import Child
from app.running.cpu.launch import Contents, CpuLaunch
from app.running.outputs import Captured
from app.running.results import VERDICTS, OutputDifference
from app.running.rounding import compare_builds, inner_epsilon
from app.running.runner import Planned, Runner, Subject, planned_beside
from app.tuning.sweep.candidates import Entry
from parsers.dtypes import epsilon, is_float

_MOST_SECONDS = 20  # for one build
# Elements that a launch accesses. Up to the first it is quick to run whole, and up to the second bearable.
_FEW_ELEMENTS, _MOST_ELEMENTS = 1 << 23, 1 << 27
_SHORT_AXIS = 16  # is not cut, as it may be that of a split sum
_WIDEST_TOLERANCE = 0.05
Differences = dict[str, OutputDifference]
Masks = dict[str, NDArray[np.bool_]]


class _Trace(Listener):
    """Which elements some programs of a launch touch, and what they leave in those that they write."""

    def __init__(self, launch: CpuLaunch, inputs: Contents, programs: Sequence[int] | None) -> None:
        self.elements = 0
        self._atomics: Counter[str] = Counter()
        self._read: Masks = {}
        self._written: Masks = {}
        self._hears_loads = programs is not None and _has_atomics(launch)
        buffers = launch.plan.buffers
        contents = {name: each.copy() if buffers[name].is_written else each for name, each in inputs.items()}
        launch.run(contents, [self], programs)
        self.read = {name: hash(np.packbits(each).tobytes()) for name, each in self._read.items()}
        at = {name: np.flatnonzero(each) for name, each in self._written.items() if name in contents}
        self.written = {name: (each, contents[name][each]) for name, each in at.items()}
        self._read, self._written = {}, {}

    def atomics_for_each(self, buffer: str) -> float:
        """How many of them meet at an element."""
        return self._atomics[buffer] and self._atomics[buffer] / len(self.written[buffer][0])

    def access(self, frame: Frame, access: Access) -> None:
        self.elements += access.addresses.size
        masks = self._read if access.kind == "load" else self._written
        for part in access.parts if access.kind != "load" or self._hears_loads else ():
            name, array = part.buffer.name, part.buffer.array
            if name not in masks:
                masks[name] = np.zeros(array.size, bool)
            masks[name][part.index * access.size // array.itemsize] = True
            self._atomics[name] += part.index.size * (access.kind == "atomic")


def _has_atomics(launch: CpuLaunch) -> bool:
    return any(site.kind == "atomic" for site in roles_of(launch.kernel, launch.stage).evaluator.sites)


def _ends(grid: tuple[int, int, int]) -> list[int]:
    (width, height, _), count = grid, math.prod(grid)
    first = [each for each in (0, 1, width, width * height) if each < count]
    return sorted({*first, *(count - 1 - each for each in first)})


def _same_share(grid: tuple[int, int, int], other: tuple[int, int, int]) -> list[int]:
    """The programs that do the work of the first two and the last two of the coarser grid, on each axis."""
    axes = []
    for own, theirs in zip(grid, other, strict=True):
        coarse, each = min(own, theirs), 1 << max(round(math.log2(own / theirs)), 0)
        is_cut = coarse > (_SHORT_AXIS if own == theirs else 4)
        axes.append([*range(2 * each), *range((coarse - 2) * each, own)] if is_cut else [*range(own)])
    return sorted({x + grid[0] * (y + grid[1] * z) for x, y, z in itertools.product(*axes)})


@dataclass
class _Reference:
    launch: CpuLaunch
    inputs: Contents
    tolerance: float | None
    inner: float
    _traces: dict[tuple[int, ...] | None, _Trace] = field(default_factory=dict)

    def held_against(self, launch: CpuLaunch) -> Differences | str:
        """Or why they cannot be compared.

        A store is a result by itself. What atomics leave is one only after all programs, or else
        comparable where the two sets of programs have read the same elements.
        """
        has_atomics, grid = _has_atomics(self.launch) or _has_atomics(launch), self.launch.grid
        programs = _same_share(grid, launch.grid) if has_atomics else _ends(grid)
        expected = self._trace(tuple(programs))
        elements = expected.elements * math.prod(grid) / len(programs)
        if not has_atomics or elements > _FEW_ELEMENTS:
            theirs = _same_share(launch.grid, grid) if has_atomics else _ends(launch.grid)
            trace = _Trace(launch, self.inputs, theirs)
            found = self._differences(trace, expected)
            if found and (trace.read == expected.read or not _wrong(found)):
                return found
        if elements > _MOST_ELEMENTS:
            return "A part of the launch does not tell, and the whole is too large for the CPU."
        found = self._differences(_Trace(launch, self.inputs, None), self._trace(None), is_whole=True)
        return found or "With these inputs the original changes nothing, or writes no finite number."

    def _trace(self, programs: tuple[int, ...] | None) -> _Trace:
        if programs not in self._traces:
            self._traces[programs] = _Trace(self.launch, self.inputs, programs)
        return self._traces[programs]

    def _differences(self, trace: _Trace, expected: _Trace, *, is_whole: bool = False) -> Differences:
        """Of a part, only the elements that both wrote count. Empty if their agreement shows nothing."""
        found, is_changed, is_finite = {}, False, True
        for name in sorted(trace.written.keys() | expected.written.keys()):
            nothing = np.zeros(0, np.int64), self.inputs[name][:0]
            sides = [each.written.get(name, nothing) for each in (trace, expected)]
            at = sides[0][0]
            if not np.array_equal(at, sides[1][0]):
                at = np.union1d(at, sides[1][0]) if is_whole else np.intersect1d(at, sides[1][0], True)
            if not len(at):
                continue
            before, dtype = self.inputs[name][at], self.launch.plan.buffers[name].element
            ours, theirs = (Captured(dtype, _after(before, at, *each), at.shape) for each in sides)
            is_changed |= bool((theirs.values != before).any())
            is_finite &= bool(np.isfinite(theirs.values.astype(np.float32)).any())
            found[name] = compare_builds(ours, theirs, self.tolerance, self.inner)
            adds = max(each.atomics_for_each(name) for each in (trace, expected))
            if found[name].beyond_tolerance and adds > 1 and self.tolerance is None and is_float(dtype):
                wider = min(2 * epsilon(dtype) * math.sqrt(adds), _WIDEST_TOLERANCE)  # each of them rounds
                found[name] = compare_builds(ours, theirs, wider, self.inner)
        return found if _wrong(found) or (is_changed and is_finite) else {}


def _after(
    before: NDArray[Any], at: NDArray[np.int64], written: NDArray[np.int64], values: NDArray[Any]
) -> NDArray[Any]:
    if np.array_equal(at, written):
        return values
    _, here, there = np.intersect1d(at, written, True, return_indices=True)
    after = before.copy()
    after[here] = values[there]
    return after


def _wrong(found: Differences) -> str | None:
    return next((name for name, each in found.items() if each.beyond_tolerance), None)


_reference: list[_Reference] = []  # in the child


def _compare(
    original: CpuLaunch | None, launch: CpuLaunch, tolerance: float | None, inner: float
) -> Differences | str:
    if original:
        _reference.append(_Reference(original, original.contents(), tolerance, inner))
    return _reference[0].held_against(launch)


class CpuComparer:
    def __init__(self, runner: Runner, original: Planned, tolerance: float | None) -> None:
        self._runner, self._original = runner, original
        self._tolerance, self._inner = tolerance, inner_epsilon(original.subject.kernel, original.plan.stage)
        self._child: Child | None = None
        self._failure: str | None = None  # the next build would only meet it again

    def compared(self, entry: Entry) -> Entry:
        try:
            found = self._failure or self._differences(entry)
        except UserError as error:
            found = self._failure = first_line(error)
            self.close()
        if isinstance(found, str):
            return entry.amended(unchecked=found)
        entry = entry.amended(outputs=max((each.verdict for each in found.values()), key=VERDICTS.index))
        if wrong := _wrong(found):
            return entry.failed(
                "other-work", f"On the CPU it writes other values to {wrong} than the original."
            )
        return entry

    def _differences(self, entry: Entry) -> Differences | str:
        assert entry.build is not None
        assert entry.plan is not None
        runner, plan = self._runner, self._original.plan
        planned = planned_beside(self._original, Subject(entry.build, entry.build), entry.plan)
        original = None if self._child else CpuLaunch.of(self._original, None, runner.read_input)
        launch = CpuLaunch.of(planned, None, runner.read_input)
        launch = replace(launch, plan=launch.plan.model_copy(update={"buffers": plan.buffers}), files={})
        self._child = self._child or Child(runner.settings)
        return self._child.call(
            _compare,
            original,
            launch,
            self._tolerance,
            self._inner,
            progress=runner.progress,
            seconds=_MOST_SECONDS,
        )

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None
