"""What series and latest values need to know of many sensors at once."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection

from app.calibration.channels import CHANNELS
from app.calibration.readings import Floats, Ints, Readings
from app.calibration.results import Results
from app.db import columns


def timezones(db: Connection, stations: Collection[str | None]) -> dict[str | None, str]:
    query = "SELECT id, timezone FROM stations WHERE id = ANY(%s::text[])"
    return {row.id: row.timezone for row in db.exec_driver_sql(query, (list(stations),))}


def extents(db: Connection, sensor: Ints, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The time of each sensor's first and last reading in its range, or NaN."""
    among = """FROM readings WHERE sensor = number::int
        AND time >= to_timestamp(since) AND time < to_timestamp(until)"""
    ends = {end: f"SELECT date_part('epoch', {end}(time)) {among}" for end in ("min", "max")}
    asked: list[Ints | Floats] = [np.arange(len(sensor)), sensor, start, end]
    rest = f"FROM {columns.unnest(('position', 'number', 'since', 'until'))}"
    parameters = map(columns.array, asked)
    found = columns.fetch(db, {"position": "position"} | ends, rest, *parameters)
    order = found["position"].argsort()
    return found["min"][order], found["max"][order]


def last_readings(db: Connection, sensor: Ints, before: float) -> tuple[Readings, Results, Floats]:
    """Each sensor's last reading before this time, its results and its version. NaN for none."""
    selected = {name: name for name in ("position", "value", "low", "high", "version", *CHANNELS)}
    selected |= {"time": "date_part('epoch', time)", "flags": "coalesce(flags, 0)"}
    rest = f"""FROM {columns.unnest(("position", "number"))} LEFT JOIN LATERAL (
        SELECT * FROM readings WHERE sensor = number::int AND time < to_timestamp(%s)
        ORDER BY time DESC LIMIT 1
    ) AS last ON true"""
    asked = map(columns.array, (np.arange(len(sensor)), sensor))
    found = columns.fetch(db, selected, rest, *asked, before)
    order = found["position"].argsort()
    last = {name: values[order] for name, values in found.items()}
    channels = {name: last[name] for name in CHANNELS if not np.isnan(last[name]).all()}
    value, low, high = (last[name] / 100 for name in ("value", "low", "high"))
    results = Results(value, low, high, last["flags"].astype(np.int16))
    return Readings.unnamed(last["time"], channels), results, last["version"]
