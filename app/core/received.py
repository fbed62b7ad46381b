"""What goes into ingest and what comes out, in terms that storage shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from app.core.blobs import Digest, ReadBlob
from app.core.manifest import Manifest, Record


@dataclass(frozen=True)
class IncomingFile:
    """One file as it was sent, which may be an archive. `path` is a label, and empty for a bare body."""

    path: str
    open: Callable[[], BinaryIO]  # seekable


class Skipped(Record):
    path: str
    reason: str


@dataclass(frozen=True)
class Ingested:
    kernels: tuple[Manifest, ...]
    files: tuple[tuple[str, Digest], ...]  # every file byte for byte, archives unpacked, for download
    read_blob: ReadBlob
    warnings: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
