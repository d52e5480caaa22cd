"""Taking a sensor's period out of the means, and putting it back. No reading changes."""

from typing import Annotated

from pydantic import Field, StringConstraints

from app.db import events, invalid_periods, stations
from app.db.engine import transaction
from app.db.invalid_periods import InvalidPeriod
from app.db.paging import Page, Paging
from app.db.tables import Label
from app.services import sensors
from app.services.access import Caller
from app.services.periods import Period, When


class MarkRequest(Period):
    start: When = Field(alias="from", description="Inclusive.")
    end: When | None = Field(None, alias="to", description="Exclusive. Without it, it goes on.")
    reason: Annotated[Label, StringConstraints(strip_whitespace=True, min_length=1)]


def mark(caller: Caller, sensor: str, request: MarkRequest) -> InvalidPeriod:
    """Marking the same again gives the mark that is there."""
    with transaction() as db:
        station = sensors.reach(db, caller, sensor, "admin", lock=True).station
        since, until = request.ends(stations.get(db, station).timezone if station else None)
        assert since, "a mark needs `from`"
        for held in invalid_periods.among(db, [sensor]):
            if (held.since, held.until, held.reason) == (since, until, request.reason):
                return held
        made = invalid_periods.add(db, sensor, since, until, request.reason)
        events.record(db, caller.actor, "period.invalidated", station, made.reason, **_about(made))
    return made


def browse(caller: Caller, sensor: str, paging: Paging) -> Page[InvalidPeriod]:
    with transaction() as db:
        return invalid_periods.browse(db, sensors.reach(db, caller, sensor, "read").id, paging)


def lift(caller: Caller, sensor: str, number: int) -> InvalidPeriod:
    with transaction() as db:
        station = sensors.reach(db, caller, sensor, "admin").station
        lifted = invalid_periods.remove(db, sensor, number)
        events.record(db, caller.actor, "period.restored", station, None, **_about(lifted))
    return lifted


def _about(period: InvalidPeriod) -> dict[str, object]:
    return period.model_dump(exclude={"reason", "created_at"})
