"""The table of readings that are kept whole, and each sender's budget for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, Json
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Identity,
    Index,
    LargeBinary,
    Table,
    Text,
    any_,
    bindparam,
    exists,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import array, insert

from app.core.schemas import Record, Utc
from app.core.times import now
from app.database.base import Identifier, Timestamp, metadata
from app.database.paging import Page, Paging, page
from app.features.sensors.assignment_queries import assignments
from app.features.sensors.queries import sensors

DAYS = 30
BUDGET = 64 * 2**20  # bytes for each key or source
_ROW_BYTES = 400  # what a row takes besides its message: its reason, names and indexes

Fingerprint = Annotated[str, BeforeValidator(bytes.hex)]

kept_readings = Table(
    "kept_readings",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("actor", Text, nullable=False),
    Column("reach", Identifier),  # the only station that its sender might write to
    Column("route", Text, nullable=False),
    Column("dialect", Text, nullable=False),
    Column("arrived", Timestamp, nullable=False),
    Column("settled_time", Timestamp),  # where a replay must not read its time anew
    Column("stored_as", Identifier),  # the sensor that holds a part of it, at `settled_time`
    Column("station", Identifier),
    Column("sensor", Identifier),  # as it was sent, even if that is no valid id
    Column("fingerprint", LargeBinary, nullable=False),  # of its rejection
    Column("reason", Text, nullable=False),
    Column("message", Text, nullable=False),  # JSON
    Index(None, "actor", "id"),
    Index(None, "fingerprint"),
)

# Only `add` and `_remove` change the table above, so `bytes` is always its sum.
kept_totals = Table(
    "kept_totals",
    metadata,
    Column("actor", Text, primary_key=True),
    Column("station", Identifier, primary_key=True),  # "" for none
    Column("bytes", BigInteger, nullable=False),
    Column("dropped", BigInteger, nullable=False),  # for the budget's sake
    Column("dropped_at", Timestamp),
)

_row = kept_readings.c
_SIZE = func.octet_length(_row.message) + _ROW_BYTES


class NewReading(NamedTuple):
    arrived: datetime
    settled_time: datetime | None
    stored_as: str | None
    station: str | None
    sensor: str | None
    fingerprint: bytes
    reason: str
    message: str


class Verdict(NamedTuple):
    """What the last try made of a reading."""

    settled_time: datetime | None
    stored_as: str | None
    reason: str


class KeptReading(Record):
    id: int
    station: str | None
    sensor: str | None
    actor: str
    route: str
    arrived: Utc
    fingerprint: Fingerprint = Field(description="That of its rejection.")
    reason: str
    message: Json[dict[str, Any]] = Field(description="Its sensor, time and fields, as sent.")
    reach: str | None = Field(exclude=True)
    dialect: str = Field(exclude=True)
    settled_time: Utc | None = Field(exclude=True)
    stored_as: str | None = Field(exclude=True)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.settled_time, self.stored_as, self.reason)


class Dropped(Record):
    actor: str
    station: str
    dropped: int
    dropped_at: Utc


@dataclass(frozen=True, slots=True)
class Choice:
    """Some of the kept readings. Those of no station count as the one's that their sensor has
    since been given for that time. A sensor's include those that came under its aliases.
    """

    station: str | None = None
    sensor: str | None = None
    fingerprint: str | None = None

    def condition(self) -> ColumnElement[bool]:
        found: ColumnElement[bool] = true()
        if self.station:
            time, held = func.coalesce(_row.settled_time, _row.arrived), assignments.c
            adopted = exists().where(
                (sensors.c.id == _row.sensor) | sensors.c.aliases.contains(array([_row.sensor])),
                held.sensor == sensors.c.id,
                held.station == self.station,
                func.tstzrange(held.since, held.until).op("@>", is_comparison=True)(time),
            )
            found &= (_row.station == self.station) | (_row.station.is_(None) & adopted)
        if self.sensor:
            aliases = select(func.unnest(sensors.c.aliases)).where(sensors.c.id == self.sensor)
            found &= (_row.sensor == self.sensor) | _row.sensor.in_(aliases)
        if self.fingerprint:
            found &= _row.fingerprint == bytes.fromhex(self.fingerprint)
        return found


def add(
    db: Connection,
    actor: str,
    reach: str | None,
    route: str,
    dialect: str,
    readings: Sequence[NewReading],
) -> None:
    """Keep one sender's readings, and drop its oldest while it is past its budget."""
    _lock(db, actor)
    # One array for each column, as a statement for each row would take seconds.
    names = ", ".join(NewReading._fields)
    arrays = "%s::timestamptz[], %s::timestamptz[], %s::text[], %s::text[], %s::text[], %b::bytea[]"
    db.exec_driver_sql(
        f"""INSERT INTO kept_readings (actor, reach, route, dialect, {names})
        SELECT %s, %s, %s, %s, * FROM unnest({arrays}, %b::text[], %b::text[])""",
        (actor, reach, route, dialect, *map(list, zip(*readings, strict=True))),
    )
    sizes: Counter[str] = Counter()
    for reading in readings:
        sizes[reading.station or ""] += len(reading.message.encode()) + _ROW_BYTES
    for station, size in sizes.items():
        new = insert(kept_totals).values(actor=actor, station=station, bytes=size, dropped=0)
        grown = {"bytes": kept_totals.c.bytes + size}
        db.execute(new.on_conflict_do_update(index_elements=["actor", "station"], set_=grown))
    used = select(func.sum(kept_totals.c.bytes)).where(kept_totals.c.actor == actor)
    if (excess := int(db.scalar(used) or 0) - BUDGET) > 0:
        before = func.sum(_SIZE).over(order_by=_row.id) - _SIZE
        oldest = select(_row.id, before.label("before")).where(_row.actor == actor)
        some = oldest.order_by(_row.id).limit(excess // _ROW_BYTES + 1).subquery()
        last = select(func.max(some.c.id)).where(some.c.before < excess).scalar_subquery()
        _remove(db, actor, _row.id <= last, dropped=True)


def remove(db: Connection, actor: str, ids: Sequence[int]) -> None:
    """Delete these readings of one sender. Take several senders in order of their names."""
    _lock(db, actor)
    _remove(db, actor, _row.id == any_(literal(list(ids), ARRAY(BigInteger))))


def remove_older(db: Connection, actor: str, time: datetime) -> None:
    """Delete a sender's readings that arrived before this time, and forget drops as old."""
    _lock(db, actor)
    _remove(db, actor, _row.arrived < time)
    old = kept_totals.update().where(kept_totals.c.actor == actor, kept_totals.c.dropped_at < time)
    db.execute(old.values(dropped=0, dropped_at=None))


def _remove(db: Connection, actor: str, which: ColumnElement[bool], dropped: bool = False) -> None:
    station, totals = func.coalesce(_row.station, "").label("station"), kept_totals.c
    deletion = kept_readings.delete().where(_row.actor == actor, which)
    gone = deletion.returning(station, _SIZE.label("size")).cte()
    sums = select(gone.c.station, func.count(), func.sum(gone.c.size)).group_by(gone.c.station)
    for at, count, size in db.execute(sums).all():
        changes = {"dropped": totals.dropped + count, "dropped_at": now()} if dropped else {}
        theirs = kept_totals.update().where(totals.actor == actor, totals.station == at)
        db.execute(theirs.values(bytes=totals.bytes - size, **changes))


def _lock(db: Connection, actor: str) -> None:
    db.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"kept for {actor}"))))


def lock_replays(db: Connection, *, shared: bool) -> None:
    """Keep a replay's batch and deletions, which share it, apart. Take it before any reading."""
    lock = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    db.execute(select(lock(func.hashtext("replays"))))


def set_verdicts(db: Connection, actor: str, verdicts: Mapping[int, Verdict]) -> None:
    """Give one sender's readings, by id, these verdicts."""
    _lock(db, actor)
    change = kept_readings.update().where(_row.id == bindparam("kept"))
    db.execute(change, [{"kept": kept, **one._asdict()} for kept, one in verdicts.items()])


def remove_stored(
    db: Connection, sensor: str, since: datetime, until: datetime
) -> dict[bytes, str | None]:
    """Delete the readings of which a sensor holds a part in this period.

    Returns their rejections' fingerprints, each with its station.
    """
    theirs = (_row.stored_as == sensor) & (_row.settled_time >= since) & (_row.settled_time < until)
    query = select(_row.actor, _row.fingerprint, _row.station).where(theirs).distinct()
    found = db.execute(query).all()
    for actor in sorted({one.actor for one in found}):
        _lock(db, actor)
        _remove(db, actor, theirs)
    return {one.fingerprint: one.station for one in found}


def actors(db: Connection) -> list[str]:
    return list(db.scalars(select(kept_totals.c.actor).distinct()))


def dropped_since(db: Connection, station: str, time: datetime) -> list[Dropped]:
    """The senders that have lost readings of this station, or of none, since then."""
    totals = kept_totals.c
    query = select(kept_totals).where(totals.station.in_((station, "")), totals.dropped_at >= time)
    return [Dropped.model_validate(row) for row in db.execute(query.order_by(totals.actor))]


def list_page(
    db: Connection, paging: Paging, choice: Choice, *, newest_first: bool
) -> Page[KeptReading]:
    query = select(kept_readings).where(choice.condition())
    return page(db, query, _row.id, KeptReading, paging, newest_first=newest_first)


def summary(db: Connection, choice: Choice) -> tuple[int, int]:
    """How many readings are chosen, and under how many ids they came."""
    ids = func.count(func.coalesce(_row.sensor, "").distinct())
    count, named = db.execute(select(func.count(), ids).where(choice.condition())).one()
    return count, named
