"""Each sensor's last reading, and the air's quality now."""

from collections.abc import Iterator, Sequence
from time import time

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.calibration import aqi
from app.calibration.aqi import NOWCAST_HOURS
from app.calibration.readings import Floats
from app.calibration.zones import DAY, HOUR, interval_edges
from app.db import recent_tallies, series
from app.db.engine import transaction
from app.db.paging import Paging
from app.db.sensors import Sensor
from app.services import sensors as sensor_service
from app.services import track_means, tracks
from app.services.access import SYSTEM, Caller
from app.services.series import in_order, stored_frame
from app.services.tracks import Track, Window

# Seconds that a sensor's clock may run fast. A reading from further ahead waits for its time.
CLOCK_AHEAD = 600
_SENSORS = 2000  # in each piece of a file

_DESCRIPTION = dict.fromkeys(("name", "station", "place"), pl.String) | dict.fromkeys(
    ("latitude", "longitude"), pl.Float64
)


def browse(
    caller: Caller, paging: Paging, station: str | None = None, ids: Sequence[str] = ()
) -> tuple[pl.DataFrame, str | None]:
    """A row for each sensor that is not retired, or for each listed one, and the next cursor."""
    if ids:
        with transaction() as db:
            listed = tracks.reach(db, caller, ids)
        return rows(listed), None
    page = sensor_service.browse(caller, paging, station)
    return rows(page.items), page.next


def frames(caller: Caller, station: str | None, ids: Sequence[str]) -> Iterator[pl.DataFrame]:
    """All the pages."""
    cursor = None
    while True:
        frame, cursor = browse(caller, Paging(_SENSORS, cursor), station, ids)
        yield frame
        if cursor is None:
            return


def rows(found: Sequence[Sensor]) -> pl.DataFrame:
    """The latest values of sensors that the caller has been allowed to read."""
    now = time()
    numbers = np.array([sensor.number for sensor in found], np.int64)
    with transaction() as db:
        chosen = tracks.of_sensors(db, found)
        readings, results, version = series.last_readings(db, numbers, now + CLOCK_AHEAD)
    invalid = [t.invalid_at(at) for t, at in zip(chosen, readings.time.tolist(), strict=True)]
    marked = np.array([reason is not None for reason in invalid], np.bool_)
    results.value[marked] = results.low[marked] = results.high[marked] = np.nan
    # Hours before a mark that goes on say nothing of the air now.
    trusted = np.array([track.invalid_at(now) is None for track in chosen], np.bool_)
    nowcast = np.where(trusted, aqi.nowcast(_last_hours(chosen, now)), np.nan)
    index = aqi.aqi(nowcast)
    frame = stored_frame(readings, results, version).with_columns(
        pl.Series("sensor", [sensor.id for sensor in found], pl.String),
        pl.Series("invalid", invalid, pl.String),
        pl.Series("age_seconds", (now - readings.time).clip(0), nan_to_null=True).cast(pl.Int64),
        pl.Series("nowcast", nowcast, nan_to_null=True),
        pl.Series("aqi", index, nan_to_null=True).cast(pl.Int64),
        pl.Series("category", aqi.category(index).tolist(), pl.String),
        *(pl.Series(k, [getattr(one, k) for one in found], to) for k, to in _DESCRIPTION.items()),
    )
    return frame.select(in_order(frame.columns))


def _last_hours(chosen: Sequence[Track], now: float) -> Floats:
    """For each track, the means of its last finished hours, oldest first."""
    edges = {}
    for timezone in {track.timezone for track in chosen}:
        around = interval_edges(now - DAY, now, HOUR, timezone)
        edges[timezone] = around[around <= now][-NOWCAST_HOURS - 1 :]
    windows = [Window(track, edges[track.timezone]) for track in chosen]

    def finished(db: Connection, slots: pl.DataFrame) -> pl.DataFrame:
        return recent_tallies.of_values(db, slots.filter(pl.col("hour") + HOUR <= now))

    with transaction() as db:
        found = recent_tallies.of_values(db, tracks.slots(windows))
    hours = track_means.judged_hours(windows, found, finished)
    starts = np.array([edges[track.timezone] for track in chosen]).reshape(-1, NOWCAST_HOURS + 1)
    row, start = hours["series"].to_numpy(), hours["time"].to_numpy()
    table = np.full((len(chosen), NOWCAST_HOURS), np.nan)
    table[row, (starts[row] < start[:, None]).sum(axis=1)] = hours["value"].to_numpy() / 100
    return table


def tidy() -> None:
    """Drops what is outdated and sums up the new hours, so that no request has twelve to sum."""
    with transaction() as db:
        recent_tallies.tidy(db)
    for _ in frames(SYSTEM, None, ()):
        pass
