"""What the clock check does to a dataset: refuse it, or leave a stretch out."""

from collections.abc import Mapping

import numpy as np

from app.calibration.pairing.answers import Answers
from app.calibration.pairing.averaging import Sides, hourly_sides
from app.calibration.pairing.clock_offset import MIN_HOURS, ClockOffset, Differences, day_offset
from app.calibration.pairing.report import Clock, OffsetPeriod, Reason, written
from app.core.errors import Ambiguous
from app.core.fixes import ShiftClock
from app.core.time_zones import HOUR, local_time, moment

_WRONG_DATE = (
    "Likely one side's date is off by a day, as when a sample is dated by the day that it ended."
)


def check_clocks(sides: Sides, timezone: str, clock_shift: float | None, answers: Answers) -> Clock:
    """Check each unit's clock against the reference's, and return what was found.

    Raises `Ambiguous` if a clock is off throughout. A period that is off on its own is left out of
    `sides`, in place. With a `clock_shift`, for all or for itself, the user has settled a unit's
    clock, and findings are only reported.
    """
    settled = sides.keys() if clock_shift is not None else answers.sensor_clock_shifts.keys()
    units = {
        name: Differences.between(sensor.time, sensor.values, monitor.time, monitor.values)
        for name, (sensor, monitor) in hourly_sides(sides).items()
    }
    units = {name: unit for name, unit in units.items() if len(unit.time) >= MIN_HOURS}
    offsets = {name: offset for name, unit in units.items() if (offset := unit.offset())}
    checked = set(units)
    for name, (sensor, monitor) in sides.items():
        if max(sensor.seconds, monitor.seconds) > HOUR:
            offset, days = day_offset(
                sensor.middles, sensor.values, monitor.middles, monitor.values
            )
            offsets |= {name: offset} if offset else {}
            checked |= {name} if days >= MIN_HOURS else set()
    if unsettled := {name: x for name, x in offsets.items() if name not in settled}:
        raise _refusal(unsettled, units, sorted(checked - offsets.keys()), timezone)
    stretches = []
    for name in sorted(checked):
        periods = units[name].stretches() if name in units else []
        for offset in periods or ([offsets[name]] if name in offsets else []):
            # Both the hours that hold the wrong readings and those that these belong to
            start = offset.start - HOUR * max(offset.shift, 0)
            end = offset.end - HOUR * min(offset.shift, 0)
            if name not in settled:
                sides[name][0].leave_out(sides[name][0].touching(start, end), Reason.CLOCK)
            stretches.append(
                OffsetPeriod(
                    start=moment(start),
                    end=moment(end),
                    sensor=name,
                    shift=offset.shift,
                    correlation=offset.correlation,
                    correlation_unshifted=offset.correlation_unshifted,
                    left_out=name not in settled,
                )
            )
    return Clock(
        shift=clock_shift or 0,
        sensor_shifts=answers.sensor_clock_shifts,
        reference_shift=answers.reference_clock_shift or 0,
        checked=bool(checked),
        stretches=stretches,
    )


def _refusal(
    offsets: Mapping[str, ClockOffset],
    units: Mapping[str, Differences],
    on_time: list[str],
    timezone: str,
) -> Ambiguous:
    name, offset = max(offsets.items(), key=lambda item: item[1].correlation)
    start = np.array([offset.start])
    utc_offset = float((local_time(start, timezone) - start)[0]) / HOUR
    # Shifts are tried in whole hours, but a zone such as India's is off by a half.
    shift = next(
        (x for x in (utc_offset, -utc_offset) if abs(x - offset.shift) < 1), float(offset.shift)
    )
    hours = {1.0: "1 hour", 24.0: "a day"}.get(abs(shift), f"{abs(shift):g} hours")
    finding = (
        f"The times of {f'sensor {name}' if name else 'the sensor'} are {hours} "
        f"{'behind' if shift > 0 else 'ahead of'} the reference's: "
        f"{'hour-to-hour' if name in units else 'day-to-day'} changes correlate at "
        f"r = {offset.correlation:.2f} once moved, and at "
        f"r = {offset.correlation_unshifted:.2f} as they stand."
    )
    # Those that another shift, or none, clearly suits better
    others = [other for other, unit in units.items() if unit.moved(offset.shift).offset()]
    if others := others if name in units else on_time:
        return Ambiguous(
            f"{finding} That shift does not suit {', '.join(others[:5])}, so this unit's clock or "
            "zone is likely wrong.",
            ShiftClock(f"sensors.{name}.clock_shift", (f"{shift:g}",)),
        )
    cause = _WRONG_DATE if abs(shift) >= 23 else _cause(units[name], shift, utc_offset)
    return Ambiguous(f"{finding} {cause}", ShiftClock("clock_shift", (f"{shift:g}",)))


def _cause(unit: Differences, shift: float, utc_offset: float) -> str:
    others = unit.moved(round(shift)).stretches()
    if others:
        other = max(others, key=lambda offset: offset.end - offset.start)
        return (
            f"From {written(other.start)} to {written(other.end)} the shift is "
            f"{round(shift) + other.shift} instead, so likely only one side keeps daylight saving "
            "time. No single shift mends that: name the zone that each side keeps."
        )
    if abs(shift) == 1:
        return (
            "Likely one side stamps the end of each hour and was read as stamping its start, "
            "or only one side keeps daylight saving time."
        )
    if abs(shift) == abs(utc_offset):
        return (
            "Likely one side is in UTC and was read as the station's local time, or the reverse. "
            "Where a file wrongly marks its times as UTC, `force_timezone` overrules that."
        )
    return "Likely one side is in another time zone than it was read in."
