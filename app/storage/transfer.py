"""A whole store as one file, whichever database it came from or goes to.

The file is a zstd stream of MessagePack values: a header, `[table, row]` pairs, then a closing count.
"""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import sqlalchemy as sa
import zstandard

from app.core.errors import BadInputError, UnavailableError
from app.storage.arrivals import enter_uploads
from app.storage.database import Database
from app.storage.migrations import refuse_newer
from app.storage.tables import FORMAT_VERSION, LASTING, arrivals, blobs, tokens, uploads

_FORMAT = "tritonscope-export"
_END = "end"
_ROWS_PER_INSERT = 200
_READ_BYTES = 8192  # few, since they can unpack to 30,000 times as many


def export_store(database: Database, file: Path) -> int:
    """Count the uploads written. `file` appears only when it is whole."""
    unfinished = file.with_name(f"{file.name}.partial")
    try:
        with unfinished.open("wb") as output, database.snapshot() as connection:
            _write(connection, output)
            count = _count(connection, uploads)
        unfinished.replace(file)
    except OSError as error:
        raise UnavailableError(f"Cannot write {file}: {error.strerror}.") from error
    finally:
        unfinished.unlink(missing_ok=True)
    return count


def import_store(database: Database, file: Path) -> int:
    """Count the uploads read. One transaction, so a damaged file changes nothing."""
    try:
        with file.open("rb") as source, database.write() as connection:
            if _count(connection, uploads) or _count(connection, tokens):
                raise BadInputError("The store already holds uploads or tokens. Import into an empty one.")
            connection.execute(blobs.delete())
            connection.execute(arrivals.delete())
            _insert(connection, _read(source, file))
            enter_uploads(database, connection)  # version 1 has no arrivals
            return _count(connection, uploads)
    except OSError as error:
        raise BadInputError(f"Cannot read {file}: {error.strerror}.") from error
    except (zstandard.ZstdError, ValueError, TypeError, KeyError, sa.exc.IntegrityError) as error:
        raise BadInputError(f"{file} is not an export, or it is damaged. Nothing was imported.") from error


def _count(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(table)) or 0


def _write(connection: sa.Connection, output: BinaryIO) -> None:
    written = 0
    with zstandard.ZstdCompressor(level=1, write_checksum=True).stream_writer(
        output, closefd=False
    ) as stream:
        stream.write(msgpack.packb({"format": _FORMAT, "version": FORMAT_VERSION}))
        for table in LASTING:
            # Rows go in order and without `seq`, so the other database numbers them with its own counter.
            query = sa.select(*(column for column in table.c if column.name != "seq"))
            query = query.order_by(*table.primary_key).execution_options(yield_per=16)
            for row in connection.execute(query).mappings():
                stream.write(msgpack.packb([table.name, dict(row)]))
                written += 1
        stream.write(msgpack.packb([_END, written]))


def _values(source: BinaryIO, file: Path) -> Iterator[Any]:
    """zstandard's own reader would take a frame that lacks its checksum for a whole one."""
    frame, values = zstandard.ZstdDecompressor().decompressobj(), msgpack.Unpacker(max_buffer_size=0)
    while not frame.eof:
        if not (chunk := source.read(_READ_BYTES)):
            raise BadInputError(f"{file} is cut off before its end. Nothing was imported.")
        values.feed(frame.decompress(chunk))
        yield from values
    if frame.unused_data or source.read(1):
        raise ValueError("bytes after the end")


def _read(source: BinaryIO, file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    values = _values(source, file)
    header: dict[str, Any] = next(values, {})
    if header["format"] != _FORMAT:
        raise ValueError("another kind of file")
    refuse_newer(str(header["version"]), str(file))
    for count, (table, row) in enumerate(values):
        if table == _END and row == count and next(values, None) is None:
            return
        yield table, row
    raise ValueError("no closing count")


def _insert(connection: sa.Connection, rows: Iterator[tuple[str, dict[str, Any]]]) -> None:
    tables = {table.name: table for table in LASTING}
    for name, group in groupby(rows, key=lambda pair: pair[0]):
        batch: list[dict[str, Any]] = []
        for _, row in group:
            batch.append(row)
            if len(batch) >= _ROWS_PER_INSERT or len(row.get("content", b"")) > 1 << 20:
                connection.execute(tables[name].insert(), batch)
                batch = []
        if batch:
            connection.execute(tables[name].insert(), batch)
