"""The boxes for a station that does not exist yet."""

from app.calibration.zones import ZoneName
from app.console.visit import EVERYTHING
from app.db.tables import Label, Request
from app.errors import Conflict
from app.services import stations
from app.services.access import Caller
from app.services.stations import Id, StationRequest


class NewStation(Request):
    new_station: Id
    station_name: Label | None = None
    station_zone: ZoneName

    def check(self, caller: Caller) -> None:
        """An id that is taken must not change that station. Sending a form twice does no harm."""
        caller.needs_at(self.new_station, "admin")
        for known in stations.browse(caller, EVERYTHING, retired=True).items:
            same = known.timezone == self.station_zone and self.station_name in (None, known.name)
            if known.id == self.new_station and not same:
                raise Conflict(
                    f"The station {known.id} exists already, in the zone {known.timezone}. "
                    "Use that one, or give the new one another id."
                )

    def make(self, caller: Caller) -> None:
        self.check(caller)
        named = {"name": self.station_name} if self.station_name else {}
        stations.put(caller, self.new_station, StationRequest(timezone=self.station_zone, **named))
