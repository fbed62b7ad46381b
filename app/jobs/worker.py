"""A process that joins a team server and takes its jobs."""

import socket
import threading
from collections.abc import Callable, Sequence

from celery import signals

from app.core.settings import Settings
from app.jobs.cluster import TASK, celery_app, queue_name
from app.jobs.queue import repeat
from app.jobs.running import run_job
from app.storage.jobs import HEARTBEAT_SECONDS, Lane
from app.storage.store import Store
from app.storage.tables import new_id
from app.storage.workers import Worker


def work(
    store: Store, settings: Settings, workspace: object, gpus: Sequence[str], ready: Callable[[Worker], None]
) -> None:
    """Take jobs until SIGTERM or Ctrl+C, then finish those in hand."""
    lanes: tuple[Lane, ...] = ("compile", "background", "gpu") if gpus else ("compile", "background")
    worker = Worker(id=new_id(), name=socket.gethostname(), lanes=lanes, gpus=tuple(gpus))
    queues = [*map(queue_name, lanes), *(queue_name("gpu", gpu) for gpu in gpus)]
    stopped = threading.Event()

    def take(job_id: str) -> None:
        run_job(store.jobs, job_id, worker.id, workspace, stopped)

    def announce(**_: object) -> None:
        ready(worker)

    def keep_our_logging(**_: object) -> None:
        """Celery leaves logging alone when anything listens to this signal."""

    app = celery_app(settings)
    app.task(name=TASK, shared=False)(take)
    signals.worker_ready.connect(announce)
    signals.setup_logging.connect(keep_our_logging)

    store.workers.beat(worker)
    heartbeat = repeat(lambda: store.workers.beat(worker), HEARTBEAT_SECONDS, stopped)
    try:
        app.Worker(
            hostname=f"{worker.id}@{worker.name}",
            queues=queues,
            # Threads, because jobs start child processes, which Celery's daemonic ones may not.
            pool="threads",
            concurrency=settings.compile_jobs + len(gpus),
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        stopped.set()
        heartbeat.join()
        store.workers.leave(worker)
