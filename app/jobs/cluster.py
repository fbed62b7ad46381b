"""Jobs on other machines. Celery carries only a job's id; its state stays in the store."""

import logging
from collections.abc import Sequence

from app.core.errors import BadInputError, UnavailableError
from app.core.settings import Settings
from app.jobs.queue import JobQueue
from app.storage.jobs import ActiveJob, Job, Lane
from app.storage.store import Store
from app.storage.workers import Worker

try:
    from celery import Celery
    from kombu.exceptions import OperationalError
    from redis import RedisError
except ImportError as error:
    raise UnavailableError("A broker needs tritonscope's `cluster` extra installed.") from error

_log = logging.getLogger(__name__)
TASK = "tritonscope.job"
_MAX_ATTEMPTS = 2
_BROKER_SECONDS = 2


def celery_app(settings: Settings) -> Celery:
    if not (settings.broker_url or "").startswith(("redis://", "rediss://")):
        raise BadInputError("TRITONSCOPE_BROKER_URL must be set, and start with redis:// or rediss://.")
    if not settings.database_url:
        raise BadInputError("Workers share a PostgreSQL store: set TRITONSCOPE_DATABASE_URL too.")
    app = Celery("tritonscope", broker=settings.broker_url, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        # A worker takes a message only when it has a thread free, so no job waits behind a busy worker.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        # A request must not wait on a frozen broker. One retry replaces a stale connection.
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        broker_transport_options={
            "global_keyprefix": "tritonscope:",
            "socket_connect_timeout": _BROKER_SECONDS,
            "socket_timeout": _BROKER_SECONDS,
            "max_retries": 0,
        },
    )
    return app


def queue_name(lane: Lane, gpu: str | None = None) -> str:
    return f"{lane}.{gpu}" if gpu else lane


class ClusterQueue(JobQueue):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._celery = celery_app(settings)

    def gpus(self) -> list[str]:
        return sorted({gpu for worker in self._store.workers.alive() for gpu in worker.gpus})

    def _dispatch(self, job: Job) -> Job:
        workers = self._store.workers.alive()
        for active in self._store.jobs.active():
            if active.id == job.id:
                self._send(active, workers)
        return self._store.jobs.get(job.id)

    def _supervise(self) -> None:
        jobs = self._store.jobs
        # Jobs first: a worker announces itself before it takes one, so none can look dead by being new.
        active = jobs.active()
        workers = self._store.workers.alive()
        alive = {worker.id for worker in workers}
        for job in active:
            orphaned = job.state == "running" and job.worker_id not in alive
            if orphaned and job.attempts >= _MAX_ATTEMPTS:
                jobs.fail(job, f"The worker died while running this job, {job.attempts} times over.")
                continue
            lost = job.state == "queued" and job.is_stale() and self._may_be_lost(job, workers)
            if (orphaned or lost) and (waiting := jobs.queue_again(job)):
                _log.info("job sent again", extra={"job": job.id, "worker_died": orphaned})
                self._send(waiting, workers)

    def _may_be_lost(self, job: ActiveJob, workers: Sequence[Worker]) -> bool:
        """A restarted broker or a killed worker can swallow a message. A second one does no harm."""
        if _no_fit(job, workers):
            return True
        try:
            with self._celery.connection_for_write() as connection:
                queue = connection.default_channel.queue_declare(queue_name(job.lane, job.gpu))
        except (OperationalError, RedisError):
            return False  # asked again when the broker is back
        return not queue.message_count

    def _send(self, job: ActiveJob, workers: Sequence[Worker]) -> None:
        problem = _no_fit(job, workers)
        if problem is None:
            try:
                self._celery.send_task(TASK, [job.id], queue=queue_name(job.lane, job.gpu))
            except OperationalError as error:
                problem = f"The job broker cannot be reached: {error}"
        if problem:
            self._store.jobs.fail(job, problem)

    def close(self) -> None:
        super().close()
        self._celery.close()


def _no_fit(job: ActiveJob, workers: Sequence[Worker]) -> str | None:
    """Why none of the workers can take the job, if so."""
    fitting = [worker for worker in workers if job.lane in worker.lanes]
    if job.lane != "gpu":
        return None if fitting else "No worker is connected to take this job. Start `tritonscope worker`."
    offered = sorted({gpu for worker in fitting for gpu in worker.gpus})
    if not offered:
        return "No worker with a GPU is connected. Start `tritonscope worker` on a machine that has one."
    if job.gpu and job.gpu not in offered:
        return f"No connected worker has the GPU {job.gpu!r}. On offer: {', '.join(offered)}."
    return None
