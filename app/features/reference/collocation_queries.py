"""The table of collocations: when a sensor stood beside a monitor, as a rule its station's."""

from collections.abc import Collection
from datetime import UTC, datetime

from pydantic import ConfigDict, Field
from sqlalchemy import Column, Connection, ForeignKey, Identity, Integer, Table, select

from app.core.errors import NotFound
from app.core.schemas import Record, Utc
from app.database.base import Identifier, Timestamp, metadata
from app.database.paging import Page, Paging, page
from app.features.stations.queries import stations

_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

# A sensor's periods at one station never overlap.
collocations = Table(
    "collocations",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("station", Identifier, ForeignKey("stations.id"), nullable=False, index=True),
    Column("sensor", Identifier, ForeignKey("sensors.id"), nullable=False),
    Column("start", Timestamp),
    Column("end", Timestamp),
    Column("monitor", Identifier, ForeignKey("stations.id"), nullable=False),
)


class Collocation(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    id: int
    station: str
    sensor: str
    monitor: str = Field(description="The station whose monitor the sensor stands beside.")
    start: Utc | None = Field(alias="from", description="Null for all its earlier readings.")
    end: Utc | None = Field(alias="to", description="Null while it still stands there.")

    def within(self, start: float, end: float) -> tuple[float, float] | None:
        """Return the part of this range, in epoch seconds, that it covers, or None."""
        start = max(start, self.start.timestamp()) if self.start else start
        end = min(end, self.end.timestamp()) if self.end else end
        return (start, end) if start < end else None


def collocations_at(db: Connection, station: str, sensor: str | None = None) -> list[Collocation]:
    query = select(collocations).where(collocations.c.station == station)
    query = query.where(collocations.c.sensor == sensor) if sensor else query
    return [Collocation.model_validate(row) for row in db.execute(query.order_by("sensor", "id"))]


def list_page(db: Connection, paging: Paging, station: str) -> Page[Collocation]:
    query = select(collocations).where(collocations.c.station == station)
    return page(db, query, collocations.c.id, Collocation, paging)


def load(db: Connection, collocation: int) -> Collocation:
    if row := db.execute(select(collocations).where(collocations.c.id == collocation)).first():
        return Collocation.model_validate(row)
    raise NotFound(f"There is no collocation {collocation}.")


def add(db: Connection, **values: object) -> Collocation:
    query = collocations.insert().values(values)
    return Collocation.model_validate(db.execute(query.returning(collocations)).one())


def change(db: Connection, collocation: int, **values: object) -> Collocation:
    query = collocations.update().where(collocations.c.id == collocation).values(values)
    return Collocation.model_validate(db.execute(query.returning(collocations)).one())


def delete(db: Connection, collocation: int) -> None:
    db.execute(collocations.delete().where(collocations.c.id == collocation))


def take_over(db: Connection, sensor: str, former_ids: Collection[str]) -> None:
    """Give the sensor the collocations of ids that became its aliases. Its own marks win.

    A mark stops at the sensor's next one, since the device was moved then.
    """
    query = select(collocations).where(collocations.c.sensor.in_(former_ids)).order_by("id")
    for mark in map(Collocation.model_validate, db.execute(query).all()):
        db.execute(select(stations.c.id).filter_by(id=mark.station).with_for_update(key_share=True))
        own = collocations_at(db, mark.station, sensor)
        start, end = mark.start or _EARLIEST, mark.end or _LATEST
        for since, until in sorted((one.start or _EARLIEST, one.end or _LATEST) for one in own):
            if since <= start:
                start = max(start, until)
            else:
                end = min(end, since)
        if start < end:
            first, last = (None if at in (_EARLIEST, _LATEST) else at for at in (start, end))
            change(db, mark.id, sensor=sensor, start=first, end=last)
        else:
            delete(db, mark.id)
