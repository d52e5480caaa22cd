"""Taking a sensor's period out of the means, and putting it back. No reading changes."""

from typing import Annotated

from pydantic import Field, StringConstraints

from app.core.caller import Caller
from app.core.errors import Conflict, Invalid, NotFound
from app.core.periods import Period, When
from app.core.schemas import Label, Request
from app.core.times import now
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.sensors import invalid_period_queries, service
from app.features.sensors.invalid_period_queries import InvalidPeriod
from app.features.stations import service as stations


class MarkRequest(Period):
    start: When = Field(alias="from", description="Inclusive.")
    end: When | None = Field(None, alias="to", description="Exclusive. Without it, it goes on.")
    reason: Annotated[Label, StringConstraints(strip_whitespace=True, min_length=1)]


class EndRequest(Request):
    to: When | None = Field(None, description="Exclusive. The default is now.")


def mark(caller: Caller, sensor: str, request: MarkRequest) -> InvalidPeriod:
    """Mark a period as invalid and return the mark. Repeating a request returns the same one."""
    with transaction() as db:
        station = service.get_authorised(db, caller, sensor, "admin", lock=True).station
        since, until = request.ends(stations.load(db, station).timezone if station else None)
        assert since, "a mark needs `from`"
        service.require_reach(db, caller, sensor, since, until)
        for held in invalid_period_queries.invalid_periods_of(db, [sensor]):
            if (held.since, held.until, held.reason) == (since, until, request.reason):
                return held
        made = invalid_period_queries.add(db, sensor, since, until, request.reason)
        audit.record(db, caller.actor, "period.invalidated", station, made.reason, **_about(made))
    return made


def end(caller: Caller, sensor: str, number: int, at: When | None) -> InvalidPeriod:
    """End a period that goes on, at a time on the station's clock or else now, and return it.

    Repeating a request returns the same one. Raises `Conflict` if it has another end already.
    """
    with transaction() as db:
        station = service.get_authorised(db, caller, sensor, "admin", lock=True).station
        marks = invalid_period_queries.invalid_periods_of(db, [sensor])
        if not (held := next((x for x in marks if x.id == number), None)):
            raise NotFound(f"Sensor {sensor!r} has no invalid period {number}.")
        service.require_reach(db, caller, sensor, held.since, held.until)
        timezone = stations.load(db, station).timezone if station else None
        until = Period.model_validate({"to": at}).ends(timezone)[1] or held.until or now()
        if until == held.until:
            return held
        if held.until:
            raise Conflict(f"The invalid period {number} has another end. Lift it and mark anew.")
        if until <= held.since:
            raise Invalid("The period must end after it begins.")
        ended = invalid_period_queries.end(db, number, until)
        audit.record(db, caller.actor, "period.ended", station, None, **_about(ended))
    return ended


def list_periods(caller: Caller, sensor: str, paging: Paging) -> Page[InvalidPeriod]:
    """Return the sensor's invalid periods. A station's key gets those that touch its own time."""
    with transaction() as db:
        service.get_authorised(db, caller, sensor, "read")
        return invalid_period_queries.list_page(db, sensor, paging, caller.station)


def lift(caller: Caller, sensor: str, number: int) -> InvalidPeriod:
    """Remove a mark, so that its readings count again, and return it. Raises `NotFound`."""
    with transaction() as db:
        station = service.get_authorised(db, caller, sensor, "admin").station
        lifted = invalid_period_queries.remove(db, sensor, number)
        service.require_reach(db, caller, sensor, lifted.since, lifted.until)
        audit.record(db, caller.actor, "period.restored", station, None, **_about(lifted))
    return lifted


def _about(period: InvalidPeriod) -> dict[str, object]:
    return period.model_dump(exclude={"reason", "created_at"})
