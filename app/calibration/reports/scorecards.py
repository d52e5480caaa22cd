"""The US EPA's and the EU's yardsticks for PM2.5 sensors. Both judge daily means."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.completeness import (
    ENOUGH,
    complete,
    day_completeness,
    interval_of,
    usual_spacing,
)
from app.calibration.scores import correlation, rmse, spread_between_units
from app.core.readings import Floats, Mask, Pairs, numbered
from app.core.time_zones import DAY, interval_edges

# The complete days that a unit needs: three quarters of the US EPA's 30-day field test
MIN_DAYS = 23
# µg/m³ and a share of it: Directive 2024/2881, for indicative measurement
EU_LEVEL, EU_LIMIT = 25.0, 0.35

ScorecardVerdict = Literal["met", "missed", "too little data"]


class Target(BaseModel, frozen=True):
    metric: Literal["slope", "intercept", "pearson_r2", "rmse", "nrmse", "sd", "cv"]
    sensor: str | None = Field(description="The unit, where there are several and it is per unit.")
    value: float | None
    target: str
    met: bool = Field(description="Either of rmse and nrmse meets both, as does sd or cv.")


class Scorecard(BaseModel, frozen=True):
    verdict: ScorecardVerdict = "too little data"
    days: int = Field(0, description=f"Complete days. A verdict needs {MIN_DAYS} from one unit.")
    unjudged: list[str] = Field([], description="Sensors with too few days for it to cover them.")


class EpaScorecard(Scorecard, frozen=True):
    """The targets of EPA/600/R-20/280."""

    targets: list[Target] = []


class EuUncertainty(Scorecard, frozen=True):
    """The relative expanded uncertainty. It is a screening figure, not a certification."""

    uncertainty: float | None = Field(None, description="A share of `level`, for the worst unit.")
    level: float = Field(EU_LEVEL, description="µg/m³")
    limit: float = EU_LIMIT


@dataclass(frozen=True, slots=True)
class UnitMeans:
    """A row for each unit and a column for each day, or hour; NaN where that is incomplete."""

    units: list[str]
    value: Floats
    reference: Floats
    start: Floats  # of each column, in epoch seconds
    one_monitor: bool = True  # only then do the units' differences show their precision

    def only(self, units: Collection[str]) -> "UnitMeans":
        rows = [row for row, unit in enumerate(self.units) if unit in units]
        names = [self.units[row] for row in rows]
        return replace(self, units=names, value=self.value[rows], reference=self.reference[rows])

    def with_at_least(self, periods: int) -> "UnitMeans":
        counts = zip(self.units, (~np.isnan(self.value)).sum(axis=1), strict=True)
        return self.only({unit for unit, count in counts if count >= periods})

    def judged(self) -> "UnitMeans":
        """The units that have enough days."""
        return self.with_at_least(MIN_DAYS)

    def days(self) -> int:
        return int((~np.isnan(self.value)).sum(axis=1).max(initial=0))

    def by_unit(self) -> list[tuple[Floats, Floats]]:
        rows = zip(self.value, self.reference, strict=True)
        return [(x[~np.isnan(x)], reference[~np.isnan(x)]) for x, reference in rows]


def daily_means(pairs: Pairs, values: Floats, timezone: str) -> UnitMeans:
    """Average `values` (µg/m³, one for each pair) and the reference over complete local days."""
    times = np.unique(pairs.time)
    edges = interval_edges(times[0], times[-1] + 1, DAY, timezone)
    at_one = np.unique(pairs.time[pairs.monitor == pairs.monitor[0]])  # zones' days start apart
    hours_per_pair = 24 if interval_of(usual_spacing(at_one)) == DAY else 1
    return _means(
        pairs, values, edges[:-1], lambda n: complete(day_completeness(n * hours_per_pair, edges))
    )


def hourly_means(pairs: Pairs, values: Floats) -> UnitMeans:
    """Lay out `values` (µg/m³, one for each hourly pair) and the reference by unit and hour."""
    return _means(pairs, values, np.unique(pairs.time), lambda count: count > 0)


def _means(
    pairs: Pairs, values: Floats, start: Floats, enough: Callable[[Floats], Mask]
) -> UnitMeans:
    units, unit = numbered(pairs.readings.sensor)
    known = ~np.isnan(values)
    cell = (unit[known], start.searchsorted(pairs.time[known], "right") - 1)
    count, value, reference = np.zeros((3, len(units), len(start)))
    for total, column in ((count, 1), (value, values[known]), (reference, pairs.reference[known])):
        np.add.at(total, cell, column)
    count[~enough(count)] = np.nan
    _, first, moment = np.unique(pairs.time, return_index=True, return_inverse=True)
    # Units beside one monitor have the same reference, but for odd hours that it revised.
    alike = np.isclose(pairs.reference, pairs.reference[first][moment])
    one_monitor = bool((~alike).sum() <= 0.05 * (len(pairs) - len(first)))
    return UnitMeans(units, value / count, reference / count, start, one_monitor)


def epa_scorecard(daily: UnitMeans) -> EpaScorecard:
    """Judge the units with `MIN_DAYS` complete days by the US EPA's targets."""
    judged = daily.judged()
    if not judged.units:
        return EpaScorecard(days=daily.days())
    targets = []
    for unit, (x, reference) in zip(judged.units, judged.by_unit(), strict=True):
        targets += line_targets(x, reference, unit if len(daily.units) > 1 else None)
    targets += group_targets(judged)
    verdict: ScorecardVerdict = "met" if all(target.met for target in targets) else "missed"
    return EpaScorecard(verdict=verdict, days=daily.days(), targets=targets)


def group_targets(means: UnitMeans) -> list[Target]:
    """Hold the error of all the units together, and their precision, against the targets.

    The US EPA takes both over the periods in which every unit has a value. Where that would leave
    out over a quarter of the values, as when units took turns, the error is over all of them.
    """
    known = ~np.isnan(means.value)
    shared = known & known.all(axis=0)
    scored = shared if shared.sum() >= ENOUGH * known.sum() else known
    targets = error_targets(means.value[scored], means.reference[scored])
    if means.one_monitor and (spread := spread_between_units(means.value)):
        targets += _either(("sd", "cv"), spread.sd, spread.cv, 5)
    return targets


def error_targets(x: Floats, reference: Floats) -> list[Target]:
    """Hold the RMSE of these values, and that over the reference's mean, against the targets."""
    error, mean = rmse(x, reference), reference.mean()
    return _either(("rmse", "nrmse"), error, error / mean if mean > 0 else None, 7)


def line_targets(x: Floats, reference: Floats, sensor: str | None = None) -> list[Target]:
    """Hold the least-squares line of one unit on the reference against the targets."""
    slope, intercept = np.polyfit(reference, x, 1) if np.ptp(reference) else (None, None)
    r = correlation(x, reference)
    rows = [
        ("slope", slope, "0.65 to 1.35", slope is not None and 0.65 <= slope <= 1.35),
        ("intercept", intercept, "−5 to 5 µg/m³", intercept is not None and abs(intercept) <= 5),
        ("pearson_r2", r and r**2, "≥ 0.70", r is not None and r**2 >= 0.7),
    ]
    return [
        Target(metric=metric, sensor=sensor, value=value, target=target, met=bool(met))
        for metric, value, target, met in rows
    ]


def _either(names: tuple[str, str], size: float, share: float | None, limit: int) -> list[Target]:
    met = bool(size <= limit or (share is not None and share <= 0.3))
    rows = zip(names, (size, share), (f"≤ {limit} µg/m³", "≤ 0.30"), strict=True)
    return [Target(metric=m, sensor=None, value=v, target=t, met=met) for m, v, t in rows]


def eu_uncertainty(daily: UnitMeans) -> EuUncertainty:
    """Judge the worst of the units with `MIN_DAYS` complete days by the EU's limit."""
    units = daily.judged().by_unit()
    if not units or not all(np.ptp(reference) for _, reference in units):
        return EuUncertainty(days=daily.days())
    worst = max(_expanded_uncertainty(x, reference) for x, reference in units)
    verdict: ScorecardVerdict = "met" if worst <= EU_LIMIT else "missed"
    return EuUncertainty(verdict=verdict, days=daily.days(), uncertainty=worst)


def _expanded_uncertainty(x: Floats, reference: Floats) -> float:
    """The reference's own uncertainty is unknown, so all the scatter counts against the sensor."""
    (of_reference, both), (_, of_x) = np.cov(reference, x)
    slope = np.tan(np.arctan2(2 * both, of_reference - of_x) / 2)  # orthogonal regression
    intercept = x.mean() - slope * reference.mean()
    scatter = np.sum((x - intercept - slope * reference) ** 2) / (len(x) - 2)
    return float(2 * np.sqrt(scatter + (intercept + (slope - 1) * EU_LEVEL) ** 2) / EU_LEVEL)
