"""A pool of processes for heavy Python, which would otherwise hold the GIL against every reader."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from app.core.errors import UnavailableError

T = TypeVar("T")
_IDLE_SECONDS = 60
# Three at least, so that background analysis never makes an upload wait.
_WIDTH = max(3, min(os.cpu_count() or 1, 8))


class ProcessPool:
    """Starts on first use, and gives its memory back when it has been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._busy = 0
        self._idle_timer: threading.Timer | None = None

    def run(self, function: Callable[..., T], *arguments: object) -> T:
        with self._lock, _safe_import_path():
            executor = self._executor = self._executor or _new_executor()
            self._busy += 1
        try:
            with self._lock, _safe_import_path():
                pending = executor.submit(function, *arguments)
            return pending.result()
        except BrokenProcessPool as error:
            with self._lock:
                if self._executor is executor:
                    self._executor = None
            raise UnavailableError(
                "A background process died, most likely for lack of memory. Nothing was stored; try again."
            ) from error
        finally:
            self._leave()

    @property
    def is_partly_busy(self) -> bool:
        """Heavy work is under way, and more of it would not have to wait."""
        return 0 < self._busy < _WIDTH

    def stop_if_idle(self) -> None:
        with self._lock:
            if self._executor and not self._busy:
                self._executor.shutdown(wait=False)
                self._executor = None

    def _leave(self) -> None:
        with self._lock:
            self._busy -= 1
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = threading.Timer(_IDLE_SECONDS, self.stop_if_idle)
            self._idle_timer.daemon = True
            self._idle_timer.start()


def _new_executor() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(_WIDTH, multiprocessing.get_context("spawn"), _settle_in)


@contextmanager
def _safe_import_path() -> Iterator[None]:
    """Children started meanwhile do not import from the working directory, which may hold anybody's code."""
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not was_set:
            del os.environ["PYTHONSAFEPATH"]


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then stops the pool
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


POOL = ProcessPool()
