"""The compile worker: one process, one job.

Other interpreters with other Triton releases run this package. So it imports only the standard
library and Triton, and keeps to Python 3.8. It loads Triton first and then waits, so that a job
finds it warm. The job is one line of JSON on standard input. Standard output carries one JSON event
a line, and all that the compiler prints goes to standard error.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import io
import json
import os
import resource
import select
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any, TextIO

from . import frontend
from .driver import StandInDriver
from .locations import relocated
from .pipelines import Pipeline, load_triton, pipeline_for
from .stepping import step_passes
from .trying import try_changes

ORDER = ("python", "source", "ttir", "glir", "ttgir", "llir", "ptx", "amdgcn", "cubin", "hsaco")
_PR_SET_PDEATHSIG = 1
_WARM_UP = """module attributes {"ttg.num-warps" = 1 : i32, "ttg.num-ctas" = 1 : i32,
    "ttg.threads-per-warp" = 32 : i32, ttg.target = "cuda:90"} {
  tt.func public @warm(%p: !tt.ptr<i32>, %v: i32) {
    tt.store %p, %v : !tt.ptr<i32>
    tt.return
  }
}"""


class Events:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def send(self, event: str, **fields: Any) -> None:
        sys.stderr.flush()  # the parent stops reading the log at the last event
        self._stream.write(json.dumps({"event": event, **fields}, default=_plain) + "\n")
        self._stream.flush()


def main() -> None:
    setup = json.loads(sys.argv[2])
    _limit_self(setup)
    events = Events(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # which is flushed at each line, so that a crash loses nothing
    # They may have come from PYTHONPATH, and then outrank a Triton in the interpreter's own packages.
    sys.path[:0] = [path for path in setup["import_paths"] if path not in sys.path]
    try:
        load_triton()
        _warm_up()
        job = _await_job(setup["idle_seconds"])
        if job:
            _enter(job)
            for _ in range(job["rehearsals"]):
                _compile(job, Events(io.StringIO()))
            if "changes" in job:
                try_changes(job, events.send)
            else:
                _compile(job, events)
            events.send("done")
    except BaseException as error:
        events.send("error", **frontend.describe(error))
    os._exit(0)  # some releases crash or hang while they tear down


def _limit_self(setup: dict[str, Any]) -> None:
    for kind, wanted in (
        # Unlike RLIMIT_AS, this ignores the address space that libraries and idle threads reserve.
        (resource.RLIMIT_DATA, setup["memory_bytes"]),
        (resource.RLIMIT_FSIZE, setup["file_bytes"]),
        (resource.RLIMIT_CPU, setup["cpu_seconds"]),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        limit = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (limit, limit))
    with contextlib.suppress(AttributeError, OSError):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _warm_up() -> None:
    """Pay for LLVM's start and the assemblers' version checks while nobody waits."""
    if _job_is_waiting(0) or frontend.release() < (3, 3):
        return
    with contextlib.suppress(Exception), tempfile.NamedTemporaryFile("w", suffix=".ttgir") as file:
        file.write(_WARM_UP)
        file.flush()
        for target in ("sm_90", "sm_80"):
            pipeline = pipeline_for(target, {"num_warps": 1}, gluon=False)
            pipeline.stages["ptx"](pipeline.stages["llir"](pipeline.parse(file.name)))


def _job_is_waiting(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _await_job(idle_seconds: float) -> dict[str, Any] | None:
    line = sys.stdin.buffer.readline() if _job_is_waiting(idle_seconds) else b""
    return json.loads(line) if line else None


def _enter(job: dict[str, Any]) -> None:
    os.chdir(job["scratch"])
    os.environ.update(job["environment"], HOME=job["scratch"], TMPDIR=job["scratch"])
    tempfile.tempdir = job["scratch"]
    if frontend.release() >= (3, 0):
        StandInDriver(job["target"]).activate()
    elif job["stage"] != "python":
        # 2.x drops the locations of the IR that it reads, and then rejects a call that has none.
        os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    if job["dump_passes"]:
        os.environ["MLIR_ENABLE_DUMP"] = "1"


def _compile(job: dict[str, Any], events: Events) -> None:
    start = job["stage"]
    if start == "python":
        events.send("step", stage="python")
        kernel = frontend.load_kernel(job["text"], job["python"], events.send)
        pipeline = pipeline_for(job["target"], job["options"], kernel.is_gluon)
        code = pipeline.from_python(kernel)
        if frontend.release() >= (3, 4):
            events.send("stage", stage="source", text=str(code))
        for path in frontend.library_files(str(code)):
            events.send("library", path=path, text=Path(path).read_text(encoding="utf-8"))
    else:
        pipeline = pipeline_for(job["target"], job["options"], job["gluon"])
        code = _read_input(job, pipeline)
    for stage, lower in pipeline.stages.items():
        if ORDER.index(stage) <= ORDER.index("source" if job["remakes_ttir"] else start):
            continue
        # In case this stage fails, and those before it are all there is.
        events.send("metadata", metadata=pipeline.metadata, known_options=pipeline.known_options)
        events.send("step", stage=stage)
        if stage == job["traced"]:
            pipeline.trace_passes()
        if stage == job.get("stepped"):
            step_passes(events.send)
        try:
            code = lower(code)
        except Exception as error:
            # Up to 3.4 the AMD backend links with a program that its wheel lacks.
            if stage != "hsaco" or "ld.lld" not in str(error):
                raise
            events.send("notice", message="There is no hsaco, because this release needs ROCm's ld.lld.")
            break
        if isinstance(code, bytes):
            events.send("binary", base64=base64.b64encode(code).decode())
        else:
            events.send("stage", stage=stage, text=str(code))
        if stage == job["until"]:
            break
    events.send("metadata", metadata=pipeline.metadata, known_options=pipeline.known_options)


def _read_input(job: dict[str, Any], pipeline: Pipeline) -> Any:
    if job["stage"] in ("llir", "ptx", "amdgcn"):
        return job["text"]
    # A relative name, because ops without a location take it as theirs.
    Path(job["file_name"]).write_text(job["text"], encoding="utf-8")
    module = pipeline.parse(job["file_name"])
    if job["loops"] is not None and frontend.release() >= (3, 0):
        printed = str(module)
        located = relocated(printed, job["file_name"], job["loops"])
        if located != printed:
            Path("located.mlir").write_text(located, encoding="utf-8")
            module = pipeline.parse("located.mlir")
    if job["stage"] == "ttgir" and hasattr(module, "get_tensordesc_metadata"):
        pipeline.metadata["tensordesc_meta"] = module.get_tensordesc_metadata()
    return module


def _plain(value: Any) -> Any:
    return vars(value) if hasattr(value, "__dict__") else str(value)
