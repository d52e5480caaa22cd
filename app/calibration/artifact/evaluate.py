"""The one evaluator. Every calibrated value, in training or in serving, comes from here.

Most calls bring a few rows, where the time goes by the number of NumPy calls, so work that no row
needs is skipped.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from operator import attrgetter

import numpy as np

from app.calibration.artifact.inputs import (
    lasers_disagree,
    on_one_laser,
    usable_inputs,
    with_gains,
    with_offsets,
)
from app.calibration.artifact.schema import Artifact, Form
from app.calibration.artifact.stack import FormNumbers, Stack, Stackable
from app.calibration.artifact.steps import Columns, Number
from app.core.channels import LASERS, LIVE_LASER, PRIMARY
from app.core.readings import Floats, Ints, Mask, Readings
from app.core.results import Flag, Flags, Results

# Rows at a time, so that the steps' columns stay in the processor's cache
BLOCK = 25_000
# µg/m³. A form that gives more, or less than minus this, has broken down, and the next one serves.
CEILING = 1_000_000.0
# The column, kept beside the inputs, with each row's factor from `Artifact.doubts`
DOUBT = "doubt"
# An artifact with this many rows is faster by itself than in a stack.
_ENOUGH_ALONE = 200

_FALLBACK, _EXTRAPOLATED, _SATURATED, _UNIT_UNKNOWN = np.array(
    [Flag.FALLBACK, Flag.EXTRAPOLATED, Flag.SATURATED, Flag.UNIT_UNKNOWN], np.int16
)
_WIDENING = _FALLBACK, _EXTRAPOLATED, _UNIT_UNKNOWN  # as in `FormNumbers.factors`


def evaluate(artifact: Artifact | None, readings: Readings) -> Results:
    """Calibrate the readings: a value and its 90% interval in µg/m³, and flags, for each row.

    A row's result does not depend on the other rows. Bad readings raise nothing: a row without a
    trustworthy value gets NaN and a flag that says why, as every row does if `artifact` is None.
    """
    if artifact is None:
        return Results.blank(len(readings), Flag.NO_MODEL)
    if len(readings) > BLOCK:
        starts = range(0, len(readings), BLOCK)
        return Results.join([evaluate(artifact, readings[at : at + BLOCK]) for at in starts])
    with np.errstate(all="ignore"):
        return _evaluate_block(Stack(artifact), readings)


def evaluate_each(served: Mapping[Stackable, list[int]], readings: Readings) -> Results:
    """As `evaluate`, with each artifact serving the rows listed for it. The rest have no model."""
    if [*map(len, served.values())] == [len(readings)]:
        return evaluate(next(iter(served)).artifact, readings)
    alike = defaultdict(list)
    for one, own in served.items():
        alike[one.shape if len(own) < _ENOUGH_ALONE else one].append(one)
    results = Results.blank(len(readings), Flag.NO_MODEL)
    for members in alike.values():
        artifact, lists = members[0].artifact, [served[one] for one in members]
        rows = np.array([*chain(*lists)])
        if len(members) == 1:
            results[rows] = evaluate(artifact, readings[rows])
            continue
        which = np.arange(len(members)).repeat([*map(len, lists)])
        with np.errstate(all="ignore"):
            results[rows] = _evaluate_block(Stack(artifact, members, which), readings[rows])
    return results


def _evaluate_block(stack: Stack, readings: Readings) -> Results:
    artifact, limits = stack.artifact, stack.artifact.limits
    inputs = usable_inputs(readings, artifact.inputs, artifact.timezone, limits)
    flags = np.zeros(len(readings), np.int16)
    for name in inputs.keys() & PRIMARY:
        _set_flag(flags, inputs[name] >= limits.full_scale, _SATURATED)
    gain = stack.by_unit(readings, attrgetter("gains"), np.nan) if artifact.gains else None
    if gain is not None:
        inputs = with_gains(inputs, gain)
    if (known := artifact.known_units) is not None:
        # Names are slow to look up, and as a rule the gains have just told which are known.
        if gain is not None and not stack.members and known == artifact.gains.keys():
            _set_flag(flags, np.isnan(gain), _UNIT_UNKNOWN)
        else:
            _set_flag(flags, stack.unknown_units(readings), _UNIT_UNKNOWN)
    if artifact.offsets:
        inputs = with_offsets(inputs, stack.by_unit(readings, attrgetter("offsets"), 0.0))
    if artifact.doubts:
        inputs[DOUBT] = stack.by_unit(readings, attrgetter("doubts"), 1.0)
    if LIVE_LASER in readings.channels:
        _set_flag(flags, on_one_laser(readings), _FALLBACK)

    results = _first_usable(stack, 0, inputs, flags)
    if LASERS[0] in readings.channels:
        apart = lasers_disagree(readings, limits)
        if np.count_nonzero(apart):
            results[apart] = Results.blank(1, Flag.LASERS_DISAGREE)
    return results


def _first_usable(stack: Stack, start: int, inputs: Columns, flags: Flags) -> Results:
    """Runs the first form from `start` on that any row can use, and leaves the rest to the next."""
    count, forms = len(flags), stack.artifact.forms
    lacking = {name: np.isnan(values) for name, values in inputs.items()}
    gaps = {name: gap for name, rows in lacking.items() if (gap := np.count_nonzero(rows))}
    absent = {name for name, gap in gaps.items() if gap == count}
    usable = (at for at in range(start, len(forms)) if absent.isdisjoint(forms[at].inputs))
    if (place := next(usable, None)) is None:
        return Results.blank(count, Flag.MISSING_INPUT)

    def pass_on(rows: Ints, start: int) -> None:
        theirs = {name: values[rows] for name, values in inputs.items()}
        results[rows] = _first_usable(stack[rows], start, theirs, flags[rows])

    if parts := stack.parts(place):
        results = Results.blank(count, Flag.MISSING_INPUT)
        for rows in parts:
            pass_on(rows, place)
        return results
    form, numbers = forms[place], stack.numbers(place)
    value = stack.value(place, numbers, inputs)
    served = np.abs(value) <= CEILING
    for name in gaps.keys() & form.inputs:
        served &= ~lacking[name]
    results = _results(form, numbers, inputs, value, flags | _FALLBACK if place else flags.copy())
    if np.count_nonzero(served) < count:
        pass_on(np.flatnonzero(~served), place + 1)
    return results


def _results(
    form: Form, numbers: FormNumbers, inputs: Columns, value: Floats, flags: Flags
) -> Results:
    bounds = numbers.ranges
    ranges = [*zip(map(inputs.__getitem__, form.ranges), bounds[::2], bounds[1::2], strict=True)]
    beyond = np.zeros(len(value), np.bool_)
    for values, least, most in ranges:
        beyond |= (values < least) | (values > most)
    _set_flag(flags, beyond, _EXTRAPOLATED)

    # The value, the low and the high, in one array to be floored and rounded together
    fields = np.empty((3, len(value)))
    value = np.maximum(value, 0.0, out=fields[0])
    if reach := numbers.reach:
        below, above = reach[0] + reach[1] * value, reach[2] + reach[3] * value
        present = np.bitwise_or.reduce(flags)
        if present or DOUBT in inputs:
            stretch: Number = 1.0
            for flag, factor in zip(_WIDENING, numbers.factors, strict=True):
                if present & flag:
                    stretch = stretch * np.where(flags & flag, factor, 1.0)
            stretch = stretch * inputs.get(DOUBT, 1.0)
            below *= stretch
            above *= stretch
        if (spreads := numbers.spreads) and present & _UNIT_UNKNOWN:
            other_unit = value * (flags & _UNIT_UNKNOWN != 0)
            below = _in_quadrature(below, other_unit, spreads[0])
            above = _in_quadrature(above, other_unit, spreads[1])
        if spreads and present & _EXTRAPOLATED:
            rows = np.flatnonzero(beyond)
            far_out = value[rows] * _distance(ranges, rows)
            below[rows] = _in_quadrature(below[rows], far_out, _at(spreads[2], rows))
            above[rows] = _in_quadrature(above[rows], far_out, _at(spreads[3], rows))
        np.maximum(value - below, 0.0, out=fields[1])
        np.add(value, above, out=fields[2])
        rounded = fields
    else:
        fields[1:], rounded = np.nan, value
    rounded *= 100
    np.rint(rounded, out=rounded)
    rounded /= 100
    rounded += 0.0  # turns −0.0 into 0.0
    return Results(fields[0], fields[1], fields[2], flags)


def _at(number: Number, rows: Ints) -> Number:
    return number[rows] if isinstance(number, np.ndarray) else number


def _in_quadrature(reach: Floats, amount: Floats, share: Number) -> Floats:
    # np.hypot is slower, and maths libraries differ in its last bit.
    total: Floats = np.sqrt(np.square(reach) + np.square(amount * share))
    return total


def _distance(ranges: list[tuple[Floats, Number, Number]], rows: Ints) -> Floats:
    """How far these rows lie outside the inputs' ranges: 0 at the edge, and nearly 1 far away.

    For a range from zero, it is the share of the reading that lies above the range.
    """
    table, least, most = (
        np.array([_at(number, rows) for number in part]).reshape(len(ranges), -1)
        for part in zip(*ranges, strict=True)
    )
    outside = np.maximum(np.maximum(least - table, table - most), 0.0)
    distance: Floats = np.fmax.reduce(outside / (outside + np.abs(most - least)), initial=0.0)
    return distance


def _set_flag(flags: Flags, rows: Mask, flag: np.int16) -> None:
    if np.count_nonzero(rows):
        flags |= rows * flag
