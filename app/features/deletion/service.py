"""Deleting readings that stand in the way of the true ones. To discount some, mark a period."""

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.periods import Period
from app.core.schemas import Record
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.ingest import rejections
from app.features.readings import service as readings
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.sums import service as sums


class DeletedReadings(Record):
    rows: int = Field(description="The readings that were deleted.")


def delete_readings(caller: Caller, sensor: str, period: Period, reason: str) -> DeletedReadings:
    """Delete a sensor's readings in a period, all or none, and record that with the reason.

    Raises `Invalid` without both ends or a reason, and `Forbidden` if a key for one station would
    delete what the sensor read at another.
    """
    with transaction() as db:
        found = sensors.get_authorised(db, caller, sensor, "admin")
        home = stations.load(db, found.station) if found.station else None
        since, until = period.ends(home.timezone if home else None)
        if not (since and until and reason.strip()):
            raise Invalid("Deleting readings cannot be undone. Give `from`, `to` and a `reason`.")
        span = found.number, since.timestamp(), until.timestamp()
        sensors.require_reach(db, caller, sensor, since, until)
        rejections.forget_deleted(db, found.id, since, until)
        _spare_from_undos(db, *span)
        rows = readings.delete_range(db, *span)
        sums.mark_deleted(db, *span)
        details = {"sensor": sensor, "from": since, "to": until, "rows": rows}
        audit.record(db, caller.actor, "readings.deleted", found.station, reason, **details)
    return DeletedReadings(rows=rows)


def _spare_from_undos(db: Connection, number: int, start: float, end: float) -> None:
    """Whatever fills the range again is not an earlier import's, even with the same values."""
    sensor, every_channel = np.array([number]), np.array([-1])
    entries = readings.hold_entries(db, sensor, start, end)
    readings.spare(db, entries, sensor, np.array([start]), np.array([end - 1e-6]), every_channel)
