from typing import Annotated

from fastapi import Depends, Query, Response

from app.api.auth import Keyed
from app.api.conventions import During, Name, NameFilter, Paged, listing, resource
from app.api.downloads import SensorList, Wanted, file_response, or_table, page_response
from app.api.schemas import READING, RESULT
from app.db.paging import Paging
from app.formats.writer import Format
from app.services import series
from app.services.series import Interval, Series, View

router = resource("Series")

RAW = READING | RESULT | {"first_model_version": 3, "invalid": None}


async def _view(
    period: During,
    interval: Annotated[Interval, Query(description="Means are on the station's clock.")] = "raw",
    as_published: Annotated[
        bool, Query(description="Show what was answered at the time, before any recalibration.")
    ] = False,
) -> View:
    return View(period, interval, as_published)


Viewed = Annotated[View, Depends(_view)]


def _respond(found: Series, kind: Format, paging: Paging) -> Response:
    if kind is Format.JSON:
        return page_response(*found.page(paging))
    return file_response(found.frames(), kind)


@router.get("/v1/sensors/{sensor}/readings", openapi_extra=or_table(listing(RAW)))
def get_series(caller: Keyed, sensor: Name, view: Viewed, kind: Wanted, paging: Paged) -> Response:
    """Oldest first. JSON comes in pages; a table holds the whole range."""
    return _respond(series.of_sensors(caller, [sensor], view), kind, paging)


@router.get("/v1/places/{place}/readings", openapi_extra=or_table(listing(RAW)))
def get_place_series(
    caller: Keyed, place: Name, view: Viewed, kind: Wanted, paging: Paged
) -> Response:
    """One series across all the sensors that have held the place."""
    return _respond(series.of_place(caller, place, view), kind, paging)


@router.get("/v1/readings", openapi_extra=or_table(listing(RAW)))
def get_many_series(
    caller: Keyed,
    view: Viewed,
    kind: Wanted,
    paging: Paged,
    listed: SensorList,
    station: NameFilter = None,
) -> Response:
    """The series of the listed sensors, or of all of a station's, by sensor and then time."""
    if listed:
        return _respond(series.of_sensors(caller, listed, view), kind, paging)
    return _respond(series.of_station(caller, station, view), kind, paging)
