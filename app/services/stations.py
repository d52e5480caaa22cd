"""Creating, changing and retiring stations."""

from typing import Annotated

from pydantic import Field, StringConstraints

from app.calibration.zones import ZoneName
from app.db import events, revision, stations
from app.db.engine import transaction
from app.db.paging import Page, Paging
from app.db.stations import Station
from app.db.tables import Label, Request, now
from app.errors import Invalid
from app.formats.channel_map import Target
from app.formats.messages import ID_PATTERN
from app.services.access import Caller

Id = Annotated[str, StringConstraints(pattern=ID_PATTERN)]


class Description(Request):
    """What stations and sensors share. A field that is left out keeps its value."""

    name: Label | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    channel_map: dict[Label, Target | None] = Field(
        {},
        max_length=100,
        description="Which of a device's fields is which channel; null passes one over.",
    )


class StationRequest(Description):
    timezone: ZoneName | None = Field(
        None, description="An IANA name or a fixed offset such as -05:00. A new station needs one."
    )


def put(caller: Caller, station: str, request: StationRequest) -> Station:
    """Creates or changes a station, and brings a retired one back."""
    caller.needs_at(station, "admin")
    changes = request.model_dump(
        exclude_unset=True, exclude=None if request.timezone else {"timezone"}
    )
    with transaction() as db:
        existed = stations.find(db, station, lock=True)
        if not existed:
            if request.timezone is None:
                raise Invalid("A new station needs a `timezone`, such as Asia/Taipei or -05:00.")
            stations.add(db, station, request.timezone)
        saved = stations.change(db, station, **changes, retired_at=None)
        if saved != existed:
            action = "station.changed" if existed else "station.created"
            events.record(db, caller.actor, action, station, **changes)
            revision.advance(db)
    return saved


def get(caller: Caller, station: str) -> Station:
    caller.needs_at(station, "read")
    with transaction() as db:
        return stations.get(db, station)


def browse(caller: Caller, paging: Paging, retired: bool = False) -> Page[Station]:
    only = caller.narrow(None, "read")
    with transaction() as db:
        return stations.browse(db, paging, only, retired)


def retire(caller: Caller, station: str) -> Station:
    """It takes no later readings and leaves the lists. Everything stored stays."""
    caller.needs_at(station, "admin")
    with transaction() as db:
        found = stations.get(db, station, lock=True)
        if not found.retired_at:
            found = stations.change(db, station, retired_at=now())
            events.record(db, caller.actor, "station.retired", station)
            revision.advance(db)
    return found
