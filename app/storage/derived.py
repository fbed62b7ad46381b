"""The disposable cache: a file of its own beside SQLite, or one more table on PostgreSQL."""

import logging
import time
from collections.abc import Sequence

import sqlalchemy as sa
import zstandard

from app.core.errors import DiskFullError
from app.storage.database import Database, in_batches
from app.storage.tables import Text

_log = logging.getLogger(__name__)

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
        if not sa.inspect(database.engine).has_table(derived.name):
            database.prepare_new_file()
            try:
                database.change(sa.schema.CreateTable(derived, if_not_exists=True))
            except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
                _log.debug("another process made the cache table first")

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        return {
            row.key: zstandard.decompress(row.value)
            for batch in in_batches(keys)
            for row in self._database.rows(derived.select().where(derived.c.key.in_(batch)))
        }

    def put(self, key: str, value: bytes) -> None:
        row = {"written_at": time.time(), "value": zstandard.compress(value, 1)}
        insert = self._database.insert(derived).values(key=key, **row)
        try:
            self._database.change(insert.on_conflict_do_update(index_elements=["key"], set_=row))
        except DiskFullError:
            _log.warning("The disk is full, so a result was not cached.")

    def forget(self, written_before: float) -> None:
        if self._database.change(derived.delete().where(derived.c.written_at < written_before)):
            self._database.return_free_space()

    def close(self) -> None:
        self._database.close()
