"""Reading the audit trail."""

from app.db import events
from app.db.engine import transaction
from app.db.events import Event
from app.db.paging import Page, Paging
from app.services.access import Caller


def browse(
    caller: Caller, paging: Paging, station: str | None = None, action: str | None = None
) -> Page[Event]:
    station = caller.narrow(station, "admin")
    with transaction() as db:
        return events.browse(db, paging, station, action)
