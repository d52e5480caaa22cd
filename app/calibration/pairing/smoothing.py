"""A reference that is a NowCast or a 24-hour mean: seeing that, and smoothing a sensor alike.

A fit of hourly sensor means to a smoothed reference has too flat a slope, and reads peaks low.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

import numpy as np

from app.calibration.aqi import NOWCAST_HOURS, nowcast_weights
from app.calibration.completeness import complete
from app.calibration.pairing.answers import ReferenceMean
from app.calibration.pairing.averaging import InstrumentMeans, Sides, hourly_sides, look_up
from app.calibration.pairing.clock_offset import (
    STANDARD_ERRORS,
    clearly_better,
    rank_correlations,
)
from app.calibration.pairing.report import Reason
from app.core.errors import Ambiguous, Invalid, quoted
from app.core.fixes import SetOption
from app.core.readings import Floats
from app.core.time_zones import HOUR

NAMES: dict[ReferenceMean, str] = {"nowcast": "a NowCast", "24h": "a running 24-hour mean"}
_WINDOWS: dict[ReferenceMean, int] = {"nowcast": NOWCAST_HOURS, "24h": 24}
_HEADINGS: dict[ReferenceMean, str] = {
    "nowcast": r"now[ _-]?cast",
    "24h": r"(?<![\d.])24[ _-]?(h|hrs?|hours?)(?![a-z])|(rolling|running|moving)[ _-]?(mean|av)",
}
# Fewer hour-to-hour changes than this say nothing.
MIN_HOURS = 24
# A smoothed sensor that follows the reference's changes less than this is no witness.
FOLLOWS = 0.5
# The share of its last change that a reference carries over. That is 0.5 or more in a NowCast and
# 1 in a running mean, and 0 in hourly means. A monitor's noise lowers all three.
CARRIED = 0.15
# Smoothing also quietens a noisy sensor, which gains it less than this in r. A smoothed
# reference's successive changes correlate by more than `PERSISTS`.
PLAIN_GAIN, PERSISTS = 0.2, 0.4


def smooth_alike(
    sides: Sides, headings: Iterable[str], stated: ReferenceMean | None, *, ask: bool
) -> tuple[ReferenceMean, list[str]]:
    """Smooth the sensors in place as the reference is. Return how that is, and any warnings.

    Unless it is `stated`, a reference that seems smoothed raises `Ambiguous` if `ask`, and is taken
    for what it seems if not. Raises `Invalid` if daily values rule out what is stated.
    """
    found, evidence = _find_smoothing(sides, headings) or (None, "")
    seems = f"The reference seems to be {NAMES[found]}. {evidence}" if found else ""
    if found and ask and not stated:
        others = [mean for mean in get_args(ReferenceMean) if mean != found]
        raise Ambiguous(
            f"{seems} Taken for hourly means, it would make the model read peaks low. It is best to"
            " get the hourly values instead, but the sensor can be smoothed alike.",
            SetOption("reference_mean", (found, *others)),
        )
    mean = stated or found or "hour"
    warnings = [f"{seems} It is paired as `{mean}`."] if found and found != mean else []
    daily = all(monitor.seconds > HOUR for _, monitor in sides.values())
    if mean == "hour" or (daily and mean == "24h"):
        return "hour", warnings
    if stated and not hourly_sides(sides):
        raise Invalid(f"Pairing with {NAMES[mean]} needs hourly or finer values on both sides.")
    for sensor, _ in hourly_sides(sides).values():
        _smooth(sensor, mean)
    return mean, [
        *warnings,
        f"The sensor is smoothed as {NAMES[mean]}, like the reference. Scores are those of such"
        " means, and single hours stray further.",
    ]


def _smooth(means: InstrumentMeans, mean: ReferenceMean) -> None:
    """Smooth a sensor's hourly means in place. Every channel gets the weights of its PM2.5."""
    weights = _weights(means, mean)
    usable = ~np.isnan(means.values)
    for name, values in means.channels.items():
        means.channels[name] = _weighted(means.time, np.where(usable, values, np.nan), weights)
    means.leave_out(np.isnan(means.values), Reason.INCOMPLETE)


def _windows(time: Floats, values: Floats, hours: int) -> Floats:
    return look_up(time, values, time[:, None] - HOUR * np.arange(hours)[::-1])


def _weights(means: InstrumentMeans, mean: ReferenceMean) -> Floats:
    windows = _windows(means.time, means.values, _WINDOWS[mean])
    return nowcast_weights(windows) if mean == "nowcast" else np.ones_like(windows)


def _weighted(time: Floats, values: Floats, weights: Floats) -> Floats:
    """NaN unless the hour itself is there, and the hours that are carry most of the weight."""
    windows = _windows(time, values, weights.shape[1])
    known = (weights * ~np.isnan(windows)).sum(axis=1)
    known[np.isnan(values) | ~complete(known / weights.sum(axis=1))] = np.nan
    smoothed: Floats = (np.nansum(weights * windows, axis=1) / known).round(6)
    return smoothed


def _find_smoothing(sides: Sides, headings: Iterable[str]) -> tuple[ReferenceMean, str] | None:
    """What an hourly reference seems to be a mean of, and the evidence in a sentence."""
    if any(monitor.seconds == HOUR for _, monitor in sides.values()):
        for heading in headings:
            for mean, pattern in _HEADINGS.items():
                if re.search(pattern, heading, re.IGNORECASE):
                    return mean, f"Its column is headed {quoted(heading)}."
    # One unit speaks for all: that which says most about the reference's changes.
    tried = [_Changes.of(*side, mean) for side in hourly_sides(sides).values() for mean in NAMES]
    best = max(tried, key=lambda changes: changes.r * changes.hours**0.5, default=None)
    if best and best.r >= FOLLOWS and (evidence := best.evidence()):
        return best.mean, evidence
    return None


@dataclass(frozen=True, slots=True)
class _Changes:
    """Hour-to-hour changes at the sensor's hours, and how the smoothed sensor's follow."""

    mean: ReferenceMean
    time: Floats
    sensor: Floats
    reference: Floats
    r: float
    hours: int

    @classmethod
    def of(
        cls, sensor: InstrumentMeans, monitor: InstrumentMeans, mean: ReferenceMean
    ) -> "_Changes":
        time = sensor.time
        smoothed = _weighted(time, sensor.values, _weights(sensor, mean))
        plain, smoothed = (x - look_up(time, x, time - HOUR) for x in (sensor.values, smoothed))
        reference = monitor.at(time) - monitor.at(time - HOUR)
        r, hours = rank_correlations(reference, smoothed)
        return cls(mean, time, plain, reference, r[0, 1] if hours >= MIN_HOURS else 0, hours)

    def _ago(self, changes: Floats, hours: int) -> Floats:
        return look_up(self.time, changes, self.time - hours * HOUR)

    def evidence(self) -> str | None:
        # At any small shift, so that a slipped clock is not taken for smoothing
        plain = max(
            rank_correlations(self.reference, self._ago(self.sensor, hours))[0][0, 1]
            for hours in range(-2, 4)
        )
        around = (self._ago(self.reference, hours) for hours in (0, 1, -1))
        r, hours = rank_correlations(self.sensor, *around)
        far_better = self.r - plain >= PLAIN_GAIN and clearly_better(self.r, plain, self.hours)
        if self.r < plain or not (_carries_over(r, hours) or (far_better and r[1, 2] >= PERSISTS)):
            return None
        return (
            f"Its hour-to-hour changes follow the sensor's at r = {self.r:.2f} once the sensor is"
            f" smoothed alike, and at r = {plain:.2f} without."
        )


def _carries_over(r: Floats, hours: int) -> bool:
    """Whether part of the reference's last change must be taken off to give the sensor's change.

    `r` correlates the sensor's change with the reference's in the same, the last and the next hour.
    The sensor's is regressed on those three, so that its own noise biases nothing.
    """
    if hours < MIN_HOURS:
        return False
    inverse = np.linalg.pinv(r[1:, 1:])
    now, last, _ = slopes = inverse @ r[0, 1:]
    error = np.sqrt(max(1 - slopes @ r[0, 1:], 0) * abs(inverse[1, 1]) / (hours - 4))
    return bool(now > 0 and -last >= max(CARRIED * now, STANDARD_ERRORS * error))
