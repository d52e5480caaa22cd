"""Notes of the periods in which a sensor's hourly sums may differ from its readings.

A note may say too much, which only costs time. Periods are counted in quarter hours since 1970,
since in every zone an hour begins with one.
"""

import numpy as np
import polars as pl
from sqlalchemy import Column, Connection, Integer, Table
from sqlalchemy.dialects.postgresql import ARRAY

from app.calibration.completeness import QUARTER
from app.core.readings import Floats, Ints
from app.core.time_zones import LAST_TIME
from app.database import bulk_io
from app.database.base import metadata

# A row for each statement, with an entry in each array for each period, and no index. So ingest
# pays for one small row, however many readings it stores.
stale_sums = Table(
    "stale_sums",
    metadata,
    Column("sensors", ARRAY(Integer), nullable=False),
    Column("since", ARRAY(Integer), nullable=False),
    Column("until", ARRAY(Integer), nullable=False),
)

NOTE = "INSERT INTO stale_sums VALUES (%s::int[], %s::int[], %s::int[])"
_PERIOD = {
    "sensor": "sensor",
    "start": f"lower(period) * {QUARTER}.0",
    "end": f"upper(period) * {QUARTER}.0",
}
_MERGED = """FROM (
    SELECT sensor, unnest(range_agg(int4range(note.since, note.until))) AS period
    FROM {notes}, unnest(sensors, since, until) AS note (sensor, since, until)
    WHERE {condition} GROUP BY sensor
) AS merged"""


def note_rows(rows: str) -> str:
    """Return a statement that notes each `sensor` and `time` of the table or CTE `rows`."""
    quarter = f"floor(date_part('epoch', time) / {QUARTER})::int"
    return f"""INSERT INTO stale_sums SELECT array_agg(sensor), array_agg(min), array_agg(max + 1)
        FROM (SELECT sensor, min({quarter}), max({quarter}) FROM {rows} GROUP BY sensor) AS periods
        HAVING count(*) > 0"""


def note_of(sensor: Ints, time: Floats) -> tuple[str, ...]:
    """Return the parameters of `NOTE` for these readings: each sensor's first to its last."""
    if (sensor[1:] < sensor[:-1]).any():
        order = sensor.argsort()
        sensor, time = sensor[order], time[order]
    firsts = np.flatnonzero(np.diff(sensor, prepend=-1))
    start, last = np.minimum.reduceat(time, firsts), np.maximum.reduceat(time, firsts)
    return _arrays(sensor[firsts], start // QUARTER, last // QUARTER + 1)


def _arrays(*columns: Ints | Floats) -> tuple[str, ...]:
    return tuple(bulk_io.array(column.astype(np.int64)) for column in columns)


def mark_changed(db: Connection, sensor: Ints, time: Floats) -> None:
    """Note that this transaction adds, changes or deletes these readings.

    `sensor` has each one's sensor number, and `time` its epoch seconds.
    """
    if len(sensor):
        db.exec_driver_sql(NOTE, note_of(sensor, time))


def mark_periods(db: Connection, periods: pl.DataFrame) -> None:
    """Note these periods, which have the columns `sensor`, `start` and `end`."""
    if len(periods):
        sensor, start, end = periods.select("sensor", "start", "end").to_numpy().T
        start, end = start.clip(0, LAST_TIME), end.clip(0, LAST_TIME)
        db.exec_driver_sql(NOTE, _arrays(sensor, start // QUARTER, np.ceil(end / QUARTER)))


def overlapping(db: Connection, periods: pl.DataFrame) -> pl.DataFrame:
    """Return at least those noted periods that overlap one of these."""
    sensor, start, end = periods.select("sensor", "start", "end").to_numpy().T
    condition = "note.until > %s AND note.since < %s AND sensor = ANY(%s::int[])"
    since, until = start.min(initial=LAST_TIME) // QUARTER, np.ceil(end.max(initial=0) / QUARTER)
    rest = _MERGED.format(notes="stale_sums", condition=condition)
    found = bulk_io.fetch(db, _PERIOD, rest, int(since), int(until), *_arrays(np.unique(sensor)))
    return pl.DataFrame(found)


def take(db: Connection) -> pl.DataFrame:
    """Remove the notes that are committed, and return their periods, none of which overlap."""
    rows = db.exec_driver_sql(
        f"""WITH taken AS (DELETE FROM stale_sums RETURNING *)
        SELECT {", ".join(f"array_agg(({value})::float8)" for value in _PERIOD.values())}
        {_MERGED.format(notes="taken", condition="true")}"""
    ).one()
    columns = {name: values or [] for name, values in zip(_PERIOD, rows, strict=True)}
    return pl.DataFrame(columns, dict.fromkeys(_PERIOD, pl.Float64))
