"""Keeps one build's buffers and outputs, and holds each build that follows against them."""

from pathlib import Path

import numpy as np

from app.running import outputs
from app.running.rounding import compare_builds
from app.running.tasks import Outcome, Task
from app.running.worker.launching import LoadedProgram
from app.running.worker.session import Session
from app.running.worker.stopwatch import BRIEF, FULL, Stopwatch


class ContestSession(Session):
    def run(self, task: Task, folder: Path) -> Outcome:
        self._task, self._folder = task, folder
        if task.purpose == "reference":
            self._set_up()
        program, differences = LoadedProgram(task.programs[0], folder, self._buffers), {}
        if task.purpose == "reference":
            self._expected, self._over_marks = self._capture(program), self._launch_over_marks(program)
            self._inner = task.inner_epsilon
            self._stopwatch = Stopwatch(task, self._buffers, self._wait)
        elif task.purpose == "final" or not self._gives_the_same_bits(program):
            captured = self._capture(program).items()
            differences = {
                name: compare_builds(each, self._expected[name], task.tolerance, self._inner)
                for name, each in captured
            }
            if any(each.beyond_tolerance for each in differences.values()):
                return Outcome(differences=differences)
        samples = self._stopwatch.samples(task.programs, folder, FULL if task.purpose == "final" else BRIEF)
        return Outcome(samples_us=samples, differences=differences)

    def _gives_the_same_bits(self, program: LoadedProgram) -> bool:
        """As most do, and this takes a fraction of the time of a comparison."""
        found = self._launch_over_marks(program).items()
        return all(
            np.array_equal(outputs.bits(each), outputs.bits(self._over_marks[name])) for name, each in found
        )
