"""Marking when a sensor stood beside a monitor: its station's, or another station's."""

from pydantic import Field
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.fixes import AssignSensor, ChangeCollocation
from app.core.periods import Period
from app.core.schemas import Id
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.reference import collocation_queries as queries
from app.features.reference.collocation_queries import Collocation
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.stations.service import Station


class CollocationRequest(Period):
    """Without `from` it covers all earlier readings, and without `to` all later ones."""

    sensor: Id
    monitor: Id | None = Field(
        None, description="The station whose monitor it stands beside. The default is its own."
    )


def mark(caller: Caller, station: str, request: CollocationRequest) -> Collocation:
    """Record a collocation and return it. Repeating a request returns the same one.

    Raises `Conflict` if it overlaps another of that sensor.
    """
    caller.require_role_at(station, "admin")
    caller.require_role_at(monitor := request.monitor or station, "admin")
    with transaction() as db:
        found = stations.load(db, station, lock=True)
        stations.load(db, monitor)
        members = sensors.ever_at_station(db, station)
        sensor = next((one.id for one in members if request.sensor in one.aliases), request.sensor)
        if sensor not in {one.id for one in members}:
            raise Invalid(
                f"Station {station!r} has never had a sensor {request.sensor!r}.",
                AssignSensor(request.sensor, station),
            )
        start, end = request.ends(found.timezone)
        marks = queries.collocations_at(db, station, sensor)
        if same := [x for x in marks if (x.monitor, x.start, x.end) == (monitor, start, end)]:
            return same[0]
        _refuse_overlap(marks, request, found)
        made = queries.add(
            db, station=station, sensor=sensor, monitor=monitor, start=start, end=end
        )
        _record(db, caller, "collocation.marked", made)
        return made


def change(caller: Caller, collocation: int, request: Period) -> Collocation:
    """Ends a collocation, or corrects it. A field that is left out keeps its value."""
    with transaction() as db:
        found, station = _get_authorised(db, caller, collocation)
        kept = {"start": found.start, "end": found.end}
        given = {name: getattr(request, name) for name in request.model_fields_set}
        period = Period(**{name: end and end.isoformat() for name, end in kept.items()} | given)
        seconds = period.seconds(station.timezone)
        if found.within(*seconds) != seconds:  # It would reach more of the monitor's values.
            caller.require_role_at(found.monitor, "admin")
        marks = queries.collocations_at(db, station.id, found.sensor)
        _refuse_overlap([one for one in marks if one.id != found.id], period, station)
        start, end = period.ends(station.timezone)
        if (changed := queries.change(db, collocation, start=start, end=end)) != found:
            _record(db, caller, "collocation.changed", changed)
        return changed


def delete(caller: Caller, collocation: int) -> None:
    with transaction() as db:
        found, _ = _get_authorised(db, caller, collocation)
        queries.delete(db, collocation)
        _record(db, caller, "collocation.deleted", found)


def list_collocations(caller: Caller, station: str, paging: Paging) -> Page[Collocation]:
    caller.require_role_at(station, "read")
    with transaction() as db:
        return queries.list_page(db, paging, stations.load(db, station).id)


def _get_authorised(
    db: Connection, caller: Caller, collocation: int
) -> tuple[Collocation, Station]:
    caller.require_role("admin")
    caller.require_role_at(owner := queries.load(db, collocation).station, "admin")
    station = stations.load(db, owner, lock=True)
    return queries.load(db, collocation), station


def _refuse_overlap(marks: list[Collocation], period: Period, station: Station) -> None:
    for other in marks:
        if other.within(*period.seconds(station.timezone)):
            raise Conflict(
                f"Collocation {other.id} of {other.sensor!r} covers some of that period already.",
                ChangeCollocation(other.id),
            )


def _record(db: Connection, caller: Caller, action: str, mark: Collocation) -> None:
    details = mark.model_dump(include={"sensor", "monitor", "start", "end"})
    audit.record(db, caller.actor, action, mark.station, collocation=mark.id, **details)
