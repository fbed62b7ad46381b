"""`python -m app.running.worker FOLDER...` does the task in each folder, and leaves the outcome there.

With no folders, it reads their names from standard input. It ends at the first failure.
"""

import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

from app.running.results import FaultKind
from app.running.tasks import OUTCOME_FILE, TASK_FILE, Outcome, RunFailure, Task
from app.running.worker.contest import ContestSession
from app.running.worker.driver import HELD, DriverError
from app.running.worker.session import Session, StoppedError, flush_prints

_FAULTS: dict[str, FaultKind] = {
    "CUDA_ERROR_ASSERT": "assert",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "illegal-address",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "illegal-address",
    "CUDA_ERROR_INVALID_ADDRESS_SPACE": "illegal-address",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "timeout",
    "CUDA_ERROR_OUT_OF_MEMORY": "memory",
}


def _listen(sent: SimpleQueue[Path]) -> None:
    """Standard input ends only when the runner has gone."""
    for line in sys.stdin:
        sent.put(Path(line.strip()))
    os._exit(1)


def _outcome(session: Session, task: Task, folder: Path) -> Outcome:
    try:
        outcome = session.run(task, folder)
    except StoppedError as stopped:
        outcome = Outcome(failure=stopped.failure)
    except DriverError as error:
        kind = _FAULTS.get(error.name, "driver")
        outcome = Outcome(failure=RunFailure(kind=kind, detail=str(error), program=session.current))
    except MemoryError:
        outcome = Outcome(
            failure=RunFailure(kind="memory", detail="the host has no room for a copy of the buffers")
        )
    return outcome


def main(*folders: Path) -> None:
    sent: SimpleQueue[Path] = SimpleQueue()
    threading.Thread(target=_listen, args=[sent], daemon=True).start()
    for folder in folders or iter(sent.get, None):
        task = Task.model_validate_json((folder / TASK_FILE).read_bytes())
        if task.purpose not in ("challenge", "final"):
            HELD.close()
            session = ContestSession() if task.purpose == "reference" else Session()
        outcome = _outcome(session, task, folder)
        flush_prints()
        (unfinished := folder / f"{OUTCOME_FILE}.part").write_text(outcome.model_dump_json())
        unfinished.replace(folder / OUTCOME_FILE)
        if outcome.failure:
            break
    os._exit(0)  # an orderly exit would wait for a kernel that is still running


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
