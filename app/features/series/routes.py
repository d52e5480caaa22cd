"""Routes for the readings and means of a sensor, a place or many sensors, and for latest values."""

from dataclasses import replace
from typing import Annotated, Literal

import polars as pl
from fastapi import Depends, Query, Response

from app.core.schemas import PlaceName
from app.database.paging import Paging
from app.features.credits import service as credits
from app.features.readings.schemas import READING, RESULT
from app.features.series import latest, public, service
from app.features.series.service import Series, SeriesInterval, SeriesOrder, View
from app.formats.output.export import GEOJSON, geojson
from app.formats.output.writer import Format
from app.web.auth import Keyed
from app.web.downloads import (
    Accept,
    SensorList,
    Wanted,
    chosen,
    file_response,
    or_table,
    page_response,
)
from app.web.routing import During, IdFilter, Paged, PathId, listing, resource

router = resource("Series")

RAW = READING | RESULT | {"first_model_version": 3, "invalid": None, "station": "puli"}
LATEST = {
    **READING,
    **RESULT,
    "invalid": None,
    "age_seconds": 42,
    "nowcast": 17.9,
    "aqi": 67,
    "category": "Moderate",
    "name": "School roof",
    "station": "puli",
    "place": "school",
    "latitude": 23.96,
    "longitude": 120.96,
    "index": "us",
    "index_concentration": 17.9,
    "index_value": 67,
    "index_category": "Moderate",
    "index_colour": "#ffff00",
    "health": "ok",
}


async def _view(
    period: During,
    interval: Annotated[
        SeriesInterval, Query(description="Means are on the station's clock.")
    ] = "raw",
    as_published: Annotated[
        bool, Query(description="Show what was answered at the time, before any recalibration.")
    ] = False,
) -> View:
    return View(period, interval, as_published)


Viewed = Annotated[View, Depends(_view)]


def _respond(found: Series, kind: Format, paging: Paging) -> Response:
    credited = credits.for_readings()
    if kind is Format.JSON:
        rows, following = found.page(paging)
        return page_response(credited(rows), following)
    return file_response(map(credited, found.frames()), kind)


@router.get("/v1/sensors/{sensor}/readings", openapi_extra=or_table(listing(RAW)))
def get_series(
    caller: Keyed, sensor: PathId, view: Viewed, kind: Wanted, paging: Paged
) -> Response:
    """Oldest first. JSON comes in pages; a table holds the whole range."""
    return get_many_series(caller, view, kind, paging, [sensor])


@router.get("/v1/places/{place}/readings", openapi_extra=or_table(listing(RAW)))
def get_place_series(
    caller: Keyed, place: PlaceName, view: Viewed, kind: Wanted, paging: Paged
) -> Response:
    """One series across all the sensors that have held the place."""
    return _respond(service.of_place(caller, place, view), kind, paging)


@router.get("/v1/readings", openapi_extra=or_table(listing(RAW)))
def get_many_series(
    caller: Keyed,
    view: Viewed,
    kind: Wanted,
    paging: Paged,
    listed: SensorList,
    station: IdFilter = None,
    order: Annotated[
        SeriesOrder, Query(description="By `sensor` and then time, or by `time` and then sensor.")
    ] = "sensor",
) -> Response:
    """The series of the listed sensors, or of all of a station's."""
    view = replace(view, order=order)
    if caller.role == "public":
        rows, following = public.list_means(caller, paging, kind, station, listed, view)
        return page_response(credits.for_readings()(rows), following)
    if listed:
        return _respond(service.of_sensors(caller, listed, view), kind, paging)
    return _respond(service.of_station(caller, station, view), kind, paging)


@router.get("/v1/latest", openapi_extra=or_table(listing(LATEST)))
def get_latest(
    caller: Keyed,
    paging: Paged,
    listed: SensorList,
    station: IdFilter = None,
    name: Annotated[
        Literal["json", "geojson", "csv", "parquet", "arrow"] | None,
        Query(alias="format", description="By default, what `Accept` names, or JSON."),
    ] = None,
    accept: Accept = None,
) -> Response:
    """Each sensor's last reading, with the US NowCast and AQI, and its station's own index.

    JSON comes in pages; GeoJSON and tables hold every sensor. A public key gets fewer fields.
    """
    mapped = name == "geojson" if name else GEOJSON in (accept or "")
    credited = credits.for_readings()
    kind = Format.JSON if mapped else chosen(name, accept)
    if caller.role == "public":
        paged = None if mapped else paging
        rows, following = public.list_latest(caller, paged, kind, station, listed)
        return _map(credited(rows)) if mapped else page_response(credited(rows), following)
    if not mapped and kind is Format.JSON:
        rows, following = latest.list_latest(caller, paging, station, listed)
        return page_response(credited(rows), following)
    frames = map(credited, latest.frames(caller, station, listed))
    return _map(pl.concat(frames, how="diagonal")) if mapped else file_response(frames, kind)


def _map(rows: pl.DataFrame) -> Response:
    return Response(geojson(rows), media_type=GEOJSON)
