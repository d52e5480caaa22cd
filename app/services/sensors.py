"""Registering, moving and retiring sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from app.calibration.zones import moment
from app.db import events, revision, sensors, stations
from app.db.engine import transaction
from app.db.keys import Role
from app.db.paging import Page, Paging
from app.db.places import lock as lock_places
from app.db.places import of as stays_of
from app.db.sensors import Sensor
from app.db.tables import now
from app.errors import Invalid
from app.formats.messages import epoch
from app.services import places, recalibration
from app.services.access import Caller
from app.services.stations import Description, Id


class SensorRequest(Description):
    station: Id | None = Field(None, description="Whose active model calibrates it.")
    place: Id | None = Field(None, description="Where it is. It takes over from the sensor there.")
    place_since: str | float | None = Field(
        None, description="When it came there, if not after the readings stored so far."
    )
    laser_off: Literal["a", "b"] | None = Field(None, description="A dead laser to leave out.")


def reach(db: Connection, caller: Caller, sensor: str, role: Role, *, lock: bool = False) -> Sensor:
    """The sensor, if the caller has this role at its station."""
    caller.needs(role)
    found = sensors.get(db, sensor, lock=lock)
    caller.needs_at(found.station, role)
    return found


@dataclass(frozen=True, slots=True)
class Change:
    saved: Sensor
    changed: bool
    adopted: bool  # it had no station, and so its readings have no values


def put(caller: Caller, sensor: str, request: SensorRequest) -> Sensor:
    """Registers, changes or moves a sensor, and brings a retired one back."""
    caller.needs("admin")
    with transaction() as db:
        lock_places(db)
        new = sensors.add(db, {sensor: caller.station})
        change = apply(db, caller, sensor, request, new=bool(new))
        conclude(db, caller, [change])
    return change.saved


def apply(
    db: Connection, caller: Caller, sensor: str, request: SensorRequest, *, new: bool
) -> Change:
    """Lock the places before, and `conclude` after."""
    asked = request.model_dump(exclude_unset=True)
    changes = {name: value for name, value in asked.items() if name != "place_since"}
    before = reach(db, caller, sensor, "admin", lock=True)
    station = changes.get("station", before.station)
    caller.needs_at(station, "admin")
    zone = stations.get(db, station).timezone if station else None
    since = None if request.place_since is None else moment(epoch(request.place_since, zone))
    if since and since > now():
        raise Invalid("`place_since` is in the future. Give the place once the sensor is there.")
    stays = stays_of(db, sensor) if since else []
    if any((stay.place, stay.since) == (request.place, since) for stay in stays):
        del changes["place"]  # that stay is on record, and perhaps over
        since = None
    saved = sensors.change(db, sensor, **changes, retired_at=None)
    if replaced := places.settle(db, before, saved, since):
        asked["replaces"] = replaced.id
        if replaced.latitude is not None and not changes.keys() & {"latitude", "longitude"}:
            where = {"latitude": replaced.latitude, "longitude": replaced.longitude}
            saved = sensors.change(db, sensor, **where)
    if changed := bool(new or since or saved != before):
        action = "sensor.registered" if new else "sensor.changed"
        events.record(db, caller.actor, action, station, sensor=sensor, **asked)
    return Change(saved, changed, adopted=bool(station and not (new or before.station)))


def conclude(db: Connection, caller: Caller, changes: Sequence[Change]) -> None:
    if any(change.changed for change in changes):
        revision.advance(db)
    for sensor in (change.saved for change in changes if change.adopted):
        recalibration.backfill(db, caller.actor, stations.get(db, str(sensor.station)), sensor.id)


def get(caller: Caller, sensor: str) -> Sensor:
    with transaction() as db:
        return reach(db, caller, sensor, "read")


def browse(
    caller: Caller, paging: Paging, station: str | None = None, retired: bool = False
) -> Page[Sensor]:
    station = caller.narrow(station, "read")
    with transaction() as db:
        if station:
            stations.get(db, station)
        return sensors.browse(db, paging, station, retired)


def retire(caller: Caller, sensor: str) -> Sensor:
    """It takes no later readings and leaves the lists. Everything stored stays."""
    with transaction() as db:
        found = reach(db, caller, sensor, "admin", lock=True)
        if not found.retired_at:
            found = sensors.change(db, sensor, retired_at=now())
            events.record(db, caller.actor, "sensor.retired", found.station, sensor=sensor)
            revision.advance(db)
    return found
