"""Routes that mark a sensor's period as invalid, and list, end and lift such periods."""

from app.database.paging import Page
from app.features.sensors import invalid_periods
from app.features.sensors.invalid_periods import EndRequest, MarkRequest
from app.features.sensors.service import InvalidPeriod
from app.web.auth import Keyed
from app.web.routing import Paged, PathId, PathNumber, example, listing, resource

router = resource("Series")

PATH = "/v1/sensors/{sensor}/invalid-periods"
ASKED = {"from": "2025-01-06T08:00:00Z", "to": "2025-01-09T02:00:00Z", "reason": "Blocked inlet"}
PERIOD = {"id": 1, "sensor": "g7-014", **ASKED, "created_at": "2025-01-09T03:00:00Z"}


@router.post(PATH, status_code=201, openapi_extra=example(PERIOD, ASKED, 201))
def mark_invalid_period(caller: Keyed, sensor: PathId, request: MarkRequest) -> InvalidPeriod:
    """Takes the period's readings out of means and latest values. Nothing is deleted."""
    return invalid_periods.mark(caller, sensor, request)


@router.get(PATH, openapi_extra=listing(PERIOD))
def list_invalid_periods(caller: Keyed, sensor: PathId, paging: Paged) -> Page[InvalidPeriod]:
    return invalid_periods.list_periods(caller, sensor, paging)


@router.put(PATH + "/{period}", openapi_extra=example(PERIOD, {"to": ASKED["to"]}))
def end_invalid_period(
    caller: Keyed, sensor: PathId, period: PathNumber, request: EndRequest | None = None
) -> InvalidPeriod:
    """Ends a period that goes on. Readings from `to` on count again."""
    return invalid_periods.end(caller, sensor, period, request.to if request else None)


@router.delete(PATH + "/{period}", openapi_extra=example(PERIOD))
def lift_invalid_period(caller: Keyed, sensor: PathId, period: PathNumber) -> InvalidPeriod:
    """The period's readings count again."""
    return invalid_periods.lift(caller, sensor, period)
