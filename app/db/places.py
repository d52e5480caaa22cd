"""Which sensor held which place, from when to when."""

from datetime import datetime

from sqlalchemy import Column, Connection, ForeignKey, Table, select, text

from app.db.tables import Identifier, Record, Timestamp, Utc, metadata
from app.errors import NotFound

# The stays at one place never overlap, nor do those of one sensor.
stays = Table(
    "stays",
    metadata,
    Column("place", Identifier, primary_key=True),
    Column("since", Timestamp, primary_key=True),
    Column("until", Timestamp),
    Column("sensor", Identifier, ForeignKey("sensors.id"), nullable=False, index=True),
    Column("station", Identifier, ForeignKey("stations.id")),  # the place's, in all its stays
)


class Stay(Record):
    """The sensor's readings from `since` to before `until` are the place's."""

    place: str
    station: str | None
    sensor: str
    since: Utc
    until: Utc | None


def _where(db: Connection, column: Column[str], name: str) -> list[Stay]:
    rows = db.execute(select(stays).where(column == name).order_by(stays.c.since))
    return [Stay.model_validate(row) for row in rows]


def at(db: Connection, place: str) -> list[Stay]:
    """Oldest first."""
    return _where(db, stays.c.place, place)


def of(db: Connection, sensor: str) -> list[Stay]:
    """Oldest first."""
    return _where(db, stays.c.sensor, sensor)


def get(db: Connection, place: str) -> list[Stay]:
    if found := at(db, place):
        return found
    raise NotFound(f"There is no place {place!r}. Give a sensor this `place` to make it.")


def lock(db: Connection) -> None:
    """One writer at a time, until the commit. Readers pass."""
    db.execute(text("LOCK TABLE stays IN EXCLUSIVE MODE"))


def add(db: Connection, stay: Stay) -> None:
    db.execute(stays.insert(), stay.model_dump())


def end(db: Connection, stay: Stay, until: datetime) -> None:
    """A stay that ends as it began is forgotten."""
    query = stays.update().values(until=until) if until > stay.since else stays.delete()
    db.execute(query.where(stays.c.place == stay.place, stays.c.since == stay.since))


def move(db: Connection, place: str, station: str | None) -> None:
    db.execute(stays.update().where(stays.c.place == place).values(station=station))
