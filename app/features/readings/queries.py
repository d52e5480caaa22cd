"""Stored readings: narrow rows in monthly partitions, moved as whole columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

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

from app.core.channels import CHANNELS
from app.core.readings import Floats, Ints, Readings, Selection
from app.core.results import Flags, Results
from app.database import bulk_io
from app.database.base import Timestamp, metadata
from app.features.sums import stale_queries

# Columns stand in the order that wastes no padding, and an absent channel costs one bit.
# There are no foreign keys, which would halve the speed of loading.
readings = Table(
    "readings",
    metadata,
    Column("time", Timestamp, nullable=False),
    *(Column(channel, Double) for channel in CHANNELS),
    Column("sensor", Integer, nullable=False),  # sensors.number
    Column("station", Integer),  # stations.number, the one that its sensor had at that time
    Column("value", Integer),  # these three in 0.01 µg/m³
    Column("low", Integer),
    Column("high", Integer),
    Column("flags", SmallInteger, nullable=False),
    Column("version", SmallInteger),  # the model version that made the value
    Column("first_version", SmallInteger),  # the one that first answered the reading
    PrimaryKeyConstraint("sensor", "time"),
    postgresql_partition_by="RANGE (time)",
)

_IN_HUNDREDTHS = ("value", "low", "high")
_FIXED = ("time", "sensor", "station", "value", "low", "high", "flags", "version", "first_version")
_SELECTED = {name: name for name in _FIXED + CHANNELS} | {"time": "date_part('epoch', time)"}


def encode_results(results: Results) -> dict[str, Floats | Flags]:
    """The table's result columns. Concentrations are stored as whole hundredths of a µg/m³."""
    stored = {name: np.rint(getattr(results, name) * 100) for name in _IN_HUNDREDTHS}
    return {**stored, "flags": results.flags}


def decode_results(columns: Mapping[str, Floats]) -> Results:
    """The inverse of `encode_results`. Other columns are passed over."""
    value, low, high = (from_hundredths(columns[name]) for name in _IN_HUNDREDTHS)
    return Results(value, low, high, columns["flags"].astype(np.int16))


def from_hundredths(stored: Floats) -> Floats:
    """µg/m³ from a stored concentration, or from a mean of several."""
    return stored / 100


@dataclass(frozen=True, slots=True)
class StoredReadings:
    """Rows of the table. Station and versions are NaN where there is none."""

    sensor: Ints
    station: Floats
    readings: Readings
    results: Results
    version: Floats
    first_version: Floats

    def __len__(self) -> int:
        return len(self.sensor)

    def __getitem__(self, rows: Selection) -> "StoredReadings":
        return StoredReadings(
            self.sensor[rows],
            self.station[rows],
            self.readings[rows],
            self.results[rows],
            self.version[rows],
            self.first_version[rows],
        )

    def columns(self) -> dict[str, Floats | Ints | Flags]:
        """The values for each of the table's columns, but for the channels that no row has."""
        results = encode_results(self.results).values()
        fixed = (self.readings.time, self.sensor, self.station, *results)
        named = zip(_FIXED, (*fixed, self.version, self.first_version), strict=True)
        return {**dict(named), **self.readings.channels}

    def keys(self) -> list[tuple[int, float]]:
        return keys_of(self.sensor.tolist(), self.readings.time)


def keys_of(sensors: Sequence[int], time: Floats) -> list[tuple[int, float]]:
    return list(zip(sensors, np.rint(time * 1e6).tolist(), strict=True))


def overwrite(db: Connection, rows: StoredReadings) -> None:
    """Set these rows' results, station and versions, and the channels that the table lacks."""
    channels = tuple(rows.readings.channels)
    changes = [f"{name} = sent.{name}" for name in _FIXED[2:]]
    changes += [f"{name} = coalesce(readings.{name}, sent.{name})" for name in channels]
    db.exec_driver_sql(
        f"UPDATE readings SET {', '.join(changes)} FROM {bulk_io.unnest(_FIXED + channels)}"
        " WHERE readings.sensor = sent.sensor::int AND readings.time = to_timestamp(sent.time)",
        tuple(map(bulk_io.array, rows.columns().values())),
    )
    stale_queries.mark_changed(db, rows.sensor, rows.readings.time)


def _select(db: Connection, source: str, *parameters: object) -> StoredReadings:
    found = bulk_io.fetch(db, _SELECTED, f"FROM {source}", *parameters)
    order = np.lexsort((found["time"], found["sensor"]))
    rows = {name: column[order] for name, column in found.items()}
    return StoredReadings(
        rows["sensor"].astype(np.int64),
        rows["station"],
        _raw_readings(rows),
        decode_results(rows),
        rows["version"],
        rows["first_version"],
    )


def _raw_readings(rows: Mapping[str, Floats]) -> Readings:
    present = {name: rows[name] for name in CHANNELS if not np.isnan(rows[name]).all()}
    return Readings.unnamed(rows["time"], present)


def matching(db: Connection, rows: StoredReadings, *, lock: bool) -> StoredReadings:
    """What is stored for these rows' sensors and times. Locks are taken in the writers' order."""
    # OFFSET keeps the planner to one index lookup for each, however large it thinks the table.
    source = f"""(
        SELECT DISTINCT sensor::int AS number, to_timestamp(time) AS moment
        FROM {bulk_io.unnest(("time", "sensor"))} ORDER BY 1, 2
    ) AS wanted, LATERAL (
        SELECT * FROM readings WHERE sensor = number AND time = moment
        OFFSET 0 {"FOR UPDATE" if lock else ""}
    ) AS readings"""
    return _select(db, source, bulk_io.array(rows.readings.time), bulk_io.array(rows.sensor))


def between(db: Connection, sensor: int, start: float, end: float, limit: int) -> StoredReadings:
    """A sensor's readings from `start` to before `end`, oldest first."""
    return _select(
        db,
        "readings WHERE sensor = %s AND time >= to_timestamp(%s) AND time < to_timestamp(%s)"
        " ORDER BY time LIMIT %s",
        *(sensor, start, end, limit),
    )


def in_periods(
    db: Connection, sensor: Ints, start: Floats, end: Floats, limit: int
) -> StoredReadings:
    """Each sensor's readings in its range, by sensor and time. Beyond `limit`, any are left out."""
    source = f"""{bulk_io.unnest(("number", "since", "until"))}, LATERAL (
        SELECT * FROM readings WHERE sensor = number::int
        AND time >= to_timestamp(since) AND time < to_timestamp(until) OFFSET 0
    ) AS readings LIMIT %s"""
    periods: list[Ints | Floats] = [sensor, start, end]
    return _select(db, source, *map(bulk_io.array, periods), limit)


def any_between(db: Connection, start: float, end: float) -> bool:
    """Whether any sensor has a reading in this range, which is quick to tell for whole months."""
    query = (
        "SELECT FROM readings WHERE time >= to_timestamp(%s) AND time < to_timestamp(%s) LIMIT 1"
    )
    return bool(db.exec_driver_sql(query, (start, end)).rowcount)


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


def extents(db: Connection, sensor: Ints, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The time of each sensor's first and last reading in its range, or NaN."""
    among = """FROM readings WHERE sensor = number::int
        AND time >= to_timestamp(since) AND time < to_timestamp(until)"""
    ends = {end: f"SELECT date_part('epoch', {end}(time)) {among}" for end in ("min", "max")}
    asked: list[Ints | Floats] = [np.arange(len(sensor)), sensor, start, end]
    rest = f"FROM {bulk_io.unnest(('position', 'number', 'since', 'until'))}"
    parameters = map(bulk_io.array, asked)
    found = bulk_io.fetch(db, {"position": "position"} | ends, rest, *parameters)
    order = found["position"].argsort()
    return found["min"][order], found["max"][order]


def last_readings(
    db: Connection, sensor: Ints, since: Floats, before: float
) -> tuple[Readings, Results, Floats]:
    """Each sensor's last reading from its `since` to `before`, its results and version, or NaN."""
    selected = {name: name for name in ("position", "value", "low", "high", "version", *CHANNELS)}
    selected |= {"time": "date_part('epoch', time)", "flags": "coalesce(flags, 0)"}
    rest = f"""FROM {bulk_io.unnest(("position", "number", "since"))} LEFT JOIN LATERAL (
        SELECT * FROM readings WHERE sensor = number::int AND time < to_timestamp(%s)
        ORDER BY time DESC LIMIT 1
    ) AS last ON time >= to_timestamp(since)"""
    asked: list[Ints | Floats] = [np.arange(len(sensor)), sensor, since]
    found = bulk_io.fetch(db, selected, rest, *map(bulk_io.array, asked), before)
    order = found["position"].argsort()
    last = {name: values[order] for name, values in found.items()}
    return _raw_readings(last), decode_results(last), last["version"]
