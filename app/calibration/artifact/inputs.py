"""From raw readings to a model's inputs, by rules that look at one row at a time."""

from collections.abc import Iterable, Mapping, Set
from itertools import repeat

import numpy as np

from app.calibration.artifact.schema import Limits, Range
from app.core.channels import LASERS, LIVE_LASER, MASSES, PARTICLES, UNMIXED
from app.core.readings import Floats, Mask, Readings
from app.core.time_zones import CALENDAR, calendar, local_time


def within(values: Floats, bounds: Range) -> Mask:
    return (values >= bounds[0]) & (values <= bounds[1])


def on_one_laser(readings: Readings) -> Mask:
    """Mark the readings taken while one of the sensor's two lasers was switched off."""
    code = readings.channel(LIVE_LASER)
    alone: Mask = within(code, (1, 2)) | (code == 1 + UNMIXED) | (code == 2 + UNMIXED)
    return alone


def lasers_disagree(readings: Readings, limits: Limits) -> Mask:
    """Where both lasers are on, and too far apart for their mean to be trusted."""
    a, b = map(readings.channel, LASERS)
    gap = np.abs(a - b)
    apart: Mask = (gap > limits.laser_gap) & (gap > limits.laser_share * (a + b) / 2)
    return apart & ~on_one_laser(readings) if LIVE_LASER in readings.channels else apart


def without_dead_laser(readings: Readings) -> Readings:
    """Take a switched-off laser's share out of particle channels that hold the lasers' mean."""
    if LIVE_LASER not in readings.channels:
        return readings
    a, b = map(readings.channel, LASERS)
    code = readings.channels[LIVE_LASER]
    live, dead = np.where(code == 1, (a, b), (b, a))
    mixed, mean = within(code, (1, 2)) & ~np.isnan(dead), (a + b) / 2
    share = np.divide(live, mean, out=live * 0 + 1, where=mean > 0)

    def mended(values: Floats) -> Floats:
        # The lasers' ratio says nothing of other channels once the dead one drowns the live one.
        scaled = np.where(dead <= 2 * live, values * share, np.nan)
        return np.where(mixed, np.where(np.isclose(values, mean, atol=0.01), live, scaled), values)

    channels = {
        name: mended(values) if name in PARTICLES else values
        for name, values in readings.channels.items()
    }
    return Readings(readings.time, readings.sensor, channels)


def usable_inputs(
    readings: Readings, names: Iterable[str], timezone: str, limits: Limits
) -> dict[str, Floats]:
    """The named inputs, with NaN wherever one is absent or implausible."""
    readings = without_dead_laser(readings)
    inputs, local = {}, None
    for name in names:
        if name in CALENDAR:
            local = local_time(readings.time, timezone) if local is None else local
            inputs[name] = calendar(local, name)
        else:
            values = readings.channel(name)
            plausible = within(values, limits.plausible[name])
            whole = np.count_nonzero(plausible) == len(values)
            inputs[name] = values if whole else np.where(plausible, values, np.nan)
    return inputs


def by_unit(readings: Readings, factors: Mapping[str, float], default: float = np.nan) -> Floats:
    """Look up each row's sensor in `factors`, giving `default` for a sensor that is not there."""
    if len(readings.names()) == 1:
        return np.full(len(readings), factors.get(readings.sensor[0], default))
    found = map(factors.get, readings.sensor, repeat(default))
    return np.fromiter(found, np.float64, len(readings))


def unknown_units(readings: Readings, known: Set[str]) -> Mask:
    """Mark the readings of sensors that are not among the `known`."""
    if len(readings.names()) == 1:
        return np.full(len(readings), readings.sensor[0] not in known)
    return ~np.fromiter(map(known.__contains__, readings.sensor), np.bool_, len(readings))


def with_offsets(inputs: dict[str, Floats], offset: Floats) -> dict[str, Floats]:
    """Add each row's offset, in µg/m³, to the mass channels, stopping at zero."""
    return inputs | {name: np.maximum(inputs[name] + offset, 0) for name in inputs.keys() & MASSES}


def with_gains(inputs: Mapping[str, Floats], gain: Floats) -> dict[str, Floats]:
    """Multiply the particle channels by each row's gain. A gain of NaN changes nothing."""
    factor = np.where(np.isnan(gain), 1.0, gain)
    return {name: x * factor if name in PARTICLES else x for name, x in inputs.items()}
