"""Registering, moving and retiring sensors."""

from typing import Literal

from pydantic import Field
from sqlalchemy import Connection

from app.db import events, revision, sensors, stations
from app.db.engine import transaction
from app.db.keys import Role
from app.db.paging import Page, Paging
from app.db.sensors import Sensor
from app.db.tables import now
from app.services.access import Caller
from app.services.stations import Description, Id


class SensorRequest(Description):
    station: Id | None = Field(None, description="Whose active model calibrates it.")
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
    changes = request.model_dump(exclude_unset=True)
    with transaction() as db:
        new = sensors.add(db, {sensor: caller.station})
        before = reach(db, caller, sensor, "admin", lock=True)
        station = changes.get("station", before.station)
        caller.needs_at(station, "admin")
        if station:
            stations.get(db, station)
        saved = sensors.change(db, sensor, **changes, retired_at=None)
        if new or saved != before:
            action = "sensor.registered" if new else "sensor.changed"
            events.record(db, caller.actor, action, station, sensor=sensor, **changes)
            revision.advance(db)
    return saved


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
