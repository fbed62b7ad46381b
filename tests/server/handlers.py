"""Jobs for the tests of the queue, where a worker process can import them."""

import os
import time
from pathlib import Path

from app.core.errors import JobFailedError
from app.core.progress import CancelledError


def name_kernel(workspace, payload, progress):
    progress.log("looking it up")
    return {"name": workspace.kernel(payload["kernel_id"]).manifest.name}


def wait_for_file(workspace, payload, progress):
    """Ends by itself, should the test fail before it makes the file."""
    progress.step(f"waiting in {os.getpid()}")
    deadline = time.monotonic() + 90
    while not Path(payload["file"]).exists() and time.monotonic() < deadline:
        if progress.cancelled():
            Path(payload["file"]).with_suffix(".saw-cancel").touch()
            raise CancelledError
        time.sleep(0.02)
    return {"pid": os.getpid()}


def refuse(workspace, payload, progress):
    raise JobFailedError("It does not compile.", {"line": 3})


def crash(workspace, payload, progress):
    return {"ratio": 1 / 0}
