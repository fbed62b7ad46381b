"""Where an upload's body waits until it is stored. It has a name, since another process reads it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "tritonscope-upload-"


@contextmanager
def spooled_body() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        yield Path(folder, "body")


def clear_abandoned(written_before: float) -> None:
    """Remove the bodies that a killed server left behind."""
    for body in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/body"):
        with suppress(OSError):  # another user's, or just gone
            if body.stat().st_mtime < written_before:
                shutil.rmtree(body.parent)
