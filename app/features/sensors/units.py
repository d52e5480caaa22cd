"""Which unit took a reading: aliases join ids, and a rebuild starts a new unit.

A model knows a unit only by name. That is the sensor's id until its first rebuild, and from then
on the id with that day, as in `g7-014@2025-03-04`. So no gain outlives its lasers.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import repeat

import numpy as np
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.readings import Pairs, Readings
from app.core.times import now
from app.features.sensors import invalid_period_queries, moves, queries
from app.features.sensors.assignment_queries import ALWAYS
from app.features.sensors.queries import Sensor


class Units:
    """Names readings after their units. Ids that these sensors do not have are left alone."""

    def __init__(self, found: Iterable[Sensor]) -> None:
        self._sensors = {
            name: one for one in found for name in (one.id, *one.aliases) if name != one.unit
        }
        self._present = {name: one.unit for name, one in self._sensors.items()}
        self._rebuilt = {
            name: one.rebuilds[-1].timestamp()
            for name, one in self._sensors.items()
            if one.rebuilds
        }

    def name(self, readings: Readings) -> Readings:
        """Return the readings as a model is to see them. One without a time counts as recent."""
        sent = readings.sensor
        if not self._sensors or self._present.keys().isdisjoint(readings.names()):
            return readings
        names = np.fromiter(map(self._present.get, sent, sent), object, len(sent))
        rebuilt = np.fromiter(map(self._rebuilt.get, sent, repeat(-np.inf)), float, len(sent))
        earlier = np.flatnonzero(readings.time < rebuilt)
        for name in set(sent[earlier]):
            one, rows = self._sensors[name], earlier[sent[earlier] == name]
            starts = np.array([at.timestamp() for at in one.rebuilds])
            rebuilds_before = starts.searchsorted(readings.time[rows], "right")
            names[rows] = np.array(one.units, object)[rebuilds_before]
        return replace(readings, sensor=names)

    def name_pairs(self, pairs: Pairs, seconds: float) -> Pairs:
        """Like `name`, for means over so many seconds. Those that span a rebuild are left out."""
        if not self._sensors:
            return pairs
        named = self.name(pairs.readings)
        at_end = self.name(replace(pairs.readings, time=pairs.time + seconds - 1e-3))
        return replace(pairs, readings=named)[named.sensor == at_end.sensor]


def units_at(db: Connection, station: str) -> Units:
    """Return the units of all the sensors that the station has ever had."""
    return Units(queries.ever_at_station(db, station, only_renamed=True))


def with_rebuild(rebuilds: list[datetime], at: datetime | None) -> list[datetime]:
    """Add a rebuild, or correct the last unless `at` is on a later day. None takes it back."""
    if at is None:
        return rebuilds[:-1]
    if at in rebuilds:
        return rebuilds
    earlier = [one for one in rebuilds if one.date() < at.date()]
    if len(earlier) < len(rebuilds) - 1:
        raise Conflict(
            f"The sensor was also rebuilt on {rebuilds[-2]:%F}. Give a later `rebuilt_at`, or first"
            " take back the last one with null."
        )
    return [*earlier, at]


def claim_aliases(db: Connection, caller: Caller, sensor: Sensor, names: set[str]) -> list[Sensor]:
    """Check new aliases, and retire and return the sensors that have one of them as their id.

    Their readings are to become this sensor's. As that cannot be undone, one that has any must
    have been retired first. Raises `Conflict` otherwise, and for another sensor's alias.
    """
    if sensor.id in names:
        raise Invalid(f"{sensor.id!r} is the sensor's own id, and cannot be its alias.")
    absorbed = queries.known_as(db, names) if names else []
    for other in absorbed:
        if taken := names.intersection(other.aliases):
            raise Conflict(f"{min(taken)!r} is another sensor's alias. Take it off that one first.")
        moves.require_reach(db, caller, other.id, ALWAYS, None)
        if other.aliases or other.place:
            raise Conflict(f"The sensor {other.id!r} has a place or aliases. Take them off first.")
        if queries.last_heard(db, other.id):
            moves.require_reach(db, caller, sensor.id, ALWAYS, None)
            if not other.retired_at:
                raise Conflict(
                    f"{other.id!r} is a sensor with readings. If it is the same device, retire it"
                    f" and ask again: its readings then become those of {sensor.id!r}, for good."
                )
        for mark in invalid_period_queries.invalid_periods_of(db, [other.id]):
            invalid_period_queries.add(db, sensor.id, mark.since, mark.until, mark.reason)
    queries.retire(db, [one.number for one in absorbed if not one.retired_at], now())
    return absorbed
