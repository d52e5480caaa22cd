"""A sensor's stored readings."""

from typing import Any

from app.db import readings, stations
from app.db.engine import transaction
from app.db.paging import Paging
from app.formats.messages import moment
from app.services import sensors
from app.services.access import Caller
from app.services.periods import Period


def raw(caller: Caller, sensor: str, period: Period, paging: Paging) -> dict[str, Any]:
    with transaction() as db:
        found = sensors.reach(db, caller, sensor, "read")
        zone = stations.get(db, found.station).timezone if found.station else None
        start, end = (moment(time).timestamp() for time in period.seconds(zone))
        if paging.cursor:
            start = max(start, paging.position() / 1e6)
        rows = readings.between(db, found.number, start, end, paging.limit + 1)
    times = rows.readings.time.tolist()
    columns = times, rows.readings.by_row(), rows.results.by_row(rows.version)
    items = [
        {"time": moment(t), **channels, **result}
        for t, channels, result in zip(*columns, strict=True)
    ]
    following = str(round(times[-1] * 1e6)) if len(items) > paging.limit else None
    return {"items": items[: paging.limit], "next": following}
