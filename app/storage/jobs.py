"""The state of jobs. Every move is one conditional update, so that several processes can race for it."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, TypeAlias

import sqlalchemy as sa

from app.core.errors import NotFoundError
from app.core.manifest import Record
from app.storage.database import Database
from app.storage.paging import Page, read_page
from app.storage.tables import jobs, new_id

Lane: TypeAlias = Literal["compile", "gpu", "background"]
State: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]
ACTIVE: tuple[State, ...] = ("queued", "running")
HEARTBEAT_SECONDS = 2
DEAD_AFTER_SECONDS = 6 * HEARTBEAT_SECONDS
_IS_ACTIVE = jobs.c.state.in_(ACTIVE)


class Job(Record):
    id: str
    state: State
    lane: Lane
    gpu: str | None
    step: str | None
    log: str
    result: dict[str, Any] | None
    error: str | None
    attempts: int
    created_at: datetime


class ActiveJob(Record):
    id: str
    state: State
    lane: Lane
    gpu: str | None
    worker_id: str | None
    attempts: int
    updated_at: float

    def is_stale(self) -> bool:
        """Whether it has stood still for long enough that its worker must have sent a heartbeat."""
        return time.time() - self.updated_at > DEAD_AFTER_SECONDS


class Claim(Record):
    """One worker's hold on one attempt at a job."""

    id: str
    attempts: int
    handler: str
    payload: dict[str, Any]


_JOB = sa.select(jobs.c.seq, *(jobs.c[name] for name in Job.model_fields))


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, handler: str, payload: dict[str, Any], **routing: str | None) -> Job | None:
        """None if an active job has the same `once`. `routing`: lane, gpu, once and worker_id."""
        job_id, now = new_id(), time.time()
        fresh = {"state": "queued", "attempts": 0, "log": "", "created_at": now, "updated_at": now}
        insert = self._database.insert(jobs).values(id=job_id, handler=handler, payload=payload)
        with self._database.write() as connection:
            returning = (
                insert.values(fresh | routing).on_conflict_do_nothing().returning(*_JOB.selected_columns)
            )
            row = connection.execute(returning).first()
        return None if row is None else _job(row)

    def get(self, job_id: str) -> Job:
        row = self._database.row(_JOB.where(jobs.c.id == job_id))
        if row is None:
            raise NotFoundError(f"There is no job {job_id!r}.")
        return _job(row)

    def active_with(self, once: str) -> Job | None:
        row = self._database.row(_JOB.where(jobs.c.once == once))
        return None if row is None else _job(row)

    def page(self, limit: int, cursor: str | None) -> Page[Job]:
        return read_page(self._database, _JOB, _job, limit, cursor)

    def active(self) -> Sequence[ActiveJob]:
        query = sa.select(*(jobs.c[name] for name in ActiveJob.model_fields)).where(_IS_ACTIVE)
        return [ActiveJob.model_validate(row, from_attributes=True) for row in self._database.rows(query)]

    def claim(self, job_id: str, worker_id: str) -> Claim | None:
        """None if the job is no longer waiting: cancelled, or taken by another worker."""
        taking = jobs.update().where(jobs.c.id == job_id, jobs.c.state == "queued")
        taking = taking.values(
            state="running", worker_id=worker_id, attempts=jobs.c.attempts + 1, updated_at=time.time()
        )
        with self._database.write() as connection:
            row = connection.execute(taking.returning(*(jobs.c[name] for name in Claim.model_fields))).first()
        return None if row is None else Claim.model_validate(row, from_attributes=True)

    def holds(self, claim: Claim) -> bool:
        return self._database.row(sa.select(jobs.c.id).where(_held_by(claim))) is not None

    def report(self, claim: Claim, step: str | None, log: str, result: dict[str, Any] | None) -> None:
        self._database.change(jobs.update().where(_held_by(claim)).values(step=step, log=log, result=result))

    def finish(self, claim: Claim, state: State, result: dict[str, Any] | None, error: str | None) -> None:
        self._end(_held_by(claim), state=state, result=result, error=error)

    def cancel(self, job_id: str) -> Job:
        self._end(sa.and_(jobs.c.id == job_id, _IS_ACTIVE), state="cancelled")
        return self.get(job_id)

    def fail(self, job: ActiveJob, error: str) -> None:
        self._end(_unchanged(job), state="failed", error=error)

    def queue_again(self, job: ActiveJob) -> ActiveJob | None:
        """None if another process moved the job first."""
        waiting = {"state": "queued", "worker_id": None, "updated_at": time.time()}
        moved = self._database.change(jobs.update().where(_unchanged(job)).values(step=None, **waiting))
        return job.model_copy(update=waiting) if moved else None

    def forget(self, ended_before: float) -> None:
        self._database.change(jobs.delete().where(~_IS_ACTIVE, jobs.c.updated_at < ended_before))

    def _end(self, which: sa.ColumnElement[bool], **outcome: object) -> None:
        released = {"once": None, "payload": None, "step": None, "result": None, "updated_at": time.time()}
        self._database.change(jobs.update().where(which).values(released | outcome))


def _job(row: sa.Row[Any]) -> Job:
    return Job.model_validate(row, from_attributes=True)


def _held_by(claim: Claim) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == claim.id, jobs.c.state == "running", jobs.c.attempts == claim.attempts)


def _unchanged(job: ActiveJob) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == job.id, jobs.c.state == job.state, jobs.c.updated_at == job.updated_at)
