"""Running the user's program so that every kernel it compiles is kept, with its source and first launch."""

import io
import os
import shutil
import signal
import subprocess
import tarfile
import time
from collections.abc import Sequence
from pathlib import Path

from app.core.errors import BadInputError
from app.core.manifest import STAGES
from app.core.received import Ingested
from app.core.settings import Settings
from app.ingest import ingest
from app.ingest.capture import hook, startup
from app.ingest.disk import incoming_files, read_python_file
from app.ingest.zipping import zipped

_INDUCTOR_FOLDER = "inductor"
# Inductor's cache also holds pickled graphs, and a model's constants with them. Those stay behind.
_KEPT = tuple(f".{suffix}" for suffix in (*STAGES, "cubin", "hsaco", "json", "jsonl", "py", "best_config"))
# Each of these would keep the compiler's text out of the capture's folders.
_UNSET = ("TRITON_STORE_BINARY_ONLY", "TRITON_CACHE_MANAGER", "TRITON_REMOTE_CACHE_BACKEND")
_TAR_COMPRESSION = {".tar": "", ".tar.gz": "gz", ".tgz": "gz", ".tar.xz": "xz", ".tar.bz2": "bz2"}


def _prepare(folder: Path) -> dict[str, str]:
    """Lay out the capture's folder, and give the program's environment."""
    for name in ("hook", hook.KERNELS_FOLDER, hook.SOURCES_FOLDER, _INDUCTOR_FOLDER):
        (folder / name).mkdir()
    (folder / hook.LAUNCHES_FILE).touch()
    shutil.copyfile(startup.__file__, folder / "hook" / "sitecustomize.py")
    shutil.copyfile(hook.__file__, folder / "hook" / "tritonscope_hook.py")
    return {name: value for name, value in os.environ.items() if name not in _UNSET} | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "hook"), os.environ.get("PYTHONPATH")])),
        "TRITONSCOPE_CAPTURE_FOLDER": str(folder),
        "TRITON_CACHE_DIR": str(folder / hook.KERNELS_FOLDER),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / _INDUCTOR_FOLDER),
        "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
        "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    }


def run_captured(command: Sequence[str], folder: Path) -> int:
    """Run the command on this terminal, and give its exit status as a shell would."""
    environment = _prepare(folder)
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise BadInputError(f"{command[0]} cannot be run: {error.strerror}.") from None
    # Ctrl+C reaches the program from the terminal. It ends a long training run, and not the capture.
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    try:
        status = process.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def collect(folder: Path, settings: Settings) -> Ingested | None:
    """What the program compiled, with only the Python files that its kernels name. None for no kernel."""

    def find_source(path: str) -> bytes | None:
        kept = folder / hook.SOURCES_FOLDER / hook.source_name(path)
        return kept.read_bytes() if kept.is_file() else read_python_file(path)

    places = [folder / hook.KERNELS_FOLDER, folder / _INDUCTOR_FOLDER, folder / hook.LAUNCHES_FILE]
    files = [file for file in incoming_files(places) if file.path.endswith(_KEPT)]
    # Where Inductor keeps Triton's cache inside its own, the hook has copied each kernel out already.
    files = [file for file in files if not file.path.startswith(f"{_INDUCTOR_FOLDER}/triton/")]
    try:
        return ingest(files, settings, find_source=find_source)
    except BadInputError:
        return None


def write_archive(ingested: Ingested, path: Path) -> None:
    """A tar archive where the name asks for one, and a zip otherwise."""
    skipped = {file.path for file in ingested.skipped}
    files = [(name, digest) for name, digest in ingested.files if name not in skipped]
    compression = next(
        (kind for suffix, kind in _TAR_COMPRESSION.items() if path.name.endswith(suffix)), None
    )
    with path.open("wb") as out:
        if compression is None:
            out.writelines(zipped(files, ingested.read_blob))
            return
        with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:  # type: ignore[call-overload]
            for name, digest in files:
                content, member = ingested.read_blob(digest), tarfile.TarInfo(name)
                member.size, member.mtime = len(content), int(time.time())
                archive.addfile(member, io.BytesIO(content))
