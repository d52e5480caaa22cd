"""When a mean has enough data to stand for its hour or day.

Series, datasets and scorecards all ask here, so that they agree. An hour is complete when three
of its four quarters have a value. A sender too slow to reach every quarter needs 75% of the
readings expected of it instead, and counts as slow only where the hours around show a steady slow
pace. A day is complete when 75% of its hours are.

Hours are rows of a frame, sorted by `series` (which sender) and `time` (the hour's start), with
the number of readings `sent` and the times of the `first` and `last`. Times are epoch seconds.
"""

import numpy as np
import polars as pl

from app.core.readings import Floats, Ints, Mask
from app.core.time_zones import DAY, HOUR

QUARTER = HOUR // 4
# The US EPA's share of data for a valid mean: exactly 18 of 24 hours is enough.
ENOUGH = 0.75
# A sender counts as fast for this many hours after an hour that was full of readings.
HOURS_BEFORE = 24
# A slow pace must show within this many hours to each side.
HOURS_AROUND = 6
# The share by which a steady sender's gaps may differ
JITTER = 0.1


def complete(completeness: Floats) -> Mask:
    """Whether each share, from `hour_completeness` or `day_completeness`, is enough for a mean."""
    return completeness >= ENOUGH


def hour_completeness(hours: pl.DataFrame, count: Ints, quarters: Ints) -> Floats:
    """Return each hour's completeness, from 0 to 1.

    `count` is how many of the hour's readings have a usable value, and `quarters` is how many of
    its four quarters those fall in. Where `maybe_slow` holds, the result also depends on the
    `HOURS_BEFORE` and `HOURS_AROUND` that are in the frame.
    """
    # The tenth allows for a sender whose period runs a little long.
    expected = np.maximum(np.floor(HOUR / _expected_spacing(hours) + 0.1), 1)
    return np.where(expected < 4, np.minimum(count / expected, 1), quarters / 4)


def day_completeness(complete_hours: Ints | Floats, edges: Floats) -> Floats:
    """Return the completeness, from 0 to 1, of the days between `edges` (epoch seconds).

    A day on which the clocks change has 23 or 25 hours.
    """
    return np.minimum(complete_hours * HOUR / np.diff(edges), 1)


def maybe_slow(hours: pl.DataFrame) -> Mask:
    """Mark the hours whose sender may be slow: neither they nor the day before had a full hour.

    A full hour has four or more readings, which span over half of it.
    """
    full = (pl.col("sent") >= 4) & (pl.col("last") - pl.col("first") > HOUR / 2)
    since = pl.col("time") - pl.when(full).then("time").forward_fill().over("series")
    return hours.select((since > HOURS_BEFORE * HOUR).fill_null(True)).to_series().to_numpy()


def usual_spacing(time: Floats) -> float:
    """Return the median gap, in seconds, between sorted times, or infinity if there is no gap.

    It describes a whole table, as for `interval_of`. A sender's pace may change from hour to hour.
    """
    gaps = np.diff(time)
    gaps = gaps[gaps > 0]
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else np.inf


def interval_of(spacing: float) -> int | None:
    """Return HOUR or DAY if a table's rows, `spacing` seconds apart, are such means, else None."""
    if DAY - HOUR <= spacing < np.inf:
        return DAY
    return HOUR if spacing > HOUR - QUARTER else None


def _expected_spacing(hours: pl.DataFrame) -> Floats:
    """Seconds between the readings that are expected in each hour; a quarter for a fast sender."""
    seconds, rows = np.full(len(hours), float(QUARTER)), np.flatnonzero(maybe_slow(hours))
    gaps, weights = _gaps_around(hours, rows)
    order, total = gaps.argsort(), weights.sum(1)
    passed = np.take_along_axis(weights, order, 1).cumsum(1)
    each = np.arange(len(rows))
    median = gaps[each, order[each, (2 * passed >= total[:, None]).argmax(1)]]
    # What an outage lets through comes at odd times, and one long gap is no pace.
    alike = (weights * np.isclose(gaps, median[:, None], rtol=JITTER)).sum(1)
    steady = (2 * alike >= total) & (alike >= np.where(median > (1 + JITTER) * HOUR, 2, 1))
    seconds[rows[steady]] = median[steady].clip(QUARTER)
    return seconds


def _gaps_around(hours: pl.DataFrame, rows: Ints) -> tuple[Floats, Ints]:
    """The gaps near each of these hours, and how often each occurs.

    Readings within one hour are taken to be evenly spaced.
    """
    series, time, sent, first, last = (
        hours[name].to_numpy() for name in ("series", "time", "sent", "first", "last")
    )
    around = rows[:, None] + np.arange(-HOURS_AROUND, HOURS_AROUND + 1)
    at = around.clip(0, len(hours) - 1)
    near = (at == around) & (series[at] == series[rows, None])
    near &= np.abs(time[at] - time[rows, None]) <= HOURS_AROUND * HOUR
    within = ((last - first) / np.maximum(sent - 1, 1))[at]
    gaps = np.hstack([within, first[at[:, 1:]] - last[at[:, :-1]]])
    return gaps, np.hstack([(sent[at] - 1) * near, near[:, 1:] & near[:, :-1]])
