"""The one job interface. The store holds a job's state; a subclass only gets its id to a worker."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from pydantic_core import to_jsonable_python

from app.core.errors import BusyError
from app.core.settings import Settings
from app.jobs.handlers import Handler, name_of
from app.storage.jobs import HEARTBEAT_SECONDS, Job, Lane
from app.storage.store import Store

_log = logging.getLogger(__name__)
BACKGROUND_JOBS = 2


def repeat(action: Callable[[], object], seconds: float, stopping: threading.Event) -> threading.Thread:
    """Do `action` in the background, now and after every pause, and outlive its failures."""

    def loop() -> None:
        while not stopping.is_set():
            try:
                action()
            except Exception:
                _log.exception("background upkeep failed")
            stopping.wait(seconds)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread


class JobQueue(ABC):
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._stopping = threading.Event()
        self._supervisor: threading.Thread | None = None
        self._owner_id: str | None = None  # the worker that new jobs are bound to, if any

    def start(self) -> None:
        self._supervisor = repeat(self._supervise, HEARTBEAT_SECONDS, self._stopping)

    def submit(
        self,
        handler: Handler,
        payload: dict[str, Any],
        *,
        lane: Lane,
        gpu: str | None = None,
        once: str | None = None,
    ) -> Job:
        """Queue `handler(workspace, payload, progress)`. An active job with this `once` stands in."""
        jobs = self._store.jobs
        while True:
            if once and (active := jobs.active_with(once)):
                return active
            limit = self._settings.max_queued_jobs
            if sum(job.lane == lane for job in jobs.active()) >= limit:
                raise BusyError(f"{limit} {lane} jobs are waiting already. Try again when some have ended.")
            routing = {"lane": lane, "gpu": gpu, "once": once, "worker_id": self._owner_id}
            if job := jobs.add(name_of(handler), to_jsonable_python(payload), **routing):
                return self._dispatch(job)

    def close(self) -> None:
        self._stopping.set()
        if self._supervisor:
            self._supervisor.join()

    @abstractmethod
    def gpus(self) -> list[str]:
        """The names of the GPUs that a run job can ask for."""

    @abstractmethod
    def _dispatch(self, job: Job) -> Job:
        """Hand a new job to a worker, and give its state."""

    @abstractmethod
    def _supervise(self) -> None:
        """Deal with jobs whose worker is gone."""
