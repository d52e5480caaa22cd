"""Marking when a sensor stood beside its station's monitor."""

from sqlalchemy import Connection

from app.db import collocations, events, memberships, stations
from app.db.collocations import Collocation
from app.db.engine import transaction
from app.db.paging import Page, Paging
from app.db.stations import Station
from app.errors import Conflict, Invalid
from app.services.access import Caller
from app.services.periods import Period
from app.services.stations import Id


class CollocationRequest(Period):
    """Without `from` it covers all earlier readings, and without `to` all later ones."""

    sensor: Id


def mark(caller: Caller, station: str, request: CollocationRequest) -> Collocation:
    """Marking the same period again changes nothing."""
    caller.needs_at(station, "admin")
    with transaction() as db:
        found = stations.get(db, station, lock=True)
        if request.sensor not in {sensor.id for sensor in memberships.ever_at(db, station)}:
            raise Invalid(
                f"Station {station!r} has never had a sensor {request.sensor!r}."
                f" Register it there with PUT /v1/sensors/{request.sensor}."
            )
        ends = request.ends(found.timezone)
        marks = [one for one in collocations.at(db, station) if one.sensor == request.sensor]
        if same := [one for one in marks if (one.start, one.end) == ends]:
            return same[0]
        _refuse_overlap(marks, request, found)
        made = collocations.add(db, station, request.sensor, *ends)
        _record(db, caller, "collocation.marked", made)
        return made


def change(caller: Caller, collocation: int, request: Period) -> Collocation:
    """Ends a collocation, or corrects it. A field that is left out keeps its value."""
    with transaction() as db:
        found, station = _reach(db, caller, collocation)
        kept = {"start": found.start, "end": found.end}
        given = {name: getattr(request, name) for name in request.model_fields_set}
        period = Period(**{name: end and end.isoformat() for name, end in kept.items()} | given)
        marks = [one for one in collocations.at(db, station.id) if one.sensor == found.sensor]
        _refuse_overlap([one for one in marks if one.id != found.id], period, station)
        collocations.change(db, collocation, *period.ends(station.timezone))
        if (changed := collocations.get(db, collocation)) != found:
            _record(db, caller, "collocation.changed", changed)
        return changed


def delete(caller: Caller, collocation: int) -> None:
    with transaction() as db:
        found, _ = _reach(db, caller, collocation)
        collocations.delete(db, collocation)
        _record(db, caller, "collocation.deleted", found)


def browse(caller: Caller, station: str, paging: Paging) -> Page[Collocation]:
    caller.needs_at(station, "read")
    with transaction() as db:
        return collocations.browse(db, paging, stations.get(db, station).id)


def _reach(db: Connection, caller: Caller, collocation: int) -> tuple[Collocation, Station]:
    caller.needs("admin")
    caller.needs_at(owner := collocations.get(db, collocation).station, "admin")
    station = stations.get(db, owner, lock=True)
    return collocations.get(db, collocation), station


def _refuse_overlap(marks: list[Collocation], period: Period, station: Station) -> None:
    for other in marks:
        if other.within(*period.seconds(station.timezone)):
            raise Conflict(
                f"Collocation {other.id} of {other.sensor!r} covers some of that period already."
                f" Change it with PUT /v1/collocations/{other.id}."
            )


def _record(db: Connection, caller: Caller, action: str, mark: Collocation) -> None:
    details = mark.model_dump(include={"sensor", "start", "end"})
    events.record(db, caller.actor, action, mark.station, collocation=mark.id, **details)
