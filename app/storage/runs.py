"""Runs, their outputs, and the inputs that users give. All live and die with their kernel."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from app.core.blobs import digest_of
from app.core.errors import NotFoundError
from app.core.manifest import Record
from app.storage.blobs import Blobs
from app.storage.database import Database
from app.storage.kernels import Kernels, require_upload
from app.storage.paging import Page, read_page
from app.storage.tables import attachments, kernels, new_id, runs

CPU = "cpu"  # stands where a run names its GPU


class StoredRun(Record):
    id: str
    kernel_id: str
    gpu: str
    created_at: datetime
    result: dict[str, Any]


class Runs:
    def __init__(self, database: Database, blobs: Blobs, kernels: Kernels) -> None:
        self._database = database
        self._blobs = blobs
        self._kernels = kernels

    def add(
        self, kernel_id: str, gpu: str, result: dict[str, Any], outputs: Mapping[str, bytes]
    ) -> StoredRun:
        run = {"id": (run_id := new_id()), "kernel_id": kernel_id, "gpu": gpu, "created_at": time.time()}
        insert = runs.insert().values(result=result, **run)
        self._attach(kernel_id, run_id, outputs, first=lambda connection: connection.execute(insert))
        return self.get(run_id)

    def get(self, run_id: str) -> StoredRun:
        row = self._database.row(runs.select().where(runs.c.id == run_id))
        if row is None:
            raise NotFoundError(f"There is no run {run_id!r}.")
        return _run(row)

    def page(
        self, kernel_id: str, limit: int, cursor: str | None = None, device: str | None = None
    ) -> Page[StoredRun]:
        query = runs.select().where(runs.c.kernel_id == kernel_id)
        if device:
            query = query.where(runs.c.gpu == CPU if device == CPU else runs.c.gpu != CPU)
        return read_page(self._database, query, _run, limit, cursor)

    def of_upload(self, upload_id: str) -> list[StoredRun]:
        """Oldest first."""
        query = runs.select().join(kernels, kernels.c.id == runs.c.kernel_id).order_by(runs.c.seq)
        return [_run(row) for row in self._database.rows(query.where(kernels.c.upload_id == upload_id))]

    def output(self, run_id: str, name: str) -> bytes:
        wanted = sa.and_(attachments.c.run_id == run_id, attachments.c.name == name)
        return self._read(wanted, f"Run {run_id!r} kept no output named {name!r}.")

    def add_input(self, kernel_id: str, name: str, content: bytes) -> str:
        """Keep a user's input file, and give the id by which a launch plan can name it."""
        return self._attach(kernel_id, None, {name: content}, first=lambda _: None)[0]

    def input(self, input_id: str) -> bytes:
        return self._read(attachments.c.id == input_id, f"There is no uploaded input {input_id!r}.")

    def add_report(self, kernel_id: str, kind: str, content: bytes) -> None:
        """Keep what a job found out about a kernel, such as a tuning."""
        self._attach(kernel_id, None, {kind: content}, first=lambda _: None)

    def reports(self, kernel_id: str, kind: str) -> list[bytes]:
        """In no order."""
        own = attachments.c.kernel_id == kernel_id, attachments.c.run_id.is_(None), attachments.c.name == kind
        return [self._blobs.read(row.digest) for row in self._database.rows(attachments.select().where(*own))]

    def _read(self, wanted: sa.ColumnElement[bool], missing: str) -> bytes:
        row = self._database.row(attachments.select().where(wanted))
        if row is None:
            raise NotFoundError(missing)
        return self._blobs.read(row.digest)

    def _attach(
        self,
        kernel_id: str,
        run_id: str | None,
        files: Mapping[str, bytes],
        first: Callable[[sa.Connection], object],
    ) -> list[str]:
        upload_id = self._kernels.get(kernel_id).upload_id
        rows = [{"id": new_id(), "name": name, "digest": digest_of(data)} for name, data in files.items()]
        contents = {row["digest"]: files[row["name"]] for row in rows}

        def record(connection: sa.Connection) -> None:
            require_upload(connection, upload_id)
            first(connection)
            self._blobs.hold(connection, upload_id, contents)
            if rows:
                connection.execute(attachments.insert().values(kernel_id=kernel_id, run_id=run_id), rows)

        self._blobs.publish(contents, contents.__getitem__, record)
        return [row["id"] for row in rows]


def _run(row: sa.Row[Any]) -> StoredRun:
    return StoredRun.model_validate(row, from_attributes=True)
