"""Queueing, following and cancelling jobs."""

from pydantic import BaseModel
from sqlalchemy import Connection

from app.db import events, jobs
from app.db.engine import autocommit, transaction
from app.db.jobs import Job, Status
from app.db.paging import Page, Paging
from app.db.tables import now
from app.errors import Conflict
from app.services.access import Caller


def submit(
    db: Connection,
    actor: str,
    kind: str,
    station: str | None,
    request: BaseModel,
    lock: str | None = None,
) -> Job:
    """Queues a job in the caller's transaction, unless the same one is still unfinished.

    Jobs with the same `lock` run one after another, in the order in which they were queued.
    """
    job, new = jobs.add(db, kind, station, actor, request.model_dump(mode="json"), lock)
    if new:
        events.record(db, actor, f"{kind}.requested", station, job=job.id)
    return job


def get(caller: Caller, job: int) -> Job:
    caller.needs("admin")
    with autocommit() as db:
        found = jobs.get(db, job)
    caller.needs_at(found.station, "admin")
    return found


def browse(
    caller: Caller, paging: Paging, station: str | None = None, status: Status | None = None
) -> Page[Job]:
    station = caller.narrow(station, "admin")
    with transaction() as db:
        return jobs.browse(db, paging, station, status)


def cancel(caller: Caller, job: int) -> Job:
    """From here on the job can store nothing more, and its worker stops it."""
    caller.needs("admin")
    with transaction() as db:
        found = jobs.get(db, job, lock=True)
        caller.needs_at(found.station, "admin")
        if found.status == "cancelled":
            return found
        if found.finished_at:
            raise Conflict(f"Job {job} has already {found.status}.")
        events.record(db, caller.actor, "job.cancelled", found.station, job=job)
        return jobs.change(db, job, status="cancelled", finished_at=now())
