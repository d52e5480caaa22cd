"""One instrument's rows as complete hourly or daily means."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.calibration.completeness import (
    QUARTER,
    complete,
    day_completeness,
    hour_completeness,
    interval_of,
    usual_spacing,
)
from app.calibration.pairing.dropped_rows import DroppedRows
from app.calibration.pairing.quality import REFERENCE, Screened
from app.calibration.pairing.report import Reason
from app.calibration.pairing.sensor_grouping import Unit
from app.core.readings import Floats, Ints, Mask, Readings
from app.core.time_zones import DAY, HOUR, local_time


@dataclass(frozen=True, slots=True, eq=False)
class InstrumentMeans:
    """One instrument's hourly or daily means, oldest first.

    Each mean knows the rows that it came from, so leaving it out records a reason for those rows.
    """

    time: Floats
    seconds: int  # HOUR or DAY
    channels: dict[str, Floats]
    primary: str
    dropped: DroppedRows
    rows: Ints  # each input row's number in `dropped`
    mean_of_row: Ints

    @property
    def values(self) -> Floats:
        """The PM2.5, or NaN where the mean is left out."""
        return self.channels[self.primary]

    @property
    def middles(self) -> Floats:
        return self.time + self.seconds / 2

    def at(self, time: Floats) -> Floats:
        """The PM2.5 of the means that start at these times, or NaN."""
        return look_up(self.time, self.values, time)

    def around(self, time: Floats) -> Floats:
        """The PM2.5 of the means whose intervals hold these times, or NaN."""
        at = (self.time + self.seconds).searchsorted(time, "right")
        held = np.append(self.time, np.inf)[at] <= time
        return np.where(held, np.append(self.values, np.nan)[at], np.nan)

    def readings(self, sensor: str) -> Readings:
        return Readings(self.time, np.full(len(self.time), sensor, object), self.channels)

    def touching(self, start: float, end: float) -> Mask:
        """Mark the means whose interval overlaps `start` to `end`, in epoch seconds."""
        return (self.time + self.seconds > start) & (self.time < end)

    def leave_out(self, means: Mask, reason: Reason) -> None:
        self.dropped.leave_out(self.rows[means[self.mean_of_row]], reason)
        self.values[means] = np.nan

    def blank(self, channel: str, means: Mask, reason: Reason) -> None:
        """Set one channel of these means to NaN, but keep the means."""
        self.dropped.blank(channel, self.rows[means[self.mean_of_row]], reason)
        self.channels[channel][means] = np.nan


# Each unit's means and the reference's beside them, by the unit's name
Sides = dict[str, tuple[InstrumentMeans, InstrumentMeans]]


def hourly_sides(sides: Sides) -> Sides:
    """The units whose means and whose reference's are both hourly."""
    return {name: x for name, x in sides.items() if x[0].seconds == x[1].seconds == HOUR}


def usual_minute(time: Floats) -> int:
    """The whole minute past the UTC hour at which most of these times fall, in seconds."""
    return 60 * int(np.bincount(np.rint(time / 60).astype(np.int64) % 60, minlength=1).argmax())


def nearest_hour(time: Floats, minute: float) -> Floats:
    hour: Floats = np.floor((time - minute) / HOUR + 0.5) * HOUR + minute
    return hour


def average(
    unit: Unit,
    time: Floats,
    screened: Screened,
    primary: str,
    minute: float | None,
    dropped: DroppedRows,
) -> InstrumentMeans:
    """Average a unit's screened rows over hours that start `minute` seconds past the UTC hour.

    `time` is the rows' sorted times, after any shift. Without `minute`, each row is a day's mean
    already. Every channel is averaged by itself, as they may come from different files. Of several
    values for one time the first counts. An incomplete mean is NaN.
    """
    rows = unit.rows
    for reason, faulty in screened.left_out.items():
        dropped.leave_out(rows[faulty], reason)
    for name, faulty in screened.impossible.items():
        dropped.blank(name, rows[faulty], Reason.IMPOSSIBLE)
    starts = time if minute is None else _hour_start(time, minute)
    first = _starts_run(starts)
    mean_of_row, size = first.cumsum() - 1, int(first.sum())
    incomplete: dict[tuple[bytes, bytes], Floats] = {}

    channels = {primary: np.full(size, np.nan)}
    for name, values in screened.channels.items():
        used = np.flatnonzero(~np.isnan(values))
        new = _starts_run(time[used])
        if name == primary and not new.all():
            same = values[used] == values[used[new]][new.cumsum() - 1]
            dropped.leave_out(rows[used[~new & same]], Reason.REPEAT)
            dropped.leave_out(rows[used[~new]], Reason.CONFLICT)
        used = used[new]
        channels[name] = _group_means(values[used], mean_of_row[used], size)[1]
        if minute is not None:
            given = unit.reference if name == REFERENCE else unit.readings.channel(name)
            usable = ~np.isnan(values)
            sent = usable | ~np.isnan(given) | unit.stored
            # Most channels have their values in the same rows, and are judged once.
            if (key := (sent.tobytes(), usable.tobytes())) not in incomplete:
                incomplete[key] = _incomplete_hours(time[sent], time[used], minute, unit.stored)
            channels[name][starts[first].searchsorted(incomplete[key])] = np.nan
    seconds = DAY if minute is None else HOUR
    means = InstrumentMeans(starts[first], seconds, channels, primary, dropped, rows, mean_of_row)
    means.leave_out(np.isnan(means.values), Reason.INCOMPLETE)
    return means


def _incomplete_hours(sent: Floats, usable: Floats, minute: float, stored: bool) -> Floats:
    """The starts of the incomplete hours, from the sorted times of all rows and the usable ones."""
    # A file's hourly or daily rows are means already, however many are missing around them.
    if not stored and interval_of(usual_spacing(sent)):
        return np.empty(0)
    sent = sent[_starts_run(sent)]
    first = np.flatnonzero(_starts_run(_hour_start(sent, minute)))
    starts, count = _hour_start(sent[first], minute), np.diff(first, append=len(sent))
    columns = {"time": starts, "sent": count, "first": sent[first], "last": sent[first + count - 1]}
    hours = pl.DataFrame({"series": np.zeros_like(count), **columns})
    by_quarter = np.diff(usable.searchsorted(starts[:, None] + QUARTER * np.arange(5)))
    share = hour_completeness(hours, by_quarter.sum(axis=1), (by_quarter > 0).sum(axis=1))
    return starts[~complete(share)]


def _hour_start(time: Floats, minute: float) -> Floats:
    return (time - minute) // HOUR * HOUR + minute


def straddled(hours: InstrumentMeans, late: float) -> InstrumentMeans:
    """Move hourly means to hours that start `late` seconds later, weighing the two that overlap."""
    share = late / HOUR
    channels = {
        name: ((1 - share) * x + share * look_up(hours.time, x, hours.time + HOUR)).round(6)
        for name, x in hours.channels.items()
    }
    moved = replace(hours, time=hours.time + late, channels=channels)
    moved.leave_out(np.isnan(moved.values), Reason.INCOMPLETE)
    return moved


def over_days(means: InstrumentMeans, starts: Floats, timezone: str) -> InstrumentMeans:
    """Average hourly or daily means over the days that begin at `starts`, in epoch seconds.

    A mean belongs to the day in which its middle falls. An incomplete day is NaN.
    """
    edges = np.column_stack([starts, _day_ends(starts, timezone)]).ravel()
    # Odd spans lie between the days. The extra one, never complete, takes what comes before.
    spans = len(edges)
    span = (edges.searchsorted(means.middles, "right") - 1) % spans
    means.leave_out(span % 2 == 1, Reason.UNPAIRED)
    usable = ~np.isnan(means.values)
    channels = {}
    for name, values in means.channels.items():
        used = usable & ~np.isnan(values)
        count, mean = _group_means(values[used], span[used], spans)
        with np.errstate(all="ignore"):
            share = day_completeness(count[:-1] * (means.seconds // HOUR), edges)
        channels[name] = np.where(complete(share[::2]), mean[::2], np.nan)
    mean_of_row = span[means.mean_of_row] // 2
    days = replace(means, time=starts, seconds=DAY, channels=channels, mean_of_row=mean_of_row)
    days.leave_out(np.isnan(days.values), Reason.INCOMPLETE)
    return days


def _day_ends(starts: Floats, timezone: str) -> Floats:
    """Where the next day starts, or else the same time on the station's clock a day later."""
    ends = starts + DAY
    ends += (local_time(starts, timezone) - starts) - (local_time(ends, timezone) - ends)
    following = np.append(starts[1:], np.inf)
    return np.where(following <= ends + HOUR, following, ends)


def _starts_run(values: Floats) -> Mask:
    changed: Mask = np.diff(values, prepend=-np.inf) != 0
    return changed


def _group_means(values: Floats, group: Ints, size: int) -> tuple[Ints, Floats]:
    count = np.bincount(group, minlength=size)
    # Rounding drops the binary noise, so that equal readings give exactly equal means.
    return count, (np.bincount(group, values, size) / np.where(count, count, np.nan)).round(6)


def look_up(time: Floats, values: Floats, wanted: Floats) -> Floats:
    """The values at the `wanted` times, or NaN. `time` is sorted."""
    at = time.searchsorted(wanted)
    return np.where(np.append(time, np.inf)[at] == wanted, np.append(values, np.nan)[at], np.nan)
