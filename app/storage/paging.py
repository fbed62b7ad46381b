"""Lists that go newest first, a page at a time."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel

from app.core.errors import BadInputError
from app.storage.database import Database

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


def read_page(
    database: Database,
    query: sa.Select[Any],
    build: Callable[[sa.Row[Any]], T],
    limit: int,
    cursor: str | None,
) -> Page[T]:
    """`query` must select its table's `seq`."""
    sequence = query.selected_columns.seq
    if cursor:
        if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 18):
            raise BadInputError("The cursor is not one that this list gave as `next`.")
        query = query.where(sequence < int(cursor))
    rows = database.rows(query.order_by(sequence.desc()).limit(limit + 1))
    following = str(rows[limit - 1].seq) if len(rows) > limit else None
    return Page(items=[build(row) for row in rows[:limit]], next=following)
