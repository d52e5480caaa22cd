"""The table of stations."""

from collections.abc import Collection
from typing import Any

from pydantic import Field
from sqlalchemy import JSON, Column, Connection, Double, Identity, Integer, Table, Text, select
from sqlalchemy.dialects.postgresql import insert

from app.core.errors import NotFound
from app.core.fixes import CreateStation
from app.core.index_names import IndexName
from app.core.schemas import Record, Utc
from app.database.base import Identifier, Timestamp, created_at, metadata
from app.database.paging import Page, Paging, page

stations = Table(
    "stations",
    metadata,
    Column("id", Identifier, primary_key=True),
    Column("number", Integer, Identity(), nullable=False, unique=True),
    Column("timezone", Text, nullable=False),
    Column("name", Text),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("channel_map", JSON, nullable=False, default={}),
    Column("active_version", Integer),
    created_at(),
    Column("retired_at", Timestamp),
    Column("revision", Integer, nullable=False, server_default="0"),
    Column("index", Text, nullable=False, server_default="us"),
)


class Station(Record):
    id: str
    number: int = Field(exclude=True)  # stands for it in the readings table
    timezone: str
    name: str | None
    latitude: float | None
    longitude: float | None
    channel_map: dict[str, Any]
    index: IndexName
    active_version: int | None
    created_at: Utc
    retired_at: Utc | None
    revision: int = Field(exclude=True)  # see `database.config_revision`


def find(db: Connection, station: str, *, lock: bool = False) -> Station | None:
    query = select(stations).where(stations.c.id == station)
    row = db.execute(query.with_for_update(key_share=True) if lock else query).first()
    return Station.model_validate(row) if row else None


def load(db: Connection, station: str, *, lock: bool = False) -> Station:
    """Return the station, with `lock` keeping it unchanged until the commit. Raises `NotFound`."""
    if found := find(db, station, lock=lock):
        return found
    raise NotFound(f"There is no station {station!r}.", CreateStation(station))


def list_page(db: Connection, paging: Paging, only: str | None, retired: bool) -> Page[Station]:
    query = select(stations) if retired else select(stations).where(stations.c.retired_at.is_(None))
    query = query.where(stations.c.id == only) if only else query
    return page(db, query, stations.c.id, Station, paging)


def add(db: Connection, station: str, timezone: str) -> None:
    db.execute(insert(stations).values(id=station, timezone=timezone).on_conflict_do_nothing())


def change(db: Connection, station: str, **values: object) -> Station:
    query = stations.update().where(stations.c.id == station).values(values).returning(stations)
    return Station.model_validate(db.execute(query).one())


def load_by_number(db: Connection, number: int) -> Station:
    """Return the station that this number stands for in the readings table."""
    query = select(stations).where(stations.c.number == number)
    return Station.model_validate(db.execute(query).one())


def timezones(db: Connection, stations: Collection[str | None]) -> dict[str | None, str]:
    """Return the time zone of each of these stations that exists, by its id."""
    query = "SELECT id, timezone FROM stations WHERE id = ANY(%s::text[])"
    return {row.id: row.timezone for row in db.exec_driver_sql(query, (list(stations),))}
