"""Times as programs send them, read as seconds since 1970, and which of them may be stored."""

import re
from datetime import UTC, datetime
from typing import Any

from app.core.errors import Invalid, quoted
from app.core.time_zones import DAY, LAST_TIME, zone

_EARLIEST = datetime(2010, 1, 1, tzinfo=UTC).timestamp()
_MILLISECONDS = 1e11  # an epoch number above this counts milliseconds
# Seconds by which a sender's clock may be ahead of ours before it counts as fast
CLOCK_SLACK = 600
_COMPACT_DATE = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")  # 20250106, 202501060830


def now() -> datetime:
    return datetime.now(UTC)


def time_faults(time: Any, arrived: float) -> dict[str, Any]:
    """Test whether a reading or a reference value that `arrived` then can have this time.

    Both are epoch seconds. Returns, for each reason to refuse the time, whether it applies: a
    bool for one time, and a mask for an array. A reason's name reads as words without its `_`.
    """
    return {"before_2010": time < _EARLIEST, "over_a_day_ahead": time > arrived + DAY}


def epoch(value: object, timezone: str | None) -> float:
    """Return epoch seconds, to the microsecond, from RFC 3339 or epoch seconds or milliseconds.

    A time without an offset is read in `timezone`. Raises `Invalid` if that is None, or if the
    value is no time. Of a local time that the clocks show twice, this is the first.
    """
    return epochs(value, timezone)[0]


def epochs(value: object, timezone: str | None) -> tuple[float, float]:
    """As `epoch`, but the first and last moment that the value may mean. As a rule they are one."""
    try:
        if isinstance(value, str) and (":" in value or not value.replace(".", "", 1).isdecimal()):
            return _parse_time(value, timezone)
        if isinstance(value, str) and (date := _COMPACT_DATE.fullmatch(value)):
            return _parse_time(f"{date[1]}T{date[2] or '00'}", timezone)
        number = float(value)  # type: ignore[arg-type]
        seconds = number / 1000 if number > _MILLISECONDS else number
        usual = _EARLIEST <= seconds <= LAST_TIME
        if usual or (type(value) is not bool and _is_remote_epoch(number, seconds)):
            return (seconds := round(seconds * 1e6) / 1e6), seconds
    except (TypeError, ValueError, OverflowError):
        pass
    raise Invalid(
        f"{quoted(value)} is no time. Use RFC 3339, like 2024-05-01T10:00:00Z, or an epoch number."
    )


def _is_remote_epoch(number: float, seconds: float) -> bool:
    """Whether a number far from today is an epoch, and no date such as 2025, 250106 or 20250106."""
    dated = 1900 <= number < 1e8 or _COMPACT_DATE.fullmatch(f"{number:.0f}")
    return abs(seconds) <= 40 * LAST_TIME and not dated


def _parse_time(text: str, timezone: str | None) -> tuple[float, float]:
    time = datetime.fromisoformat(text.upper())
    if time.tzinfo:
        return (seconds := time.timestamp()), seconds
    if timezone is None:
        raise Invalid(f"{quoted(text)} has no offset, and there is no station to give it a zone.")
    first = time.replace(tzinfo=zone(timezone)).timestamp()
    return first, max(first, time.replace(tzinfo=zone(timezone), fold=1).timestamp())
