"""A worker that joins a team server and takes its jobs.

Each lane has a Celery worker of its own, in a process of its own, so that no lane's jobs hold up another's.
"""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Protocol, TypeAlias

from celery import signals

from app.compiling.toolchains import WORKER_TOOLCHAINS, list_toolchains
from app.core.errors import UnavailableError
from app.core.settings import Settings
from app.jobs.cluster import TASK, celery_app, queue_name
from app.jobs.pool import POOL, exit_with_parent
from app.jobs.queue import BACKGROUND_JOBS, repeat
from app.jobs.running import run_job
from app.storage.jobs import HEARTBEAT_SECONDS, Lane
from app.storage.store import Store
from app.storage.tables import new_id
from app.storage.workers import Worker


class _Workspace(Protocol):
    settings: Settings
    store: Store


Opener: TypeAlias = Callable[[], AbstractContextManager[_Workspace]]


def work(open_workspace: Opener, gpus: Sequence[str], ready: Callable[[Worker], None]) -> None:
    """Take jobs until SIGTERM or Ctrl+C, then finish those in hand. `gpus` has a name for each card."""
    lanes: tuple[Lane, ...] = ("compile", "background", "gpu") if gpus else ("compile", "background")
    worker = Worker(id=new_id(), name=socket.gethostname(), lanes=lanes, gpus=tuple(gpus))
    with open_workspace() as workspace:  # closed again, since connections must not cross a fork
        _beat(workspace, worker)
    fork = multiprocessing.get_context("fork")
    others = [fork.Process(None, _side_lane, lane, (open_workspace, worker, lane)) for lane in lanes[1:]]
    for process in others:
        process.start()
    leaving, stopped = threading.Event(), threading.Event()

    def stop_others(**_: object) -> None:
        leaving.set()
        for process in others:
            process.terminate()

    died: list[BaseProcess] = []

    def leave_if_one_dies() -> None:
        """Only a worker that has left has its jobs handed to another."""
        ended = wait([process.sentinel for process in others])
        if not leaving.wait(1):  # Ctrl+C reaches all of them at once
            died.extend(process for process in others if process.sentinel in ended)
            os.kill(os.getpid(), signal.SIGTERM)

    def announce(**_: object) -> None:
        threading.Thread(target=leave_if_one_dies, daemon=True).start()
        ready(worker)

    signals.worker_ready.connect(announce)
    signals.worker_shutting_down.connect(stop_others)
    with open_workspace() as workspace:
        heartbeat = repeat(lambda: _beat(workspace, worker), HEARTBEAT_SECONDS, stopped)
        try:
            _take_jobs(workspace, worker, "compile")
        finally:
            stop_others()
            for process in others:
                process.join()
            stopped.set()
            heartbeat.join()
            workspace.store.workers.leave(worker)
    if died:
        raise UnavailableError(f"The process for {died[0].name} jobs died, so this worker has stopped.")


def _beat(workspace: _Workspace, worker: Worker) -> None:
    WORKER_TOOLCHAINS.save(workspace.store.derived, worker.id, list_toolchains(workspace.settings))
    workspace.store.workers.beat(worker)


def _side_lane(open_workspace: Opener, worker: Worker, lane: Lane) -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        with open_workspace() as workspace:
            _take_jobs(workspace, worker, lane)
    finally:
        POOL.close()


def _take_jobs(workspace: _Workspace, worker: Worker, lane: Lane) -> None:
    widths = {
        "compile": workspace.settings.compile_jobs,
        "background": BACKGROUND_JOBS,
        "gpu": len(worker.gpus),
    }
    models = dict.fromkeys(worker.gpus if lane == "gpu" else ())
    stopped = threading.Event()

    def take(job_id: str) -> None:
        run_job(workspace.store.jobs, job_id, worker.id, workspace, stopped)

    def keep_our_logging(**_: object) -> None:
        """Celery leaves logging alone when anything listens to this signal."""

    app = celery_app(workspace.settings)
    app.task(name=TASK, shared=False)(take)
    signals.setup_logging.connect(keep_our_logging)
    try:
        app.Worker(
            hostname=f"{worker.id}-{lane}@{worker.name}",
            queues=[queue_name(lane, gpu) for gpu in (None, *models)],
            # Threads, because jobs start child processes, which Celery's daemonic ones may not.
            pool="threads",
            concurrency=widths[lane],
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        stopped.set()
