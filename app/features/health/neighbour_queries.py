"""Where sensors and monitors stand, and what the check `neighbours` remembers."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Table,
    Text,
    any_,
    exists,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from app.calibration.monitoring.neighbours import Shift
from app.core.time_zones import moment
from app.database.base import Identifier, Timestamp, metadata
from app.features.reference.collocation_queries import collocations
from app.features.reference.queries import reference
from app.features.sensors.assignment_queries import assignments
from app.features.sensors.queries import sensors
from app.features.stations.queries import stations

# Each shift that was found. It would otherwise become the usual level as the days before it pass.
level_shifts = Table(
    "level_shifts",
    metadata,
    Column("sensor", Identifier, ForeignKey("sensors.id"), primary_key=True),
    Column("since", Timestamp, primary_key=True),
    Column("until", Timestamp),  # when it was seen to be over
    Column("step", Double, nullable=False),
    Column("usual", JSON, nullable=False),
)
# Times from which a sensor has a new usual level: an admin accepted it, or else the sensor's
# coordinates changed. A trigger on `sensors` adds the latter.
level_starts = Table(
    "level_starts",
    metadata,
    Column("sensor", Identifier, ForeignKey("sensors.id"), primary_key=True),
    Column("since", Timestamp, primary_key=True),
    Column("accepted", Boolean, nullable=False),
)


class Site(NamedTuple):
    """A sensor, or a monitor under its station's id and number."""

    id: str
    number: int
    station: str
    latitude: float | None
    longitude: float | None


def _among(column: ColumnElement[str], ids: Collection[str]) -> ColumnElement[bool]:
    return column == any_(literal(list(ids), ARRAY(Text)))


def sensors_at(db: Connection, station: str) -> list[Site]:
    """Return the station's sensors that are in use, in the order of their ids."""
    return _in_use(db, sensors.c.station == station)


def placed_sensors(db: Connection) -> list[Site]:
    """Return every station's sensors that are in use and have coordinates."""
    return _in_use(db, sensors.c.station.is_not(None) & sensors.c.latitude.is_not(None))


def _in_use(db: Connection, wanted: ColumnElement[bool]) -> list[Site]:
    query = select(*sensors.c[Site._fields]).where(wanted, sensors.c.retired_at.is_(None))
    return list(map(Site._make, db.execute(query.order_by(sensors.c.id)).all()))


def monitor_sites(db: Connection, since: datetime) -> list[Site]:
    """Return the monitors that have hourly values since this time."""
    own = stations.c
    fed = exists().where(
        reference.c.station == own.number, ~reference.c.daily, reference.c.time >= since
    )
    query = select(own.id, own.number, own.id.label("station"), own.latitude, own.longitude)
    return [Site(*row) for row in db.execute(query.where(fed).order_by(own.id))]


def restarts(db: Connection, ids: Collection[str], now: datetime) -> dict[str, float]:
    """Return the last time, in epoch seconds, at which each sensor began a new usual level.

    That is when it was moved or rebuilt, came to a monitor or left one, or had a level accepted.
    """
    times = (level_starts.c.since, assignments.c.since, collocations.c.start, collocations.c.end)
    rebuilds = select(sensors.c.id.label("sensor"), func.unnest(sensors.c.rebuilds).label("time"))
    others = (select(at.table.c.sensor, at).where(_among(at.table.c.sensor, ids)) for at in times)
    events = union_all(rebuilds.where(_among(sensors.c.id, ids)), *others).subquery()
    query = select(events.c.sensor, func.max(events.c.time)).where(events.c.time <= now)
    return {sensor: time.timestamp() for sensor, time in db.execute(query.group_by("sensor"))}


def shifts_of(db: Connection, ids: Collection[str]) -> list[tuple[str, Shift, datetime | None]]:
    """Return these sensors' shifts, oldest first, each with its end if it is over."""
    query = select(level_shifts).where(_among(level_shifts.c.sensor, ids)).order_by("since")
    return [
        (row.sensor, Shift(row.since.timestamp(), row.step, row.usual), row.until)
        for row in db.execute(query)
    ]


def add_shift(db: Connection, sensor: str, shift: Shift) -> None:
    found = {"step": shift.step, "usual": shift.usual, "until": None}
    query = insert(level_shifts).values(sensor=sensor, since=moment(shift.since), **found)
    db.execute(query.on_conflict_do_update("level_shifts_pkey", set_=found))


def end_shifts(db: Connection, sensor: str, until: datetime) -> None:
    going_on = (level_shifts.c.sensor == sensor) & level_shifts.c.until.is_(None)
    db.execute(level_shifts.update().where(going_on).values(until=until))


def accept(db: Connection, sensor: str, since: datetime) -> None:
    query = insert(level_starts).values(sensor=sensor, since=since, accepted=True)
    db.execute(query.on_conflict_do_nothing())


def last_accepted(db: Connection, sensor: str) -> datetime | None:
    """Return the start of the last level that was accepted for the sensor."""
    own = level_starts.c.sensor == sensor, level_starts.c.accepted
    since: datetime | None = db.scalar(select(func.max(level_starts.c.since)).where(*own))
    return since


def withdraw(db: Connection, sensor: str, since: datetime) -> None:
    starts = level_starts.c
    db.execute(level_starts.delete().where(starts.sensor == sensor, starts.since == since))
