from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api.auth import Keyed
from app.api.conventions import During, Name, Number, Paged, example, listing, resource
from app.api.routes.datasets import DATASET
from app.api.uploads import Options, with_tables
from app.db.collocations import Collocation
from app.db.paging import Page
from app.services import collocations, cuts, reference
from app.services.collocations import CollocationRequest
from app.services.cuts import CutRequest
from app.services.datasets import Dataset
from app.services.periods import Period
from app.services.reference import Fed, Interval, ReferenceValue
from app.uploads import MAX_UPLOAD_BYTES, receive

router = resource("Reference")

Averaging = Annotated[Interval, Query(description="Daily means are kept apart from the rest.")]

VALUE = {"time": "2024-05-01T10:00:00Z", "reference": 12.3}
FED = {"added": 1, "revised": 0, "withdrawn": 0, "files": []}
MARK = {"sensor": "a1", "from": "2024-01-01T00:00:00Z"}
COLLOCATION = {"id": 1, "station": "puli", **MARK, "to": None}
ENDING = {"to": "2024-07-01T00:00:00Z"}


@router.post(
    "/v1/stations/{station}/reference",
    openapi_extra=with_tables(example(FED, [VALUE])),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def feed_reference(
    caller: Keyed,
    station: Name,
    request: Request,
    options: Options,
    interval: Averaging = "hour",
) -> Fed:
    """Takes `{time, reference}`, an array of those, or any reference file.

    A later value replaces an earlier one, and null withdraws it. Datasets do not change.
    """
    await run_in_threadpool(reference.station_for, caller, station)
    async with receive(request) as received:
        files, options = received.files, received.options(options)
        return await run_in_threadpool(reference.feed, caller, station, files, options, interval)


@router.get("/v1/stations/{station}/reference", openapi_extra=listing(VALUE))
def list_reference(
    caller: Keyed, station: Name, period: During, paging: Paged, interval: Averaging = "hour"
) -> Page[ReferenceValue]:
    """Oldest first."""
    return reference.browse(caller, station, period, paging, interval)


@router.delete(
    "/v1/stations/{station}/reference", openapi_extra=example(FED | {"added": 0, "withdrawn": 24})
)
def withdraw_reference(
    caller: Keyed, station: Name, period: During, interval: Averaging = "hour"
) -> Fed:
    """Withdraws the values in a range, of which both ends must be given."""
    return reference.withdraw(caller, station, period, interval)


@router.post(
    "/v1/stations/{station}/collocations",
    status_code=201,
    openapi_extra=example(COLLOCATION, MARK, 201),
)
def mark_collocation(caller: Keyed, station: Name, request: CollocationRequest) -> Collocation:
    """Says that a sensor stands beside the monitor, so that the two are paired."""
    return collocations.mark(caller, station, request)


@router.get("/v1/stations/{station}/collocations", openapi_extra=listing(COLLOCATION))
def list_collocations(caller: Keyed, station: Name, paging: Paged) -> Page[Collocation]:
    return collocations.browse(caller, station, paging)


@router.put("/v1/collocations/{id}", openapi_extra=example(COLLOCATION | ENDING, ENDING))
def change_collocation(caller: Keyed, id: Number, request: Period) -> Collocation:
    """Ends or corrects it. A field that is left out keeps its value."""
    return collocations.change(caller, id, request)


@router.delete("/v1/collocations/{id}", status_code=204)
def delete_collocation(caller: Keyed, id: Number) -> None:
    collocations.delete(caller, id)


@router.post(
    "/v1/stations/{station}/datasets/cut",
    status_code=201,
    responses={200: {"model": Dataset, "description": "The station has these pairs already."}},
    openapi_extra=example(DATASET | {"files": []}, {"from": "2024-01-01", "to": "2025-01-01"}, 201),
)
def cut_dataset(caller: Keyed, station: Name, request: CutRequest, response: Response) -> Dataset:
    """Pairs the collocated sensors' stored readings with the reference feed."""
    made = cuts.create(caller, station, request)
    response.status_code = 201 if made.new else 200
    return made.dataset
