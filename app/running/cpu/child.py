"""Calls a function in a child process, within the limits on time and memory of a run on the CPU."""

import os
import signal
import subprocess
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self, TypeVar, cast

import psutil

from app.core.errors import OverLimitError, UnavailableError, UserError
from app.core.progress import CancelledError, Progress, Silent
from app.core.settings import Settings
from app.running.devices import PYTHON

T = TypeVar("T")

_POLL_SECONDS = 0.02
_parent: Connection | None = None  # in the child


def report_step(description: str) -> None:
    """From the child, for the progress of whoever called it."""
    if _parent:
        _parent.send(("step", description))


class MemoryLimitError(OverLimitError):
    exit_status = 3

    def __init__(self, limit: int, need: str = "more than") -> None:
        super().__init__(
            f"On the CPU this launch needs {need} the limit of {limit >> 20:,} MiB. "
            "Use smaller sizes, or raise TRITONSCOPE_CPU_MEMORY_BYTES."
        )


class Child:
    """It takes one call at a time, and keeps its modules' state between them. Close it after a failure."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [*PYTHON, "-m", "app.running.cpu", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._process, self._connection:
            self._process.kill()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        progress: Progress | None = None,
        seconds: float | None = None,
    ) -> T:
        """The function, its arguments and its result are pickled. A UserError is raised again here."""
        progress, seconds = progress or Silent(), seconds or self._settings.cpu_seconds
        try:
            self._connection.send((function, arguments))
            deadline = time.monotonic() + seconds
            while True:
                self._watch(deadline, seconds, progress)
                kind, content = self._connection.recv()
                if kind != "step":
                    break
                progress.step(content)
        except (EOFError, OSError, psutil.Error):
            kind, content = "death", self._process.wait()
        if kind == "result":
            return cast(T, content)
        if kind == "crash":
            progress.log(content)
        raise self._failure(kind, content)

    def _watch(self, deadline: float, seconds: float, progress: Progress) -> None:
        """Until the child says something. Memory is watched from here, since macOS ignores rlimits on it."""
        process, limit = psutil.Process(self._process.pid), self._settings.cpu_memory_bytes
        while True:
            if progress.cancelled():
                raise CancelledError
            if process.memory_info().rss > limit:
                raise MemoryLimitError(limit)
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"The run on the CPU had not ended after {seconds:g} seconds, and was stopped. "
                    "Use smaller sizes, or raise TRITONSCOPE_CPU_SECONDS."
                )
            if self._connection.poll(_POLL_SECONDS):
                return

    def _failure(self, kind: str, content: Any) -> Exception:
        if kind == "error":
            return cast(UserError, content)
        if kind == "memory" or content == -signal.SIGKILL:
            return MemoryLimitError(self._settings.cpu_memory_bytes, "more than is free, or than")
        if kind == "death":
            return UnavailableError(f"The interpreter's process ended with status {content}.")
        last_words = content.strip().rpartition("\n")[2][:300].rstrip(".")
        return UnavailableError(f"The interpreter failed on this IR, which may be invalid: {last_words}.")


def in_child(
    settings: Settings, function: Callable[..., T], *arguments: object, progress: Progress | None = None
) -> T:
    with Child(settings) as child:
        return child.call(function, *arguments, progress=progress)


def _leave_with_parent() -> None:
    """The parent never writes to standard input, so a read returns only when it has gone."""
    os.read(0, 1)
    os._exit(1)


def _answer(function: Callable[..., object], arguments: tuple[object, ...]) -> tuple[str, object]:
    try:
        return "result", function(*arguments)
    except UserError as error:
        return "error", error
    except MemoryError:
        return "memory", None
    except Exception:
        return "crash", traceback.format_exc()


def serve(descriptor: int) -> None:
    global _parent
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    _parent = Connection(descriptor)
    with suppress(EOFError):
        while True:
            _parent.send(_answer(*_parent.recv()))
