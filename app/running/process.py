"""Runs tasks in a fresh worker process. A fault ruins a CUDA context, so none is ever used again."""

import signal
import subprocess
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from app.core.progress import CancelledError, Progress, Unreported
from app.running.devices import PYTHON
from app.running.tasks import OUTCOME_FILE, STEP_FILE, TASK_FILE, Outcome, RunFailure, Task

_MOST_PRINTED = 256 << 10
# The worker times each launch itself. This is for a worker that is stuck inside the driver.
_SLACK_SECONDS = 120
_LAUNCHES_PER_STEP = 4


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    printed: str
    log: str


def _start_of(file: Path) -> str:
    with file.open("rb") as stream:
        text = stream.read(_MOST_PRINTED).decode(errors="replace")
        return text + ("\n[The rest is left out.]\n" if stream.read(1) else "")


class Worker:
    """Does the tasks in these folders and ends. With none, it does those that `do` gives it."""

    def __init__(self, home: Path, folders: Sequence[Path] = (), wrapper: Sequence[str] = ()) -> None:
        self._home = home
        command = [*wrapper, *PYTHON, "-m", "app.running.worker", *(folder.name for folder in folders)]
        with (home / "stdout").open("wb") as stdout, (home / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=home
            )

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def do(self, task: Task, folder: Path, progress: Progress) -> Finished:
        """Its steps are too short to report."""
        _set_up(task, folder)
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # then the outcome says how it died
            self._process.stdin.write(f"{folder.name}\n".encode())
        finished = self.outcome_of(task, folder, Unreported(progress))
        if finished.outcome.failure:
            self.close()
        return finished

    def outcome_of(
        self, task: Task, folder: Path, progress: Progress, *, to_the_end: bool = False
    ) -> Finished:
        patience = _SLACK_SECONDS + _LAUNCHES_PER_STEP * task.launch_seconds
        in_time = _watch(self._process, folder, patience, progress, to_the_end=to_the_end)
        log = _start_of(self._home / "stderr")
        if (outcome := _outcome_in(folder)) is None:
            progress.log(log)
            failure = _death(self._process.returncode, log) if in_time else RunFailure(kind="timeout")
            outcome = Outcome(failure=failure)
        return Finished(outcome, _start_of(self._home / "stdout"), log)

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _set_up(task: Task, folder: Path) -> None:
    (folder / TASK_FILE).write_text(task.model_dump_json())
    (folder / STEP_FILE).write_text("Starting on the GPU")
    (folder / OUTCOME_FILE).unlink(missing_ok=True)


def run_tasks(
    tasks: Sequence[tuple[Task, Path]], progress: Progress, wrapper: Sequence[str] = ()
) -> Generator[Finished, None, None]:
    """Each with its folder, all of which lie in one. It stops after the first that fails."""
    for task, folder in tasks:
        _set_up(task, folder)
    with closing(Worker(tasks[0][1].parent, [folder for _, folder in tasks], wrapper)) as worker:
        for number, (task, folder) in enumerate(tasks):
            finished = worker.outcome_of(task, folder, progress, to_the_end=number == len(tasks) - 1)
            yield replace(finished, printed="") if number else finished
            if finished.outcome.failure:
                return


def _outcome_in(folder: Path) -> Outcome | None:
    file = folder / OUTCOME_FILE
    return Outcome.model_validate_json(file.read_bytes()) if file.exists() else None


def _watch(
    worker: "subprocess.Popen[bytes]",
    folder: Path,
    step_seconds: float,
    progress: Progress,
    *,
    to_the_end: bool,
) -> bool:
    """Waits for the task's outcome, or for the worker's end. False if one of its steps took too long."""
    step, deadline = "", 0.0
    while worker.poll() is None and (to_the_end or not (folder / OUTCOME_FILE).exists()):
        if progress.cancelled():
            raise CancelledError
        if (current := (folder / STEP_FILE).read_text() or step) != step:
            step, deadline = current, time.monotonic() + step_seconds
            progress.step(step)
        if step and time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _death(status: int, log: str) -> RunFailure:
    if status == -signal.SIGKILL:
        return RunFailure(
            kind="memory", detail="the system ended the worker, as it does when the host runs out"
        )
    how = f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"
    last_words = log.strip().rpartition("\n")[2][:300].rstrip(".")
    return RunFailure(kind="driver", detail=f"the worker {how}" + (f": {last_words}" if last_words else ""))
