"""Long work as users see it. The queue only says when to run it."""

import hashlib
from typing import Any, Literal

import orjson
from pydantic import Field
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import insert

from app.db import queue
from app.db.paging import Page, Paging, page
from app.db.tables import Identifier, Record, Timestamp, Utc, created_at, metadata
from app.errors import NotFound

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_UNFINISHED = text("finished_at IS NULL")

jobs = Table(
    "jobs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("station", Identifier, ForeignKey("stations.id")),
    Column("actor", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("lock", Text),
    Column("status", Text, nullable=False, default="queued"),
    Column("progress", Double, nullable=False, default=0),
    Column("attempt", Integer, nullable=False, default=0),
    Column("checkpoint", JSON(none_as_null=True)),
    Column("result", JSON(none_as_null=True)),
    Column("error", Text),
    created_at(),
    Column("started_at", Timestamp),
    Column("finished_at", Timestamp),
    Index(None, "fingerprint", unique=True, postgresql_where=_UNFINISHED),
    Index(None, "station", "id"),
)


class Job(Record):
    id: int
    kind: str
    station: str | None
    actor: str
    request: dict[str, Any]
    status: Status
    progress: float = Field(description="From 0 to 1.")
    attempt: int = Field(description="How often a worker has started it.")
    checkpoint: Any = Field(exclude=True)  # where a further attempt resumes
    result: dict[str, Any] | None
    error: str | None
    created_at: Utc
    started_at: Utc | None
    finished_at: Utc | None


def add(
    db: Connection,
    kind: str,
    station: str | None,
    actor: str,
    request: dict[str, Any],
    lock: str | None,
) -> tuple[Job, bool]:
    """A new queued job and True, or the unfinished one with the same request and False."""
    asked = orjson.dumps([kind, station, request], option=orjson.OPT_SORT_KEYS)
    fingerprint = hashlib.sha256(asked).digest()
    new = insert(jobs).values(
        kind=kind, station=station, actor=actor, request=request, fingerprint=fingerprint, lock=lock
    )
    while True:  # the unfinished one may finish between the two statements
        if row := db.execute(new.on_conflict_do_nothing().returning(jobs)).first():
            queue.enqueue(db, row.id, lock)
            return Job.model_validate(row), True
        if row := db.execute(
            select(jobs).where(jobs.c.fingerprint == fingerprint, _UNFINISHED)
        ).first():
            return Job.model_validate(row), False


def get(db: Connection, job: int, *, lock: bool = False) -> Job:
    query = select(jobs).where(jobs.c.id == job)
    if row := db.execute(query.with_for_update(key_share=True) if lock else query).first():
        return Job.model_validate(row)
    raise NotFound(f"There is no job {job}.")


def browse(db: Connection, paging: Paging, station: str | None, status: Status | None) -> Page[Job]:
    query = select(jobs).where(jobs.c.station == station) if station else select(jobs)
    query = query.where(jobs.c.status == status) if status else query
    return page(db, query, jobs.c.id, Job, paging, newest_first=True)


def change(db: Connection, job: int, **values: object) -> Job:
    query = jobs.update().where(jobs.c.id == job).values(values).returning(jobs)
    return Job.model_validate(db.execute(query).one())


class Tally(Record):
    kind: str
    status: Status
    count: int
    seconds: float  # that they ran, in all
    oldest: Utc


def tally(db: Connection) -> list[Tally]:
    ran = func.extract("epoch", func.sum(jobs.c.finished_at - jobs.c.started_at))
    query = select(
        jobs.c.kind,
        jobs.c.status,
        func.count().label("count"),
        func.coalesce(ran, 0).label("seconds"),
        func.min(jobs.c.created_at).label("oldest"),
    ).group_by(jobs.c.kind, jobs.c.status)
    return [Tally.model_validate(row) for row in db.execute(query).mappings()]


def enqueue_unfinished(db: Connection) -> None:
    """Fills an empty queue, as after a restore."""
    query = select(jobs.c.id, jobs.c.lock).where(_UNFINISHED).order_by(jobs.c.id)
    for job, lock in db.execute(query).all():
        queue.enqueue(db, job, lock)
