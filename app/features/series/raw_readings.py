"""Reading a series' stored rows in pieces of bounded size. Callers authorise the sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from app.database.engine import transaction
from app.features.models.stored_results import results_of
from app.features.readings import service as readings
from app.features.readings.service import StoredReadings
from app.features.series.sources import SensorPeriod, SeriesSource

ROWS = 20_000  # readings that are held in memory at once
TICK = 1e-6  # seconds; no two times are closer


def raw(
    period: SensorPeriod, size: int = ROWS, *, as_published: bool = False
) -> Iterator[StoredReadings]:
    """Yield the period's readings, oldest first, in pieces of at most `size` rows."""
    start = period.start
    while True:
        with transaction() as db:
            rows = readings.between(db, period.number, start, period.end, size)
        if len(rows):
            names = np.broadcast_to(np.array(period.sensor, object), len(rows))
            rows = replace(rows, readings=replace(rows.readings, sensor=names))
            yield _published(rows) if as_published else rows
        if len(rows) < size:
            return
        start = rows.readings.time[-1] + TICK


def together(
    periods: pl.DataFrame, start: float, end: float, limit: int, *, as_published: bool
) -> tuple[StoredReadings, pl.DataFrame] | None:
    """Return the readings of `sources.periods_frame` in a range, and the period of each.

    Returns None if there are more than `limit`.
    """
    sensor, since, until = periods.select("sensor", "start", "end").to_numpy().T
    with transaction() as db:
        rows = readings.in_periods(db, sensor, since.clip(start), until.clip(0, end), limit + 1)
    if len(rows) > limit:
        return None
    keys = pl.DataFrame({"sensor": rows.sensor.astype(np.float64), "start": rows.readings.time})
    own = keys.join_asof(periods, on="start", by="sensor", check_sortedness=False)
    rows = replace(rows, readings=replace(rows.readings, sensor=own["id"].to_numpy()))
    return _published(rows) if as_published else rows, own


def _published(rows: StoredReadings) -> StoredReadings:
    """The readings with the results of the version that first answered each."""
    revised = np.nan_to_num(rows.version) != np.nan_to_num(rows.first_version)
    if old := rows[revised]:
        with transaction() as db:
            rows.results[revised] = results_of(db, old.station, old.first_version, old.readings)
    return replace(rows, version=rows.first_version)


def occupied(wanted: Sequence[SeriesSource]) -> list[SeriesSource]:
    """Return the sources that have readings, each period shrunk to its first and last reading."""
    periods = [period for source in wanted for period in source.periods]
    number, start, end = (
        np.array([(part.number, part.start, part.end) for part in periods]).reshape(-1, 3).T
    )
    with transaction() as db:
        found = zip(*(x.tolist() for x in readings.extents(db, number, start, end)), strict=True)
    shrunk = []
    for source in wanted:
        extents = zip(source.periods, found, strict=False)  # takes one from `found` for each period
        if kept := [part._replace(start=a, end=b + TICK) for part, (a, b) in extents if a <= b]:
            shrunk.append(source._replace(periods=kept))
    return shrunk
