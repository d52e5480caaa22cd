"""The one evaluator. Every calibrated value, in training or in serving, comes from here."""

import numpy as np

from app.calibration.artifact import Artifact, Form
from app.calibration.channels import LASERS, LIVE_LASER, PRIMARY
from app.calibration.inputs import (
    lasers_disagree,
    on_one_laser,
    unit_gains,
    usable_inputs,
    with_gains,
    within,
)
from app.calibration.readings import Floats, Readings
from app.calibration.results import Flag, Results
from app.calibration.steps import Columns, output

# Rows at a time, so that the steps' columns stay in the processor's cache
BLOCK = 16_384
# µg/m³. A form that gives more has broken down, and the next one serves.
CEILING = 1_000_000.0


def evaluate(artifact: Artifact | None, readings: Readings) -> Results:
    if artifact is None:
        return Results.blank(len(readings), Flag.NO_MODEL)
    if len(readings) > BLOCK:
        starts = range(0, len(readings), BLOCK)
        return Results.join([evaluate(artifact, readings[at : at + BLOCK]) for at in starts])
    with np.errstate(all="ignore"):
        return _evaluate_block(artifact, readings)


def _evaluate_block(artifact: Artifact, readings: Readings) -> Results:
    limits = artifact.limits
    inputs = usable_inputs(readings, artifact.inputs, artifact.timezone, limits)
    flags = np.zeros(len(readings), np.int16)
    for name in inputs.keys() & PRIMARY:
        flags[inputs[name] >= limits.full_scale] = Flag.SATURATED.value
    if artifact.gains:
        gain = unit_gains(readings, artifact.gains)
        inputs = with_gains(inputs, gain)
        flags[np.isnan(gain)] |= Flag.UNIT_UNKNOWN.value
    if LIVE_LASER in readings.channels:
        flags[on_one_laser(readings)] |= Flag.FALLBACK.value

    results = _first_usable(artifact.forms, inputs, len(readings))
    results.flags[:] |= flags
    if LASERS[0] in readings.channels:
        results[lasers_disagree(readings, limits)] = Results.blank(1, Flag.LASERS_DISAGREE)
    return results


def _first_usable(forms: tuple[Form, ...], inputs: Columns, count: int) -> Results:
    if not forms:
        return Results.blank(count, Flag.MISSING_INPUT)
    form = forms[0]
    usable = ~np.isnan(sum(inputs[name] for name in form.inputs))
    results = _apply(form, inputs) if usable.any() else Results.blank(count, Flag.MISSING_INPUT)
    usable &= results.value <= CEILING
    if not usable.all():
        rest = np.flatnonzero(~usable)
        simpler = _first_usable(forms[1:], {name: x[rest] for name, x in inputs.items()}, len(rest))
        simpler.flags[~np.isnan(simpler.value)] |= Flag.FALLBACK.value
        results[rest] = simpler
    return results


def _apply(form: Form, inputs: Columns) -> Results:
    value = np.maximum(output(form.steps, inputs), 0.0)
    covered = np.ones(len(value), np.bool_)
    for name, bounds in form.ranges.items():
        covered &= within(inputs[name], bounds)
    if interval := form.interval:
        stretch = np.where(covered, 1.0, interval.extrapolated)
        below = (interval.below[0] + interval.below[1] * value) * stretch
        above = (interval.above[0] + interval.above[1] * value) * stretch
        low, high = _rounded(np.maximum(value - below, 0.0)), _rounded(value + above)
    else:
        low, high = np.full((2, len(value)), np.nan)
    return Results(_rounded(value), low, high, ~covered * np.int16(Flag.EXTRAPOLATED.value))


def _rounded(values: Floats) -> Floats:
    return np.rint(values * 100) / 100
