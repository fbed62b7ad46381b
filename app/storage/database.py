"""Connections and transactions, alike for SQLite and PostgreSQL."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.core.errors import BadInputError, DiskFullError, UnavailableError

T = TypeVar("T")
_POSTGRES_DISK_FULL = "53100"
_MAX_PARAMETERS = 900
_RESERVED_BYTES = 64 << 20
_PAGES_PER_VACUUM_STEP = 32


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces that are short enough for an SQL `IN` list."""
    for start in range(0, len(items), _MAX_PARAMETERS):
        yield items[start : start + _MAX_PARAMETERS]


class Database:
    def __init__(self, engine: sa.Engine, reader: sa.Engine | None = None) -> None:
        self.engine = engine
        self._reader = reader or engine
        self.is_sqlite = engine.dialect.name == "sqlite"

    @classmethod
    def in_file(cls, path: Path, *, durable: bool = True) -> "Database":
        url = sa.URL.create("sqlite", database=str(path))
        engine = sa.create_engine(url, connect_args={"timeout": 60}, pool_size=8, max_overflow=-1)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.isolation_level = None  # `write` begins its own transactions
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")

        return cls(engine)

    @classmethod
    def on_server(cls, address: str) -> "Database":
        if not address.startswith(("postgresql:", "postgres:", "postgresql+psycopg:")):
            raise BadInputError(
                "TRITONSCOPE_DATABASE_URL must start with postgresql://. For SQLite, leave it unset."
            )
        try:
            url = sa.make_url(address).set(drivername="postgresql+psycopg")
            # A read is one round trip, with no ping or transaction around it. Readers wait for a kept
            # connection, since an overflow one would cost the server a new process each time.
            reader = sa.create_engine(url, pool_size=8, max_overflow=0, isolation_level="AUTOCOMMIT")
            return cls(sa.create_engine(url, pool_size=4, max_overflow=3, pool_pre_ping=True), reader)
        except (ValueError, sa.exc.ArgumentError) as error:
            raise BadInputError(f"TRITONSCOPE_DATABASE_URL cannot be read: {error}") from error
        except ImportError as error:
            raise UnavailableError("PostgreSQL needs tritonscope's `cluster` extra installed.") from error

    def rows(self, query: sa.Executable) -> Sequence[sa.Row[Any]]:
        return self._read(query, sa.Result.all)

    def row(self, query: sa.Executable) -> sa.Row[Any] | None:
        return self._read(query, sa.Result.first)

    def _read(self, query: sa.Executable, take: Callable[[sa.Result[Any]], T]) -> T:
        def attempt() -> T:
            with self._reader.connect() as connection:
                return take(connection.execute(query))

        try:
            return attempt()
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            return attempt()  # the server was restarted, and the pool has dropped its old connections

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                if self.is_sqlite:
                    # Taking the lock first makes a second writer wait; upgrading later would fail it.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sa.exc.OperationalError as error:
            if _is_disk_full(error.orig):
                raise DiskFullError from error
            raise

    def change(self, statement: sa.Executable) -> int:
        """Run one statement in a transaction of its own, and count the rows that it changed."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see one moment."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can take an `on_conflict` clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def prepare_new_file(self) -> None:
        """Incremental vacuum can only be chosen before the first table exists."""
        self._outside_transaction("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")

    def return_free_space(self) -> None:
        if self.is_sqlite and not self._vacuum(0):
            # Moving pages needs room in the log, so a nearly full disk takes a few at a time.
            while self._vacuum(_PAGES_PER_VACUUM_STEP) and self.rows(sa.text("PRAGMA freelist_count"))[0][0]:
                pass

    def require_room(self, size: int) -> None:
        """Refuse to fill the disk to its last byte: on a full one SQLite cannot even delete."""
        if self.is_sqlite and not self._has_room(size):
            self._try("PRAGMA wal_checkpoint(TRUNCATE)")
            if not self._has_room(size):
                raise DiskFullError

    def _has_room(self, size: int) -> bool:
        log = Path(f"{self.engine.url.database}-wal")
        disk = shutil.disk_usage(log.parent)
        # All of it is written twice: to the log, and from there to the database.
        needed = 2 * size + (log.stat().st_size if log.exists() else 0)
        return disk.free >= needed + min(_RESERVED_BYTES, disk.total // 10)

    def _vacuum(self, pages: int) -> bool:
        """Give back so many free pages, or with 0 all of them."""
        return self._try(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint(PASSIVE)")

    def _try(self, sqlite_script: str) -> bool:
        """False if the disk was too full for it."""
        try:
            self._outside_transaction(sqlite_script)
        except sqlite3.OperationalError as error:
            if _is_disk_full(error):
                return False
            raise
        return True

    def _outside_transaction(self, sqlite_script: str) -> None:
        with self.engine.connect() as connection:
            driver = connection.connection.driver_connection
            if isinstance(driver, sqlite3.Connection):
                driver.executescript(sqlite_script)

    def close(self) -> None:
        self.engine.dispose()
        self._reader.dispose()


def _is_disk_full(error: BaseException | None) -> bool:
    sqlite_name = getattr(error, "sqlite_errorname", None)
    # SQLite reports a full disk as an I/O error when it cannot grow its WAL index.
    full_in_sqlite = sqlite_name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_WRITE")
    return full_in_sqlite or getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL
