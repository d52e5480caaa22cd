"""A gain for each unit of a fleet, so that one model serves them all.

A gain is a factor on a unit's particle channels that brings it to the level of the median unit. A
`table` here has a row for each unit and a column for each time, as `side_by_side` makes it.
"""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from pydantic import JsonValue

from app.calibration.artifact.inputs import by_unit
from app.calibration.methods.contract import MIN_ROWS
from app.calibration.methods.shared.least_squares import solve
from app.calibration.scores import correlation
from app.core.readings import Floats, Mask, Pairs

# A unit disagrees if it misses the reference, or the middle unit, by this many times as much as
# the others do,
WORSE = 2.0
# and by more than this share of their value;
NEGLIGIBLE = 0.1
# or if its correlation with the reference is under this share of the best unit's, if that is clear.
WEAKER, CLEAR = 0.4, 0.6
# Noise flattens a unit's line. It keeps this share of its ratio, so that smoke reads as smoke.
FLATTEST = 0.5


@dataclass(frozen=True, slots=True)
class Gains:
    factors: dict[str, float] = field(default_factory=dict)
    offsets: dict[str, float] = field(default_factory=dict)  # µg/m³, of disagreeing units
    judged: tuple[str, ...] = ()  # with enough pairs for a verdict
    disagreeing: tuple[str, ...] = ()  # left out of the shared model's fit
    carried_over: tuple[str, ...] = ()  # absent from the data, with their earlier gain
    lost: tuple[str, ...] = ()  # with an earlier gain, and none now

    def describe(self) -> dict[str, JsonValue]:
        return {name: [*getattr(self, name)] for name in ("carried_over", "lost", "disagreeing")}


def measure_gains(pairs: Pairs, pm2_5: Floats) -> Gains:
    """Measure each named unit's gain, and find the units that disagree with the rest.

    The pairs are one monitor's. `pm2_5` is their primary channel, NaN where unusable. A lone
    unit's gain is 1.
    """
    units = sorted(set(pairs.readings.sensor))
    reference = pairs.reference[np.unique(pairs.time, return_index=True)[1]]
    table = side_by_side(pairs, pm2_5, units)
    enough = (~np.isnan(table)).sum(axis=1) >= MIN_ROWS
    table, units = table[enough], list(compress(units, enough))
    if len(units) < 2:
        return Gains({unit: 1.0 for unit in units if unit}, judged=tuple(units))
    agreement = np.array([following(unit, reference) for unit in table])
    uncorrelated = hardly_following(agreement, agreement.max())
    disagreeing = uncorrelated | _outlier_units(table, reference)
    disagreeing = disagreeing if not disagreeing.all() else uncorrelated
    if (~disagreeing).sum() > 2:
        apart = _outlier_units(table[~disagreeing], _consensus(table[~disagreeing], reference))
        disagreeing[~disagreeing] = apart & ~apart.all()
    levelled = _levelling_gains(table[~disagreeing], reference).tolist()
    factors, offsets = dict(zip(compress(units, ~disagreeing), levelled, strict=True)), {}
    # A disagreeing unit is mapped to the others' level through their lines with the reference.
    zero, slope = _line(reference, _consensus(table[~disagreeing], reference))
    for row in np.flatnonzero(disagreeing & ~uncorrelated):
        own_zero, own_slope = _line(reference, table[row])
        factors[units[row]], offsets[units[row]] = own_slope / slope, (own_zero - zero) / slope
    factors.pop("", None)
    offsets.pop("", None)
    return Gains(
        dict(sorted(factors.items())), offsets, tuple(units), tuple(compress(units, disagreeing))
    )


def of_units(pairs: Pairs, units: tuple[str, ...]) -> Mask:
    """Mark the pairs that come from these units."""
    return np.isin(pairs.readings.sensor, np.array(units, object))


def side_by_side(pairs: Pairs, values: Floats, units: list[str]) -> Floats:
    """The pairs' values, with a row for each of these units and a column for each time."""
    times, column = np.unique(pairs.time, return_inverse=True)
    row = by_unit(pairs.readings, {unit: row for row, unit in enumerate(units)}, -1).astype(int)
    table = np.full((len(units), len(times)), np.nan)
    table[row[row >= 0], column[row >= 0]] = values[row >= 0]
    return table


def hardly_following(agreement: Floats, sound: float) -> Mask:
    """Which results of `following` are far below a sound one, if that is clear. No gain helps."""
    return (agreement < WEAKER * sound) & (sound >= CLEAR)


def following(unit: Floats, reference: Floats) -> float:
    """The correlation of the values or of their ranks, whichever is higher."""
    # Spikes spoil the former, and noise near zero the latter.
    both = correlation(unit, reference), correlation(_ranks(unit), _ranks(reference))
    return max(r or 0.0 for r in both)


def _consensus(table: Floats, reference: Floats) -> Floats:
    """The middle unit's value, once all are at one level."""
    return column_medians(table * _levelling_gains(table, reference)[:, None])


def _outlier_units(table: Floats, target: Floats) -> Mask:
    """Which units miss the target by much more than the others did at the same times."""
    errors = np.abs(np.array([unit * trimmed_ratio(target, unit) for unit in table]) - target)
    usual = _lower_median(errors)

    def stands_out(error: Floats) -> bool:
        rows = ~np.isnan(error)
        allowed = max(WORSE * _capped_mean(usual[rows]), NEGLIGIBLE * _capped_mean(target[rows]))
        return _capped_mean(error[rows]) > allowed

    return np.array([stands_out(error) for error in errors])


def _capped_mean(values: Floats) -> float:
    return float(_cap_spikes(values).mean())


def _cap_spikes(values: Floats) -> Floats:
    """With the highest hundredth lowered, so that a spike or two decide nothing."""
    return np.minimum(values, np.quantile(values, 0.99))


def _ranks(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, np.sort(values).searchsorted(values))


def _levelling_gains(table: Floats, reference: Floats) -> Floats:
    """Gains that bring the units to one level, that of the middle one.

    Units that ran together are matched with each other, which is more exact than through the
    reference. The reference links those that did not.
    """
    gains = np.array([trimmed_ratio(reference, unit) for unit in table])
    for _ in range(10):
        middle = column_medians(table * gains[:, None])
        middle[(~np.isnan(table)).sum(axis=0) < 2] = np.nan
        together = (~np.isnan(table + middle)).sum(axis=1) >= MIN_ROWS
        gains[together] = [trimmed_ratio(middle, unit) for unit in table[together]]
    levelled: Floats = gains / np.median(gains)
    return levelled


def trimmed_ratio(target: Floats, unit: Floats) -> float:
    """The ratio of the two sums, without the tenth of rows with the highest and lowest ratios."""
    both = ~np.isnan(target + unit)
    target, unit = target[both], unit[both]
    angle = np.arctan2(target, unit)
    low, high = np.quantile(angle, [0.1, 0.9])
    usual = (angle >= low) & (angle <= high)
    above, below = target[usual].sum(), unit[usual].sum()
    return float(above / below) if min(above, below) > 0 else 1.0


def _line(reference: Floats, unit: Floats) -> tuple[float, float]:
    """The intercept and the slope of the unit's own straight line."""
    x, y = (_cap_spikes(values[~np.isnan(unit)]) for values in (unit, reference))
    slope = max(float(solve(x[:, None], y)[1]), FLATTEST * trimmed_ratio(reference, unit))
    return float(y.mean() - slope * x.mean()), slope


def column_medians(table: Floats) -> Floats:
    """Each column's median, without its NaNs. NaN where it has nothing else."""
    return (_lower_median(table) - _lower_median(-table)) / 2


def _lower_median(table: Floats) -> Floats:
    """Each column's lower median. Of two units it is one's value, which the other cannot spoil."""
    middle = np.maximum((~np.isnan(table)).sum(axis=0) - 1, 0) // 2
    median: Floats = np.sort(table, axis=0)[middle, np.arange(table.shape[1])]
    return median
