"""Compressed bytes by content hash, kept for as long as an upload holds them."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa
import zstandard

from app.core.blobs import Digest, ReadBlob
from app.core.errors import NotFoundError
from app.storage.database import Database, in_batches
from app.storage.tables import blobs, upload_blobs

T = TypeVar("T")
_BYTES_PER_TRANSACTION = 4 << 20
_PUBLISH_ATTEMPTS = 3


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, digest: Digest) -> bytes:
        row = self._database.row(sa.select(blobs.c.content).where(blobs.c.digest == digest))
        if row is None:
            raise NotFoundError("The file is no longer stored: its upload was deleted.")
        return zstandard.decompress(row.content)

    def sizes(self, digests: Collection[Digest]) -> dict[Digest, int]:
        """The unpacked size of each of these that is stored."""
        query = sa.select(blobs.c.digest, blobs.c.size)
        return {
            row.digest: row.size
            for batch in in_batches(list(digests))
            for row in self._database.rows(query.where(blobs.c.digest.in_(batch)))
        }

    def stored_bytes(self) -> int:
        return int(self._database.rows(sa.select(sa.func.sum(blobs.c.stored_size)))[0][0] or 0)

    def publish(self, digests: Collection[Digest], read: ReadBlob, record: Callable[[sa.Connection], T]) -> T:
        """Write the blobs in short transactions, then run `record`, which must `hold` them, in one.

        Until then they belong to nobody, so a crash leaves nothing half visible.
        """
        written: list[Digest] = []
        try:
            for _ in range(_PUBLISH_ATTEMPTS - 1):
                # A deletion elsewhere can free a blob between the two steps; the foreign key tells us.
                with suppress(sa.exc.IntegrityError):
                    return self._publish_once(digests, read, record, written)
            return self._publish_once(digests, read, record, written)
        except Exception:
            with suppress(Exception):  # the first error is the one to report; a sweep frees the rest
                self.free(written)
            raise

    def _publish_once(
        self,
        digests: Collection[Digest],
        read: ReadBlob,
        record: Callable[[sa.Connection], T],
        written: list[Digest],
    ) -> T:
        compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        # Sorted, so that two writers on PostgreSQL take their row locks in one order.
        missing = sorted(set(digests) - self.sizes(digests).keys())
        batch: list[dict[str, Any]] = []
        batch_bytes = 0
        for digest in missing:
            content = read(digest)
            packed = compressor.compress(content)
            batch.append(
                {"digest": digest, "size": len(content), "stored_size": len(packed), "content": packed}
            )
            batch_bytes += len(packed)
            if batch_bytes >= _BYTES_PER_TRANSACTION or digest == missing[-1]:
                self._database.require_room(batch_bytes)
                insert = self._database.insert(blobs).values(created_at=time.time())
                with self._database.write() as connection:
                    connection.execute(insert.on_conflict_do_nothing(), batch)
                written += (row["digest"] for row in batch)
                batch, batch_bytes = [], 0
        with self._database.write() as connection:
            return record(connection)

    def hold(self, connection: sa.Connection, upload_id: str, digests: Collection[Digest]) -> None:
        if digests:
            rows = [{"upload_id": upload_id, "digest": digest} for digest in sorted(digests)]
            connection.execute(self._database.insert(upload_blobs).on_conflict_do_nothing(), rows)

    def free(self, digests: Collection[Digest]) -> None:
        """Delete those of these that no upload holds."""
        for batch in in_batches(sorted(digests)):
            with suppress(sa.exc.IntegrityError):  # one was taken up just now; a sweep gets the others
                self._database.change(blobs.delete().where(blobs.c.digest.in_(batch), _UNHELD))
        if digests:
            self._database.return_free_space()

    def sweep(self, written_before: float) -> None:
        """Free what interrupted uploads left behind."""
        query = sa.select(blobs.c.digest).where(_UNHELD, blobs.c.created_at < written_before)
        self.free([row.digest for row in self._database.rows(query)])


_UNHELD = ~sa.exists().where(upload_blobs.c.digest == blobs.c.digest)
