"""The audit trail: who changed what, when and why."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Identity,
    Index,
    Table,
    Text,
    case,
    cast,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import JSONB

from app.core.schemas import Record, Utc
from app.core.times import now
from app.database.base import Identifier, Timestamp, metadata
from app.database.paging import Page, Paging, page

events = Table(
    "events",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("time", Timestamp, nullable=False, default=now),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("station", Identifier),
    Column("reason", Text),
    Column("details", JSON, nullable=False),
    Index(None, "station", "id"),
)


class Event(Record):
    id: int
    time: Utc
    actor: str
    action: str
    station: str | None
    reason: str | None
    details: dict[str, Any]


def record(
    db: Connection,
    actor: str,
    action: str,
    station: str | None,
    /,
    reason: str | None = None,
    **details: object,
) -> None:
    """Notes an action, named like `model.activated`, in the transaction that does it."""
    row = {"actor": actor, "action": action, "station": station, "reason": reason}
    db.execute(events.insert().values(**row, details=to_jsonable_python(details)))


def record_each(
    db: Connection, actor: str, action: str, done: Sequence[tuple[str | None, dict[str, Any]]]
) -> None:
    """Like `record`, for one action that was done once or more: each one's station and details."""
    rows = [{"station": at, "details": to_jsonable_python(details)} for at, details in done]
    db.execute(events.insert().values(actor=actor, action=action), rows)


def list_page(
    db: Connection,
    paging: Paging,
    station: str | None,
    action: str | None,
    sensor: str | None,
    hidden: Sequence[str],
) -> Page[Event]:
    query = select(events).where(events.c.station == station) if station else select(events)
    query = query.where(events.c.action == action) if action else query
    query = query.where(_names(sensor)) if sensor else query
    query = query.where(*(~events.c.action.startswith(beginning) for beginning in hidden))
    return page(db, query, events.c.id, Event, paging, newest_first=True)


def _names(sensor: str) -> ColumnElement[bool]:
    """Whether the details have this `sensor`, or have it among their `sensors`."""
    text = cast(events.c.details, Text)
    details = cast(func.replace(text, r"\u0000", r"\u0020"), JSONB)  # JSONB holds no NUL
    named = details.contains({"sensor": sensor}) | details.contains({"sensors": [sensor]})
    # Searching the text is far quicker than parsing it.
    return case((func.strpos(text, f'"{sensor}"') > 0, named), else_=False)
