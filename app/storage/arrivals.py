"""The order of a ref's history. A commit is one entry, which keeps the place of its first upload."""

import json

import sqlalchemy as sa

from app.core.blobs import digest_of
from app.storage.database import Database
from app.storage.tables import arrivals, uploads


def entry_of(upload_id: str, project: str | None, ref: str | None, commit: str | None) -> str:
    """An upload that names no commit is an entry of its own."""
    return digest_of(json.dumps([project, ref, commit]).encode()) if commit else upload_id


def enter_uploads(database: Database, connection: sa.Connection) -> None:
    """Give a place to each upload that has none: a new one, or those that an older release wrote."""
    query = sa.select(uploads.c.id, uploads.c.project, uploads.c.ref, uploads.c.commit)
    for row in connection.execute(query.where(uploads.c.entry.is_(None)).order_by(uploads.c.seq)).all():
        entry = entry_of(*row)
        connection.execute(database.insert(arrivals).values(entry=entry).on_conflict_do_nothing())
        connection.execute(uploads.update().where(uploads.c.id == row.id).values(entry=entry))
