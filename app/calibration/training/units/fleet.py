"""Each unit's gain in a new model: measured, mended where it changed, and linked to the last."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from app.calibration.artifact.inputs import by_unit, usable_inputs, with_gains
from app.calibration.artifact.schema import Artifact, Limits
from app.calibration.methods.contract import MIN_ROWS, Sample
from app.calibration.splits import MIN_TIMES
from app.calibration.training.recipe import Recipe
from app.calibration.training.units import carry_over
from app.calibration.training.units.carry_over import Predecessor
from app.calibration.training.units.changes import (
    GREATEST_STEP,
    Testimony,
    UnitChange,
    daily_means,
    level_at,
    levels,
    testimonies,
)
from app.calibration.training.units.gains import Gains, measure_gains, of_units
from app.calibration.training.units.own_gains import own_gains
from app.calibration.training.units.site_gains import regional_gains
from app.core.readings import Pairs, Readings
from app.core.time_zones import CALENDAR, DAY

# So many evenly chosen pairs are enough to link two models through the reference.
LINK_ROWS = 1000
# Witnesses at other sites breathe other air. A change that they show must last so many days.
DISTANT_DAYS = 14


@dataclass(frozen=True, slots=True)
class Fleet:
    """What a fit knows of its units."""

    gains: Gains  # for the units as they read now
    changes: tuple[UnitChange, ...] = ()
    # Whether other units show that those at the monitor still speak for the whole fleet
    vouched: bool = False
    # The absent units that no other unit links to the new gains, so that they have none yet
    unlinked: frozenset[str] = frozenset()

    def levelled(self, pairs: Pairs, sample: Sample) -> Sample:
        """The sample of the units that agree, each row with its unit's gain of that time."""
        first = {
            unit: gain * float(level_at(self.changes, unit, np.inf))
            for unit, gain in self.gains.factors.items()
        }
        level = levels(self.changes, pairs.readings)
        columns = with_gains(sample.columns, by_unit(pairs.readings, first) / level)
        agreeing = ~of_units(pairs, self.gains.disagreeing)
        # Scaled back from so far off, a unit's readings would be mostly noise.
        sound = agreeing & (np.abs(np.log(level)) <= GREATEST_STEP)
        return replace(sample, columns=columns)[sound if sound.sum() >= MIN_TIMES else agreeing]


def survey(recipe: Recipe, pairs: Pairs, sample: Sample) -> Fleet:
    """Work out the gains with which the recipe is to be fitted on these pairs and their sample."""
    if not (recipe.method.learns and len(pairs)):
        return Fleet(_equal_gains(pairs))
    changes, vouched = _changes(recipe, pairs, sample)
    if regional := _is_regional(recipe, sample):
        latest = pairs.time[-1] - DISTANT_DAYS * DAY
        changes = tuple(change for change in changes if change.since.timestamp() <= latest)
    if recipe.method.unit_gains:
        pm2_5 = sample.columns[sample.primary] / levels(changes, pairs.readings)
        gains = regional_gains(pairs, pm2_5, sample) if regional else measure_gains(pairs, pm2_5)
    else:
        gains = _equal_gains(pairs)
    now = {unit: x / float(level_at(changes, unit, np.inf)) for unit, x in gains.factors.items()}
    fleet = Fleet(replace(gains, factors=now), changes, vouched)
    return fleet if regional else _linked(fleet, recipe, pairs, sample)


def settled(fleet: Fleet, model: Artifact, recipe: Recipe, pairs: Pairs, sample: Sample) -> Fleet:
    """With several monitors, measure the units' final gains against the fitted `model`."""
    if not _is_regional(recipe, sample):
        return fleet
    fleet = replace(fleet, gains=own_gains(model, fleet.gains, fleet.changes, pairs))
    return _linked(fleet, recipe, pairs, sample)


def _is_regional(recipe: Recipe, sample: Sample) -> bool:
    return recipe.method.unit_gains and len(sample.sites()) > 1


def with_units(
    artifact: Artifact, fleet: Fleet, recipe: Recipe, levelled: Sample
) -> tuple[Artifact, Fleet]:
    """Give a model that was fitted on the `levelled` sample its units, and complete the fleet.

    Absent units that no other unit links are matched to the values that they had.
    """
    gains, previous, doubts = fleet.gains, recipe.previous, {}
    if previous:
        if fleet.unlinked:
            line = carry_over.matching_line(previous, artifact, _thinned(levelled))
            if line:
                gains = carry_over.with_absent(gains, previous, fleet.unlinked, *line)
        if recipe.method.learns:  # A unit stays in doubt until it is judged anew.
            doubts = {u: x for u, x in previous.artifact.doubts.items() if u not in gains.judged}
    alike = all(gain == 1 for gain in gains.factors.values()) and not gains.offsets
    # A reading that names no sensor is taken for one of the units, unless their gains differ.
    unnamed = alike or ("" in gains.judged and "" not in gains.disagreeing)
    units = frozenset([*gains.factors, *[""] * unnamed])
    if alike and not (recipe.method.unit_gains and len(gains.judged) > 1):
        gains = replace(gains, factors={})
    if previous:
        had = {unit for unit, gain in previous.gains.items() if gain != 1 or unit not in units}
        gains = replace(gains, lost=tuple(sorted(had - gains.factors.keys())))
    known = {"units": units, "gains": gains.factors, "offsets": gains.offsets, "doubts": doubts}
    if len(levelled):  # A preset without data is for any sensor.
        artifact = artifact.model_copy(update=known)
    return artifact, replace(fleet, gains=gains)


def _thinned(sample: Sample) -> Pairs:
    """At most `LINK_ROWS` of the sample's rows, as pairs that name no unit."""
    rows = sample[:: -(-len(sample) // LINK_ROWS)]
    channels = {name: values for name, values in rows.columns.items() if name not in CALENDAR}
    return Pairs(Readings.unnamed(rows.time, channels), rows.reference)


def _equal_gains(pairs: Pairs) -> Gains:
    counts = Counter[str](pairs.readings.sensor)
    judged = tuple(sorted(unit for unit, count in counts.items() if count >= MIN_ROWS))
    return Gains({unit: 1.0 for unit in judged if unit}, judged=judged)


def _linked(fleet: Fleet, recipe: Recipe, pairs: Pairs, sample: Sample) -> Fleet:
    """Keep the predecessor's scale where the method has gains, as units unknown to both need it.

    Several monitors show better than any predecessor what an unknown unit needs.
    """
    if not ((previous := recipe.previous) and previous.gains):
        return fleet
    gains, keep_scale = fleet.gains, recipe.method.unit_gains and not _is_regional(recipe, sample)
    link = carry_over.link_by_units(gains, fleet.changes, previous)
    # The predecessor's scale owes as little to a faulty upload as these units' values do.
    unspoiled, scale = previous.unspoiled_units(pairs), 1.0
    if keep_scale and link and not unspoiled:
        scale = link
    elif keep_scale and (unspoiled or _of_another_period(pairs, previous)):
        levelled = _thinned(fleet.levelled(pairs, sample))
        scale = carry_over.link_by_reference(previous.artifact, levelled) or 1
    gains, absent = carry_over.rescaled(gains, scale), previous.gains.keys() - gains.judged
    if link:
        gains = carry_over.with_absent(gains, previous, absent - unspoiled, scale / link)
    return replace(fleet, gains=gains, unlinked=frozenset(absent - {*gains.carried_over}))


def _of_another_period(pairs: Pairs, previous: Predecessor) -> bool:
    """Whether the pairs lie mostly outside the predecessor's, and so are no correction of them."""
    old = previous.pairs
    return not (old and old.time[0] <= np.median(pairs.time) <= old.time[-1])


def _changes(recipe: Recipe, pairs: Pairs, sample: Sample) -> tuple[tuple[UnitChange, ...], bool]:
    """The units' changes, oldest first, and whether witnesses vouch for a unit at the monitor.

    A change that the predecessor knows stands, unless the witnesses cover its time.
    """
    previous, heard = recipe.previous, _testimonies(recipe, pairs, sample)
    changes = [
        change
        for change in (previous.changes if previous else ())
        if not any(x.unit == change.sensor and x.covers(change.since.timestamp()) for x in heard)
    ]
    changes += [change for testimony in heard for change in testimony.without(changes).changes()]
    vouched = False
    if previous and previous.pairs:
        then, now = previous.pairs.time[-1], pairs.time[-1]
        vouched = any(testimony.vouches(changes, then, now) for testimony in heard)
    return tuple(sorted(changes, key=lambda change: change.since)), vouched


def _testimonies(recipe: Recipe, pairs: Pairs, sample: Sample) -> list[Testimony]:
    """On the units in the pairs, reaching back into the predecessor's earlier pairs."""
    units, primary, stored = set(pairs.readings.sensor), sample.primary, recipe.witnesses
    # A method without gains takes an upload's units as they are.
    if stored is None and (len(units) < 2 or not recipe.method.unit_gains):
        return []
    if recipe.previous and (earlier := recipe.previous.pairs):
        earlier = earlier[earlier.time < pairs.time[0]]
        readings = Readings.join([earlier.readings, pairs.readings])
        pairs = Pairs(readings, np.r_[earlier.reference, pairs.reference])
    pm2_5 = usable_inputs(pairs.readings, [primary], recipe.timezone, Limits())[primary]
    collocated = daily_means(pairs.readings, pm2_5=pm2_5, reference=pairs.reference)
    heard, distant = testimonies(collocated, stored), len(sample.sites()) > 1
    return [replace(testimony, distant=distant) for testimony in heard if testimony.unit in units]
