"""What a new model takes from the active one, so that no unit loses its calibration while absent.

The two models' gains are on different *scales*: a gain of 1 may stand for another sensitivity in
each. A unit that both know links the scales. Without one, the reference does.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.inputs import by_unit, with_gains, with_offsets
from app.calibration.artifact.schema import Artifact
from app.calibration.methods.contract import MIN_ROWS
from app.calibration.training.units.changes import UnitChange, level_at
from app.calibration.training.units.gains import Gains, trimmed_ratio
from app.core.channels import PARTICLES, WEATHER
from app.core.readings import Floats, Pairs, Readings

# Working units of one kind differ by less than this factor, so no link goes beyond it.
WIDEST = 10.0
# An absent unit keeps its values for air at these multiples of what it has seen.
PROBED_LEVELS = (0.5, 1.0, 2.0)
# Values within this share of each other, or this close in their own unit, differ by rounding.
CLOSE_SHARE, CLOSE = 0.02, 0.1
# Agencies correct a few hours all the time. More than this share of the pairs is another dataset.
REVISED_SHARE = 0.02


@dataclass(frozen=True, slots=True, eq=False)
class Predecessor:
    """The active model, the pairs that it was fitted on here, and the changes that it knows of."""

    artifact: Artifact
    pairs: Pairs | None = None
    changes: tuple[UnitChange, ...] = ()

    @property
    def gains(self) -> dict[str, float]:
        """The gain of each named unit that it knows. Without gains, all have 1."""
        units = self.artifact.known_units or (self.pairs.readings.sensor if self.pairs else ())
        return self.artifact.gains or dict.fromkeys(sorted(set(units) - {""}), 1.0)

    def unspoiled_units(self, pairs: Pairs) -> set[str]:
        """The units whose values owe nothing to its own pairs, if these `pairs` correct those.

        They were absent, and were matched to their earlier values, which gave them an offset.
        """
        if not (self.artifact.offsets and self.pairs and revised(self.pairs, pairs)):
            return set()
        return self.artifact.offsets.keys() - set(self.pairs.readings.sensor)


def link_by_units(
    found: Gains, changes: Sequence[UnitChange], previous: Predecessor
) -> float | None:
    """The factor from the new gains' scale to the predecessor's, by the sound units in both.

    Each unit is taken as it was when the predecessor's pairs began, since that model may have
    missed a later change. Returns None if there is no such unit.
    """
    known, active = previous.gains, previous.artifact
    doubtful = {*found.disagreeing, *active.doubts, *active.offsets}
    if not previous.pairs:  # An imported model may have been made before a change, or after it.
        doubtful |= {change.sensor for change in changes}
    began = previous.pairs.time[0] if previous.pairs else np.inf

    def then(gain: float, steps: Sequence[UnitChange], unit: str) -> float:
        return float(gain * level_at(steps, unit, np.inf) / level_at(steps, unit, began))

    links = [
        then(known[unit], previous.changes, unit) / then(found.factors[unit], changes, unit)
        for unit in (found.factors.keys() & known.keys()) - doubtful
    ]
    return float(np.median(links)) if links else None


def link_by_reference(active: Artifact, levelled: Pairs) -> float | None:
    """The factor on these readings' particles with which `active` would agree with the reference.

    Returns None if it has no value for them, or if no credible factor brings it there.
    """
    link = 1.0
    for _ in range(20):
        values = _values(active, levelled.readings, link)
        if (~np.isnan(values)).sum() < MIN_ROWS:
            return None
        link *= trimmed_ratio(levelled.reference, values)
        if not 1 / WIDEST < link < WIDEST:
            return None
    return link


def rescaled(gains: Gains, link: float) -> Gains:
    """Put the gains and offsets on another scale."""
    factors = {unit: factor * link for unit, factor in gains.factors.items()}
    offsets = {unit: offset * link for unit, offset in gains.offsets.items()}
    return replace(gains, factors=factors, offsets=offsets)


def with_absent(
    found: Gains, previous: Predecessor, units: Set[str], gain: float, offset: float = 0.0
) -> Gains:
    """Add these `units` of the predecessor, which the new pairs lack.

    `gain` and `offset` (µg/m³) take particles from the predecessor's scale to the new one.
    """
    known, absent = previous.gains, sorted(units)
    factors = {unit: known[unit] * gain for unit in absent}
    offsets = {unit: previous.artifact.offsets.get(unit, 0) * gain + offset for unit in absent}
    return replace(
        found,
        factors=factors | found.factors,
        offsets={unit: x for unit, x in offsets.items() if x} | found.offsets,
        carried_over=tuple(sorted({*found.carried_over, *absent})),
    )


def matching_line(
    previous: Predecessor, new: Artifact, levelled: Pairs
) -> tuple[float, float] | None:
    """The gain and offset with which `new` gives the predecessor's values for a gain of 1.

    A gain alone would hand the new batch's zero on to the absent units. `levelled` are pairs on the
    scale of `new`. Returns None unless both models have values that rise with these readings.
    """
    active = previous.artifact
    link = link_by_reference(active, levelled) or 1.0
    usual = _as_absent_units_read(previous, _adjusted(levelled.readings, link))
    probe = Readings.join([_adjusted(usual, level) for level in PROBED_LEVELS])
    wanted = _values(active, probe)
    gain, offset = 1 / link, 0.0
    for _ in range(6):  # Gauss-Newton, on errors relative to the value
        given = _values(new, probe, gain, offset)
        by_gain = (_values(new, probe, 1.1 * gain, offset) - given) / np.log(1.1)
        by_offset = _values(new, probe, gain, offset + 1) - given
        table = np.column_stack([by_gain, by_offset, wanted - given])
        known = ~np.isnan(table).any(axis=1)
        if known.sum() < MIN_ROWS or by_gain[known].sum() <= 0:
            return None
        table = table[known] / (wanted[known] + wanted[known].mean() + 1)[:, None]
        growth, shift = np.linalg.lstsq(table[:, :2], table[:, 2])[0]
        gain = np.clip(gain * np.exp(np.clip(growth, -1, 1)), 1 / WIDEST, WIDEST)
        offset += np.clip(shift, -10, 10)
    return float(gain), float(offset)


def _as_absent_units_read(previous: Predecessor, readings: Readings) -> Readings:
    """The readings' times and weather, with the particles of any pairs of the predecessor."""
    if not previous.pairs:
        return readings
    rows = np.linspace(0, len(previous.pairs) - 1, len(readings)).astype(np.int64)
    own, active = previous.pairs.readings[rows], previous.artifact
    channels = with_gains(own.channels, by_unit(own, active.gains))
    channels = with_offsets(channels, by_unit(own, active.offsets, 0.0))
    particles = {name: x for name, x in channels.items() if name in PARTICLES}
    weather = {name: x for name, x in readings.channels.items() if name in WEATHER}
    return Readings.unnamed(readings.time, particles | weather)


def _adjusted(readings: Readings, gain: float, offset: float = 0.0) -> Readings:
    channels = with_offsets(with_gains(readings.channels, np.array(gain)), np.array(offset))
    return Readings.unnamed(readings.time, channels)


def _values(artifact: Artifact, readings: Readings, gain: float = 1, offset: float = 0) -> Floats:
    """The model's values for a unit with this gain and offset."""
    return evaluate(artifact, _adjusted(readings, gain, offset)).value


def revised(old: Pairs, new: Pairs) -> bool:
    """Whether `new` lacks or alters the `old` pairs within its period, past `REVISED_SHARE`."""
    old = old[(old.time >= new.time[0]) & (old.time <= new.time[-1])]
    rows = {key: row for row, key in enumerate(zip(new.time, new.readings.sensor, strict=True))}
    row = np.array([rows.get(key, -1) for key in zip(old.time, old.readings.sensor, strict=True)])
    if not len(row):
        return False
    new, names = new[row], {*old.readings.channels, *new.readings.channels}
    was, now = ([x.reference, *map(x.readings.channel, names)] for x in (old, new))
    same = np.isclose(was, now, rtol=CLOSE_SHARE, atol=CLOSE, equal_nan=True).all(axis=0)
    return bool(np.mean(~same | (row < 0)) > REVISED_SHARE)
