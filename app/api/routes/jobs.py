import asyncio
import time
from typing import Annotated, Any

from fastapi import Query
from starlette.concurrency import run_in_threadpool

from app.api.auth import Keyed
from app.api.conventions import NameFilter, Number, Paged, example, listing, resource
from app.db.jobs import Job, Status
from app.db.paging import Page
from app.services import jobs

router = resource("Jobs")


def queued(kind: str, request: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that queues a job of this kind."""
    return example(_job(kind, request), request, 202)


def _job(kind: str, request: dict[str, Any]) -> dict[str, Any]:
    blank = dict.fromkeys(("result", "error", "started_at", "finished_at"))
    return blank | {
        "id": 7,
        "kind": kind,
        "station": "puli",
        "actor": "key 1 (first key)",
        "request": request,
        "status": "queued",
        "progress": 0,
        "attempt": 0,
        "created_at": "2025-01-06T08:00:00Z",
    }


JOB = _job("training", {"datasets": [1]})


@router.get("/v1/jobs", openapi_extra=listing(JOB))
def list_jobs(
    caller: Keyed, paging: Paged, station: NameFilter = None, status: Status | None = None
) -> Page[Job]:
    """Newest first."""
    return jobs.browse(caller, paging, station, status)


@router.get("/v1/jobs/{id}", openapi_extra=example(JOB))
async def get_job(
    caller: Keyed, id: Number, wait: Annotated[float, Query(ge=0, le=600)] = 0
) -> Job:
    """`wait` holds the reply until the job ends or that many seconds pass."""
    started = time.monotonic()
    while True:
        job = await run_in_threadpool(jobs.get, caller, id)
        waited = time.monotonic() - started
        if job.finished_at or waited >= wait:
            return job
        await asyncio.sleep(min(0.02 + waited / 20, 0.5, wait - waited))


@router.post("/v1/jobs/{id}/cancel", openapi_extra=example(JOB | {"status": "cancelled"}))
def cancel_job(caller: Keyed, id: Number) -> Job:
    """A cancelled job stores nothing more."""
    return jobs.cancel(caller, id)
