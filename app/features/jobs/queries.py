"""The table of jobs as users see them. The queue (`app.database.queue`) only starts them."""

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

from app.core.errors import NotFound
from app.core.schemas import Record, Utc
from app.database import queue
from app.database.base import Identifier, Timestamp, created_at, metadata
from app.database.paging import Page, Paging, page

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]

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
    status: JobStatus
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
    """Insert and enqueue a job, unless one with the same request is unfinished.

    Returns the job, and whether it is new.
    """
    asked = orjson.dumps([kind, station, request], option=orjson.OPT_SORT_KEYS)
    fingerprint = hashlib.sha256(asked).digest()
    new = insert(jobs).values(
        kind=kind, station=station, actor=actor, request=request, fingerprint=fingerprint, lock=lock
    )
    same = select(jobs).where(jobs.c.fingerprint == fingerprint, _UNFINISHED)
    while True:  # the unfinished one may finish between the two statements
        if row := db.execute(new.on_conflict_do_nothing().returning(jobs)).first():
            queue.enqueue(db, row.id, lock)
            return Job.model_validate(row), True
        if row := db.execute(same).first():
            return Job.model_validate(row), False


def load(db: Connection, job: int, *, lock: bool = False) -> Job:
    """Return the job, with `lock` keeping it unchanged until the commit. Raises `NotFound`."""
    query = select(jobs).where(jobs.c.id == job)
    if row := db.execute(query.with_for_update(key_share=True) if lock else query).first():
        return Job.model_validate(row)
    raise NotFound(f"There is no job {job}.")


def list_page(
    db: Connection, paging: Paging, station: str | None, status: JobStatus | None
) -> Page[Job]:
    query = select(jobs).where(jobs.c.station == station) if station else select(jobs)
    query = query.where(jobs.c.status == status) if status else query
    return page(db, query, jobs.c.id, Job, paging, newest_first=True)


def change(db: Connection, job: int, **values: object) -> Job:
    query = jobs.update().where(jobs.c.id == job).values(values).returning(jobs)
    return Job.model_validate(db.execute(query).one())


def undone_by(db: Connection, among: list[int]) -> dict[int, int]:
    """For each of these jobs that has been undone, the job that did it."""
    target = jobs.c.request["job"].as_integer()
    undos = jobs.c.kind.in_(("undo", "import_undo")), jobs.c.status == "succeeded"
    found = db.execute(select(target, jobs.c.id).where(*undos, jobs.c.id > min(among, default=0)))
    return {job: undo for job, undo in found if job in among}


class JobStats(Record):
    """All the jobs of one kind and status, for metrics."""

    kind: str
    status: JobStatus
    count: int
    seconds: float  # their total running time
    oldest: Utc


def stats(db: Connection) -> list[JobStats]:
    ran = func.extract("epoch", func.sum(jobs.c.finished_at - jobs.c.started_at))
    query = select(
        jobs.c.kind,
        jobs.c.status,
        func.count().label("count"),
        func.coalesce(ran, 0).label("seconds"),
        func.min(jobs.c.created_at).label("oldest"),
    ).group_by(jobs.c.kind, jobs.c.status)
    return [JobStats.model_validate(row) for row in db.execute(query).mappings()]


def last_in_turn(db: Connection, lock: str) -> Job | None:
    """Return the newest unfinished job that runs under this queue lock, if there is one."""
    query = select(jobs).where(jobs.c.lock == lock, jobs.c.finished_at.is_(None))
    row = db.execute(query.order_by(jobs.c.id.desc()).limit(1)).first()
    return Job.model_validate(row) if row else None
