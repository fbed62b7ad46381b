"""With no GPU to compare outputs, the interpreter runs the programs at both ends of the grid."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.errors import UserError
from app.core.wording import first_line
from app.interpreter import Access, Frame, Listener
from app.running import outputs
from app.running.cpu.child import Child
from app.running.cpu.launch import Contents, CpuLaunch
from app.running.results import VERDICTS, OutputDifference
from app.running.rounding import compare_builds, inner_epsilon
from app.running.runner import Planned, Runner, Subject, planned_beside
from app.tuning.sweep.candidates import Entry

_MOST_SECONDS = 20  # for one build
Written = dict[str, tuple[NDArray[np.int64], NDArray[Any]]]  # by buffer: indices, and their values
_reference: list[tuple[Contents, Written]] = []  # in the child


class _Stores(Listener):
    """Not atomics: what a few programs add up is no result."""

    def __init__(self) -> None:
        self.indices: defaultdict[str, list[NDArray[np.int64]]] = defaultdict(list)

    def access(self, frame: Frame, access: Access) -> None:
        for part in access.parts if access.kind == "store" else ():
            self.indices[part.buffer.name].append(
                part.index.ravel() * access.size // part.buffer.array.itemsize
            )


def _written(launch: CpuLaunch, inputs: Contents) -> Written:
    (width, height, _), count = launch.grid, math.prod(launch.grid)
    first = [each for each in (0, 1, width, width * height) if each < count]
    contents = {
        name: each.copy() if launch.plan.buffers[name].is_written else each for name, each in inputs.items()
    }
    launch.run(contents, [stores := _Stores()], sorted({*first, *(count - 1 - each for each in first)}))
    indices = {
        name: np.unique(np.concatenate(each)) for name, each in stores.indices.items() if name in contents
    }
    return {name: (at, contents[name][at]) for name, at in indices.items()}


def _differences(
    original: CpuLaunch | None, launch: CpuLaunch, tolerance: float | None, inner: float
) -> dict[str, OutputDifference]:
    """Of the elements that both wrote."""
    if original:
        _reference.append((inputs := original.contents(), _written(original, inputs)))
    [(inputs, expected)], found = _reference, {}
    for name, (at, values) in _written(launch, inputs).items():
        _, ours, theirs = np.intersect1d(at, expected.get(name, (at[:0],))[0], True, return_indices=True)
        if len(ours):
            dtype = launch.plan.buffers[name].element
            sides = (
                outputs.Captured(dtype, each, each.shape)
                for each in (values[ours], expected[name][1][theirs])
            )
            found[name] = compare_builds(next(sides), next(sides), tolerance, inner)
    return found


class CpuComparer:
    def __init__(self, runner: Runner, original: Planned, tolerance: float | None, notes: list[str]) -> None:
        self._runner, self._original, self._notes = runner, original, notes
        self._tolerance, self._inner = tolerance, inner_epsilon(original.subject.kernel, original.plan.stage)
        self._child: Child | None = None
        self._is_stuck = False

    def compared(self, entry: Entry) -> Entry:
        if self._is_stuck or not entry.build or not entry.plan:
            return entry
        runner, plan = self._runner, self._original.plan
        planned = planned_beside(self._original, Subject(entry.build, entry.build), entry.plan)
        try:
            original = None if self._child else CpuLaunch.of(self._original, None, runner.read_input)
            launch = CpuLaunch.of(planned, None, runner.read_input)
            launch = replace(launch, plan=launch.plan.model_copy(update={"buffers": plan.buffers}), files={})
            self._child = self._child or Child(runner.settings)
            found = self._child.call(
                _differences,
                original,
                launch,
                self._tolerance,
                self._inner,
                progress=runner.progress,
                seconds=_MOST_SECONDS,
            )
        except UserError as error:
            self._is_stuck = True
            self._notes.append(
                f"Not all outputs could be compared, so check a config before you use it. {first_line(error)}"
            )
            return entry
        entry = entry.amended(
            outputs=max((each.verdict for each in found.values()), key=VERDICTS.index, default=None)
        )
        if wrong := next((name for name, each in found.items() if each.beyond_tolerance), None):
            return entry.failed(
                "other-work", f"On the CPU it writes other values to {wrong} than the original."
            )
        return entry

    def close(self) -> None:
        if self._child:
            self._child.close()
