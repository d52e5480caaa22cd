"""Finding a field sensor that has moved against its neighbours.

A city's air really differs, so each pair of sensors has a usual ratio of its own. A fault moves one
sensor against all the others, while smoke or weather moves several together. The inputs are daily
means of raw PM2.5 in µg/m³, which no model affects, with NaN for a day that has none. Ratios and
steps are logarithms. Start with `AmongNeighbours`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.calibration.training.units.changes import (
    CLEANEST,
    CORRELATED_DAYS,
    USUAL_DAYS,
    consensus,
    floored_log,
)
from app.calibration.training.units.gains import column_medians
from app.core.readings import Floats, Ints

# A season: time for a month's fault, and for a usual ratio before it.
HISTORY_DAYS = 90
# The least step that counts after so many days. A tenth is to be found within three days, 2.5 times
# within seven and a half within ten. The first and last of those days are not whole, and each limit
# is about two thirds of its step, so that noise seldom hides it.
LEAST_STEPS = {2: np.log(4.5), 5: np.log(1.9), 8: np.log(1.55)}
# A step must also be this many standard errors of the sensor's usual scatter.
STANDARD_ERRORS = 3
# The share of the neighbours that may have moved with the sensor. Several can fail at once, but
# where the air may explain the gap, even a few that share it speak for the sensor.
SHARED_FAULT, SHARED_AIR = 0.25, 0.1
# Nothing is said of a sensor that has had no day to compare for this long.
RECENT_DAYS = 14


@dataclass(frozen=True, slots=True)
class Shift:
    """A lasting step in one sensor's ratio to its neighbours."""

    since: float  # the start of its first day, in epoch seconds
    step: float
    usual: Mapping[str, float]  # the ratio before it, to each neighbour that shows it


@dataclass(frozen=True)
class AmongNeighbours:
    """One sensor beside its neighbours, with a column for each day up to today."""

    time: Floats  # each day's start
    own: Floats
    others: Floats  # a row for each neighbour
    names: Sequence[str]  # of those rows

    @cached_property
    def _ratios(self) -> Floats:
        ratios: Floats = floored_log(self.own) - floored_log(self.others)
        # In clean air, a ratio is mostly the two sensors' noise and zeros.
        ratios[np.maximum(self.own, self.others) < CLEANEST] = np.nan
        return ratios

    @cached_property
    def _days(self) -> Ints:
        """The days on which two neighbours can be heard. One alone may itself have moved."""
        return np.flatnonzero((~np.isnan(self._ratios)).sum(axis=0) >= 2)

    @property
    def possible(self) -> bool:
        """Whether there are enough days, and recent enough ones, to find a shift."""
        enough = len(self._days) >= USUAL_DAYS + min(LEAST_STEPS)
        return enough and bool(self._days[-1] >= len(self.time) - RECENT_DAYS)

    def find(self) -> Shift | None:
        """Return the shift that the sensor is in now, if there is one."""
        if not self.possible:
            return None
        level = consensus(self._ratios[:, self._days], rounds=2)
        early = _median(level[: max(len(level) // 3, USUAL_DAYS)])
        for days, least in LEAST_STEPS.items():
            now = _median(level[-days:])
            # A sensor that is back at its early level has recovered.
            if abs(now - early) < least / 2:
                continue
            nearer_now = np.abs(level - early) - np.abs(level - now)
            length = 1 + int(nearer_now[USUAL_DAYS:][::-1].cumsum().argmax())
            before, after = level[:-length], level[-length:]
            step = _median(after) - _median(before)
            lasting = length >= days and length <= 4 * len(before) and abs(step) >= least
            if not (lasting and _stands_out(step, before, length)):
                continue
            if _holds(after - _median(before), step) and (shift := self._own_shift(length, step)):
                return shift
        return None

    def _own_shift(self, length: int, step: float) -> Shift | None:
        """The step of the last `length` days as a shift, unless neighbours took it too."""
        sides = self._days[:-length], self._days[-length:]
        before, after = (self._ratios[:, days] for days in sides)
        counts = [(~np.isnan(side)).sum(axis=1) for side in (before, after)]
        heard = (counts[0] >= USUAL_DAYS) & (2 * counts[1] >= min(length, max(LEAST_STEPS)))
        if heard.sum() < 2:
            return None
        usual = column_medians(before[heard].T)
        alike = (column_medians(after[heard].T) - usual) / step < 0.5
        # Smoke only raises. So the air does not explain a fall where the neighbours did not rise.
        was, now = (column_medians(floored_log(self.others[heard][:, days]).T) for days in sides)
        fell = step < 0 and _median(now - was) < -step / 2
        if alike.mean() > (SHARED_FAULT if fell else SHARED_AIR):
            return None
        names = np.array(self.names)[heard][~alike].tolist()
        since = float(self.time[sides[1][0]])
        return Shift(since, step, dict(zip(names, usual[~alike].tolist(), strict=True)))

    def against(self, usual: Mapping[str, float] | None = None) -> Floats:
        """Return each day's ratio to the neighbours, less the `usual` ones, or NaN.

        Without `usual`, each neighbour's is the middle one of these days.
        """
        level = np.full(len(self.time), np.nan)
        if not len(self._days):
            return level
        if usual is None:
            offsets = column_medians(self._ratios.T)
        else:
            offsets = np.array([usual.get(name, np.nan) for name in self.names])
        level[self._days] = column_medians(self._ratios[:, self._days] - offsets[:, None])
        return level

    def follow(self, shift: Shift) -> Shift | None:
        """Return a known shift as it is now, however old it is. None once it is over."""
        level = self.against(shift.usual)[self.time >= shift.since]
        if not len(level := level[~np.isnan(level)]):
            return shift
        if not _holds(level, shift.step):
            return None
        return Shift(shift.since, _median(level[-RECENT_DAYS:]), shift.usual)


def _median(values: Floats) -> float:
    """Several times as fast as NumPy's on so few values."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _stands_out(step: float, before: Floats, length: int) -> bool:
    """Whether a step of `length` days is beyond what the sensor's usual scatter would give."""
    scatter = 1.48 * _median(np.abs(before - _median(before)))  # as a standard deviation
    error = scatter * np.sqrt(min(CORRELATED_DAYS / length, 1) + CORRELATED_DAYS / len(before))
    return bool(abs(step) >= STANDARD_ERRORS * error)


def _holds(level: Floats, step: float) -> bool:
    """Whether the last days keep half of the step from the usual ratio, or enough to count.

    It takes as many days to show that a step has ended as that it began.
    """
    enough = (days for days, least in LEAST_STEPS.items() if abs(step) >= least)
    kept = _median(level[-min(enough, default=max(LEAST_STEPS)) :]) * np.sign(step)
    return bool(kept >= min(abs(step) / 2, *LEAST_STEPS.values()))
