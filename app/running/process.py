"""Runs one task in a fresh worker process. A fault ruins a CUDA context, so none is ever used again."""

import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from app.core.progress import CancelledError, Progress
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


def run_task(task: Task, folder: Path, progress: Progress) -> Finished:
    (folder / TASK_FILE).write_text(task.model_dump_json())
    (folder / STEP_FILE).write_text("Starting on the GPU")
    (folder / OUTCOME_FILE).unlink(missing_ok=True)
    command = [*PYTHON, "-m", "app.running.worker", str(folder)]
    with (
        (folder / "stdout").open("wb") as stdout,
        (folder / "stderr").open("wb") as stderr,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=folder) as worker,
    ):
        try:
            in_time = _watch(
                worker, folder, _SLACK_SECONDS + _LAUNCHES_PER_STEP * task.launch_seconds, progress
            )
        finally:
            worker.kill()
    log = _start_of(folder / "stderr")
    if (folder / OUTCOME_FILE).exists():
        outcome = Outcome.model_validate_json((folder / OUTCOME_FILE).read_bytes())
    else:
        progress.log(log)
        outcome = Outcome(failure=_death(worker.returncode, log) if in_time else RunFailure(kind="timeout"))
    return Finished(outcome, _start_of(folder / "stdout"), log)


def _watch(worker: "subprocess.Popen[bytes]", folder: Path, step_seconds: float, progress: Progress) -> bool:
    """Waits for the worker's end. False if one of its steps took too long."""
    step, deadline = "", 0.0
    while worker.poll() is None:
        if progress.cancelled():
            raise CancelledError
        if (current := (folder / STEP_FILE).read_text() or step) != step:
            step, deadline = current, time.monotonic() + step_seconds
            progress.step(step)
        if step and time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _death(status: int, log: str) -> RunFailure:
    if status == -signal.SIGKILL:
        return RunFailure(
            kind="memory", detail="the system ended the worker, as it does when the host runs out"
        )
    how = f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"
    last_words = log.strip().rpartition("\n")[2][:300].rstrip(".")
    return RunFailure(kind="driver", detail=f"the worker {how}" + (f": {last_words}" if last_words else ""))
