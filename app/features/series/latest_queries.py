"""What `latest` shows of each sensor, as columns: thousands of records would take too long.

The feature `health` owns the verdicts. It reads series, so it cannot be imported from here.
"""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from app.database.paging import Paging

_COLUMNS = {
    "sensor": ("sensors.id", pl.String),
    "name": ("sensors.name", pl.String),
    "station": ("sensors.station", pl.String),
    "place": ("place", pl.String),
    "latitude": ("sensors.latitude", pl.Float64),
    "longitude": ("sensors.longitude", pl.Float64),
    "index": ("coalesce(index, 'us')", pl.String),
    "health": ("CASE WHEN sensors.retired_at IS NULL THEN verdict END", pl.String),
    "number": ("sensors.number", pl.Int64),
    "timezone": ("coalesce(timezone, 'UTC')", pl.String),
    "since": ("coalesce(date_part('epoch', station_since), 0)", pl.Float64),
    "marked": ("sensors.id IN (SELECT sensor FROM invalid_periods)", pl.Boolean),
}


def listed(db: Connection, ids: Sequence[str]) -> pl.DataFrame:
    """Return a row for each of these sensors, which must exist, in the same order."""
    rest = "JOIN unnest(%s::text[]) WITH ORDINALITY AS asked (id, at) ON asked.id = sensors.id"
    return _select(db, f"{rest} ORDER BY at", list(ids))


def in_use(db: Connection, station: str | None, paging: Paging) -> tuple[pl.DataFrame, str | None]:
    """Return a page of the sensors that are not retired, by id, and the next page's cursor."""
    rest = """WHERE sensors.retired_at IS NULL AND sensors.id > %s
        AND (%s::text IS NULL OR sensors.station = %s) ORDER BY sensors.id LIMIT %s"""
    found = _select(db, rest, paging.cursor or "", station, station, paging.limit + 1)
    return found[: paging.limit], found["sensor"][-2] if len(found) > paging.limit else None


def _select(db: Connection, rest: str, *parameters: object) -> pl.DataFrame:
    """`since` is when it came to its station, and `marked` whether it has an invalid period."""
    rows = db.exec_driver_sql(
        f"""SELECT {", ".join(value for value, _ in _COLUMNS.values())} FROM sensors
        LEFT JOIN stations ON stations.id = sensors.station
        LEFT JOIN sensor_health AS health
            ON health.sensor = sensors.id AND health.station = sensors.station
        {rest}""",
        parameters,
    )
    schema = {name: kind for name, (_, kind) in _COLUMNS.items()}
    return pl.DataFrame(list(zip(*rows.all(), strict=True)), schema, orient="col")
