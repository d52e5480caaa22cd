"""A sensor's ratio to its neighbours day by day, and the two remedies for a shift in it."""

from datetime import timedelta

import numpy as np
from pydantic import Field

from app.calibration.monitoring.health_rules import LevelShift, Neighbour
from app.core.caller import Caller
from app.core.errors import Conflict, NotFound
from app.core.schemas import Record, Utc
from app.core.time_zones import moment
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.health import neighbour_queries as queries, neighbours, service
from app.features.health.surroundings import Surroundings
from app.features.sensors.invalid_periods import MarkRequest, mark
from app.features.sensors.service import InvalidPeriod


class DailyRatio(Record):
    time: Utc = Field(description="The start of a day of UTC.")
    pm2_5: float = Field(description="The sensor's raw mean, in µg/m³.")
    ratio: float | None = Field(description="To its neighbours, where 1 is usual.")


class NeighbourHistory(Record):
    sensor: str
    shift: LevelShift | None
    accepted_since: Utc | None = Field(description="The start of the last accepted level.")
    neighbours: list[Neighbour] = Field(description="Those within the key's reach.")
    days: list[DailyRatio] = Field(description="Of the last 90, those that count.")


def history(caller: Caller, sensor: str) -> NeighbourHistory:
    """Compare the sensor with its neighbours now. Raises as `service.of_sensor` does."""
    _, found = service.watched(caller, sensor, "read")
    around = Surroundings()
    comparison = around.compare([found])[found.id]
    shift = neighbours.current_shift(around, found.id, comparison)
    shown = neighbours.describe(around, comparison, shift) if shift else None
    ratios = np.exp(comparison.against(shift.usual if shift else None))
    with transaction() as db:
        accepted = queries.last_accepted(db, found.id)
    return NeighbourHistory(
        sensor=found.id,
        shift=neighbours.visible(caller, shown),
        accepted_since=accepted,
        neighbours=neighbours.within_reach(caller, map(around.describe, comparison.names)),
        days=[
            DailyRatio(
                time=moment(time), pm2_5=round(mean, 2), ratio=None if np.isnan(x) else round(x, 3)
            )
            for time, mean, x in zip(comparison.time, comparison.own, ratios, strict=True)
            if not np.isnan(mean)
        ],
    )


def invalidate(caller: Caller, sensor: str) -> InvalidPeriod:
    """Mark the readings since the shift began as invalid. Raises `Conflict` without one."""
    _, shift = _to_remedy(caller, sensor)
    request = {
        "from": (shift.since - timedelta(days=1)).isoformat(),  # it may have begun late that day
        "reason": f"It read {shift.ratio:.2g} times its usual level beside its neighbours.",
    }
    period = mark(caller, sensor, MarkRequest.model_validate(request))
    service.of_sensor(caller, sensor)  # so that `latest` follows at once
    return period


def accept(caller: Caller, sensor: str) -> NeighbourHistory:
    """Make the level since the sensor's shift its usual one. Raises `Conflict` without a shift."""
    station, shift = _to_remedy(caller, sensor)
    about = {"sensor": sensor, "since": shift.since, "ratio": shift.ratio}
    with transaction() as db:
        queries.accept(db, sensor, shift.since)
        audit.record(db, caller.actor, "level.accepted", station, None, **about)
    service.of_sensor(caller, sensor)
    return history(caller, sensor)


def withdraw_acceptance(caller: Caller, sensor: str) -> NeighbourHistory:
    """Take back the sensor's last accepted level. Raises `NotFound` if it has none."""
    station, _ = service.watched(caller, sensor, "admin")
    with transaction() as db:
        if not (since := queries.last_accepted(db, sensor)):
            raise NotFound(f"Sensor {sensor!r} has no accepted level.")
        queries.withdraw(db, sensor, since)
        about = {"sensor": sensor, "since": since}
        audit.record(db, caller.actor, "level.withdrawn", station.id, None, **about)
    service.of_sensor(caller, sensor)
    return history(caller, sensor)


def _to_remedy(caller: Caller, sensor: str) -> tuple[str, LevelShift]:
    station, _ = service.watched(caller, sensor, "admin")
    if not (shift := history(caller, sensor).shift):
        raise Conflict(f"Sensor {sensor!r} is in no shift against its neighbours.")
    return station.id, shift
