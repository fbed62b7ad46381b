"""This machine's GPUs. They are asked about in a child process, so that a server never holds one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import filelock

from app.core.errors import UnavailableError
from app.core.manifest import Record
from app.core.progress import CancelledError, Progress

# -P: never import from the working directory, where `app` may be somebody else's package.
PYTHON = (sys.executable, "-P")
_PROBE_SECONDS = 60


class Gpu(Record):
    index: int
    name: str
    arch: str  # "sm_90"
    uuid: str
    memory_bytes: int
    shared_bytes: int  # the most that one block can have
    peak_gb_per_second: float | None


class _Found(Record):
    gpus: tuple[Gpu, ...] = ()
    problem: str | None = None


@cache
def _probe() -> _Found:
    command = [*PYTHON, "-m", "app.running.worker.probe"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PROBE_SECONDS, check=True)
        return _Found.model_validate(json.loads(done.stdout))
    except (OSError, ValueError, subprocess.SubprocessError):
        return _Found(problem="the NVIDIA driver did not answer")


def list_gpus() -> list[Gpu]:
    return list(_probe().gpus)


def no_gpu_message() -> str:
    return f"There is no NVIDIA GPU to run on: {_probe().problem or 'the driver lists none'}."


def candidates(name: str | None) -> list[Gpu]:
    """The GPUs of one model: the one named, or the first."""
    gpus = list_gpus()
    if not gpus:
        raise UnavailableError(no_gpu_message())
    if name and all(gpu.name != name for gpu in gpus):
        held = ", ".join(dict.fromkeys(gpu.name for gpu in gpus))
        raise UnavailableError(f"There is no GPU named {name!r} here. There is: {held}.")
    return [gpu for gpu in gpus if gpu.name == (name or gpus[0].name)]


def _try_lock(gpu: Gpu) -> filelock.BaseFileLock | None:
    """One lock for all users, or this user's own where the system keeps them from sharing a file."""
    for suffix in ("", f"-{os.getuid()}"):
        lock = filelock.FileLock(
            Path(tempfile.gettempdir(), f"tritonscope-{gpu.uuid}{suffix}.lock"), mode=0o666
        )
        with suppress(PermissionError):
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                return None
            return lock
    raise UnavailableError(f"The lock for {gpu.name} cannot be made in {tempfile.gettempdir()}.")


@contextmanager
def reserved(gpus: list[Gpu], progress: Progress) -> Iterator[Gpu]:
    """Waits until one of these is free of other runs, from any process."""
    announced = False
    while not progress.cancelled():
        for gpu in gpus:
            if lock := _try_lock(gpu):
                try:
                    yield gpu
                finally:
                    lock.release()
                return
        if not announced:
            progress.step(f"Waiting for another run on {gpus[0].name}")
            announced = True
        time.sleep(0.1)
    raise CancelledError
