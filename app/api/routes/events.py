from app.api.auth import Keyed
from app.api.conventions import NameFilter, Paged, listing, resource
from app.db.events import Event
from app.db.paging import Page
from app.services import events

router = resource("Events")

EVENT = {
    "id": 41,
    "time": "2025-01-06T08:00:00Z",
    "actor": "key 1 (first key)",
    "action": "model.rolled_back",
    "station": "puli",
    "reason": "The monitor was being serviced in December.",
    "details": {"version": 2, "previous": 3},
}


@router.get("/v1/events", openapi_extra=listing(EVENT))
def list_events(
    caller: Keyed, paging: Paged, station: NameFilter = None, action: NameFilter = None
) -> Page[Event]:
    """The audit trail, newest first."""
    return events.browse(caller, paging, station, action)
