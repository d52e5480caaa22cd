"""Which model serves at each station."""

from app.db import in_service
from app.db.engine import transaction
from app.db.in_service import InService
from app.services.access import Caller


def by_station(caller: Caller, station: str | None = None) -> dict[str, InService]:
    only = caller.narrow(station, "read")
    with transaction() as db:
        return in_service.by_station(db, only)
