"""Jobs on this machine. Threads are enough: the work itself is done in child processes."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from filelock import FileLock, Timeout

from app.core.settings import Settings
from app.jobs.queue import BACKGROUND_JOBS, JobQueue
from app.jobs.running import run_job
from app.storage.jobs import Job, Lane
from app.storage.store import Store
from app.storage.tables import new_id
from app.storage.workers import Worker

_SERVER_DIED = "The server stopped before this job ended. Start it again."
_GPU_THREADS = 8  # a lock on each GPU makes runs take turns


class LocalQueue(JobQueue):
    def __init__(
        self, store: Store, settings: Settings, workspace: object, list_gpus: Callable[[], list[str]]
    ) -> None:
        super().__init__(store, settings)
        self._workspace = workspace
        self._list_gpus = list_gpus
        self._worker = Worker(id=new_id(), name=socket.gethostname())
        self._owner_id = self._worker.id
        self._only_server = FileLock(settings.data / "server.lock", thread_local=False)
        widths: dict[Lane, int] = {
            "compile": settings.compile_jobs,
            "gpu": _GPU_THREADS,
            "background": BACKGROUND_JOBS,
        }
        self._lanes = {lane: ThreadPoolExecutor(width, f"{lane}-job") for lane, width in widths.items()}

    def start(self) -> None:
        if self._store.database.is_sqlite:
            # With no other server on this folder, there is no need to wait for a missed heartbeat.
            with suppress(Timeout):
                self._only_server.acquire(blocking=False)
                for job in self._store.jobs.active():
                    self._store.jobs.fail(job, _SERVER_DIED)
        super().start()

    def gpus(self) -> list[str]:
        return self._list_gpus()

    def _dispatch(self, job: Job) -> Job:
        self._lanes[job.lane].submit(
            run_job, self._store.jobs, job.id, self._worker.id, self._workspace, self._stopping
        )
        return job

    def _supervise(self) -> None:
        active = self._store.jobs.active()
        if not active:
            return  # an idle server writes nothing
        self._store.workers.beat(self._worker)
        alive = {worker.id for worker in self._store.workers.alive()}
        for job in active:
            if job.worker_id not in alive and job.is_stale():
                self._store.jobs.fail(job, _SERVER_DIED)

    def close(self) -> None:
        super().close()
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)
        for job in self._store.jobs.active():
            if job.worker_id == self._worker.id:
                self._store.jobs.fail(job, _SERVER_DIED)
        self._only_server.release()
