"""Stored readings and their means, a piece at a time. Callers have authorised the tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.calibration import means as averaging
from app.calibration.evaluate import evaluate
from app.calibration.means import NEARBY, Means
from app.calibration.readings import Floats
from app.calibration.zones import DAY, HOUR, LAST_TIME, interval_edges
from app.db import readings, sensors, series, stations, tallies
from app.db.engine import transaction
from app.db.readings import Stored
from app.services import registry, tracks
from app.services.tracks import Span, Track

ROWS = 20_000  # readings that are held in memory at once
HOURS = 10_000  # hours that one query sums up
TICK = 1e-6  # seconds; no two times are closer


def hourly(ids: Sequence[str], start: float, end: float) -> Means:
    """These sensors' hourly means, by sensor and then time. Invalid periods are left out."""
    with transaction() as db:
        wanted = tracks.of_sensors(db, sorted(sensors.among(db, ids), key=lambda one: one.id))
    return Means.join(list(means(wanted, start, end, HOUR)))


def raw(span: Span, size: int = ROWS, *, as_published: bool = False) -> Iterator[Stored]:
    """The span's readings, oldest first, in pieces of at most `size`."""
    start = span.start
    while True:
        with transaction() as db:
            rows = readings.between(db, span.number, start, span.end, size)
        if len(rows):
            names = np.broadcast_to(np.array(span.sensor, object), len(rows))
            rows = replace(rows, readings=replace(rows.readings, sensor=names))
            yield _published(rows) if as_published else rows
        if len(rows) < size:
            return
        start = rows.readings.time[-1] + TICK


def _published(rows: Stored) -> Stored:
    """The readings with the results of the version that first answered each."""
    station, first = np.nan_to_num(rows.station), np.nan_to_num(rows.first_version)
    revised = np.nan_to_num(rows.version) != first
    for number, version in np.unique(np.column_stack([station, first])[revised], axis=0).tolist():
        artifact = None
        if version:
            with transaction() as db:
                found = stations.numbered(db, int(number))
            artifact = registry.artifact_of(found, int(version))
        chosen = revised & (station == number) & (first == version)
        rows.results[chosen] = evaluate(artifact, rows.readings[chosen])
    return replace(rows, version=rows.first_version)


def occupied(wanted: Sequence[Track]) -> list[Track]:
    """The tracks that have readings, with each span shrunk to its first and last."""
    spans = [span for track in wanted for span in track.spans]
    number, start, end = np.array([(s.number, s.start, s.end) for s in spans]).reshape(-1, 3).T
    with transaction() as db:
        found = zip(*(x.tolist() for x in series.extents(db, number, start, end)), strict=True)
    shrunk = []
    for track in wanted:
        extents = zip(track.spans, found, strict=False)  # takes one from `found` for each span
        if kept := [replace(s, start=a, end=b + TICK) for s, (a, b) in extents if a <= b]:
            shrunk.append(replace(track, spans=kept))
    return shrunk


@dataclass(frozen=True, slots=True)
class _Window:
    track: Track
    edges: Floats  # of the hours or days that are asked for


def means(
    wanted: Sequence[Track],
    start: float,
    end: float,
    seconds: int,
    size: int = HOURS,
    *,
    as_published: bool = False,
) -> Iterator[Means]:
    """Means of the local hours or days that begin from `start` to before `end`, track by track.

    Each piece covers about `size` hours. There is at least one, which may be empty.
    """
    batch: list[_Window] = []
    hours = 0.0
    for window in _windows(wanted, max(start, 0), min(end, LAST_TIME), seconds, size):
        if hours >= size:
            yield _averaged(batch, seconds, as_published)
            batch, hours = [], 0.0
        batch.append(window)
        hours += (window.edges[-1] - window.edges[0]) / HOUR + 2 * NEARBY
    yield _averaged(batch, seconds, as_published)


def _windows(
    wanted: Sequence[Track], start: float, end: float, seconds: int, size: int
) -> Iterator[_Window]:
    step = max(size * HOUR // seconds, 1)
    # The last day may begin just before the end, and have 25 hours.
    reach = start - NEARBY * HOUR, end + DAY + (1 + NEARBY) * HOUR
    for track in occupied([track.during(*reach) for track in wanted]):
        first, last = max(track.spans[0].start, start), min(track.spans[-1].end, end)
        edges = interval_edges(first, max(first, last), seconds, track.timezone)
        edges = edges[edges.searchsorted(start) : edges.searchsorted(end) + 1]
        for at in range(0, len(edges) - 1, step):
            yield _Window(track, edges[at : at + step + 1])


def _averaged(windows: Sequence[_Window], seconds: int, as_published: bool) -> Means:
    hours = []
    for window in windows:
        reach = window.edges[0] - NEARBY * HOUR, window.edges[-1] + NEARBY * HOUR
        track = window.track.during(*reach)
        hours.append((track, interval_edges(*reach, HOUR, track.timezone)))
    slots = tracks.slots(hours)
    if as_published and windows:
        found = pl.concat(_published_tallies([track for track, _ in hours], slots))
    else:
        with transaction() as db:
            found = tallies.of_stored(db, slots)
    asked = pl.DataFrame(
        {
            "series": np.repeat(np.arange(len(windows)), [len(w.edges) - 1 for w in windows]),
            "start": np.concatenate([np.empty(0), *(w.edges[:-1] for w in windows)]),
            "end": np.concatenate([np.empty(0), *(w.edges[1:] for w in windows)]),
        }
    )
    means = (
        averaging.hours(found)
        .join_asof(asked, left_on="time", right_on="start", by="series", check_sortedness=False)
        .filter(pl.col("time") < pl.col("end"))
    )
    names = np.array([window.track.name for window in windows], object)
    return Means.of(means if seconds == HOUR else averaging.days(means), names)


def _published_tallies(wanted: Sequence[Track], slots: pl.DataFrame) -> Iterator[pl.DataFrame]:
    with transaction() as db:
        empty = tallies.of_stored(db, slots.clear())
    yield empty
    for (index,), own in slots.group_by("series"):
        for span in wanted[index].spans:
            for rows in raw(span, as_published=True):
                slot = own["start"].to_numpy().searchsorted(rows.readings.time, "right") - 1
                with transaction() as db:
                    found = tallies.of_given(db, own, rows, slot)
                yield found
