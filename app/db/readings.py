"""Stored readings: narrow rows in monthly partitions, moved as whole columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sqlalchemy import (
    Column,
    Connection,
    Double,
    Integer,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
)

from app.calibration.channels import CHANNELS
from app.calibration.readings import Floats, Ints, Mask, Readings, Selection
from app.calibration.results import Results
from app.db import columns, revision
from app.db.tables import Timestamp, metadata

# Columns stand in the order that wastes no padding, and an absent channel costs one bit.
# There are no foreign keys, which would halve the speed of loading.
readings = Table(
    "readings",
    metadata,
    Column("time", Timestamp, nullable=False),
    *(Column(channel, Double) for channel in CHANNELS),
    Column("sensor", Integer, nullable=False),  # sensors.number
    Column("station", Integer),  # stations.number, as it was on arrival
    Column("value", Integer),  # these three in 0.01 µg/m³
    Column("low", Integer),
    Column("high", Integer),
    Column("flags", SmallInteger, nullable=False),
    Column("version", SmallInteger),  # the model version that made the value
    Column("first_version", SmallInteger),  # the one that first answered the reading
    PrimaryKeyConstraint("sensor", "time"),
    postgresql_partition_by="RANGE (time)",
)

_FIXED = ("time", "sensor", "station", "value", "low", "high", "flags", "version", "first_version")
_SELECTED = {name: name for name in _FIXED + CHANNELS} | {"time": "date_part('epoch', time)"}


@dataclass(frozen=True, slots=True)
class Stored:
    """Rows of the table. Station and versions are NaN where there is none."""

    sensor: Ints
    station: Floats
    readings: Readings
    results: Results
    version: Floats
    first_version: Floats

    def __len__(self) -> int:
        return len(self.sensor)

    def __getitem__(self, rows: Selection) -> "Stored":
        return Stored(
            self.sensor[rows],
            self.station[rows],
            self.readings[rows],
            self.results[rows],
            self.version[rows],
            self.first_version[rows],
        )

    def keys(self) -> list[tuple[int, float]]:
        return _keys(self.sensor.tolist(), self.readings.time)


def _keys(sensors: Sequence[int], time: Floats) -> list[tuple[int, float]]:
    return list(zip(sensors, np.rint(time * 1e6).tolist(), strict=True))


def _arrays(rows: Stored) -> list[str]:
    """The arrays for `_FIXED`, then for the rows' channels."""
    results = rows.results
    hundredths = (np.rint(values * 100) for values in (results.value, results.low, results.high))
    fixed = (rows.readings.time, rows.sensor, rows.station, *hundredths, results.flags)
    versions = rows.version, rows.first_version
    return [
        columns.array(values) for values in (*fixed, *versions, *rows.readings.channels.values())
    ]


def _unnest(names: Collection[str]) -> str:
    return f"unnest({', '.join(['%s::float8[]'] * len(names))}) AS sent ({', '.join(names)})"


@lru_cache(maxsize=256)
def _insert(channels: tuple[str, ...]) -> str:
    names = _FIXED + channels
    return f"""
        WITH held AS ({revision.HOLD}),
        added AS (
            INSERT INTO readings ({", ".join(names)})
            SELECT to_timestamp(time), {", ".join(names[1:])} FROM {_unnest(names)}
            WHERE EXISTS (SELECT FROM held)
            ON CONFLICT DO NOTHING RETURNING sensor, time
        )
        SELECT EXISTS (SELECT FROM held), CASE WHEN count(*) < %s
            THEN coalesce(array_agg(ARRAY[sensor, date_part('epoch', time)]), '{{}}') END
        FROM added
    """


def add(db: Connection, rows: Stored, held_revision: int) -> Mask:
    """Inserts the rows whose sensor and time are new, and tells which those were.

    It is one statement, and raises `Stale` unless the revision still holds.
    """
    # Writers take their rows in one order, or they would deadlock. Of repeats the first is sent.
    order = np.lexsort((rows.readings.time, rows.sensor))
    distinct = np.ones(len(rows), np.bool_)
    distinct[1:] = (np.diff(rows.sensor[order]) != 0) | (np.diff(rows.readings.time[order]) != 0)
    sent = rows[order := order[distinct]]
    statement = _insert(tuple(sent.readings.channels))
    held, some = db.exec_driver_sql(statement, (held_revision, *_arrays(sent), len(sent))).one()
    if not held:
        raise revision.Stale
    added = np.zeros(len(rows), np.bool_)
    if some is None:
        added[order] = True
    elif some:
        sensors, times = np.array(some).T
        new = set(_keys(sensors.tolist(), times))
        added[order] = [key in new for key in sent.keys()]  # noqa: SIM118
    return added


def overwrite(db: Connection, rows: Stored) -> None:
    """Sets these rows' results and version, and their channels where the table has none."""
    channels = tuple(rows.readings.channels)
    changes = [f"{name} = sent.{name}" for name in ("value", "low", "high", "flags", "version")]
    changes += [f"{name} = coalesce(readings.{name}, sent.{name})" for name in channels]
    db.exec_driver_sql(
        f"UPDATE readings SET {', '.join(changes)} FROM {_unnest(_FIXED + channels)}"
        " WHERE readings.sensor = sent.sensor::int AND readings.time = to_timestamp(sent.time)",
        tuple(_arrays(rows)),
    )


def _select(db: Connection, rest: str, *parameters: object) -> Stored:
    found = columns.fetch(db, _SELECTED, f"FROM readings {rest}", *parameters)
    order = np.lexsort((found["time"], found["sensor"]))
    time, sensor, station, value, low, high, flags, version, first, *channels = (
        column[order] for column in found.values()
    )
    present = {name: x for name, x in zip(CHANNELS, channels, strict=True) if not np.isnan(x).all()}
    results = Results(value / 100, low / 100, high / 100, flags.astype(np.int16))
    return Stored(
        sensor.astype(np.int64), station, Readings.unnamed(time, present), results, version, first
    )


def lock(db: Connection, rows: Stored) -> Stored:
    """What is stored for these rows' sensors and times, locked until the commit."""
    return _select(
        db,
        "WHERE (sensor, time) IN (SELECT sensor::int, to_timestamp(time)"
        f" FROM {_unnest(_FIXED[:2])}) ORDER BY sensor, time FOR UPDATE",
        columns.array(rows.readings.time),
        columns.array(rows.sensor),
    )


def between(db: Connection, sensor: int, start: float, end: float, limit: int) -> Stored:
    """A sensor's readings from `start` to before `end`, oldest first."""
    return _select(
        db,
        "WHERE sensor = %s AND time >= to_timestamp(%s) AND time < to_timestamp(%s)"
        " ORDER BY time LIMIT %s",
        *(sensor, start, end, limit),
    )


def latest_channels(db: Connection, station: str) -> dict[str, set[str]]:
    """The channels in the last reading of each of a station's sensors that has one."""
    found = db.exec_driver_sql(
        f"""SELECT sensors.id, last.* FROM sensors, LATERAL (
            SELECT {", ".join(CHANNELS)} FROM readings
            WHERE sensor = sensors.number ORDER BY time DESC LIMIT 1
        ) AS last WHERE sensors.station = %s AND retired_at IS NULL ORDER BY sensors.id""",
        (station,),
    )
    return {
        sensor: {name for name, value in zip(CHANNELS, values, strict=True) if value is not None}
        for sensor, *values in found
    }
