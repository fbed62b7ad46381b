"""A child process that stays for a while with one run, so that the next value comes quickly."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from app.core.budget import ABANDONED
from app.core.errors import BadInputError, NotFoundError
from app.core.progress import CancelledError, Silent
from app.core.settings import Settings
from app.running.cpu.child import Child
from app.running.cpu.launch import CpuLaunch
from app.running.cpu.results import CpuRunResult
from app.running.values.records import SeenValue, ValueQuery
from app.running.values.seeing import RunValues
from app.running.values.snapshots import Snapshot, tensor_of

T = TypeVar("T")

_IDLE_SECONDS = 300
_WORTH_FINISHING_SECONDS = 1.5  # for a client that has left: a new child would cost about as much
_values: RunValues  # in the child


def _has_left() -> bool:
    left = ABANDONED.get()
    return left is not None and left.is_set()


class _WhileWanted(Silent):
    def __init__(self) -> None:
        self._start = time.monotonic()

    def cancelled(self) -> bool:
        return _has_left() and time.monotonic() > self._start + _WORTH_FINISHING_SECONDS


class Viewer:
    """Takes one question at a time. `load` gives the run, whenever a child needs it."""

    def __init__(self, settings: Settings, load: Callable[[], tuple[CpuLaunch, CpuRunResult]]) -> None:
        self._settings, self._load = settings, load
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._idle: threading.Timer | None = None

    def as_text(self, query: ValueQuery) -> SeenValue:
        return self._ask(_as_text, query)

    def as_arrays(self, query: ValueQuery) -> tuple[SeenValue, Snapshot | None]:
        return self._ask(_as_arrays, query)

    def close(self) -> None:
        with self._lock:
            self._end_child()

    def _ask(self, function: Callable[[ValueQuery], T], query: ValueQuery) -> T:
        with self._lock:
            if _has_left():
                raise CancelledError
            child = self._child or self._start_child()
            try:
                return child.call(function, query, progress=_WhileWanted())
            except (BadInputError, NotFoundError):
                raise  # the question was at fault, and the child is well
            except BaseException:
                self._end_child()
                raise
            finally:
                self._close_when_idle()

    def _start_child(self) -> Child:
        run, child = self._load(), Child(self._settings)
        try:
            child.call(_open, *run)
        except BaseException:
            child.close()
            raise
        self._child = child
        return child

    def _close_when_idle(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = threading.Timer(_IDLE_SECONDS, self.close)
        self._idle.daemon = True
        self._idle.start()

    def _end_child(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._child:
            self._child.close()
        self._child = None


def _open(launch: CpuLaunch, result: CpuRunResult) -> None:
    global _values
    _values = RunValues(launch, result)


def _as_arrays(query: ValueQuery) -> tuple[SeenValue, Snapshot | None]:
    return _values.see(query)


def _as_text(query: ValueQuery) -> SeenValue:
    seen, snapshot = _values.see(query)
    return seen.model_copy(update={"tensor": snapshot and tensor_of(snapshot)})
