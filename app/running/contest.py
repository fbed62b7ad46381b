"""Many builds against one, on one set of buffers and in one GPU process. A fault costs a new process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from app.core.kernel import Kernel
from app.launches import LaunchPlan
from app.running import devices
from app.running.devices import Gpu
from app.running.process import Worker
from app.running.results import Fault, RunFailedError, RunOptions
from app.running.runner import Prepared, Runner, Subject, planned_beside
from app.running.tasks import Outcome, Purpose

# A build that takes this much longer than the first has no chance, and may never end.
_LEAST_PATIENCE_SECONDS, _PATIENCE = 5, 100


class Contest:
    _first: Prepared

    def __init__(self, runner: Runner, gpu: Gpu, home: Path) -> None:
        self._runner, self._gpu, self._home = runner, gpu, home
        self._worker = Worker(home)  # it loads while the first build is made ready
        self._turns = 0
        self._seconds = 0.0

    def begin(self, subject: Subject, options: RunOptions) -> tuple[float, ...]:
        """Launches the build that the others are compared with, and gives its times."""
        self._first = self._runner.prepare(subject, None, options, self._home / "first")
        samples = self._take_reference()
        self._seconds = max(_LEAST_PATIENCE_SECONDS, _PATIENCE * max(samples) / 1e6)
        return samples

    def challenge(self, build: Kernel, plan: LaunchPlan, *, is_final: bool) -> Outcome | Fault:
        """Compares its outputs, and times it briefly. A final is timed in full, in turns with the first."""
        runner, [first] = self._runner, self._first.built
        built = runner.build(
            planned_beside(first.planned, Subject(build, build), plan), 1, self._gpu, self._first.options
        )
        if self._worker.has_ended:
            self._worker = Worker(self._home)
            self._take_reference()
        self._turns += 1
        options = self._first.options
        options = options.model_copy(
            update={"time_limit_seconds": options.time_limit_seconds or self._seconds}
        )
        turn = replace(
            self._first,
            built=[built, *[first] * is_final],
            options=options,
            folder=self._home / str(self._turns),
        )
        turn.folder.mkdir()
        for each in turn.built:
            (turn.folder / each.program.cubin_file).write_bytes(each.code.cubin)
        return self._do(turn, "final" if is_final else "challenge")

    def close(self) -> None:
        self._worker.close()

    def _take_reference(self) -> tuple[float, ...]:
        outcome = self._do(self._first, "reference")
        if isinstance(outcome, Fault):
            raise RunFailedError(outcome)
        return outcome.samples_us[0]

    def _do(self, prepared: Prepared, purpose: Purpose) -> Outcome | Fault:
        runner = self._runner
        task = runner.task(prepared, self._gpu, purpose)
        finished = self._worker.do(task, prepared.folder, runner.progress)
        failure = finished.outcome.failure
        return runner.fault(prepared, failure, finished) if failure else finished.outcome


@contextmanager
def open_contest(runner: Runner, gpus: list[Gpu]) -> Iterator[Contest]:
    """It has the GPU to itself until it ends."""
    with (
        devices.reserved(gpus, runner.progress) as gpu,
        tempfile.TemporaryDirectory(prefix="tritonscope-") as home,
    ):
        contest = Contest(runner, gpu, Path(home))
        try:
            yield contest
        finally:
            contest.close()
