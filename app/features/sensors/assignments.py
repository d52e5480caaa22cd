"""Assigning sensors to places.

A place, such as a school's roof, outlasts its sensors. A replacement takes over where the sensor
before it left off, so the place has one unbroken series.
"""

from datetime import datetime, timedelta

from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Conflict, Invalid, NotFound
from app.core.times import now
from app.database.engine import transaction
from app.features.sensors import assignment_queries, queries
from app.features.sensors.assignment_queries import ALWAYS, Assignment, joined
from app.features.sensors.queries import Sensor

_TICK = timedelta(microseconds=1)


def get_authorised(db: Connection, caller: Caller, place: str) -> list[Assignment]:
    """Return the place's assignments that the caller may read, oldest first.

    Raises `NotFound`, or `Forbidden` if there are none.
    """
    caller.require_role("read")
    if not (found := assignment_queries.for_place(db, place)):
        raise NotFound(f"There is no place {place!r}. Give a sensor this `place` to make it.")
    if not (own := [one for one in found if caller.station in (None, one.station)]):
        caller.require_role_at(found[-1].station, "read")
    return own


def history(caller: Caller, place: str) -> list[Assignment]:
    """Return each sensor's stay at the place, with the last station that it had there."""
    with transaction() as db:
        return joined(get_authorised(db, caller, place))


def stays_of(db: Connection, sensor: str) -> list[Assignment]:
    """Return the sensor's stays at places, oldest first."""
    return [one for one in joined(assignment_queries.for_sensor(db, sensor), "place") if one.place]


def record_place_change(
    db: Connection, before: Sensor, after: Sensor, since: datetime | None
) -> Sensor | None:
    """Record a sensor's change of place, and return the sensor that it displaced, if any.

    The caller holds `assignment_queries.lock`. Raises `Conflict` if the place is another station's,
    or if `since` is not after the start of the assignment before.
    """
    if since and not after.place:
        raise Invalid("`place_since` needs a `place`.")
    if after.place and after.place == before.place:
        if since:
            _correct_start(db, after.place, after, since)
        return None
    if after.place:
        return _take_place(db, after.place, before, after, since)
    if before.place:
        _end(db, stays_of(db, after.id)[-1], _after_readings(db, after.id))
    return None


def _take_place(
    db: Connection, place: str, before: Sensor, after: Sensor, since: datetime | None
) -> Sensor | None:
    there = joined(assignment_queries.for_place(db, place))[-1:]
    own = stays_of(db, after.id)[-1:]
    if there and there[0].station != after.station:
        raise Conflict(
            f"The place {place!r} belongs to another station. Choose another name, or give the"
            " sensor the same `station` as the one that it replaces."
        )
    earlier = there + own
    if since is None:
        # Stored readings stay where they were, unless the sensor only now gets its first place.
        moved = after.station_since is not None
        leaving = {after.id, *(stay.sensor for stay in earlier if not stay.until)}
        ends = [_after_readings(db, sensor) for sensor in leaving if earlier or moved]
        since = max([ALWAYS, *ends, *(stay.until or stay.since + _TICK for stay in earlier)])
    for stay in earlier:
        _end_before(db, stay, since, touching=stay.until is None)
    assignment_queries.assign(db, after.id, since, None, place=place)
    if there and not there[0].until:
        return queries.change(db, there[0].sensor, place=None)
    return None


def _correct_start(db: Connection, place: str, sensor: Sensor, since: datetime) -> None:
    """Move the start of the present assignment, and with it the end of those before it."""
    *there, present = joined(assignment_queries.for_place(db, place))
    _end(db, present, present.since)
    for stay in there[-1:] + stays_of(db, sensor.id)[-1:]:
        _end_before(db, stay, since, touching=stay.until == present.since and stay in there)
    assignment_queries.assign(db, sensor.id, since, None, place=place)


def _end_before(db: Connection, stay: Assignment, since: datetime, *, touching: bool) -> None:
    """End a stay no later than `since`, or exactly then if the next is `touching` it."""
    if since <= stay.since:
        raise Conflict(
            f"The sensor {stay.sensor!r} came to {stay.place!r} at {stay.since:%FT%TZ}."
            " Give a later `place_since`."
        )
    if touching or (stay.until and since < stay.until):
        _end(db, stay, since)


def _end(db: Connection, stay: Assignment, until: datetime) -> None:
    """Shorten or lengthen a stay at a place, so that it ends at `until`."""
    if stay.until and until > stay.until:
        assignment_queries.assign(db, stay.sensor, stay.until, until, place=stay.place)
    else:
        assignment_queries.assign(db, stay.sensor, max(until, stay.since), stay.until, place=None)


def _after_readings(db: Connection, sensor: str) -> datetime:
    """Return the moment just after the sensor's last reading, but not one in the future."""
    last = queries.last_heard(db, sensor)
    return min(last + _TICK, now()) if last else ALWAYS
