"""Whether a sensor's clock agrees with the reference's.

Levels change slowly, so they correlate at almost any shift. Hour-to-hour differences do not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.calibration.pairing.averaging import look_up
from app.core.readings import Floats, Ints
from app.core.time_zones import DAY, HOUR

# Hours, nearest first, so that a tie goes to the smaller shift. No zone is further than 14 from
# UTC. The rest are a wrong date, alone or with an hour's slip.
SHIFTS = np.array(sorted([*range(-14, 15), -25, -24, -23, 23, 24, 25], key=abs))
# A shift counts if its r beats that at no shift by this much, and by this many standard errors.
MARGIN, STANDARD_ERRORS = 0.1, 3.0
# Fewer differences than this say nothing.
MIN_HOURS = 12
# A stretch is picked from very many, so it needs more standard errors than the whole series.
STRETCH_ERRORS = 4.0
# Hours in a step of the search for stretches, and the log-likelihood that a change of shift costs
STEP, CHANGE_COST = 4, 8.0


@dataclass(frozen=True, slots=True)
class ClockOffset:
    """From `start` to `end` the sensor matches best with `shift` hours added to its times."""

    start: float
    end: float
    shift: int
    correlation: float
    correlation_unshifted: float


@dataclass(frozen=True, slots=True)
class Differences:
    """The sensor's and the reference's hour-to-hour differences, as ranks. -1 stands for none."""

    time: Floats
    reference: Ints
    sensor: Ints  # a row for each of SHIFTS

    @classmethod
    def between(
        cls, sensor_time: Floats, sensor: Floats, reference_time: Floats, reference: Floats
    ) -> Self:
        """From two series of hourly means, oldest first, whose hours start at the same minute."""
        sensor_time, sensor_order = _ordered_differences(sensor_time, sensor)
        time, order = _ordered_differences(reference_time, reference)
        shifted = look_up(sensor_time, sensor_order.astype(float), time - HOUR * SHIFTS[:, None])
        near = ~np.isnan(shifted).all(axis=0)
        return cls(time[near], order[near], np.nan_to_num(shifted[:, near], nan=-1).astype(int))

    def correlation(self, row: int = 0) -> tuple[float, int]:
        """Spearman's r at one of SHIFTS, and the number of hours behind it."""
        both = self.sensor[row] >= 0
        x, y = _standard_ranks(self.sensor[row, both]), _standard_ranks(self.reference[both])
        return float(x @ y) / max(len(x), 1), len(x)

    def moved(self, shift: int) -> "Differences":
        """As if the sensor's times had been shifted, within the reach of SHIFTS."""
        rows = {hours: row for row, hours in enumerate(SHIFTS.tolist())}
        none = np.full_like(self.reference, -1)
        sensor = [self.sensor[rows[x]] if x in rows else none for x in (SHIFTS + shift).tolist()]
        return Differences(self.time, self.reference, np.array(sensor))

    def offset(self, errors: float = STANDARD_ERRORS) -> ClockOffset | None:
        """The shift that clearly beats no shift, if there is one."""
        r, hours = np.array([self.correlation(row) for row in range(len(SHIFTS))]).T
        # A shift that leaves few hours in common would win by luck.
        r[hours < max(MIN_HOURS, hours.max() / 4)] = 0
        best = int(r.argmax())
        if not clearly_better(r[best], r[0], hours[best], errors):
            return None
        return ClockOffset(self.time[0], self.time[-1] + 2 * HOUR, int(SHIFTS[best]), r[best], r[0])

    def stretches(self) -> list[ClockOffset]:
        """Find the periods in which the clock is off, though it may be right in the rest."""
        if len(self.time) < MIN_HOURS:
            return []
        path = np.repeat(_likeliest_path(self._log_likelihoods()), STEP)[: len(self.time)]
        periods = np.split(np.arange(len(path)), np.flatnonzero(np.diff(path)) + 1)
        shifted = [
            Differences(self.time[rows], self.reference[rows], self.sensor[:, rows])
            for rows in periods
            if path[rows[0]]
        ]
        return [offset for period in shifted if (offset := period.offset(STRETCH_ERRORS))]

    def _log_likelihoods(self) -> Floats:
        """Each step's log-likelihood at each shift, taking the ranks as jointly normal."""
        r = np.clip(max(self.correlation(row)[0] for row in range(len(SHIFTS))), 0, 0.8)
        x, y = np.full(self.sensor.shape, np.nan), _standard_ranks(self.reference)
        x[self.sensor >= 0] = _standard_ranks(self.sensor[self.sensor >= 0])
        # Against no relation at all, which is also what an hour without a reading says
        gain = (y**2 - (y - r * x) ** 2 / (1 - r**2) - np.log1p(-(r**2))) / 2
        return np.add.reduceat(np.nan_to_num(gain), np.arange(0, len(y), STEP), axis=1).T


def clearly_better(r: float, other: float, count: int, errors: float = STANDARD_ERRORS) -> bool:
    """Whether a correlation over `count` values beats another by more than chance would."""
    gain = np.arctanh(np.clip(r, 0, 0.999)) - np.arctanh(np.clip(other, 0, 0.999))
    return bool(r - other >= MARGIN and gain * np.sqrt(count / 2) >= errors)


def rank_correlations(*columns: Floats) -> tuple[Floats, int]:
    """Spearman's r between each two columns, over the rows that all have, and those rows' count."""
    table = np.array(columns).round(6)
    table = table[:, ~np.isnan(table).any(axis=0)]
    ranks = np.array([_standard_ranks(np.unique(x, return_inverse=True)[1]) for x in table])
    return ranks @ ranks.T / max(table.shape[1], 1), table.shape[1]


def day_offset(
    sensor_middles: Floats, sensor: Floats, reference_middles: Floats, reference: Floats
) -> tuple[ClockOffset | None, int]:
    """Whether a sensor matches a day earlier or later, where a side has only daily values.

    Each side is its means, oldest first, with the middles of their intervals. The days need not
    follow each other, as filter samples do not. Also returns the number of changes compared.
    """
    sides = (sensor_middles, sensor), (reference_middles, reference)
    days = min(sides, key=lambda side: np.diff(side[0]).min(initial=np.inf) < DAY / 2)[0]

    def changes(middles: Floats, values: Floats, shift: int = 0) -> Floats:
        middles, values = middles[~np.isnan(values)] + shift * HOUR, values[~np.isnan(values)]
        start, end = middles.searchsorted([days - DAY / 2, days + DAY / 2])
        total = np.append(0, values.cumsum())
        means: Floats = (total[end] - total[start]) / np.where(end > start, end - start, np.nan)
        return np.diff(means)

    tried = {x: rank_correlations(changes(*sides[0], x), changes(*sides[1])) for x in (0, 24, -24)}
    shift = max(tried, key=lambda x: tried[x][0][0, 1])
    r, unshifted, count = tried[shift][0][0, 1], tried[0][0][0, 1], tried[shift][1]
    if count < MIN_HOURS or not clearly_better(r, unshifted, count):
        return None, count
    return ClockOffset(days[0] - DAY / 2, days[-1] + DAY / 2, shift, r, unshifted), count


def _ordered_differences(time: Floats, values: Floats) -> tuple[Floats, Ints]:
    differences = np.diff(values).round(6)
    usable = (np.diff(time) == HOUR) & ~np.isnan(differences)
    return time[:-1][usable], np.unique(differences[usable], return_inverse=True)[1]


def _standard_ranks(order: Ints) -> Floats:
    """Ranks, with ties sharing theirs, scaled to a mean of 0 and a variance of 1."""
    counts = np.bincount(order)
    ranks: Floats = (counts.cumsum() - counts / 2)[order] - len(order) / 2
    return ranks / ranks.std() if ranks.any() else ranks


def _likeliest_path(evidence: Floats) -> Ints:
    """Viterbi's algorithm: each step's row of SHIFTS, for a clock that seldom changes."""
    total = np.where(SHIFTS == 0, 0.0, -CHANGE_COST)
    leaders, changed = np.empty(len(evidence), np.int64), np.empty(evidence.shape, np.bool_)
    for step, gain in enumerate(evidence):
        leaders[step] = leader = total.argmax()
        changed[step] = total < total[leader] - CHANGE_COST
        total = np.maximum(total, total[leader] - CHANGE_COST) + gain
    path, row = np.empty(len(evidence), np.int64), total.argmax()
    for step in reversed(range(len(evidence))):
        path[step] = row
        row = leaders[step] if changed[step, row] else row
    return path
