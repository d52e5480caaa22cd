"""The tables of sources, of the values that they gave, and of what all workers share in asking."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    Table,
    Text,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from app.core.errors import NotFound
from app.core.schemas import Record, Utc
from app.core.times import now
from app.database.base import Identifier, Timestamp, created_at, metadata
from app.database.paging import Page, Paging, page
from app.features.stations.queries import stations

sources = Table(
    "sources",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("station", Identifier, ForeignKey("stations.id"), nullable=False),
    Column("settings", JSON, nullable=False),
    Column("secrets", JSON, nullable=False),
    created_at(),
    Column("saved_at", Timestamp, nullable=False),
    Column("due_at", Timestamp),  # of the next poll, or the end of a listener's lease; null if idle
    Column("listener", Text),
    Column("memory", JSON, nullable=False, default={}),
    Column("reached", Timestamp),
    Column("revised_at", Timestamp),
    Column("succeeded_at", Timestamp),
    Column("newest", Timestamp),
    Column("failures", Integer, nullable=False, default=0),
    Column("error", Text),
)
# What each source last gave as the reference, so that it withdraws only its own values
source_values = Table(
    "source_values",
    metadata,
    Column("source", Identifier, ForeignKey("sources.name", ondelete="CASCADE"), primary_key=True),
    Column("time", Double, primary_key=True),
    Column("value", Double, nullable=False),
)
provider_turns = Table(
    "provider_turns",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("free_at", Timestamp, nullable=False),
)
provider_files = Table(
    "provider_files",
    metadata,
    Column("path", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    Column("etag", Text),
    Column("fetched_at", Timestamp, nullable=False),
    prefixes=["UNLOGGED"],
)

_IN_USE = sources.c.station.in_(select(stations.c.id).where(stations.c.retired_at.is_(None)))


class StoredSource(Record):
    """A source's row. It holds secrets, so it is never a reply."""

    name: str
    kind: str
    station: str
    settings: dict[str, Any]
    secrets: dict[str, Any] = Field(exclude=True, repr=False)
    created_at: Utc
    saved_at: Utc
    due_at: Utc | None
    memory: dict[str, Any]  # what its provider has looked up
    reached: Utc | None  # up to when it has fetched or listened
    revised_at: Utc | None  # when it last looked back for revisions
    succeeded_at: Utc | None
    newest: Utc | None  # the time of its newest reading or value
    failures: int  # in a row
    error: str | None


class KeptFile(Record):
    path: str
    content: bytes
    etag: str | None
    fetched_at: Utc


def _all(db: Connection, *where: ColumnElement[bool]) -> list[StoredSource]:
    query = select(sources).where(*where).order_by(sources.c.due_at)
    return [StoredSource.model_validate(row) for row in db.execute(query)]


def find(db: Connection, name: str) -> StoredSource | None:
    return next(iter(_all(db, sources.c.name == name)), None)


def load(db: Connection, name: str) -> StoredSource:
    if found := find(db, name):
        return found
    raise NotFound(f"There is no source {name!r}.")


def in_use(db: Connection, station: str | None = None) -> list[StoredSource]:
    """Return the sources of one station or of all, but for retired ones, the soonest due first."""
    return _all(db, _IN_USE, *([sources.c.station == station] if station else []))


def due(db: Connection) -> list[StoredSource]:
    return _all(db, _IN_USE, sources.c.due_at <= now())


def list_page(db: Connection, paging: Paging, station: str | None) -> Page[StoredSource]:
    query = select(sources).where(sources.c.station == station) if station else select(sources)
    return page(db, query, sources.c.name, StoredSource, paging)


def put(db: Connection, name: str, **values: object) -> StoredSource:
    new = insert(sources).values(name=name, **values)
    query = new.on_conflict_do_update(index_elements=["name"], set_=values).returning(sources)
    return StoredSource.model_validate(db.execute(query).one())


def delete(db: Connection, name: str) -> None:
    db.execute(sources.delete().where(sources.c.name == name))


def note(db: Connection, source: StoredSource, *where: ColumnElement[bool], **state: Any) -> bool:
    """Change a source's state, unless it has been saved anew or deleted. Returns whether it did."""
    if "newest" in state:
        state["newest"] = func.greatest(sources.c.newest, state["newest"])
    same = sources.c.name == source.name, sources.c.saved_at == source.saved_at
    return bool(db.execute(sources.update().where(*same, *where).values(state)).rowcount)


def advance(db: Connection, source: StoredSource, start: datetime, end: datetime) -> None:
    """Note that this period is fetched, if it continues what was."""
    note(db, source, sources.c.reached >= start, sources.c.reached < end, reached=end)


def claim(db: Connection, source: StoredSource, until: datetime, listener: str = "") -> bool:
    """Take a source that is due, or that this listener holds. Returns whether it got it."""
    free = (sources.c.due_at <= now()) | (sources.c.listener == listener)
    return note(db, source, free, due_at=until, listener=listener or None)


def release(db: Connection, source: StoredSource, listener: str) -> None:
    note(db, source, sources.c.listener == listener, due_at=now(), listener=None)


def note_failure(db: Connection, source: StoredSource, error: str, due: datetime | None) -> bool:
    """Note a failure, unless the source is idle or was saved anew. Returns whether it did."""
    state = {"failures": sources.c.failures + 1, "error": error, "listener": None, "due_at": due}
    return note(db, source, sources.c.due_at.is_not(None), **state)


def given_values(db: Connection, source: str, start: float, end: float) -> dict[float, float]:
    table = source_values.c
    query = select(table.time, table.value).where(table.source == source)
    return {t: x for t, x in db.execute(query.where(table.time >= start, table.time < end))}  # noqa: C416


def note_values(db: Connection, source: str, values: Mapping[float, float]) -> None:
    """Remember the values that a source gave. NaN forgets one."""
    table = source_values.c
    db.execute(source_values.delete().where(table.source == source, table.time.in_(values)))
    if rows := [{"source": source, "time": t, "value": x} for t, x in values.items() if x == x]:
        db.execute(insert(source_values).on_conflict_do_nothing(), rows)


def forget_values(db: Connection, source: str) -> None:
    db.execute(source_values.delete().where(source_values.c.source == source))


def take_turn(db: Connection, kind: str, gap: timedelta, latest: datetime) -> datetime:
    """Return when a provider may next be asked, and book that turn if it comes by `latest`."""
    free_at, own = provider_turns.c.free_at, provider_turns.c.kind == kind
    db.execute(insert(provider_turns).values(kind=kind, free_at=now()).on_conflict_do_nothing())
    turn: datetime = db.scalars(select(free_at).where(own).with_for_update()).one()
    if turn <= latest:
        db.execute(provider_turns.update().where(own).values(free_at=max(turn, now()) + gap))
    return turn


def hold_off(db: Connection, kind: str, until: datetime) -> None:
    later = func.greatest(provider_turns.c.free_at, until)
    db.execute(provider_turns.update().where(provider_turns.c.kind == kind).values(free_at=later))


def kept_file(db: Connection, path: str) -> KeptFile | None:
    row = db.execute(select(provider_files).where(provider_files.c.path == path)).first()
    return KeptFile.model_validate(row) if row else None


def keep_file(db: Connection, file: KeptFile) -> None:
    new = insert(provider_files).values(dict(file))
    db.execute(new.on_conflict_do_update(index_elements=["path"], set_=dict(file)))


def forget_files(db: Connection, before: datetime) -> None:
    db.execute(provider_files.delete().where(provider_files.c.fetched_at < before))
