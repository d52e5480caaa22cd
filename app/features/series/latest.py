"""Each sensor's last reading, with its current NowCast, US AQI and its station's index."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import time

import numpy as np
import polars as pl

from app.calibration.aqi import INDICES, US
from app.core.caller import Caller
from app.core.readings import Floats, Readings
from app.core.results import Results
from app.core.time_zones import HOUR, interval_edges
from app.database.engine import transaction
from app.database.paging import Paging
from app.features.readings import service as readings_service
from app.features.sensors import service as sensors
from app.features.sensors.service import Sensor
from app.features.series import latest_queries, means, sources
from app.features.series.service import stored_frame
from app.features.series.sources import SensorPeriod, SeriesSource, SeriesWindow
from app.features.stations import service as stations
from app.features.sums import service as sums
from app.formats.output.export import in_order

# Seconds that a sensor's clock may run fast. A reading from further ahead waits for its time.
CLOCK_AHEAD = 600
_SENSORS = 2000  # in each piece of a file


def list_latest(
    caller: Caller, paging: Paging, station: str | None = None, ids: Sequence[str] = ()
) -> tuple[pl.DataFrame, str | None]:
    """Return a page of `rows` and the next page's cursor, or None after the last.

    It covers the sensors in `ids`, or else all that are not retired.
    """
    if ids:
        with transaction() as db:
            listed = sources.get_authorised(db, caller, ids)
        return rows(listed), None
    station = caller.station_filter(station, "read")
    with transaction() as db:
        if station:
            stations.load(db, station)
        described, following = latest_queries.in_use(db, station, paging)
    return _with_values(described), following


def frames(caller: Caller, station: str | None, ids: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield every page of `list_latest`, for a reply that is one whole file."""
    cursor = None
    while True:
        frame, cursor = list_latest(caller, Paging(_SENSORS, cursor), station, ids)
        yield frame
        if cursor is None:
            return


def rows(found: Sequence[Sensor]) -> pl.DataFrame:
    """Return a row for each sensor: its last reading and result, NowCast (µg/m³) and indices.

    The caller has authorised the sensors. Values in an invalid period are null.
    """
    with transaction() as db:
        described = latest_queries.listed(db, [sensor.id for sensor in found])
    return _with_values(described)


def _with_values(described: pl.DataFrame) -> pl.DataFrame:
    now = time()
    indices = [US, *(INDICES[name] for name in described["index"].unique())]
    with ThreadPoolExecutor(1) as beside:  # both wait mostly for the database
        last = beside.submit(_last_readings, described, now + CLOCK_AHEAD)
        chosen = _sources(described)
        hours = _last_hours(chosen, now, max(index.hours for index in indices))
        readings, results, version = last.result()
    invalid: list[str | None] = [None] * len(chosen)
    for row in described["marked"].arg_true():
        if (reason := chosen[row].invalid_at(readings.time[row])) is not None:
            invalid[row] = reason
            results.value[row] = results.low[row] = results.high[row] = np.nan
        # A sensor that is marked invalid now gets no NowCast, even from earlier, valid hours.
        if chosen[row].invalid_at(now) is not None:
            hours[row] = np.nan
    us = _index_columns(pl.repeat("us", len(chosen), dtype=pl.String, eager=True), hours)
    frame = stored_frame(readings, results, version).with_columns(
        described["sensor"],
        pl.Series("invalid", invalid, pl.String),
        pl.Series("age_seconds", (now - readings.time).clip(0), nan_to_null=True).cast(pl.Int64),
        *us.select(nowcast="index_concentration", aqi="index_value", category="index_category"),
        *described.select("name", "station", "place", "latitude", "longitude"),
        *_index_columns(described["index"], hours),
        described["health"],
    )
    return frame.select(in_order(frame.columns))


def _last_readings(described: pl.DataFrame, before: float) -> tuple[Readings, Results, Floats]:
    number, since = described["number"].to_numpy(), described["since"].to_numpy()
    with transaction() as db:
        return readings_service.last_readings(db, number, since, before)


def _sources(described: pl.DataFrame) -> list[SeriesSource]:
    """Only a sensor that has moved, or has an invalid period, has more than one period."""
    by_name = {}
    if ids := described.filter(pl.col("marked") | (pl.col("since") > 0))["sensor"].to_list():
        with transaction() as db:
            by_name = {one.name: one for one in sources.of_sensors(db, sensors.get_many(db, ids))}
    return [
        by_name.get(sensor) or SeriesSource(sensor, timezone, (SensorPeriod(sensor, number),))
        for sensor, number, timezone in described.select("sensor", "number", "timezone").rows()
    ]


def _index_columns(names: pl.Series, hours: Floats) -> pl.DataFrame:
    """Work out the named index for each row of hourly means."""
    mean, value = np.full((2, len(names)), np.nan)
    category, colour = np.full((2, len(names)), None, object)
    for name in names.unique():
        index, own = INDICES[name], (names == name).to_numpy()
        mean[own] = index.mean(hours[own])
        value[own] = index.value(mean[own])
        bands = index.bands_of(value[own])
        category[own] = [band and band.category for band in bands]
        colour[own] = [band and band.colour for band in bands]
    return pl.DataFrame(
        [
            names.alias("index"),
            pl.Series("index_concentration", mean, nan_to_null=True),
            pl.Series("index_value", value, nan_to_null=True).cast(pl.Int64),
            pl.Series("index_category", category.tolist(), pl.String),
            pl.Series("index_colour", colour.tolist(), pl.String),
        ]
    )


def _last_hours(chosen: Sequence[SeriesSource], now: float, count: int) -> Floats:
    """Return the last finished hours' means in µg/m³: a row per source, oldest first, or NaN."""
    edges = {}
    for timezone in {source.timezone for source in chosen}:
        around = interval_edges(now - (count + 2) * HOUR, now, HOUR, timezone)
        edges[timezone] = around[around <= now][-count - 1 :]
    windows = [SeriesWindow(source, edges[source.timezone]) for source in chosen]
    found = sums.of_parts(sources.hour_parts(windows), sums.OF_VALUE)
    hours = means.judged_hours(windows, found, ended_by=now)
    starts = np.array([edges[source.timezone] for source in chosen]).reshape(-1, count + 1)
    row, start = hours["series"].to_numpy(), hours["time"].to_numpy()
    table = np.full((len(chosen), count), np.nan)
    column = (starts[row] < start[:, None]).sum(axis=1)
    table[row, column] = readings_service.from_hundredths(hours["value"].to_numpy())
    return table
