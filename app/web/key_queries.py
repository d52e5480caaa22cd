"""API keys, of which only a hash is kept."""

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

from app.core.caller import Caller, Role
from app.core.errors import NotFound
from app.core.schemas import Record, Utc
from app.core.times import now
from app.database.base import Identifier, Timestamp, created_at, metadata
from app.database.paging import Page, Paging, page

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

    def caller(self) -> Caller:
        """Who calls with this key, under the name that events will give them."""
        actor = f"key {self.id} ({self.name})" if self.name else f"key {self.id}"
        return Caller(actor, self.role, self.station)


def add(
    db: Connection, digest: bytes, role: Role, station: str | None, name: str | None
) -> Key | None:
    """The new key, unless it exists already."""
    query = insert(keys).values(digest=digest, role=role, station=station, name=name)
    row = db.execute(query.on_conflict_do_nothing().returning(keys)).first()
    return Key.model_validate(row) if row else None


def load(db: Connection, key: int) -> Key:
    if row := db.execute(select(keys).where(keys.c.id == key)).first():
        return Key.model_validate(row)
    raise NotFound(f"There is no key {key}.")


def find_valid(db: Connection, digests: list[bytes]) -> dict[bytes, Key]:
    """Return those of these keys that exist and are not revoked, by their digests."""
    query = "SELECT * FROM keys WHERE revoked_at IS NULL AND digest = ANY(%s)"
    return {row.digest: Key.model_validate(row) for row in db.exec_driver_sql(query, (digests,))}


def lock_masters(db: Connection) -> list[int]:
    """Lock the valid admin keys that reach every station, and return their ids."""
    query = _valid.where(keys.c.role == "admin", keys.c.station.is_(None)).order_by(keys.c.id)
    return list(db.scalars(query.with_for_update()))


def list_page(db: Connection, paging: Paging, station: str | None) -> Page[Key]:
    query = _valid.where(keys.c.station == station) if station else _valid
    return page(db, query, keys.c.id, Key, paging)


def revoke(db: Connection, key: int) -> None:
    db.execute(keys.update().where(keys.c.id == key).values(revoked_at=now()))
