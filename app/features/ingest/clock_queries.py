"""The table of sensors whose readings have come stamped later than they arrived."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import (
    ARRAY,
    Column,
    Connection,
    Double,
    Table,
    Text,
    any_,
    case,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from app.core.time_zones import DAY, moment
from app.database.base import Identifier, Timestamp, metadata

fast_clocks = Table(
    "fast_clocks",
    metadata,
    Column("sensor", Identifier, primary_key=True),
    Column("seconds", Double, nullable=False),  # by which it last ran fast, or 0
    Column("seen_at", Timestamp, nullable=False),
    Column("stamp", Double),  # the last that lay ahead, in epoch seconds
)


def put(db: Connection, arrivals: Mapping[str, Mapping[float, float]]) -> None:
    """Note each sensor's stamps that lay ahead, each with its arrival, both in epoch seconds.

    A clock that runs gives another stamp near its last one. One that stands alone, or is only sent
    again, may be garbled, and does not count.
    """
    new = insert(fast_clocks).values(seconds=0)
    old, sent = fast_clocks.c, new.excluded
    runs = func.abs(sent.stamp - old.stamp).between(0.01, 2 * DAY)
    ahead = sent.stamp - func.date_part("epoch", sent.seen_at)
    latest = {
        "stamp": sent.stamp,
        "seconds": case((runs, ahead), else_=old.seconds),
        "seen_at": case((runs, sent.seen_at), else_=old.seen_at),
    }
    rows = [
        {"sensor": sensor, "stamp": stamp, "seen_at": moment(arrived)}
        for sensor in sorted(arrivals)
        for stamp, arrived in list(arrivals[sensor].items())[-2:]
    ]
    db.execute(new.on_conflict_do_update(index_elements=["sensor"], set_=latest), rows)


def seen_since(db: Connection, sensors: Sequence[str], time: datetime) -> dict[str, float]:
    """The seconds by which each of these sensors last ran fast, if that was since this time."""
    among = fast_clocks.c.sensor == any_(literal(list(sensors), ARRAY(Text)))
    found = db.execute(select(fast_clocks).where(among, fast_clocks.c.seen_at >= time))
    return {row.sensor: row.seconds for row in found if row.seconds}


def remove_older(db: Connection, time: datetime) -> None:
    db.execute(fast_clocks.delete().where(fast_clocks.c.seen_at < time))
