"""Whether columns can be what they are named.

PM2.5 lies within PM10, a sensor is no copy of the reference, and neither is an air quality index.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from app.calibration.aqi import aqi, concentration
from app.calibration.pairing.answers import Answers, Scale
from app.calibration.pairing.averaging import look_up
from app.calibration.pairing.dropped_rows import SourceRows
from app.calibration.pairing.report import Side, UnitReport
from app.calibration.pairing.sensor_grouping import Unit
from app.calibration.pairing.warnings import sensor_phrase
from app.calibration.scores import correlation
from app.core.channels import LASERS, PRIMARY
from app.core.errors import Ambiguous, quoted
from app.core.fixes import SetOption
from app.core.readings import Floats, Pairs, Readings

_PM2_5 = {*PRIMARY, *LASERS}
# PM2.5 counts as above PM10 beyond this share, which rounding and averaging cannot explain.
SLACK = 0.05
# Fewer rows, or fewer different values, than this say nothing.
FEWEST = 5
# Two instruments never give the very same value in this share of their rows.
IDENTICAL = 0.95

_INDEX_HEADING = re.compile(r"(?<![a-z])(aqi|index)(?![a-z])", re.IGNORECASE)
# The index is 2 to 5.5 times the concentration up to 100 µg/m³, and a sensor reads up to about
# twice a monitor. So much higher than the sensor a reference must be for each sign to count.
HIGHER_IF_CROWDED, HIGHER_IF_BENT, HIGHER_ALONE = 1.2, 2.0, 3.0
# Under a median of this, a monitor beside a sensor that is blind in clean air looks the same.
LOWEST = 25
# The index of whole µg/m³ skips most numbers up to here. So many values avoid them by no chance.
SPARSE_UP_TO, SPARSE_VALUES = 150, 15
# A sensor must be this many times higher again.
SENSOR_GAIN = 2.0
# Above these the index rises at most half as fast as below, so its values crowd there.
BENDS, BESIDE_BEND = (50, 150), 6
# Sides that correlate less than this cannot show each other's scale.
FOLLOWS = 0.7


def with_sizes_in_order(unit: Unit, answers: Answers, *, ask: bool) -> Unit:
    """Return the unit, with PM10 swapped or dropped as answered if PM2.5 is mostly above it.

    Without an answer that raises `Ambiguous`, if `ask`.
    """
    channels = dict(unit.readings.channels)
    for fine in PRIMARY:
        coarse = fine.replace("pm2_5", "pm10")
        if fine not in channels or coarse not in channels:
            continue
        both = (channels[fine] > 0) & ~np.isnan(channels[coarse])
        above = np.count_nonzero(channels[fine][both] > (1 + SLACK) * channels[coarse][both])
        if above < FEWEST or 2 * above <= both.sum():
            continue
        if answers.pm10 == "swap":
            channels[fine], channels[coarse] = channels[coarse], channels[fine]
            channels = {name: x for name, x in channels.items() if name not in LASERS}
        elif answers.pm10 == "drop":
            del channels[coarse]
        elif ask and not answers.pm10:
            raise Ambiguous(
                f"{sensor_phrase(unit.name)} has more {fine} than {coarse} in {above:,} of"
                f" {both.sum():,} rows, but PM10 includes PM2.5. The two may be swapped"
                f"{' in its channel map' if unit.stored else ''}, or its PM10 may be unusable.",
                SetOption("pm10", ("drop", "keep") if unit.stored else ("swap", "drop", "keep")),
            )
    return replace(unit, readings=replace(unit.readings, channels=channels))


def require_two_instruments(unit: Unit, monitor: Unit) -> None:
    """Raise `Ambiguous` if the reference's rows are a copy of one of the unit's PM2.5 columns."""
    for name in unit.readings.channels.keys() & _PM2_5:
        sensor = look_up(unit.readings.time, unit.readings.channels[name], monitor.readings.time)
        _refuse_copy(sensor_phrase(unit.name), sensor, monitor.reference)


def require_two_columns(readings: Readings, reference: Floats) -> None:
    """Raise `Ambiguous` if a paired table's reference is a copy of one of its PM2.5 columns."""
    for name in readings.channels.keys() & _PM2_5:
        _refuse_copy(f"The table's {name}", readings.channels[name], reference)


def _refuse_copy(subject: str, sensor: Floats, reference: Floats) -> None:
    both = (reference > 0) & ~np.isnan(sensor)
    same = reference[both & (sensor == reference)]
    if len(same) >= IDENTICAL * both.sum() and len(np.unique(same)) >= FEWEST:
        raise Ambiguous(
            f"{subject} and the reference have the very same value in {len(same):,} of"
            f" {both.sum():,} rows, so one instrument's data seems to be given as both. A"
            " calibration needs the sensor's own, and the monitor's.",
            SetOption("roles", ("as_given",)),
        )


def as_concentrations(log: SourceRows, answers: Answers) -> SourceRows:
    """Convert the sides that were said to be an index."""

    def converted(values: Floats, scale: Scale | None) -> Floats:
        if scale in (None, "concentration"):
            return values
        return concentration(values, before_2024=scale == "us_aqi_2012")

    channels = {
        name: converted(values, answers.sensor_scale) if name in _PM2_5 else values
        for name, values in log.readings.channels.items()
    }
    reference = None if log.reference is None else converted(log.reference, answers.reference_scale)
    return replace(log, readings=replace(log.readings, channels=channels), reference=reference)


def check_scales(
    pairs: Pairs,
    primary: str,
    units: Sequence[UnitReport],
    sensors: Sequence[SourceRows],
    references: Sequence[SourceRows],
    answers: Answers,
) -> None:
    """Raise `Ambiguous` if a side seems to be an index, unless its scale is given."""
    paired = [unit for unit in units if unit.rows]
    witness = max(paired, key=lambda unit: (unit.correlation or 0) * unit.rows**0.5).sensor
    own = pairs[pairs.readings.sensor == witness]
    sensor, reference = own.readings.channels[primary], own.reference
    if not answers.reference_scale:
        for log in references:
            if _INDEX_HEADING.search(log.reference_heading):
                raise _index_refusal(
                    "reference", f"Its column is headed {quoted(log.reference_heading)}"
                )
        whole = all(
            _whole_numbers(log.reference) for log in references if log.reference is not None
        )
        if whole and (sign := _sign_of_an_index(reference, sensor, 1)):
            raise _index_refusal("reference", sign)
    whole = not answers.sensor_scale and all(
        _whole_numbers(x.readings.channel(primary)) for x in sensors
    )
    if whole and (sign := _sign_of_an_index(sensor, reference, SENSOR_GAIN)):
        raise _index_refusal("sensor", sign, convertible=not sensors[0].stored)


def _index_refusal(side: Side, evidence: str, *, convertible: bool = True) -> Ambiguous:
    return Ambiguous(
        f"The {side} seems to be an air quality index, not µg/m³. {evidence}. It is best to get the"
        " concentrations instead"
        + (", but the US index, as of 2024 or of 2012, can be converted." if convertible else "."),
        SetOption(f"{side}_scale", get_args(Scale) if convertible else ("concentration",)),
    )


def _whole_numbers(values: Floats) -> bool:
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _fitted_line(x: Floats, y: Floats) -> Floats:
    """By relative errors, so that a few hours of smoke do not decide."""
    weights = 1 / (np.abs(x) + np.median(np.abs(x)) + 1)
    return np.polyval(np.polyfit(x, y, 1, w=weights), x).astype(np.float64)


def _sign_of_an_index(values: Floats, other: Floats, gain: float) -> str | None:
    """What shows that means of whole numbers are the US index of the air that `other` measures."""
    low = np.unique(values[values <= SPARSE_UP_TO])
    if len(low) >= SPARSE_VALUES and np.isin(low, aqi(np.arange(SPARSE_UP_TO, dtype=float))).all():
        return (
            f"All its {len(low)} different values up to {SPARSE_UP_TO} are indices of whole µg/m³"
        )
    if values.min() < 0 or (correlation(values, other) or 0) < FOLLOWS:
        return None
    ours, theirs = np.median(values), np.median(other)
    higher = ours / max(theirs, 1) / gain
    level = f"Its values are whole numbers with a median of {ours:.0f} beside {theirs:.1f} µg/m³"
    if higher >= HIGHER_IF_CROWDED:
        for bend in BENDS:
            edges = bend + 0.5 + BESIDE_BEND * np.array([-1, 0, 1])
            below, above = np.histogram(values, edges)[0]
            if above > 1.5 * below and above - below >= 4 * np.sqrt(above + below):
                return f"{level}. {above} lie just above the index's bend at {bend}, {below} below"
    if ours < LOWEST:
        return None
    # An old sensor reads low in clean air only, but an index is higher at the peaks too.
    higher = min(higher, np.quantile(values, 0.9) / max(np.quantile(other, 0.9), 1) / gain)
    line, curve = _fitted_line(other, values), aqi(_fitted_line(other, concentration(values)))
    misfit = np.abs(curve - values).mean() / max(np.abs(line - values).mean(), 1)
    if higher >= HIGHER_IF_BENT and misfit <= 0.85:
        return f"{level}, and the index's curve fits them {1 - misfit:.0%} better than a line"
    # In clean air the index is a line too, and only its height gives it away.
    clean = ours <= BENDS[0] + BESIDE_BEND and misfit <= 1.05
    return level if clean and higher >= HIGHER_ALONE else None
