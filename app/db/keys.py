"""API keys, of which only a hash is kept."""

from typing import Literal

from sqlalchemy import (
    Column,
    Connection,
    ForeignKey,
    Identity,
    Integer,
    LargeBinary,
    Table,
    Text,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from app.db.paging import Page, Paging, page
from app.db.tables import Identifier, Record, Timestamp, Utc, created_at, metadata, now
from app.errors import NotFound

Role = Literal["ingest", "read", "admin"]

keys = Table(
    "keys",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("station", Identifier, ForeignKey("stations.id")),
    Column("name", Text),
    created_at(),
    Column("revoked_at", Timestamp),
)

_valid = select(keys).where(keys.c.revoked_at.is_(None))


class Key(Record):
    id: int
    role: Role
    station: str | None
    name: str | None
    created_at: Utc
    revoked_at: Utc | None


def add(
    db: Connection, digest: bytes, role: Role, station: str | None, name: str | None
) -> Key | None:
    """The new key, unless it exists already."""
    query = insert(keys).values(digest=digest, role=role, station=station, name=name)
    row = db.execute(query.on_conflict_do_nothing().returning(keys)).first()
    return Key.model_validate(row) if row else None


def get(db: Connection, key: int) -> Key:
    if row := db.execute(select(keys).where(keys.c.id == key)).first():
        return Key.model_validate(row)
    raise NotFound(f"There is no key {key}.")


def find_valid(db: Connection, digest: bytes) -> Key | None:
    row = db.execute(_valid.where(keys.c.digest == digest)).first()
    return Key.model_validate(row) if row else None


def lock_masters(db: Connection) -> list[int]:
    """The valid admin keys that reach every station."""
    query = _valid.where(keys.c.role == "admin", keys.c.station.is_(None)).order_by(keys.c.id)
    return list(db.scalars(query.with_for_update()))


def browse(db: Connection, paging: Paging, station: str | None) -> Page[Key]:
    query = _valid.where(keys.c.station == station) if station else _valid
    return page(db, query, keys.c.id, Key, paging)


def revoke(db: Connection, key: int) -> None:
    db.execute(keys.update().where(keys.c.id == key).values(revoked_at=now()))
