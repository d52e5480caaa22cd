"""What ingest has seen that health should report."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from app.calibration.monitoring.health_rules import Finding
from app.core.time_zones import DAY, HOUR
from app.core.times import now
from app.database.engine import transaction
from app.features.ingest import clock_queries, kept_queries

# How long a finding stays after its cause was last seen
_CLOCK_MEMORY, _DROP_MEMORY = timedelta(hours=3), timedelta(days=7)


def fast_clocks(sensors: Sequence[str]) -> Iterator[tuple[str, Finding]]:
    """Yield a finding for each of these sensors whose readings come stamped ahead of time."""
    with transaction() as db:
        ahead = clock_queries.seen_since(db, sensors, now() - _CLOCK_MEMORY)
    for sensor, seconds in ahead.items():
        unit, name = (HOUR, "hours") if seconds > 2 * HOUR else (60, "minutes")
        unit, name = (DAY, "days") if seconds > 2 * DAY else (unit, name)
        mend = "delete the readings that lie ahead, which would block the true ones"
        mend = "replay its rejected readings at their times of arrival" if seconds > DAY else mend
        said = (
            f"Its clock runs fast: a reading was stamped {seconds / unit:.0f} {name} after it"
            f" arrived. Check its clock and its time zone, and then {mend}."
        )
        yield sensor, Finding(check="clock", verdict="check sensor", evidence=said)


def dropped_readings(station: str) -> Iterator[Finding]:
    """Yield a finding for each sender whose budget has dropped kept readings of this station."""
    with transaction() as db:
        senders = kept_queries.dropped_since(db, station, now() - _DROP_MEMORY)
    for one in senders:
        # Readings of no station may have been meant for any, but their sender is not its own.
        whose = f"from {one.actor}" if one.station else "that name no sensor of any station"
        said = (
            f"{one.dropped:,} rejected readings {whose} were dropped, as a sender keeps at most"
            f" {kept_queries.BUDGET // 2**20} MB of them. Mend the cause, and replay the rest."
        )
        yield Finding(check="rejections", verdict="watch", evidence=said)
