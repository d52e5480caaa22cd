"""Registering, changing and moving sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection

from app.core import settings
from app.core.caller import Caller, Role
from app.core.errors import Conflict, Invalid
from app.core.schemas import Id, PlaceName
from app.core.time_zones import moment
from app.core.times import epoch, now
from app.database import config_revision
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.sensors import assignment_queries, assignments, moves, queries, units
from app.features.sensors.assignment_queries import ALWAYS, Assignment as Assignment
from app.features.sensors.backfill import queue_backfill, queue_correction
from app.features.sensors.invalid_period_queries import (
    InvalidPeriod as InvalidPeriod,
    invalid_periods_of as invalid_periods_of,
)
from app.features.sensors.moves import (
    require_reach as require_reach,
    station_histories as station_histories,
)
from app.features.sensors.queries import (
    Sensor as Sensor,
    add_missing as add_missing,
    by_name as by_name,
    change as change,
    ever_at_station as ever_at_station,
    get_many as get_many,
    list_page as list_page,
    load as load,
)
from app.features.sensors.units import Units as Units, units_at as units_at
from app.features.stations import service as stations
from app.features.stations.service import Description

# The fields that ingest works from. A change of any other outdates nothing.
_CACHED = (
    "station",
    "station_since",
    "aliases",
    "rebuilds",
    "channel_map",
    "laser_off",
    "retired_at",
)
_DATES = ("station_since", "place_since", "rebuilt_at")


class SensorRequest(Description):
    station: Id | None = Field(None, description="Whose active model calibrates it.")
    station_since: str | float | None = Field(
        None, description="When it came to that station, if not now. Stored readings follow."
    )
    place: PlaceName | None = Field(
        None, description="Where it is. It takes over from the sensor there."
    )
    place_since: str | float | None = Field(
        None, description="When it came there, if not after the readings stored so far."
    )
    laser_off: Literal["a", "b"] | None = Field(None, description="A dead laser to leave out.")
    rebuilt_at: str | float | None = Field(
        None, description="When it got new lasers, and so became a new unit. `null` takes it back."
    )
    aliases: list[Id] = Field([], max_length=20, description="Other ids that it arrives under.")


def get_authorised(
    db: Connection, caller: Caller, sensor: str, role: Role, *, lock: bool = False
) -> Sensor:
    """Return the sensor. Raises `NotFound`, or `Forbidden` without this role at its station."""
    caller.require_role(role)
    found = queries.load(db, sensor, lock=lock)
    caller.require_role_at(found.station, role)
    return found


@dataclass(frozen=True, slots=True)
class Change:
    """What `apply` did to one sensor."""

    before: Sensor
    saved: Sensor
    changed: bool
    adopted: bool  # it got its first station, so its earlier readings need values
    absorbed: Sequence[Sensor]  # those whose ids became its aliases

    @property
    def concerns_ingest(self) -> bool:
        return self.saved.correct_from != self.before.correct_from or any(
            getattr(self.saved, name) != getattr(self.before, name) for name in _CACHED
        )


def put(caller: Caller, sensor: str, request: SensorRequest) -> Sensor:
    """Registers, changes or moves a sensor, and brings a retired one back."""
    caller.require_role("admin")
    with transaction() as db:
        assignment_queries.lock(db)
        new = queries.add_missing(db, {sensor: caller.station})
        done = apply(db, caller, sensor, request, new=bool(new))
        finish_changes(db, caller, [done])
    return done.saved


def apply(
    db: Connection,
    caller: Caller,
    sensor: str,
    request: SensorRequest,
    *,
    new: bool,
    revive: bool = True,
) -> Change:
    """Apply one sensor's changes. `new` says that this transaction registered it.

    The caller must hold `assignment_queries.lock`, and call `finish_changes` in the same
    transaction.
    """
    asked = request.model_dump(exclude_unset=True)
    changes = {name: value for name, value in asked.items() if name not in _DATES}
    before = get_authorised(db, caller, sensor, "admin", lock=True)
    if (new or (revive and before.retired_at)) and by_name(db, [sensor])[sensor].id != sensor:
        raise Conflict(f"{sensor!r} is another sensor's alias. Change that sensor instead.")
    station = changes.get("station", before.station)
    caller.require_role_at(station, "admin")
    zone = stations.load(db, station).timezone if station else None
    station_since, place_since, rebuilt_at = (_date(request, name, zone) for name in _DATES)
    if place_since and any(
        (stay.place, stay.since) == (request.place, place_since)
        for stay in assignments.stays_of(db, sensor)
    ):
        del changes["place"]  # that stay is on record, and perhaps over
        place_since = None
    if station_since and moves.is_over(db, sensor, station, station_since):
        station, station_since = before.station, None
    if before.station and station != before.station:  # one date will do for a move and its place
        station_since = station_since or place_since
        if changes.get("place") not in (None, before.place):
            place_since = place_since or station_since

    outdated = []  # the times from which stored readings need putting right
    if station != before.station or station_since not in (None, before.station_since):
        changes["station_since"], start = moves.record_move(
            db, caller, before, station, station_since
        )
        if before.station or station_since:
            outdated.append(start)
    if "rebuilt_at" in asked:
        changes["rebuilds"] = units.with_rebuild(before.rebuilds, rebuilt_at)
        for start in {*changes["rebuilds"]} ^ {*before.rebuilds}:
            require_reach(db, caller, sensor, start, None)
            outdated.append(start)
    if "aliases" in asked:
        changes["aliases"] = sorted(set(request.aliases))
    if absorbed := units.claim_aliases(db, caller, before, {*request.aliases} - {*before.aliases}):
        outdated.append(ALWAYS)
    if outdated:
        changes["correct_from"] = min(filter(None, [*outdated, before.correct_from]))
    changes |= {"station": station, "retired_at": None if revive else before.retired_at}

    saved = _save(db, before, changes, place_since, asked)
    if place_since:
        require_reach(db, caller, sensor, place_since, None)
    if changed := bool(new or place_since or saved != before):
        action = "sensor.registered" if new else "sensor.changed"
        audit.record(db, caller.actor, action, station, sensor=sensor, **asked)
    adopted = bool(station and not (new or before.station or outdated))
    return Change(before, saved, changed, adopted, absorbed)


def _date(request: SensorRequest, name: str, zone: str | None) -> datetime | None:
    if (given := getattr(request, name)) is None:
        return None
    if (at := moment(epoch(given, zone))) > now():
        raise Invalid(f"`{name}` is in the future. Record the change once it has happened.")
    return max(at, ALWAYS)


def _save(
    db: Connection,
    before: Sensor,
    changes: dict[str, Any],
    place_since: datetime | None,
    details: dict[str, Any],
) -> Sensor:
    """Save the sensor's fields and its place. Adds whom it replaces to the event's `details`."""
    saved = queries.change(db, before.id, **changes)
    if replaced := assignments.record_place_change(db, before, saved, place_since):
        details["replaces"] = replaced.id
        if replaced.latitude is not None and not changes.keys() & {"latitude", "longitude"}:
            where = {"latitude": replaced.latitude, "longitude": replaced.longitude}
            saved = queries.change(db, before.id, **where)
    return saved


def finish_changes(db: Connection, caller: Caller, changes: Sequence[Change]) -> None:
    """Outdate the sensors in every process's cache, and queue the work on their stored readings.

    Their stations' ingest waits from here until the commit, so call it last.
    """
    cached = [one.before for one in changes if one.concerns_ingest]
    if cached := cached + [other for one in changes for other in one.absorbed]:
        numbers = [sensor.number for sensor in cached]
        config_revision.advance_sensors(db, numbers, at={sensor.station for sensor in cached})
    for one in changes:
        if one.adopted:
            station = stations.load(db, str(one.saved.station))
            queue_backfill(db, caller.actor, station, one.saved.id)
        queue_correction(db, caller.actor, one.saved)


def register_newcomers(db: Connection, caller: Caller, ids: Sequence[str]) -> dict[str, Invalid]:
    """Register sensors that posted a reading, the first ones first, up to the key's daily limit.

    They come to the key's station. Returns why each of the others was refused.
    """
    limit, today = settings.load().new_sensors_per_day, now().date()
    room = max(0, limit - queries.count_new(db, caller.actor, today, 0))
    if room and (added := queries.add_missing(db, dict.fromkeys(ids[:room], caller.station))):
        queries.count_new(db, caller.actor, today, len(added))
        audit.record(db, caller.actor, "sensor.appeared", caller.station, sensors=sorted(added))
    refusal = Invalid(
        f"The sensor is unknown, and this key has made its {limit:,} new sensors for today. Check"
        " that each device keeps one id. An admin can register it, or raise"
        " PMCAL_NEW_SENSORS_PER_DAY."
    )
    return dict.fromkeys(ids[room:], refusal)


def get(caller: Caller, sensor: str) -> Sensor:
    with transaction() as db:
        return get_authorised(db, caller, sensor, "read")


def list_sensors(
    caller: Caller, paging: Paging, station: str | None = None, retired: bool = False
) -> Page[Sensor]:
    station = caller.station_filter(station, "read")
    with transaction() as db:
        if station:
            stations.load(db, station)
        return queries.list_page(db, paging, station, retired)
