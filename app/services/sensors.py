"""Registering, moving and retiring sensors."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from app.db import events, revision, sensors, stations
from app.db.engine import transaction
from app.db.keys import Role
from app.db.paging import Page, Paging
from app.db.places import lock as lock_places
from app.db.sensors import Sensor
from app.db.tables import now
from app.errors import Invalid
from app.formats.messages import epoch, moment
from app.services import places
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


def put(caller: Caller, sensor: str, request: SensorRequest) -> Sensor:
    """Registers, changes or moves a sensor, and brings a retired one back."""
    caller.needs("admin")
    with transaction() as db:
        lock_places(db)
        saved, changed = apply(db, caller, sensor, request)
        if changed:
            revision.advance(db)
    return saved


def apply(
    db: Connection, caller: Caller, sensor: str, request: SensorRequest
) -> tuple[Sensor, bool]:
    """The sensor as saved, and whether it changed. The places must be locked."""
    asked = request.model_dump(exclude_unset=True)
    changes = {name: value for name, value in asked.items() if name != "place_since"}
    new = sensors.add(db, {sensor: caller.station})
    before = reach(db, caller, sensor, "admin", lock=True)
    station = changes.get("station", before.station)
    caller.needs_at(station, "admin")
    zone = stations.get(db, station).timezone if station else None
    since = None if request.place_since is None else moment(epoch(request.place_since, zone))
    if since and since > now():
        raise Invalid("`place_since` is in the future. Give the place once the sensor is there.")
    saved = sensors.change(db, sensor, **changes, retired_at=None)
    if replaced := places.settle(db, before, saved, since):
        asked["replaces"] = replaced.id
        if replaced.latitude is not None and not changes.keys() & {"latitude", "longitude"}:
            where = {"latitude": replaced.latitude, "longitude": replaced.longitude}
            saved = sensors.change(db, sensor, **where)
    if changed := bool(new or since or saved != before):
        action = "sensor.registered" if new else "sensor.changed"
        events.record(db, caller.actor, action, station, sensor=sensor, **asked)
    return saved, changed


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
