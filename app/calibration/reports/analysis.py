"""Which channels follow the reference, and whether units agree with each other.

This is the preliminary analysis of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1).
"""

from collections import Counter
from itertools import combinations

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.methods.shared.least_squares import solve
from app.calibration.methods.shared.terms import term_columns
from app.calibration.pairing.monitors import with_monitors
from app.calibration.reports.model_report import raw_values
from app.calibration.scores import Spread, correlation, rmse, spread_between_units
from app.calibration.training.fitting import sample_of
from app.calibration.training.units.gains import side_by_side
from app.core.readings import Floats, Pairs

# Badura et al.'s limit on the coefficient of variation
ACCEPTABLE_CV = 0.10
MAX_UNITS = 50
# Any two points lie on a line.
MIN_POINTS = 3


class ChannelFit(BaseModel, frozen=True):
    """reference = slope·input + intercept, fitted and scored on the same pairs."""

    input: str
    rows: int
    correlation: float = Field(description="Pearson's r with the reference.")
    slope: float
    intercept: float
    r2: float
    rmse: float = Field(description="µg/m³")


class UnitPair(BaseModel, frozen=True):
    sensors: tuple[str, str]
    correlation: float | None
    spread: Spread


class UnitAgreement(BaseModel, frozen=True):
    channel: str
    sensors: list[str] = Field(description=f"At most the {MAX_UNITS} with the most pairs.")
    pairs: list[UnitPair] = Field(description="Each two units that ran at the same time.")
    spread: Spread | None = Field(description="Of all the units; null if they never ran together.")
    acceptable: bool | None = Field(description=f"Whether their `cv` is under {ACCEPTABLE_CV}.")


class Analysis(BaseModel, frozen=True):
    channels: list[ChannelFit] = Field(description="Those that vary, the best fit first.")
    units: UnitAgreement | None = Field(description="Null for a single unit.")


def analyse(pairs: Pairs) -> Analysis:
    """Fit a line from each channel to the reference, and compare the units' PM2.5."""
    sample = sample_of(pairs, "UTC")
    columns = term_columns(sample).items()
    fits = [fit for term, x in columns if (fit := _channel_fit(term, x, sample.reference))]
    raw = raw_values(pairs.readings, sample.primary)
    return Analysis(
        channels=sorted(fits, key=lambda fit: -fit.r2),
        units=_agreement(sample.primary, raw, pairs),
    )


def _channel_fit(term: str, x: Floats, reference: Floats) -> ChannelFit | None:
    x, reference = x[~np.isnan(x)], reference[~np.isnan(x)]
    if len(x) < MIN_POINTS or (r := correlation(x, reference)) is None:
        return None
    intercept, slope = solve(x[:, None], reference)
    error = rmse(slope * x + intercept, reference)
    return ChannelFit(
        input=term,
        rows=len(x),
        correlation=r,
        slope=slope,
        intercept=intercept,
        r2=r**2,
        rmse=error,
    )


def _agreement(channel: str, raw: Floats, pairs: Pairs) -> UnitAgreement | None:
    # Only units that breathe the same air can be compared: those at the monitor with most pairs.
    monitor = with_monitors(pairs).monitor
    together = monitor == Counter[str](monitor).most_common(1)[0][0]
    pairs, raw = pairs[together], raw[together]
    sensors = sorted(unit for unit, _ in Counter[str](pairs.readings.sensor).most_common(MAX_UNITS))
    if len(sensors) < 2:
        return None
    table = side_by_side(pairs, raw, sensors)
    couples = [
        UnitPair(
            sensors=(sensors[a], sensors[b]),
            correlation=correlation(table[a], table[b]),
            spread=between,
        )
        for a, b in combinations(range(len(sensors)), 2)
        if (between := spread_between_units(table[[a, b]]))
    ]
    spread = spread_between_units(table)
    acceptable = None if spread is None or spread.cv is None else spread.cv < ACCEPTABLE_CV
    return UnitAgreement(
        channel=channel, sensors=sensors, pairs=couples, spread=spread, acceptable=acceptable
    )
