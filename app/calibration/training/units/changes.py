"""Telling a change in one collocated unit from a change in the air or in the whole fleet.

Beside the monitor alone, the two look the same. The other units, its *witnesses*, tell them apart:
each has a usual ratio to the unit, which a change in the air or the fleet leaves as it is. All
ratios here are logarithms, of daily means.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from app.calibration.training.units.gains import column_medians
from app.core.readings import Floats, Ints, Readings
from app.core.schemas import Utc
from app.core.time_zones import DAY, moment

# The least change that counts. Sound units' ratios wander by less as the aerosol changes.
LEAST_STEP = np.log(1.25)
# A unit that has changed by more than this is too far gone to speak for the fleet.
GREATEST_STEP = np.log(4)
# The days that show a new level, and a unit's first, usual one
NEW_DAYS, USUAL_DAYS = 3, 7
# How many days before a time show the level at that time
LEVEL_DAYS = 28
# After a year at its new level, that level is the unit's usual one.
NAMED_DAYS = 365
# Weather lasts: about this many days tell as much as one independent day.
CORRELATED_DAYS = 3
# A witness whose ratio scatters this many times as much as the middle one's is not heard.
NOISIER = 2.0
# No two real units keep their ratio better than this from day to day.
LEAST_NOISE = 0.02
# µg/m³. Ratios to air that is cleaner than this are mostly noise.
CLEANEST = 2.0
# µg/m³: what a lower daily mean counts as, so that a dead unit has a ratio
FLOOR = 0.1


class UnitChange(BaseModel, frozen=True):
    """A lasting step in what one unit reads, which the other units did not share."""

    sensor: str
    since: Utc = Field(description="To within a day.")
    factor: float = Field(description="What it reads since then, over what it read before.")

    def __str__(self) -> str:
        return (
            f"Since about {self.since:%Y-%m-%d}, {self.sensor} reads {self.factor:.2f} times as"
            " much as before, against both the other sensors and the reference."
        )


@dataclass(frozen=True, slots=True)
class Testimony:
    """What the witnesses say of one unit, with a column for each day on which any can."""

    unit: str
    time: Floats  # each day's start
    over_witnesses: Floats  # a row for each witness; NaN where it has no mean
    over_reference: Floats
    # Whether witnesses stand at other monitors. Their air may then explain most of a step.
    distant: bool = False

    def changes(self) -> list[UnitChange]:
        """Find the steps that the unit took against both its witnesses and the reference."""
        edges = _segment(consensus(self.over_witnesses))
        while True:
            parts = [slice(*ends) for ends in pairwise(edges)]
            steps = [self._own_step(*neighbours) for neighbours in pairwise(parts)]
            if not steps or np.abs(steps).min() >= LEAST_STEP:
                break
            del edges[1 + int(np.abs(steps).argmin())]
        return [
            UnitChange(sensor=self.unit, since=moment(self.time[edge]), factor=np.exp(step))
            for edge, step in zip(edges[1:-1], steps, strict=True)
        ]

    def without(self, changes: Sequence[UnitChange]) -> "Testimony":
        """As it would be if these changes had not happened."""
        level = np.log(level_at(changes, self.unit, self.time))
        ratios, over_reference = self.over_witnesses - level, self.over_reference - level
        return replace(self, over_witnesses=ratios, over_reference=over_reference)

    def covers(self, time: float) -> bool:
        """Whether there are enough days on both sides to find a change at this time."""
        day = int(self.time.searchsorted(time))
        return USUAL_DAYS <= day <= len(self.time) - NEW_DAYS

    def vouches(self, changes: Sequence[UnitChange], then: float, now: float) -> bool:
        """Whether the witnesses bear out what the unit did between two times, its changes apart."""
        mended = self.without(changes)
        noise = _noise(consensus(mended.over_witnesses))
        was, level = (np.log(level_at(changes, self.unit, time)) for time in (then, now))
        # Distant witnesses show that there was a change, but hardly how large.
        if abs(level) > GREATEST_STEP or (was != level and 2 * noise > LEAST_STEP):
            return False
        before = np.flatnonzero(self.time <= then)[-LEVEL_DAYS:]
        week = np.flatnonzero(self.time > now - USUAL_DAYS * DAY)
        # A change may be too young to be found, so the last day has to agree too.
        last_day = week[-1:].repeat(NEW_DAYS)
        return mended._agree(before, week, LEAST_STEP) and mended._agree(
            before, last_day, max(LEAST_STEP, 3 * noise)
        )

    def _agree(self, before: Ints, after: Ints, tolerance: float) -> bool:
        """Whether the witnesses kept their ratio to the unit, or better than to the reference."""
        apart = _step(self.over_witnesses, before, after)
        theirs = _step(self.over_reference[None], before, after) - apart
        return abs(apart) < max(tolerance, abs(theirs))  # False for NaN: too few days

    def _own_step(self, before: slice, after: slice) -> float:
        """The step against the witnesses, or 0 if the reference shows that it was not the unit's.

        Then the witnesses have changed, or the air at the monitor has.
        """
        step = _step(self.over_witnesses, before, after)
        against_reference = _step(self.over_reference[None], before, after)
        if abs(against_reference - step) < abs(against_reference):
            return min(step, against_reference, key=abs) if self.distant else step
        return 0.0


def level_at(changes: Sequence[UnitChange], unit: str, time: Floats | float) -> Floats:
    """What the unit reads at each time (epoch seconds), over what it read before any change."""
    level = np.ones(np.shape(time))
    for change in changes:
        if change.sensor == unit:
            level = level * np.where(time >= change.since.timestamp(), change.factor, 1)
    return level


def levels(changes: Sequence[UnitChange], readings: Readings) -> Floats:
    """`level_at` for each reading's unit and time."""
    level = np.ones(len(readings))
    for unit in {change.sensor for change in changes}:
        rows = readings.sensor == unit
        level[rows] = level_at(changes, unit, readings.time[rows])
    return level


def current_changes(changes: Sequence[UnitChange], now: float) -> list[UnitChange]:
    """Each unit's changes as one, unless it has recovered or been steady for `NAMED_DAYS`."""
    latest = {change.sensor: change for change in changes}
    net = {
        unit: float(level_at(changes, unit, np.inf))
        for unit, change in latest.items()
        if change.since.timestamp() > now - NAMED_DAYS * DAY
    }
    return [
        latest[unit].model_copy(update={"factor": factor})
        for unit, factor in net.items()
        if abs(np.log(factor)) >= LEAST_STEP
    ]


def daily_means(readings: Readings, **columns: Floats) -> pl.DataFrame:
    """Average the columns by `sensor` and `day` of UTC.

    A day needs three quarters as many rows as is usual for its sensor.
    """
    sensor = pl.Series(readings.sensor.tolist(), dtype=pl.String)
    rows = pl.DataFrame({"sensor": sensor, "day": readings.time // DAY, **columns}).drop_nans()
    days = rows.group_by("sensor", "day").agg(pl.mean(*columns), pl.len()).sort("sensor", "day")
    return days.filter(pl.col("len") >= 0.75 * pl.median("len").over("sensor")).drop("len")


def testimonies(collocated: pl.DataFrame, stored: pl.DataFrame | None) -> list[Testimony]:
    """Hold each named collocated unit against all the others, and against the stored sensors.

    Both frames are `daily_means` with `pm2_5`, and `collocated` also has `reference`.
    """
    everyone = collocated.drop("reference")
    if stored is not None:
        everyone = pl.concat([everyone, stored]).unique(["sensor", "day"], keep="first")
    names, row = np.unique(everyone["sensor"].to_numpy().astype(str), return_inverse=True)
    days, column = np.unique(everyone["day"].to_numpy(), return_inverse=True)
    table = np.full((len(names), len(days)), np.nan)
    table[row, column] = floored_log(everyone["pm2_5"].to_numpy())
    found = []
    judged = collocated.filter(pl.col("reference") >= CLEANEST, pl.col("sensor") != "")
    for (unit,), own in judged.group_by("sensor", maintain_order=True):
        both = table[:, days.searchsorted(own["day"].to_numpy())]
        others = both[names != unit]
        noise = np.array([_noise(ratio) for ratio in both[names == unit] - others])
        if not len(heard := noise[np.isfinite(noise)]):
            continue
        others = others[noise <= NOISIER * np.quantile(heard, 0.5, method="lower")]
        seen = ~np.isnan(others).all(axis=0)
        if seen.sum() >= USUAL_DAYS + NEW_DAYS:
            day, x, reference = own.select("day", "pm2_5", "reference").to_numpy()[seen].T
            x, air = floored_log(x), np.log(reference)
            ratios = x - others[:, seen]
            ratios -= _part_of_air(consensus(ratios), air)
            found.append(Testimony(unit, day * DAY, ratios, x - air - _part_of_air(x - air, air)))
    return found


def floored_log(means: Floats) -> Floats:
    return np.log(np.maximum(means, FLOOR))


def _part_of_air(ratio: Floats, air: Floats) -> Floats:
    """The part of a ratio that follows the concentration, as it does where two zeros differ.

    It is measured from one day to the next, so that a lasting step does not count.
    """
    rise, run = np.diff(ratio), np.diff(air)
    clear = np.abs(run) > np.median(np.abs(run))
    return air * (float(np.median(rise[clear] / run[clear])) if clear.any() else 0.0)


def consensus(ratios: Floats, rounds: int = 4) -> Floats:
    """Each day's middle ratio, less each witness's usual one (Tukey's median polish)."""
    daily = np.zeros(ratios.shape[1])
    for _ in range(rounds):
        daily = column_medians(ratios - column_medians((ratios - daily).T)[:, None])
    return daily


def _step(ratios: Floats, before: slice | Ints, after: slice | Ints) -> float:
    """The middle step among the rows with enough days on both sides, or NaN if none has."""
    sides = ratios[:, before], ratios[:, after]
    enough = np.minimum(*((~np.isnan(side)).sum(axis=1) for side in sides)) >= NEW_DAYS
    if not enough.any():
        return np.nan
    earlier, later = (column_medians(side[enough].T) for side in sides)
    return float(np.median(later - earlier))


def _noise(series: Floats) -> float:
    """The standard deviation from one day to the next, which a step does not raise."""
    jumps = np.abs(np.diff(series[~np.isnan(series)]))
    # For normal noise, it is 1.05 times the median size of a difference.
    return max(1.05 * float(np.median(jumps)), LEAST_NOISE) if len(jumps) >= NEW_DAYS else np.inf


def _segment(series: Floats) -> list[int]:
    """The edges of the level stretches that fit the series best, from 0 to its length.

    This is optimal partitioning, where each stretch has to earn Schwarz's penalty.
    """
    count = len(series)
    penalty = 2 * np.log(count) * CORRELATED_DAYS * _noise(series) ** 2
    sums = np.r_[0, series.cumsum()]
    cost, start_of = np.r_[0, np.full(count, np.inf)], np.zeros(count + 1, np.int64)
    for end in range(USUAL_DAYS, count + 1):
        starts = np.arange(end - NEW_DAYS + 1)
        costs = cost[starts] - (sums[end] - sums[starts]) ** 2 / (end - starts)
        cost[end], start_of[end] = costs.min() + penalty, costs.argmin()
    edges = [count]
    while edges[0]:
        edges.insert(0, int(start_of[edges[0]]))
    return edges
