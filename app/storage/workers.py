"""The processes that run jobs, known by their heartbeats."""

import sqlalchemy as sa

from app.core.manifest import Record
from app.storage.database import Database
from app.storage.jobs import DEAD_AFTER_SECONDS, Lane
from app.storage.tables import workers


class Worker(Record):
    id: str
    name: str
    lanes: tuple[Lane, ...] = ()
    gpus: tuple[str, ...] = ()


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database
        # The database's clock, because those of the workers' machines may disagree.
        self._now: sa.ColumnElement[float] = sa.literal_column(
            "(julianday('now') - 2440587.5) * 86400" if database.is_sqlite else "extract(epoch from now())"
        ).self_group()

    def beat(self, worker: Worker) -> None:
        insert = self._database.insert(workers).values(seen_at=self._now, **worker.model_dump())
        self._database.change(
            insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": self._now})
        )

    def leave(self, worker: Worker) -> None:
        long_dead = workers.c.seen_at < self._now - 10 * DEAD_AFTER_SECONDS
        self._database.change(workers.delete().where(sa.or_(workers.c.id == worker.id, long_dead)))

    def alive(self) -> list[Worker]:
        query = workers.select().where(workers.c.seen_at > self._now - DEAD_AFTER_SECONDS)
        return [Worker.model_validate(row, from_attributes=True) for row in self._database.rows(query)]
