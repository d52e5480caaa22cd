"""Assignments: which station and place each sensor had, from when to when."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, Connection, ForeignKey, Table, Text, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from app.core.schemas import Record, Utc
from app.core.time_zones import LAST_TIME
from app.database.base import Identifier, Timestamp, metadata

ALWAYS = datetime.fromtimestamp(0, UTC)
_NEVER = datetime.max.replace(tzinfo=UTC)

# A sensor's rows cover all time from `ALWAYS` on, once. Those of one place never overlap either.
# A trigger gives each new sensor its first row.
assignments = Table(
    "assignments",
    metadata,
    Column("sensor", Identifier, ForeignKey("sensors.id"), primary_key=True),
    Column("since", Timestamp, primary_key=True),
    Column("until", Timestamp),
    Column("station", Identifier, ForeignKey("stations.id"), index=True),
    Column("place", Identifier, index=True),
)


class Assignment(Record):
    """The sensor's readings from `since` to before `until` are this station's and this place's."""

    place: str | None
    station: str | None
    sensor: str
    since: Utc
    until: Utc | None

    @property
    def span(self) -> tuple[float, float]:
        """Its start and end in epoch seconds."""
        return self.since.timestamp(), self.until.timestamp() if self.until else LAST_TIME


def joined(history: Iterable[Assignment], *fields: str) -> list[Assignment]:
    """Join a sensor's adjoining assignments that agree in these fields. The later has the rest."""
    runs: list[Assignment] = []
    for one in history:
        adjoins = runs and (runs[-1].sensor, runs[-1].until) == (one.sensor, one.since)
        if adjoins and all(getattr(runs[-1], name) == getattr(one, name) for name in fields):
            runs[-1] = one.model_copy(update={"since": runs[-1].since})
        else:
            runs.append(one)
    return runs


def for_place(db: Connection, place: str) -> list[Assignment]:
    """Return the place's assignments, oldest first."""
    query = select(assignments).where(assignments.c.place == place).order_by(assignments.c.since)
    return [Assignment.model_validate(row) for row in db.execute(query)]


def for_sensors(db: Connection, ids: Collection[str]) -> defaultdict[str, list[Assignment]]:
    """Return each sensor's assignments, oldest first."""
    listed = assignments.c.sensor == any_(literal(list(ids), ARRAY(Text)))
    query = select(assignments).where(listed).order_by(assignments.c.since)
    found = defaultdict(list)
    for row in db.execute(query) if ids else ():
        found[row.sensor].append(Assignment.model_validate(row))
    return found


def for_sensor(db: Connection, sensor: str) -> list[Assignment]:
    return for_sensors(db, [sensor])[sensor]


def places(db: Connection) -> set[str]:
    """Return every place that a sensor has or had."""
    return set(db.scalars(select(assignments.c.place).distinct())) - {None}


def place_new(db: Connection, ids: Collection[str]) -> None:
    """Record that these sensors, which were just registered, have always had their `place`."""
    db.exec_driver_sql(
        "UPDATE assignments SET place = sensors.place FROM sensors"
        " WHERE sensor = id AND id = ANY(%s::text[]) AND sensors.place IS NOT NULL",
        (list(ids),),
    )


def lock(db: Connection) -> None:
    """Keep others from changing assignments or aliases until the commit. Ingest is not held up."""
    db.execute(select(func.pg_advisory_xact_lock(func.hashtext("sensors' histories"))))


def end_collocations(
    db: Connection, sensor: str, station: str, at: datetime, were: datetime | None
) -> list[dict[str, Any]]:
    """End the sensor's collocations at a station that end at `were`, or are open if that is None.

    One that began after `at` ends now, and none reaches into the next. Returns what was changed.
    """
    changed = db.exec_driver_sql(
        """UPDATE collocations mark SET "end" = least(
            CASE WHEN coalesce(start, 'epoch') < %(at)s THEN %(at)s ELSE now() END,
            (SELECT min(start) FROM collocations
                WHERE sensor = mark.sensor AND station = mark.station AND start >= mark."end"))
        WHERE sensor = %(sensor)s AND station = %(station)s AND coalesce(start, 'epoch') < now()
            AND "end" IS NOT DISTINCT FROM %(were)s
        RETURNING id AS collocation, sensor, monitor, "end" AS "to", start AS "from"
        """,
        {"sensor": sensor, "station": station, "at": at, "were": were},
    )
    return [dict(row) for row in changed.mappings()]


def assign(
    db: Connection, sensor: str, since: datetime, until: datetime | None, **values: str | None
) -> None:
    """Give the sensor this `station` or `place` from `since` to before `until`, or for good."""
    pieces = []
    for one in for_sensor(db, sensor):
        cuts = (at for at in (since, until) if at and one.since < at < (one.until or _NEVER))
        starts = sorted({one.since, *cuts})
        for start, end in zip(starts, [*starts[1:], one.until], strict=True):
            changed = values if since <= start < (until or _NEVER) else {}
            pieces.append(one.model_copy(update={"since": start, "until": end, **changed}))
    db.execute(assignments.delete().where(assignments.c.sensor == sensor))
    db.execute(assignments.insert(), [dict(one) for one in joined(pieces, "station", "place")])
