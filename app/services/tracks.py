"""Whose readings make up a series, from when to when, and which of them count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.calibration.readings import Floats
from app.calibration.zones import LAST_TIME
from app.db import invalid_periods, sensors, stations
from app.db.invalid_periods import InvalidPeriod
from app.db.places import Stay
from app.db.sensors import Sensor


@dataclass(frozen=True, slots=True)
class Span:
    """One sensor's readings from `start` to before `end`."""

    sensor: str
    number: int
    start: float = 0.0
    end: float = LAST_TIME
    invalid: str | None = None  # the reason, where an admin has marked them so


@dataclass(frozen=True, slots=True)
class Track:
    name: str  # the sensor's, or the place's
    timezone: str  # its station's, or UTC without one
    spans: Sequence[Span]  # oldest first, never overlapping

    def during(self, start: float, end: float) -> "Track":
        spans = [
            replace(span, start=max(span.start, start), end=min(span.end, end))
            for span in self.spans
            if max(span.start, start) < min(span.end, end)
        ]
        return Track(self.name, self.timezone, spans)


def of_sensors(db: Connection, found: Sequence[Sensor]) -> list[Track]:
    zones = {station: _zone(db, station) for station in {sensor.station for sensor in found}}
    marks = marks_of(db, [sensor.id for sensor in found])
    return [
        Track(one.id, zones[one.station], [*cut(Span(one.id, one.number), marks[one.id])])
        for one in found
    ]


def of_place(db: Connection, stays: Sequence[Stay]) -> Track:
    numbers = {one.id: one.number for one in sensors.among(db, {stay.sensor for stay in stays})}
    marks, spans = marks_of(db, list(numbers)), list[Span]()
    for stay in stays:
        end = stay.until.timestamp() if stay.until else LAST_TIME
        span = Span(stay.sensor, numbers[stay.sensor], stay.since.timestamp(), end)
        spans += cut(span, marks[stay.sensor])
    return Track(stays[-1].place, _zone(db, stays[-1].station), spans)


def _zone(db: Connection, station: str | None) -> str:
    return stations.get(db, station).timezone if station else "UTC"


def marks_of(db: Connection, ids: Sequence[str]) -> defaultdict[str, list[InvalidPeriod]]:
    marks = defaultdict(list)
    for mark in invalid_periods.among(db, ids):
        marks[mark.sensor].append(mark)
    return marks


def cut(span: Span, marks: Sequence[InvalidPeriod]) -> Iterator[Span]:
    """The span's valid and invalid parts. Where marks overlap, the earlier gives the reason."""
    at = span.start
    for mark in marks:
        start = max(mark.since.timestamp(), at)
        end = min(mark.until.timestamp() if mark.until else LAST_TIME, span.end)
        if start < end:
            if at < start:
                yield replace(span, start=at, end=start)
            yield replace(span, start=start, end=end, invalid=mark.reason)
            at = end
    if at < span.end:
        yield span if at == span.start else replace(span, start=at)


def slots(hours: Sequence[tuple[Track, Floats]]) -> pl.DataFrame:
    """Each track's spans, cut at the edges of its hours. `series` is the track's index."""
    spans = [(series, span) for series, (track, _) in enumerate(hours) for span in track.spans]
    numbers = [(series, s.number, s.start, s.end, s.invalid is None) for series, s in spans]
    series, sensor, start, end, valid = np.array(numbers, np.float64).reshape(-1, 5).T
    edges = [hours[series][1] for series, _ in spans]
    span = np.repeat(np.arange(len(spans)), [len(x) - 1 for x in edges])
    hour = np.concatenate([np.empty(0), *(x[:-1] for x in edges)])
    hour_end = np.concatenate([np.empty(0), *(x[1:] for x in edges)])
    return pl.DataFrame(
        {
            "series": series.astype(np.int64)[span],
            "hour": hour,
            "valid": valid[span] > 0,
            "sensor": sensor[span],
            "start": np.maximum(hour, start[span]),
            "end": np.minimum(hour_end, end[span]),
        }
    ).filter(pl.col("start") < pl.col("end"))
