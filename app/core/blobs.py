"""Content-addressed bytes, and a temporary home for them before they are stored."""

import hashlib
import tempfile
import threading
from collections.abc import Callable
from typing import TypeAlias

Digest: TypeAlias = str
ReadBlob: TypeAlias = Callable[[Digest], bytes]


def digest_of(content: bytes) -> Digest:
    return hashlib.sha256(content).hexdigest()


class Spool:
    """Blobs in one nameless temporary file, so that a large upload does not sit in memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=8 << 20)  # noqa: SIM115 (closed with the spool)
        self._extents: dict[Digest, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def put(self, content: bytes) -> Digest:
        digest = digest_of(content)
        with self._lock:
            if digest not in self._extents:
                start = self._file.seek(0, 2)
                self._file.write(content)
                self._extents[digest] = (start, len(content))
        return digest

    def __contains__(self, digest: Digest) -> bool:
        return digest in self._extents

    def read(self, digest: Digest) -> bytes:
        start, size = self._extents[digest]
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def __del__(self) -> None:
        self._file.close()
