"""A gain for each unit of a fleet, so that one model serves them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from pydantic import JsonValue

from app.calibration.methods.contract import MIN_ROWS
from app.calibration.readings import Floats, Mask, Pairs
from app.calibration.scores import correlation

# A unit disagrees if it misses the reference by this many times as much as the others do,
WORSE = 2.0
# and by more than this share of the reference;
NEGLIGIBLE = 0.1
# or if its correlation with the reference is under this share of the best unit's, if that is clear.
WEAKER, CLEAR = 0.4, 0.6


@dataclass(frozen=True, slots=True)
class Gains:
    factors: dict[str, float] = field(default_factory=dict)
    carried_over: tuple[str, ...] = ()  # absent from the data, with their earlier gain
    lost: tuple[str, ...] = ()  # with an earlier gain, and none now
    disagreeing: tuple[str, ...] = ()  # left out of the shared model's fit

    def told(self) -> dict[str, JsonValue]:
        return {
            "carried_over": [*self.carried_over],
            "lost": [*self.lost],
            "disagreeing": [*self.disagreeing],
        }


def fleet_gains(pairs: Pairs, pm2_5: Floats, earlier: Mapping[str, float]) -> Gains:
    """`pm2_5` is the pairs' primary channel, NaN where unusable. A lone unit needs no gain."""
    units = sorted(set(pairs.readings.sensor))
    if len(units) < 2 and not earlier:
        return Gains()
    table, reference = _side_by_side(pairs, pm2_5, units)
    judged = (~np.isnan(table)).sum(axis=1) >= MIN_ROWS
    table, units = table[judged], list(compress(units, judged))
    if not units:
        return Gains(lost=tuple(sorted(earlier)))
    blind = _blind(table, reference)
    odd = blind | _noisy(table, reference)
    odd = odd if not odd.all() else blind
    gains = np.ones(len(units))
    gains[~odd] = _levelled(table[~odd], reference)
    level = _middle(table[~odd] * gains[~odd, None])
    gains[odd] = [_ratio(reference, unit) / _ratio(reference, level) for unit in table[odd]]
    disagreeing = tuple(compress(units, odd))
    measured = dict(compress(zip(units, gains.tolist(), strict=True), ~blind))
    measured.pop("", None)

    linking = (measured.keys() & earlier.keys()) - set(disagreeing)
    links = [earlier[unit] / measured[unit] for unit in linking]
    if not links:
        factors = measured if len(units) > 1 else {}
        return Gains(factors, (), tuple(sorted(earlier)), disagreeing)
    # On the earlier version's scale, the absent units' gains hold as they are.
    link = float(np.median(links))
    carried = {unit: earlier[unit] for unit in sorted(earlier) if unit not in units}
    factors = carried | {unit: gain * link for unit, gain in measured.items()}
    return Gains(factors, tuple(carried), tuple(sorted(earlier.keys() - factors)), disagreeing)


def of_units(pairs: Pairs, units: tuple[str, ...]) -> Mask:
    return np.isin(pairs.readings.sensor, np.array(units, object))


def _side_by_side(pairs: Pairs, pm2_5: Floats, units: list[str]) -> tuple[Floats, Floats]:
    """A row for each unit and a column for each time, and the reference at those times."""
    times, column = np.unique(pairs.time, return_inverse=True)
    place = {unit: row for row, unit in enumerate(units)}
    table, reference = np.full((len(units), len(times)), np.nan), np.empty(len(times))
    table[[place[unit] for unit in pairs.readings.sensor], column] = pm2_5
    reference[column] = pairs.reference
    return table, reference


def _blind(table: Floats, reference: Floats) -> Mask:
    """Which units hardly follow the reference, in a fleet that does. No gain mends those."""
    agreement = np.array([correlation(_ranks(unit), _ranks(reference)) or 0.0 for unit in table])
    best = agreement.max()
    blind: Mask = (agreement < WEAKER * best) & (best >= CLEAR)
    return blind


def _noisy(table: Floats, reference: Floats) -> Mask:
    """Which units miss the reference by much more than the others did at the same times."""
    errors = np.abs(np.array([unit * _ratio(reference, unit) for unit in table]) - reference)
    usual = _lower_median(errors)

    def stands_out(error: Floats) -> bool:
        rows = ~np.isnan(error)
        allowed = max(WORSE * _bulk(usual[rows]), NEGLIGIBLE * _bulk(reference[rows]))
        return _bulk(error[rows]) > allowed

    return np.array([stands_out(error) for error in errors])


def _bulk(values: Floats) -> float:
    """The mean, with the highest hundredth held down, so that a spike or two decide nothing."""
    return float(np.minimum(values, np.quantile(values, 0.99)).mean())


def _ranks(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, np.sort(values).searchsorted(values))


def _levelled(table: Floats, reference: Floats) -> Floats:
    """Gains that bring the units to one level, that of the middle one.

    Units that ran together are matched with each other, which is more exact than through the
    reference. The reference links those that did not.
    """
    gains = np.array([_ratio(reference, unit) for unit in table])
    for _ in range(10):
        middle = _middle(table * gains[:, None])
        middle[(~np.isnan(table)).sum(axis=0) < 2] = np.nan
        together = (~np.isnan(table + middle)).sum(axis=1) >= MIN_ROWS
        gains[together] = [_ratio(middle, unit) for unit in table[together]]
    levelled: Floats = gains / np.median(gains)
    return levelled


def _ratio(target: Floats, unit: Floats) -> float:
    """The ratio of their sums, without the tenth of the rows at each end of their own ratios."""
    both = ~np.isnan(target + unit)
    target, unit = target[both], unit[both]
    angle = np.arctan2(target, unit)
    low, high = np.quantile(angle, [0.1, 0.9])
    usual = (angle >= low) & (angle <= high)
    above, below = target[usual].sum(), unit[usual].sum()
    return float(above / below) if min(above, below) > 0 else 1.0


def _middle(table: Floats) -> Floats:
    return (_lower_median(table) - _lower_median(-table)) / 2


def _lower_median(table: Floats) -> Floats:
    """Of each column's values. Of two units it is one's own value, which the other cannot spoil."""
    middle = np.maximum((~np.isnan(table)).sum(axis=0) - 1, 0) // 2
    median: Floats = np.sort(table, axis=0)[middle, np.arange(table.shape[1])]
    return median
