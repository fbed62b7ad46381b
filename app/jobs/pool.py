"""A pool of processes for heavy Python, which would otherwise hold the GIL against every reader."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.context import SpawnProcess
from typing import TypeVar

from app.core.errors import UnavailableError

T = TypeVar("T")
_IDLE_SECONDS = 60
_CHILD_VARIABLES = {
    "PYTHONSAFEPATH": "1",  # no imports from the working directory, which may hold anybody's code
    "PYTHONWARNINGS": "ignore:resource_tracker",  # it clears up after a hasty exit, and need not say so
}
_STOPPING = "The server is stopping. Try again when it is back."
# Three at least, so that background analysis never makes an upload wait.
_WIDTH = max(3, min(os.cpu_count() or 1, 8))
BACKGROUND_WIDTH = min(_WIDTH - 1, os.cpu_count() or 1, 4)


class ProcessPool:
    """Starts on first use, and gives its memory back when it has been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._busy = 0
        self._closed = False
        self._idle_timer: threading.Timer | None = None

    def run(self, function: Callable[..., T], *arguments: object) -> T:
        with self._lock:
            self._busy += 1
        try:
            return self._submit(function, arguments).result()
        except BrokenProcessPool as error:
            if self._closed:
                raise UnavailableError(_STOPPING) from None
            raise UnavailableError(
                "A background process died, most likely for lack of memory. Nothing was stored; try again."
            ) from error
        finally:
            self._leave()

    def _submit(self, function: Callable[..., T], arguments: tuple[object, ...]) -> Future[T]:
        with self._lock, _child_variables():
            if self._closed:
                raise UnavailableError(_STOPPING)
            if self._executor:
                # A child that died earlier is no fault of this work, which gets new ones.
                with suppress(BrokenProcessPool), _deaf_to_ctrl_c():
                    return self._executor.submit(function, *arguments)
            self._executor = _new_executor()
            with _deaf_to_ctrl_c():
                return self._executor.submit(function, *arguments)

    def close(self) -> None:
        """For the end of this process: the work in hand is dropped, and no more is taken."""
        with self._lock:
            self._closed = True
            for child in multiprocessing.active_children():
                if isinstance(child, SpawnProcess):
                    child.kill()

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
def _child_variables() -> Iterator[None]:
    added = {name: value for name, value in _CHILD_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Children inherit this from their first instruction on. Ctrl+C is for the server, which stops them."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows, where a child ignores it once it has settled in
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


POOL = ProcessPool()
