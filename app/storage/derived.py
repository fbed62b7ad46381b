"""The disposable cache: a file of its own beside SQLite, or one more table on PostgreSQL."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
import zstandard
from filelock import FileLock

from app.core.errors import DiskFullError
from app.storage.database import Database, in_batches
from app.storage.tables import Text

T = TypeVar("T")
_log = logging.getLogger(__name__)
_NO_DAMAGE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL")

derived = sa.Table(
    "derived",
    sa.MetaData(),
    sa.Column("key", Text, primary_key=True),
    sa.Column("written_at", sa.Double, nullable=False),
    sa.Column("value", sa.LargeBinary, nullable=False),
)


class DerivedStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        _make_table(database)

    def _using(self, action: Callable[[Database], T]) -> T:
        return action(self._database)

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = {}
        for batch in in_batches(keys):
            query = derived.select().where(derived.c.key.in_(batch))
            for row in self._using(partial(Database.rows, query=query)):
                with suppress(zstandard.ZstdError, TypeError, MemoryError):  # damaged: as good as absent
                    found[row.key] = zstandard.decompress(row.value)
        return found

    def put(self, key: str, value: bytes) -> None:
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(value)
        row = {"written_at": time.time(), "value": packed}
        insert = self._database.insert(derived).values(key=key, **row)
        statement = insert.on_conflict_do_update(index_elements=["key"], set_=row)
        try:
            self._using(lambda database: database.change(statement))
        except DiskFullError:
            _log.warning("The disk is full, so a result was not cached.")

    def forget(self, written_before: float) -> None:
        statement = derived.delete().where(derived.c.written_at < written_before)
        if self._using(lambda database: database.change(statement)):
            self._using(Database.return_free_space)

    def close(self) -> None:
        self._database.close()


class DerivedFile(DerivedStore):
    """Made anew when it is damaged or gone. The other processes that use it see that, and follow."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = Database.in_file(path, durable=False)
        self._opened: int | None = None
        self._using(lambda _: None)

    def _using(self, action: Callable[[Database], T]) -> T:
        inode = None
        try:
            inode = self._follow()
            return action(self._database)
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlite_errorname", "").startswith(_NO_DAMAGE):
                raise
            _log.warning("%s is damaged (%s), so it is made anew.", self._path, cause)
            self._follow(damaged=inode or self._opened)
            return action(self._database)

    def _inode(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return None

    def _follow(self, damaged: int | None = None) -> int | None:
        """Connects to the file that is at the path now, and gives its inode."""
        if not damaged and (inode := self._inode()) and inode == self._opened:
            return inode
        # SQLite does not wait for a lock when it switches a new file to WAL.
        with FileLock(self._path.with_suffix(".lock")):
            if self._inode() in (None, damaged):
                for suffix in ("-wal", "-shm", ""):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            self._database.close()  # its next connection opens the path again
            try:
                _make_table(self._database)
            finally:
                self._opened = self._inode()
            return self._opened


def _make_table(database: Database) -> None:
    if not sa.inspect(database.engine).has_table(derived.name):
        database.prepare_new_file()
        try:
            database.change(sa.schema.CreateTable(derived, if_not_exists=True))
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            _log.debug("another process made the cache table first")
