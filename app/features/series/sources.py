"""Which sensors' readings make up a series, over which periods, and which of those are valid.

Times are epoch seconds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.readings import Floats
from app.core.time_zones import LAST_TIME
from app.features.sensors import service as sensors
from app.features.sensors.service import Assignment, InvalidPeriod, Sensor
from app.features.stations import service as stations


class SensorPeriod(NamedTuple):
    """One sensor's readings from `start` to before `end`."""

    sensor: str
    number: int
    start: float = 0.0
    end: float = LAST_TIME
    invalid: str | None = None  # the reason, where an admin has marked them so
    station: str | None = None  # that the sensor had


class SeriesSource(NamedTuple):
    """What one series is read from: one sensor, or the sensors that held a place in turn."""

    name: str  # the sensor's, or the place's
    timezone: str  # its station's, or UTC without one
    periods: Sequence[SensorPeriod]  # oldest first, never overlapping

    def invalid_at(self, time: float) -> str | None:
        """Return the reason why this time is marked invalid, or None if it is not."""
        for period in self.periods:
            if period.start <= time < period.end:
                return period.invalid
        return None

    def stations_in(self, start: float, end: float) -> set[str | None]:
        return {one.station for one in self.periods if one.start < end and one.end > start}

    def during(self, start: float, end: float) -> "SeriesSource":
        """Return the source with its periods clipped to this range."""
        periods = [
            period._replace(start=max(period.start, start), end=min(period.end, end))
            for period in self.periods
            if max(period.start, start) < min(period.end, end)
        ]
        return SeriesSource(self.name, self.timezone, periods)


class SeriesWindow(NamedTuple):
    """A run of whole hours or days of one source."""

    source: SeriesSource
    edges: Floats  # of the hours or days that are asked for


def get_authorised(
    db: Connection, caller: Caller, ids: Sequence[str], *, former: bool = False
) -> list[Sensor]:
    """Return these sensors, sorted by id. Raises `NotFound`, or `Forbidden` if any is barred.

    With `former`, a key for one station also reaches the sensors that have left it.
    """
    caller.require_role("read")
    known = {sensor.id: sensor for sensor in sensors.get_many(db, ids)}
    found = [known.get(one) or sensors.load(db, one) for one in sorted(set(ids))]
    histories = sensors.station_histories(db, found) if former and caller.station else {}
    for sensor in found:
        if all(stay.station != caller.station for stay in histories.get(sensor.id, ())):
            caller.require_role_at(sensor.station, "read")
    return found


def of_sensors(db: Connection, found: Sequence[Sensor]) -> list[SeriesSource]:
    """Return a source for each sensor, in the same order, with its time at its present station."""
    return _sources(db, found, [one.station for one in found], cut=True)


def of_history(db: Connection, found: Sequence[Sensor], station: str | None) -> list[SeriesSource]:
    """Like `of_sensors`, with each one's time at this station, or with None all of its time."""
    return _sources(db, found, [station or one.station for one in found], cut=bool(station))


def _sources(
    db: Connection, found: Sequence[Sensor], homes: Sequence[str | None], *, cut: bool
) -> list[SeriesSource]:
    """Each source is on the clock of its home station, and with `cut` has only its time there."""
    zones, histories = stations.timezones(db, set(homes)), sensors.station_histories(db, found)
    marks, chosen = _invalid_by_sensor(db, [sensor.id for sensor in found]), []
    for one, home in zip(found, homes, strict=True):
        stays = [
            SensorPeriod(one.id, one.number, *stay.span, station=stay.station)
            for stay in histories.get(one.id, ())
        ] or [SensorPeriod(one.id, one.number, station=one.station)]
        periods = [
            part
            for stay in stays
            if stay.station == home or not cut
            for part in _split_by_validity(stay, marks[one.id])
        ]
        chosen.append(SeriesSource(one.id, zones.get(home, "UTC"), periods))
    return chosen


def of_place(db: Connection, history: Sequence[Assignment]) -> SeriesSource:
    """Return a place's source from its assignments, which come oldest first."""
    numbers = {one.id: one.number for one in sensors.get_many(db, {x.sensor for x in history})}
    marks, periods = _invalid_by_sensor(db, list(numbers)), list[SensorPeriod]()
    for held in history:
        period = SensorPeriod(held.sensor, numbers[held.sensor], *held.span, station=held.station)
        periods += _split_by_validity(period, marks[held.sensor])
    place, station = history[-1].place, history[-1].station
    return SeriesSource(str(place), stations.timezones(db, [station]).get(station, "UTC"), periods)


def _invalid_by_sensor(db: Connection, ids: Sequence[str]) -> defaultdict[str, list[InvalidPeriod]]:
    marks = defaultdict(list)
    for mark in sensors.invalid_periods_of(db, ids):
        marks[mark.sensor].append(mark)
    return marks


def _split_by_validity(
    period: SensorPeriod, marks: Sequence[InvalidPeriod]
) -> Iterator[SensorPeriod]:
    """Yield the valid and invalid parts. Of overlapping marks, the earlier gives the reason."""
    at = period.start
    for mark in marks:
        start = max(mark.since.timestamp(), at)
        end = min(mark.until.timestamp() if mark.until else LAST_TIME, period.end)
        if start < end:
            if at < start:
                yield period._replace(start=at, end=start)
            yield period._replace(start=start, end=end, invalid=mark.reason)
            at = end
    if at < period.end:
        yield period if at == period.start else period._replace(start=at)


def periods_frame(wanted: Sequence[SeriesSource]) -> pl.DataFrame:
    """Return a row for each period: its `series` (the source's index), and what `SensorPeriod` has.

    `sensor` is the number, and `id` the name.
    """
    periods = [period for source in wanted for period in source.periods]
    schema = dict.fromkeys(("id", "sensor", "start", "end", "invalid", "station"), pl.String)
    frame = pl.DataFrame(
        list(zip(*periods, strict=True)),
        schema | dict.fromkeys(("sensor", "start", "end"), pl.Float64),
        orient="col",
    )
    counts = np.array([len(source.periods) for source in wanted], np.int64)
    return frame.with_columns(series=np.arange(len(wanted)).repeat(counts))


def hour_parts(hours: Sequence[SeriesWindow]) -> pl.DataFrame:
    """Cut each window's periods at the edges of its hours, for the feature `sums`.

    Returns a row for each part: `series` (the window's index), `hour` (the hour's start), `valid`,
    `sensor` (its number), `start` and `end`.
    """
    periods = periods_frame([window.source for window in hours])
    edges = [hours[index].edges for index in periods["series"].to_list()]
    counts = np.array([len(x) for x in edges], np.int64)
    period_index = np.arange(len(periods)).repeat(counts - 1)
    joined, ends = np.concatenate([np.empty(0), *edges]), counts.cumsum()
    hour, hour_end = (pl.Series(np.delete(joined, at)) for at in (ends - 1, ends - counts))
    periods = periods.select("series", "sensor", "start", "end", valid=pl.col("invalid").is_null())
    return (
        periods[period_index]
        .with_columns(
            hour=hour,
            start=pl.max_horizontal("start", hour),
            end=pl.min_horizontal("end", hour_end),
        )
        .filter(pl.col("start") < pl.col("end"))
    )
