"""A dataset's performance report, after the base testing of EPA/600/R-20/280.

The metrics are those of USEPA/sensortoolkit. docs/reports.md says where they differ from its code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.schema import Artifact
from app.calibration.methods.preset import published_for
from app.calibration.pairing.report import DatasetReport
from app.calibration.reports.analysis import MIN_POINTS
from app.calibration.reports.figures import MAX_POINTS
from app.calibration.reports.model_report import held_out_values_for, raw_values
from app.calibration.reports.scorecards import (
    MIN_DAYS,
    ScorecardVerdict,
    Target,
    UnitMeans,
    daily_means,
    epa_scorecard,
    error_targets,
    group_targets,
    hourly_means,
    line_targets,
)
from app.calibration.reports.weather import Influence, influences
from app.calibration.training.fitting import fit
from app.calibration.training.recipe import Recipe
from app.core.readings import Floats, Pairs
from app.core.time_zones import DAY, local_time, moment

# The protocol asks for this many units, and for a day whose reference is above this, in µg/m³.
UNITS_ASKED, HIGH_DAY = 3, 25.0


class UnitPoints(BaseModel, frozen=True):
    """A unit's means as columns, evenly thinned, for charts."""

    time: list[datetime]
    value: list[float]
    reference: list[float]


class UnitPerformance(BaseModel, frozen=True):
    sensor: str
    periods: int = Field(description="The hours or days that it is scored on.")
    targets: list[Target] = Field(description="Its slope, intercept, R² and error.")
    points: UnitPoints


class Performance(BaseModel, frozen=True):
    """The metrics of hourly or of daily means."""

    units: list[UnitPerformance] = Field(description=f"Those with {MIN_POINTS} periods or more.")
    together: list[Target] = Field(description="The error and precision of the units as a group.")


class Evaluation(BaseModel, frozen=True):
    """How one kind of value performs."""

    kind: Literal["raw", "published", "version"]
    name: str = Field(description="The channel, the correction's name or the version's number.")
    verdict: ScorecardVerdict = Field(description="On daily means, which the targets are set for.")
    days: int = Field(description=f"Complete days. A verdict needs {MIN_DAYS} from one unit.")
    unjudged: list[str] = Field(description="Sensors with too few days for it to cover them.")
    hourly: Performance | None = Field(description="Null for a dataset of daily means.")
    daily: Performance
    weather: list[Influence]


class Condition(BaseModel, frozen=True):
    """The range of the reference in µg/m³, of temperature in °C or of humidity in %."""

    quantity: Literal["reference", "temperature", "humidity"]
    mean: float
    hourly: tuple[float, float] | None
    daily: tuple[float, float] | None


class PerformanceReport(BaseModel, frozen=True):
    conditions: list[Condition]
    high_days: int = Field(description=f"Those with the reference above {HIGH_DAY:g} µg/m³.")
    notes: list[str] = Field(description="Where the test departs from the protocol.")
    evaluations: list[Evaluation]


@dataclass(frozen=True, slots=True)
class ModelToTest:
    version: int
    artifact: Artifact
    fitted_times: Floats | None  # of all the pairs that it was fitted on; None if that is unknown
    held_out_values: bytes | None  # as in its `Report`

    def unseen_values(self, pairs: Pairs, timezone: str) -> Floats:
        """Return its value for each pair in µg/m³, from a fit that did not see it, or else NaN."""
        values = evaluate(self.artifact, pairs.readings).value
        if self.fitted_times is None or not len(self.fitted_times):
            return values
        days, fitted = (local_time(x, timezone) // DAY for x in (pairs.time, self.fitted_times))
        packed = self.held_out_values
        kept = held_out_values_for(pairs, packed) if packed else np.nan
        return np.where(np.isin(days, fitted), kept, values)


def report(
    pairs: Pairs, dataset: DatasetReport, timezone: str, model: ModelToTest | None = None
) -> PerformanceReport:
    """Test the raw sensor and each published correction that has its input, and the model."""
    hourly, channel = dataset.interval == "hour", dataset.primary_channel
    tested = {("raw", channel): raw_values(pairs.readings, channel)}
    for name in published_for(pairs.readings.channels):
        preset = fit(Recipe.of("preset", {"name": name}, timezone), pairs[:0]).artifact
        tested["published", name] = evaluate(preset, pairs.readings).value
    if model:
        tested["version", str(model.version)] = model.unseen_values(pairs, timezone)
    evaluations = [_evaluation(*key, pairs, x, timezone, hourly) for key, x in tested.items()]
    days = daily_means(pairs, pairs.reference, timezone)
    high_days = int((days.reference > HIGH_DAY).any(axis=0).sum())
    return PerformanceReport(
        conditions=_conditions(pairs, timezone, hourly),
        high_days=high_days,
        notes=_notes(dataset, days, high_days)
        + (_model_notes(model, evaluations[-1]) if model else []),
        evaluations=evaluations,
    )


def _evaluation(
    kind: str, name: str, pairs: Pairs, values: Floats, timezone: str, hourly: bool
) -> Evaluation:
    daily = daily_means(pairs, values, timezone)
    card, judged = epa_scorecard(daily), daily.judged().units
    group = judged or daily.units
    return Evaluation(
        kind=kind,
        name=name,
        verdict=card.verdict,
        days=card.days,
        unjudged=[unit for unit in daily.units if unit and unit not in judged],
        hourly=_performance(hourly_means(pairs, values), group) if hourly else None,
        daily=_performance(daily, group),
        weather=influences(pairs, values),
    )


def _performance(means: UnitMeans, group: Sequence[str]) -> Performance:
    means, units = means.with_at_least(MIN_POINTS), []
    for row, (x, reference) in enumerate(means.by_unit()):
        shown = slice(None, None, len(x) * len(means.units) // (2 * MAX_POINTS) + 1)
        points = UnitPoints(
            time=list(map(moment, means.start[~np.isnan(means.value[row])][shown])),
            value=x[shown].round(2).tolist(),
            reference=reference[shown].round(2).tolist(),
        )
        targets = line_targets(x, reference) + error_targets(x, reference)
        units.append(
            UnitPerformance(sensor=means.units[row], periods=len(x), targets=targets, points=points)
        )
    together = means.only(group)
    return Performance(units=units, together=group_targets(together) if together.units else [])


def _conditions(pairs: Pairs, timezone: str, hourly: bool) -> list[Condition]:
    def extent(values: Floats) -> tuple[float, float] | None:
        return None if np.isnan(values).all() else (np.nanmin(values), np.nanmax(values))

    weather = {name: raw_values(pairs.readings, name) for name in ("temperature", "humidity")}
    return [
        Condition(
            quantity=name,
            mean=np.nanmean(values),
            hourly=extent(values) if hourly else None,
            daily=extent(daily_means(pairs, values, timezone).value),
        )
        for name, values in ({"reference": pairs.reference} | weather).items()
        if extent(values)
    ]


def _notes(dataset: DatasetReport, days: UnitMeans, high_days: int) -> list[str]:
    notes = {
        f"The protocol asks for {UNITS_ASKED} units, and this test has {len(days.units)}.": (
            len(days.units) < UNITS_ASKED
        ),
        f"The protocol asks for a day above {HIGH_DAY:g} µg/m³, and this test has none. In so"
        " narrow a range, slope and R² say little of polluted air.": not high_days,
        "The units stood at different monitors, so their precision is not known.": (
            not days.one_monitor
        ),
        "The reference is a NowCast or a running mean, and the sensors' values were smoothed alike."
        " That makes the hourly figures look better than they are.": (
            dataset.reference_mean != "hour"
        ),
    }
    return [note for note, holds in notes.items() if holds]


def _model_notes(model: ModelToTest, found: Evaluation) -> list[str]:
    name = f"Version {model.version}"
    if model.fitted_times is None:
        return [f"{name} was imported, so it is not known whether its fit saw these days."]
    if found.days < MIN_DAYS and len(model.fitted_times):
        return [
            f"{name} has values that its fit did not see on {found.days} complete days, and a"
            f" verdict needs {MIN_DAYS}. Test it on a dataset of later days."
        ]
    return []
