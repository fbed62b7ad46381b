"""Stored kernels: a manifest each, inside an upload."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import Manifest, Record
from app.storage.blobs import Blobs
from app.storage.database import Database
from app.storage.paging import Page, read_page
from app.storage.tables import kernels, manifests, new_id, uploads

_WITH_MANIFEST = sa.select(kernels, manifests.c.body).join_from(kernels, manifests)


class StoredKernel(Record):
    id: str
    upload_id: str
    parent_id: str | None
    created_at: datetime
    manifest: Manifest


class Kernels:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def get(self, kernel_id: str) -> StoredKernel:
        row = self._database.row(_WITH_MANIFEST.where(kernels.c.id == kernel_id))
        if row is None:
            raise NotFoundError(f"There is no kernel {kernel_id!r}. Its upload may have been deleted.")
        return _stored(row)

    def of_upload(
        self,
        upload_id: str,
        *,
        recompiled: bool = False,
        names: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[StoredKernel]:
        """The uploaded kernels in their order, and with `recompiled` those made from them too."""
        query = _WITH_MANIFEST.where(kernels.c.upload_id == upload_id, ~kernels.c.superseded)
        if not recompiled:
            query = query.where(kernels.c.parent_id.is_(None))
        if names is not None:
            query = query.where(kernels.c.name.in_(names))
        return [_stored(row) for row in self._database.rows(query.order_by(kernels.c.seq).limit(limit))]

    def names(self, upload_id: str) -> dict[str, int]:
        """How many kernels of each name an upload has."""
        query = sa.select(kernels.c.name, sa.func.count().label("builds")).group_by(kernels.c.name)
        rows = self._database.rows(query.where(kernels.c.upload_id == upload_id, ~kernels.c.superseded))
        return {row.name: row.builds for row in rows}

    def children(self, kernel_id: str, *, listed: bool = True) -> list[StoredKernel]:
        query = _WITH_MANIFEST.where(kernels.c.parent_id == kernel_id, kernels.c.superseded != listed)
        return [_stored(row) for row in self._database.rows(query.order_by(kernels.c.seq))]

    def search(self, name: str, upload_id: str | None, limit: int, cursor: str | None) -> Page[StoredKernel]:
        """Kernels whose name contains `name`, in any case."""
        body = sa.select(manifests.c.body).where(manifests.c.kernel_id == kernels.c.id).scalar_subquery()
        query = sa.select(kernels, body.label("body")).where(~kernels.c.superseded)
        if name:
            query = query.where(kernels.c.name.icontains(name, autoescape=True))
        if upload_id:
            query = query.where(kernels.c.upload_id == upload_id)
        return read_page(self._database, query, _stored, limit, cursor)

    def add(self, kernel: Kernel, parent_id: str, *, listed: bool = True) -> StoredKernel:
        """Store a recompiled kernel beside its parent. The same result again is the same kernel.

        One that is not listed opens by its id alone, as a superseded one does.
        """
        upload_id = self.get(parent_id).upload_id
        for child in self.children(parent_id, listed=listed):
            if child.manifest.model_copy(update={"profiles": ()}) == kernel.manifest:
                return child
        digests = kernel.manifest.digests()

        def record(connection: sa.Connection) -> str:
            require_upload(connection, upload_id)
            self._blobs.hold(connection, upload_id, digests)
            return insert_kernels(connection, upload_id, [kernel.manifest], parent_id, listed=listed)[0]

        return self.get(self._blobs.publish(digests, kernel.read_blob, record))

    def attach(self, kernel_id: str, kernel: Kernel) -> StoredKernel:
        """Keep `kernel`'s sources, passes, profiles and warnings for a stored one. Stages never change."""
        stored = self.get(kernel_id)
        if stored.manifest.stages != kernel.manifest.stages:
            raise ValueError("other stages make another kernel")
        digests = kernel.manifest.digests()

        def record(connection: sa.Connection) -> None:
            require_upload(connection, stored.upload_id)
            self._blobs.hold(connection, stored.upload_id, digests)
            replace_manifest(connection, kernel_id, kernel.manifest)

        self._blobs.publish(digests, kernel.read_blob, record)
        return self.get(kernel_id)


def require_upload(connection: sa.Connection, upload_id: str) -> None:
    """Keep the upload from being deleted until this transaction ends."""
    query = sa.select(uploads.c.id).where(uploads.c.id == upload_id).with_for_update(key_share=True)
    if connection.scalar(query) is None:
        raise NotFoundError("The upload was deleted in the meantime.")


def replace_manifest(connection: sa.Connection, kernel_id: str, manifest: Manifest) -> None:
    """A profile that was taken here stays, since no file could bring it back."""
    own = manifests.c.kernel_id == kernel_id
    body = connection.execute(sa.select(manifests.c.body).where(own).with_for_update()).scalar_one()
    held = Manifest.model_validate_json(body).profiles
    taken = [each for each in held if each.file is None and each not in manifest.profiles]
    whole = manifest.model_copy(update={"profiles": (*taken, *manifest.profiles)})
    connection.execute(manifests.update().where(own).values(body=whole.model_dump_json()))


def insert_kernels(
    connection: sa.Connection,
    upload_id: str,
    added: Sequence[Manifest],
    parent_id: str | None = None,
    *,
    listed: bool = True,
) -> list[str]:
    ids = [new_id() for _ in added]
    if added:
        shared = {"upload_id": upload_id, "parent_id": parent_id, "superseded": not listed}
        pairs = list(zip(ids, added, strict=True))
        names = [{"id": kernel_id, "name": manifest.name} for kernel_id, manifest in pairs]
        bodies = [{"kernel_id": kernel_id, "body": m.model_dump_json()} for kernel_id, m in pairs]
        connection.execute(kernels.insert().values(created_at=time.time(), **shared), names)
        connection.execute(manifests.insert(), bodies)
    return ids


def _stored(row: sa.Row[Any]) -> StoredKernel:
    return StoredKernel(
        id=row.id,
        upload_id=row.upload_id,
        parent_id=row.parent_id,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        manifest=Manifest.model_validate_json(row.body),
    )
