"""Checks as they were answered, each with its rules. One lasts as long as its head upload."""

import json
import time
from datetime import datetime

import sqlalchemy as sa

from app.core.blobs import digest_of
from app.core.errors import NotFoundError
from app.core.manifest import Record
from app.storage.database import Database
from app.storage.kernels import require_upload
from app.storage.tables import checks

_MOST_FOR_ONE_HEAD = 100  # a token that may only read can ask for checks, and must not fill the disk


class KeptCheck(Record):
    id: str
    created_at: datetime
    rules: str  # as they were sent; empty for the default ones
    report: str  # JSON


class Checks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, head_id: str, rules: str, report: str) -> str:
        """The same check with the same outcome has the same id."""
        row = {"head_id": head_id, "rules": rules, "report": report}
        check_id = digest_of(json.dumps(row).encode())[:24]
        insert = self._database.insert(checks).values(id=check_id, created_at=time.time(), **row)
        own = checks.c.head_id == head_id
        newest = sa.select(checks.c.seq).where(own).order_by(checks.c.seq.desc()).limit(_MOST_FOR_ONE_HEAD)
        with self._database.write() as connection:
            require_upload(connection, head_id)
            connection.execute(insert.on_conflict_do_nothing())
            connection.execute(checks.delete().where(own, checks.c.seq.not_in(newest)))
        return check_id

    def get(self, check_id: str) -> KeptCheck:
        row = self._database.row(checks.select().where(checks.c.id == check_id))
        if row is None:
            raise NotFoundError(f"There is no check {check_id!r}. Its upload may have been deleted.")
        return KeptCheck.model_validate(row, from_attributes=True)
