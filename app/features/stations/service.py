"""Creating, changing and retiring stations."""

from pydantic import Field

from app.core.caller import Caller, Role
from app.core.errors import Invalid
from app.core.fixes import GiveStationZone
from app.core.index_names import IndexName
from app.core.schemas import Label, Request
from app.core.time_zones import ZoneName
from app.core.times import now
from app.database import config_revision
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.stations import queries
from app.features.stations.queries import (
    Station as Station,
    change as change,
    find as find,
    list_page as list_page,
    load as load,
    load_by_number as load_by_number,
    timezones as timezones,
)
from app.formats.channel_map import MappedChannel

# The fields that ingest works from, besides the active version
_CACHED = ("timezone", "channel_map", "retired_at")


class Description(Request):
    """What stations and sensors share. A field that is left out keeps its value."""

    name: Label | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    channel_map: dict[Label, MappedChannel | None] = Field(
        {},
        max_length=100,
        description="Which of a device's fields is which channel; null passes one over.",
    )


class StationRequest(Description):
    timezone: ZoneName | None = Field(
        None, description="An IANA name or a fixed offset such as -05:00. A new station needs one."
    )
    index: IndexName = Field("us", description="The air quality index of its latest values.")


def put(caller: Caller, station: str, request: StationRequest) -> Station:
    """Creates or changes a station, and brings a retired one back."""
    caller.require_role_at(station, "admin")
    changes = request.model_dump(
        exclude_unset=True, exclude=None if request.timezone else {"timezone"}
    )
    with transaction() as db:
        existed = queries.find(db, station, lock=True)
        if not existed:
            if request.timezone is None:
                raise Invalid("A new station needs a time zone.", GiveStationZone())
            queries.add(db, station, request.timezone)
        saved = queries.change(db, station, **changes, retired_at=None)
        if saved != existed:
            action = "station.changed" if existed else "station.created"
            audit.record(db, caller.actor, action, station, **changes)
        if existed and any(getattr(saved, name) != getattr(existed, name) for name in _CACHED):
            config_revision.advance_station(db, saved.number)
    return saved


def get(caller: Caller, station: str, role: Role = "read") -> Station:
    """Return the station. Raises `NotFound`, or `Forbidden` without this role at it."""
    caller.require_role_at(station, role)
    with transaction() as db:
        return queries.load(db, station)


def list_stations(caller: Caller, paging: Paging, retired: bool = False) -> Page[Station]:
    only = caller.station_filter(None, "read")
    with transaction() as db:
        return queries.list_page(db, paging, only, retired)


def retire(caller: Caller, station: str) -> Station:
    """Refuse the station's later readings and hide it from lists. Nothing stored is deleted."""
    caller.require_role_at(station, "admin")
    with transaction() as db:
        found = queries.load(db, station, lock=True)
        if not found.retired_at:
            found = queries.change(db, station, retired_at=now())
            audit.record(db, caller.actor, "station.retired", station)
            config_revision.advance_station(db, found.number)
    return found
