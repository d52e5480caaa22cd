"""Moving sensors between stations, and telling which station a sensor had when."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Conflict, Forbidden
from app.core.time_zones import LAST_TIME
from app.core.times import now
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.sensors import assignment_queries, queries
from app.features.sensors.assignment_queries import ALWAYS, Assignment, joined
from app.features.sensors.queries import Sensor
from app.features.sums import service as sums


def station_histories(db: Connection, found: Sequence[Sensor]) -> dict[str, list[Assignment]]:
    """Return, for those of the sensors that have moved, each stay at a station, oldest first."""
    moved = assignment_queries.for_sensors(db, [one.id for one in found if one.station_since])
    return {sensor: joined(history, "station") for sensor, history in moved.items()}


def history(caller: Caller, sensor: str) -> list[Assignment]:
    """Return the sensor's assignments that the caller may read, oldest first.

    Raises `NotFound`, or `Forbidden` if there are none.
    """
    caller.require_role("read")
    with transaction() as db:
        found = queries.load(db, sensor)
        stays = assignment_queries.for_sensor(db, sensor)
    if not (own := [one for one in stays if caller.station in (None, one.station)]):
        caller.require_role_at(found.station, "read")
    return own


def require_reach(
    db: Connection, caller: Caller, sensor: str, since: datetime, until: datetime | None
) -> None:
    """Raise `Forbidden` if the caller's key is for one station, and the sensor was elsewhere."""
    for one in assignment_queries.for_sensor(db, sensor) if caller.station else ():
        overlaps = (not until or one.since < until) and (not one.until or one.until > since)
        if overlaps and one.station != caller.station:
            raise Forbidden(
                "The sensor was at another station for some of that time, and this key reaches"
                f" only {caller.station!r}."
            )


def is_over(db: Connection, sensor: str, station: str | None, since: datetime) -> bool:
    """Whether the sensor came to this station at this very time, and has left it again."""
    return any((one.station, one.since) == (station, since) for one in _stays(db, sensor)[:-1])


def _stays(db: Connection, sensor: str) -> list[Assignment]:
    return joined(assignment_queries.for_sensor(db, sensor), "station")


def record_move(
    db: Connection, caller: Caller, sensor: Sensor, station: str | None, since: datetime | None
) -> tuple[datetime | None, datetime]:
    """Record that the sensor has had this station since that time, whatever was on record.

    An open collocation at the station that it left ends then, and follows a corrected date.
    Returns its new `station_since`, and the time from which readings may have changed station.
    """
    present = sensor.station_since or ALWAYS
    if since is None:
        since = now() if sensor.station and _has_measured(db, sensor, present) else present
    changed_from = min(since, present) if station == sensor.station else since
    require_reach(db, caller, sensor.id, changed_from, None)
    *past, _ = _stays(db, sensor.id)
    before = past[-1].station if past else None
    left, ended = (before, present) if station == sensor.station else (sensor.station, None)
    if left:
        for mark in assignment_queries.end_collocations(db, sensor.id, left, since, ended):
            audit.record(db, caller.actor, "collocation.changed", left, **mark)
    if station == sensor.station and since > present:
        if before:
            caller.require_role_at(before, "admin")
        elif not past and _has_measured(db, sensor, ALWAYS, since):
            raise Conflict(
                "The sensor has readings from before `station_since`, and no earlier station for"
                " them. First give it that station with `station_since` 1970-01-01, then move it."
            )
        assignment_queries.assign(db, sensor.id, present, since, station=before)
    assignment_queries.assign(db, sensor.id, since, None, station=station)
    *past, stay = _stays(db, sensor.id)
    return stay.since if past else None, changed_from


def _has_measured(
    db: Connection, sensor: Sensor, since: datetime, until: datetime | None = None
) -> bool:
    """Whether it has a reading in that period, or an hour that has outlived its readings."""
    end = until.timestamp() if until else LAST_TIME
    period = {"sensor": sensor.number, "start": since.timestamp(), "end": end}
    return sums.extents(db, pl.DataFrame(period).cast(pl.Float64))["first"].count() > 0
