"""Starts workers, feeds them one job each, and holds them to the limits.

Loading Triton takes longer than compiling a small kernel. So a server keeps a spare worker that has
loaded it already: each job still gets a process, and a sandbox, that no other job has used.
"""

import atexit
import contextlib
import json
import math
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.compiling.sandbox import SCRATCH, WORKER_FOLDER, sandbox_command
from app.compiling.toolchains import Toolchain
from app.core.errors import UnavailableError
from app.core.progress import CancelledError, Progress
from app.core.settings import Settings

_IDLE_SECONDS = 900
_MAX_SPARES = 3
_BACKGROUND_NICENESS = 10
_BOOT = (
    "import importlib.util as util, sys; spec = util.spec_from_file_location('worker', sys.argv[1]); "
    "worker = sys.modules['worker'] = util.module_from_spec(spec); spec.loader.exec_module(worker); "
    "worker.main()"
)
_ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "HOME": "/nonexistent",
    "TRITON_DEFAULT_FP_FUSION": "1",  # as every release up to 3.9 has it; a dump's metadata outranks it
    "LANG": "C.UTF-8",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "2",
    "LLVM_DISABLE_SYMBOLIZATION": "1",
}

Command = tuple[str, ...]
Process = subprocess.Popen[bytes]


@dataclass
class Transcript:
    """All that a worker said. `stopped` says why it did not finish, if it gave no reason of its own."""

    events: list[dict[str, Any]] = field(default_factory=list)
    log: str = ""
    stopped: str | None = None
    crashed: bool = False

    def all(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event.get("event") == kind]


class _Spares:
    def __init__(self) -> None:
        self._waiting: dict[Command, Process] = {}
        self._lock = threading.Lock()
        # A worker dies with the thread that started it, so one thread that lasts starts them all.
        self._starter = ThreadPoolExecutor(1, thread_name_prefix="compile-starter")
        atexit.register(self.clear)

    def take(self, command: Command, urgent: bool) -> Process:
        with self._lock:
            process = self._waiting.pop(command, None) if urgent else None
        if process and process.poll() is None:
            return process
        if process:
            _end(process)
        return self._starter.submit(_start, command).result()

    def prepare(self, command: Command, delay: float) -> None:
        def start() -> None:
            with contextlib.suppress(RuntimeError):  # the interpreter is shutting down
                self._starter.submit(self._prepare, command)

        timer = threading.Timer(delay, start)
        timer.daemon = True
        timer.start()

    def _prepare(self, command: Command) -> None:
        with self._lock:
            held = self._waiting.get(command)
            if held and held.poll() is None:
                return
            unwanted = [self._waiting.pop(command)] if held else []
            self._waiting[command] = _start(command)
            if len(self._waiting) > _MAX_SPARES:
                unwanted.append(self._waiting.pop(next(iter(self._waiting))))
        for process in unwanted:
            _end(process)

    def clear(self) -> None:
        with self._lock:
            while self._waiting:
                _end(self._waiting.popitem()[1])


_spares = _Spares()


def keep_warm(toolchain: Toolchain, settings: Settings, delay: float = 0) -> None:
    """Have a worker ready for the next job. Returns at once; an unused worker leaves by itself."""
    _spares.prepare(_command(toolchain, settings), delay)


def run_worker(
    toolchain: Toolchain,
    job: dict[str, Any],
    settings: Settings,
    progress: Progress,
    on_event: Callable[[dict[str, Any]], None],
) -> Transcript:
    with _scratch(sandboxed=bool(sandbox_command(toolchain, settings))) as scratch:
        # Work in the background leaves the spare to a user who waits.
        urgent = not job.get("background")
        process = _spares.take(_command(toolchain, settings), urgent)
        if not urgent:
            _give_way(process)
        try:
            request = json.dumps({**job, "scratch": scratch}).encode() + b"\n"
            return _Conversation(process, settings, progress, on_event).hold(request)
        finally:
            _end(process)


@contextlib.contextmanager
def _scratch(sandboxed: bool) -> Iterator[str]:
    if sandboxed:
        yield SCRATCH
        return
    with tempfile.TemporaryDirectory(prefix="tritonscope-", ignore_cleanup_errors=True) as folder:
        yield folder


def _command(toolchain: Toolchain, settings: Settings) -> Command:
    setup = {
        "import_paths": toolchain.import_paths,
        "memory_bytes": settings.compile_memory_bytes,
        "file_bytes": settings.compile_output_bytes,
        # The clock stops a job first. This ends an assembler that has lost its parents.
        "cpu_seconds": 4 * math.ceil(settings.compile_seconds) + 30,
        "idle_seconds": _IDLE_SECONDS,
        "build": toolchain.fingerprint(),  # a spare of an earlier build is not taken
    }
    worker = (toolchain.python, "-I", "-c", _BOOT, str(WORKER_FOLDER / "__init__.py"), json.dumps(setup))
    return (*sandbox_command(toolchain, settings), *worker)


def _start(command: Command) -> Process:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            env=_ENVIRONMENT,
            cwd="/",
            start_new_session=True,
        )
    except OSError as error:
        raise UnavailableError(
            f"The toolchain's Python, {command[0]}, could not be started: {error.strerror}. Add it again."
        ) from None


def _give_way(process: Process) -> None:
    """The page that it works for needs the cores more."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, process.pid, _BACKGROUND_NICENESS)
        # Linux can share the cores out by session first, and the worker is alone in its own.
        Path(f"/proc/{process.pid}/autogroup").write_text(str(_BACKGROUND_NICENESS))


def _end(process: Process) -> None:
    """Kill the worker with all that it started, and reap it without making the caller wait."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(RuntimeError):  # the interpreter is shutting down
            threading.Thread(target=process.wait, daemon=True).start()
    for pipe in (process.stdin, process.stdout, process.stderr):
        if pipe:
            pipe.close()


class _Conversation:
    def __init__(
        self,
        process: Process,
        settings: Settings,
        progress: Progress,
        on_event: Callable[[dict[str, Any]], None],
    ) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._process = process
        self._settings = settings
        self._progress = progress
        self._on_event = on_event
        self._transcript = Transcript()
        self._pending = bytearray()
        self._log = bytearray()
        self._received = 0
        self._finished = False

    def hold(self, request: bytes) -> Transcript:
        deadline = time.monotonic() + self._settings.compile_seconds
        unsent = memoryview(request)
        with selectors.DefaultSelector() as selector:
            for pipe in (self._input, self._output, self._errors):
                os.set_blocking(pipe.fileno(), False)
                selector.register(
                    pipe, selectors.EVENT_WRITE if pipe is self._input else selectors.EVENT_READ
                )
            while not self._transcript.stopped:
                # Once the worker has had its last word, only what it printed before is still wanted.
                over = self._finished or self._output not in selector.get_map()
                ready = selector.select(0 if over else 0.05)
                if over and not ready:
                    break
                for key, _ in ready:
                    if key.fileobj is self._input:
                        unsent = self._send(unsent)
                    if not (unsent if key.fileobj is self._input else self._receive(key.fd)):
                        selector.unregister(key.fileobj)
                self._check_limits(deadline)
        self._transcript.log = self._log.decode(errors="replace")
        if not self._finished and not self._transcript.stopped:
            self._transcript.stopped = f"The compiler {self._death()}."
            self._transcript.crashed = True
        return self._transcript

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._input.fileno(), unsent) :]
        except BrokenPipeError:
            return unsent[:0]

    def _receive(self, descriptor: int) -> bool:
        chunk = os.read(descriptor, 1 << 20)
        self._received += len(chunk)
        if descriptor == self._errors.fileno():
            self._log += chunk
        else:
            self._pending += chunk
            if b"\n" in chunk:
                *lines, self._pending = self._pending.split(b"\n")
                for line in lines:
                    self._take_event(line)
        return bool(chunk)

    def _take_event(self, line: bytearray) -> None:
        try:
            event = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            self._transcript.stopped = "The compiler sent a reply that cannot be read."
            return
        self._transcript.events.append(event)
        self._finished |= event.get("event") in ("done", "error")
        self._on_event(event)

    def _check_limits(self, deadline: float) -> None:
        if self._progress.cancelled():
            raise CancelledError
        if self._received > self._settings.compile_output_bytes:
            self._transcript.stopped = (
                f"The compiler wrote more than {self._settings.compile_output_bytes:,} bytes and was "
                "stopped. TRITONSCOPE_COMPILE_OUTPUT_BYTES sets the limit."
            )
        elif time.monotonic() > deadline and not self._finished:
            self._transcript.stopped = (
                f"The compiler did not finish within {self._settings.compile_seconds:g} seconds and was "
                "stopped. TRITONSCOPE_COMPILE_SECONDS sets the limit."
            )

    def _death(self) -> str:
        try:
            status = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        # Bubblewrap reports a signal as a shell does.
        number = -status if status < 0 else status - 128
        if number in set(signal.Signals):
            return f"crashed with {signal.Signals(number).name}"
        return f"ended early with status {status}"
