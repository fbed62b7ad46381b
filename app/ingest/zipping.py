"""An upload's files as a zip archive again."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from app.core.blobs import Digest, ReadBlob


def zipped(files: Sequence[tuple[str, Digest]], read_blob: ReadBlob) -> Iterator[bytes]:
    """A zip archive of an upload's files, a member at a time."""
    pipe = _Pipe()
    # A damaged archive has the name of the folder that holds what could be read of it.
    taken = {str(folder) for path, _ in files for folder in PurePosixPath(member_name(path)).parents}
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for position, (path, digest) in enumerate(files):
            name = member_name(path)
            if name in taken:
                name = f"duplicate-{position}/{name}"
            taken.add(name)
            archive.writestr(name, read_blob(digest))
            yield pipe.drain()
    yield pipe.drain()


def member_name(path: str) -> str:
    """An uploaded path that cannot lead out of the folder where somebody unpacks the download."""
    parts = [part.replace(":", "_") for part in path.replace("\\", "/").split("/") if part.strip(".")]
    return "/".join(parts)[-4000:].lstrip("/") or "upload.txt"


class _Pipe(io.BytesIO):
    """Cannot seek, which makes `zipfile` write strictly forwards."""

    def tell(self) -> int:
        raise OSError("not seekable")

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written
