"""Monitors and loggers often stay on standard time, while their zone's clocks change."""

from datetime import datetime, timedelta

from app.calibration.zones import zone
from app.errors import Ambiguous


def standard_time_behind(error: Ambiguous, timezone: str) -> str | None:
    """The zone's winter offset, like -05:00, if summer time may be why two clocks disagree."""
    if error.option != "clock_shift" or error.choices not in (["1"], ["-1"]):
        return None
    clock = zone(timezone)
    seasons = (datetime(datetime.now(clock).year, month, 1, tzinfo=clock) for month in (1, 7))
    winter, summer = sorted(seasons, key=lambda day: day.utcoffset() or timedelta())
    return winter.isoformat()[-6:] if winter.utcoffset() != summer.utcoffset() else None
