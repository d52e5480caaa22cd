"""The table of sensors, with the station and place that each has now."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from typing import Any, Literal

from pydantic import Field, computed_field
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Date,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
    any_,
    case,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from app.core.errors import NotFound
from app.core.schemas import Record, Utc
from app.database.base import Identifier, Timestamp, created_at, metadata
from app.database.paging import Page, Paging, page
from app.features.readings.queries import readings
from app.features.sensors.assignment_queries import assignments

sensors = Table(
    "sensors",
    metadata,
    Column("id", Identifier, primary_key=True),
    Column("number", Integer, Identity(), nullable=False, unique=True),
    Column("station", Identifier, ForeignKey("stations.id"), index=True),
    Column("name", Text),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("place", Identifier),
    Column("channel_map", JSON, nullable=False, default={}),
    Column("laser_off", Text),
    created_at(),
    Column("retired_at", Timestamp),
    Column("revision", Integer, nullable=False, server_default="0"),
    Column("station_since", Timestamp),
    Column("aliases", ARRAY(Text), nullable=False, server_default="{}"),
    Column("rebuilds", ARRAY(Timestamp), nullable=False, server_default="{}"),
    Column("correct_from", Timestamp),
    Index(None, "aliases", postgresql_using="gin"),
)

# How many sensors each key's readings registered, on the last day (UTC) that they brought one
new_sensor_counts = Table(
    "new_sensor_counts",
    metadata,
    Column("actor", Text, primary_key=True),
    Column("day", Date, nullable=False),
    Column("sensors", Integer, nullable=False),
)


class Sensor(Record):
    id: str
    number: int = Field(exclude=True)  # stands for it in the readings table
    station: str | None
    name: str | None
    latitude: float | None
    longitude: float | None
    place: str | None
    channel_map: dict[str, Any]
    laser_off: Literal["a", "b"] | None
    created_at: Utc
    retired_at: Utc | None
    revision: int = Field(exclude=True)  # see `database.config_revision`
    station_since: Utc | None = Field(description="`null` if it has never had another station.")
    aliases: list[str]
    rebuilds: list[Utc] = Field(description="Each `rebuilt_at`, oldest first.")
    # From when its stored readings may not yet follow its history. A job moves it on.
    correct_from: Utc | None = Field(exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rebuilt_at(self) -> datetime | None:
        return self.rebuilds[-1] if self.rebuilds else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unit(self) -> str:
        """The name by which models know it now."""
        return self.units[-1]

    @property
    def at_station_from(self) -> float:
        """When it came to its present station, in epoch seconds."""
        return self.station_since.timestamp() if self.station_since else 0.0

    @property
    def units(self) -> list[str]:
        """The names by which models know it: at first, and after each rebuild."""
        return [self.id, *(f"{self.id}@{at:%F}" for at in self.rebuilds)]


def load(db: Connection, sensor: str, *, lock: bool = False) -> Sensor:
    """Return the sensor, with `lock` keeping it unchanged until the commit. Raises `NotFound`."""
    query = select(sensors).where(sensors.c.id == sensor)
    if row := db.execute(query.with_for_update(key_share=True) if lock else query).first():
        return Sensor.model_validate(row)
    raise NotFound(f"There is no sensor {sensor!r}. It appears with its first reading.")


def get_many(db: Connection, ids: Collection[str]) -> list[Sensor]:
    """Return those of these sensors that exist, in no particular order."""
    rows = db.execute(select(sensors).where(sensors.c.id == any_(literal(list(ids), ARRAY(Text)))))
    return [Sensor.model_validate(row) for row in rows]


def known_as(db: Connection, names: Collection[str]) -> list[Sensor]:
    """Return the sensors that have one of these names as their id or as an alias."""
    listed = literal(list(names), ARRAY(Text))
    query = select(sensors).where(sensors.c.id == any_(listed))
    query_by_alias = select(sensors).where(sensors.c.aliases.overlap(listed))
    return [Sensor.model_validate(row) for row in db.execute(query.union_all(query_by_alias))]


def by_name(db: Connection, names: Collection[str]) -> dict[str, Sensor]:
    """Return the sensor that each known name stands for. An alias wins over an id."""
    found = known_as(db, names)
    meant = {one.id: one for one in found} | {name: one for one in found for name in one.aliases}
    return {name: meant[name] for name in names if name in meant}


def list_page(db: Connection, paging: Paging, station: str | None, retired: bool) -> Page[Sensor]:
    query = select(sensors) if retired else select(sensors).where(sensors.c.retired_at.is_(None))
    query = query.where(sensors.c.station == station) if station else query
    return page(db, query, sensors.c.id, Sensor, paging)


def add_missing(db: Connection, stations: Mapping[str, str | None]) -> set[str]:
    """Registers each sensor at its station, unless it exists. Returns those that were new."""
    return add_described(db, {sensor: {"station": at} for sensor, at in stations.items()})


def add_described(db: Connection, fields: Mapping[str, dict[str, Any]]) -> set[str]:
    """Like `add_missing`, with other columns too. Each sensor must have the same ones."""
    rows = [{"id": sensor, **fields[sensor]} for sensor in sorted(fields)]
    return set(db.scalars(insert(sensors).on_conflict_do_nothing().returning(sensors.c.id), rows))


def change(db: Connection, sensor: str, **values: object) -> Sensor:
    query = sensors.update().where(sensors.c.id == sensor).values(values).returning(sensors)
    return Sensor.model_validate(db.execute(query).one())


def count_new(db: Connection, actor: str, day: date, more: int) -> int:
    """Add to the actor's count of new sensors for the day, lock it, and return it."""
    counts = new_sensor_counts.c
    total = case((counts.day == day, counts.sensors), else_=0) + more
    query = insert(new_sensor_counts).values(actor=actor, day=day, sensors=more)
    query = query.on_conflict_do_update(
        index_elements=["actor"], set_={"day": day, "sensors": total}
    )
    return int(db.execute(query.returning(counts.sensors)).scalar_one())


def lock_matching(
    db: Connection, ids: list[str] | None, prefix: str | None, station: str | None
) -> list[Sensor]:
    """Lock and return the sensors that meet each condition that is given, in order of id."""
    query = select(sensors).order_by(sensors.c.id).with_for_update(key_share=True)
    if ids:
        query = query.where(sensors.c.id == any_(literal(ids, ARRAY(Text))))
    if prefix:
        query = query.where(sensors.c.id.startswith(prefix, autoescape=True))
    if station:
        query = query.where(sensors.c.station == station)
    return [Sensor.model_validate(row) for row in db.execute(query)]


def retire(db: Connection, numbers: list[int], at: datetime) -> None:
    listed = sensors.c.number == any_(literal(numbers, ARRAY(Integer)))
    db.execute(sensors.update().where(listed).values(retired_at=at))


def last_heard(db: Connection, sensor: str) -> datetime | None:
    """Return the time of the sensor's newest reading, or None if it has none."""
    number = select(sensors.c.number).where(sensors.c.id == sensor).scalar_subquery()
    last: datetime | None = db.scalar(
        select(func.max(readings.c.time)).where(readings.c.sensor == number)
    )
    return last


def ever_at_station(db: Connection, station: str, *, only_renamed: bool = False) -> list[Sensor]:
    """The station's sensors, with those that have moved away or are retired.

    `only_renamed` leaves out those that have neither an alias nor a rebuild.
    """
    members = select(assignments.c.sensor).where(assignments.c.station == station)
    query = select(sensors).where(sensors.c.id.in_(members)).order_by(sensors.c.id)
    if only_renamed:
        query = query.where((sensors.c.aliases != []) | (sensors.c.rebuilds != []))
    return [Sensor.model_validate(row) for row in db.execute(query)]
