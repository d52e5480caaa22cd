"""Routes for a station's reference feed, and for the collocations of sensors with its monitor."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from app.core.periods import Period
from app.database.paging import Page
from app.features.credits import service as credits
from app.features.reference import changes, collocations, service
from app.features.reference.changes import FeedChange
from app.features.reference.collocations import CollocationRequest
from app.features.reference.service import (
    Collocation,
    FeedAnswers,
    ReferenceChanges,
    ReferenceInterval,
    ReferenceValue,
)
from app.features.stations import service as stations
from app.web.auth import Keyed
from app.web.openapi import ReadOptionsQuery, with_tables
from app.web.routing import During, Paged, PathId, PathNumber, example, listing, resource
from app.web.uploads import MAX_UPLOAD_BYTES, receive

router = resource("Reference")

Averaging = Annotated[
    ReferenceInterval, Query(description="Daily means are kept apart from the rest.")
]

VALUE = {"time": "2024-05-01T10:00:00Z", "reference": 12.3}
CHANGES = {"added": 1, "revised": 0, "withdrawn": 0, "files": [], "change": None}
CHANGE = {
    "id": 7,
    "station": "puli",
    "actor": "admin",
    "files": ["2024.csv"],
    "added": 12,
    "revised": 722,
    "withdrawn": 0,
    "undone_at": None,
    "created_at": "2025-01-06T08:00:00Z",
}
MARK = {"sensor": "a1", "from": "2024-01-01T00:00:00Z"}
COLLOCATION = {"id": 1, "station": "puli", "monitor": "puli", **MARK, "to": None}
ENDING = {"to": "2024-07-01T00:00:00Z"}


@router.post(
    "/v1/stations/{station}/reference",
    openapi_extra=with_tables(example(CHANGES, [VALUE])),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def feed_reference(
    caller: Keyed,
    station: PathId,
    request: Request,
    options: ReadOptionsQuery,
    answers: Annotated[FeedAnswers, Depends()],
    interval: Averaging = "hour",
) -> ReferenceChanges:
    """Takes `{time, reference}`, an array of those, or any reference file.

    A later value replaces an earlier one, and null withdraws it. Datasets do not change. A
    sensor's log, another monitor's file and a file that changes many values are asked about.
    """
    await run_in_threadpool(stations.get, caller, station, "ingest")  # before a large body
    async with receive(request) as received:
        files, options = received.files, received.options(options)
        answers = answers.with_fields(received.fields)
        upload = await run_in_threadpool(
            service.read_uploads, caller, station, files, options, interval, answers
        )
        return await run_in_threadpool(service.store, caller.actor, upload)


class ReferencePage(Page[ReferenceValue]):
    credit: str | None = Field(
        None, description="To be shown with values that were fetched.", exclude_if=lambda x: not x
    )


@router.get("/v1/stations/{station}/reference", openapi_extra=listing(VALUE))
def list_reference(
    caller: Keyed, station: PathId, period: During, paging: Paged, interval: Averaging = "hour"
) -> ReferencePage:
    """Oldest first."""
    page = service.list_values(caller, station, period, paging, interval)
    return ReferencePage(**dict(page), credit=credits.for_station(station, reference_only=True))


@router.delete(
    "/v1/stations/{station}/reference",
    openapi_extra=example(CHANGES | {"added": 0, "withdrawn": 24}),
)
def withdraw_reference(
    caller: Keyed, station: PathId, period: During, interval: Averaging = "hour"
) -> ReferenceChanges:
    """Withdraws the values in a range, of which both ends must be given."""
    return service.withdraw(caller, station, period, interval)


@router.get("/v1/stations/{station}/reference/changes", openapi_extra=listing(CHANGE))
def list_reference_changes(caller: Keyed, station: PathId, paging: Paged) -> Page[FeedChange]:
    """The files, revisions and withdrawals that can be undone, newest first."""
    return changes.list_changes(caller, station, paging)


@router.post(
    "/v1/stations/{station}/reference/changes/{change}/undo",
    openapi_extra=example(CHANGES | {"added": 0, "revised": 722, "withdrawn": 12}),
)
def undo_reference_change(caller: Keyed, station: PathId, change: PathNumber) -> ReferenceChanges:
    """Puts back the values that it replaced. Those that have changed again since are left."""
    return changes.undo(caller, station, change)


@router.post(
    "/v1/stations/{station}/collocations",
    status_code=201,
    openapi_extra=example(COLLOCATION, MARK, 201),
)
def mark_collocation(caller: Keyed, station: PathId, request: CollocationRequest) -> Collocation:
    """Says that a sensor stands beside a monitor, of any station, so that the two are paired."""
    return collocations.mark(caller, station, request)


@router.get("/v1/stations/{station}/collocations", openapi_extra=listing(COLLOCATION))
def list_collocations(caller: Keyed, station: PathId, paging: Paged) -> Page[Collocation]:
    return collocations.list_collocations(caller, station, paging)


@router.put("/v1/collocations/{id}", openapi_extra=example(COLLOCATION | ENDING, ENDING))
def change_collocation(caller: Keyed, id: PathNumber, request: Period) -> Collocation:
    """Ends or corrects it. A field that is left out keeps its value."""
    return collocations.change(caller, id, request)


@router.delete("/v1/collocations/{id}", status_code=204)
def delete_collocation(caller: Keyed, id: PathNumber) -> None:
    collocations.delete(caller, id)
