"""Run one job in this process, and record how it ended."""

import logging
import threading
import time
from typing import Any

from pydantic_core import to_jsonable_python

from app.core.errors import JobFailedError, UserError
from app.core.progress import CancelledError
from app.jobs.handlers import handler_named
from app.storage.jobs import Claim, Jobs, State

_log = logging.getLogger(__name__)
_LOG_CHARACTERS = 64_000
_CANCEL_POLL_SECONDS = 0.2


class JobProgress:
    def __init__(self, jobs: Jobs, claim: Claim, stopping: threading.Event) -> None:
        self._jobs = jobs
        self._claim = claim
        self._stopping = stopping
        self._step: str | None = None
        self.early: dict[str, Any] | None = None
        self._text = "The first worker died, so the job started again.\n" if claim.attempts > 1 else ""
        self._checked_at = time.monotonic()

    def step(self, description: str) -> None:
        self._step = description
        self._jobs.report(self._claim, self._step, self._text, self.early)

    def log(self, text: str) -> None:
        if text:
            self._text = (self._text + text.removesuffix("\n") + "\n")[-_LOG_CHARACTERS:]
            self._jobs.report(self._claim, self._step, self._text, self.early)

    def so_far(self, result: dict[str, Any]) -> None:
        self.early = result

    def cancelled(self) -> bool:
        if time.monotonic() - self._checked_at > _CANCEL_POLL_SECONDS:
            if not self._jobs.holds(self._claim):
                return True
            self._checked_at = time.monotonic()
        return self._stopping.is_set()


def run_job(jobs: Jobs, job_id: str, worker_id: str, workspace: object, stopping: threading.Event) -> None:
    claim = jobs.claim(job_id, worker_id)
    if claim is None:
        return
    state: State = "failed"
    result = error = None
    try:
        handler = handler_named(claim.handler)
        progress = JobProgress(jobs, claim, stopping)
        result = handler(workspace, claim.payload, progress)
        if progress.early:  # a page may have missed it
            result = progress.early | result
        state = "done"
    except CancelledError:
        return  # whoever cancelled it, or stopped this process, records that
    except JobFailedError as failure:
        result, error = failure.result, str(failure)
    except UserError as failure:
        error = str(failure)
    except Exception as failure:
        _log.exception("job crashed", extra={"job": job_id})
        error = f"tritonscope itself failed: {type(failure).__name__}: {failure}"
    jobs.finish(claim, state, to_jsonable_python(result, inf_nan_mode="null"), error)
    _log.info("job ended", extra={"job": job_id, "handler": claim.handler, "state": state})
