"""Each known unit's gain in a regional model, measured against the finished model."""

from dataclasses import replace

import numpy as np

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.inputs import with_gains
from app.calibration.artifact.schema import Artifact
from app.calibration.methods.contract import MIN_ROWS
from app.calibration.training.units.carry_over import WIDEST
from app.calibration.training.units.changes import UnitChange, level_at
from app.calibration.training.units.gains import Gains, trimmed_ratio
from app.calibration.training.units.site_gains import USUAL
from app.core.readings import Floats, Pairs, Readings, numbered
from app.core.time_zones import DAY

# The model is made for the sensors as they are now, so a gain is measured on a unit's last season,
RECENT_DAYS = 90
# or on its last pairs if that has fewer than the first number, and on no more than the second.
FEWEST, MOST = 60, 600
# The pairs are cut into this many periods, to see how steady the gain is.
PERIODS = 4


def own_gains(
    model: Artifact, found: Gains, changes: tuple[UnitChange, ...], pairs: Pairs
) -> Gains:
    """Return `found` with the gain at which each sound unit agrees with its own monitor.

    `model` has no gains yet.
    """
    names, unit = numbered(pairs.readings.sensor)
    factors = dict(found.factors)
    for number, name in enumerate(names):
        if name in factors and name not in found.disagreeing:
            steps = [change.since.timestamp() for change in changes if change.sensor == name]
            own = _recent(pairs[np.flatnonzero(unit == number)], max(steps, default=-np.inf))
            as_now = level_at(changes, name, np.inf) / level_at(changes, name, own.time)
            factors[name] = _gain(model, own, as_now, factors[name])
    return replace(found, factors=factors)


def _recent(pairs: Pairs, changed: float) -> Pairs:
    start = max(pairs.time[-1] - RECENT_DAYS * DAY, changed)
    count = max(int((pairs.time >= start).sum()), FEWEST)
    recent = pairs[-count:]
    return recent[np.linspace(0, len(recent) - 1, min(len(recent), MOST)).astype(np.int64)]


def _gain(model: Artifact, pairs: Pairs, as_now: Floats, start: float) -> float:
    gain = start
    for _ in range(8):
        channels = with_gains(pairs.readings.channels, gain * as_now)
        values = evaluate(model, Readings.unnamed(pairs.time, channels)).value
        known = np.flatnonzero(~np.isnan(values))
        if len(known) < MIN_ROWS:
            return start
        step = trimmed_ratio(pairs.reference, values)
        gain = float(np.clip(gain * step, start / WIDEST, start * WIDEST))
        if abs(step - 1) < 0.002:
            break
    periods = np.array_split(known, PERIODS)
    swing = np.log([trimmed_ratio(pairs.reference[rows], values[rows]) for rows in periods]).var()
    # A gain that swings by as much as sites usually differ is half made of passing air.
    passing = swing / (swing + (np.log(USUAL) / 2) ** 2)
    return float(gain / np.clip(gain, 1 / USUAL, USUAL) ** passing)
