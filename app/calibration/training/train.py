"""Fit a recipe on all the pairs, and score it on later hours."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from pydantic import JsonValue

from app.calibration.artifact.schema import Artifact
from app.calibration.pairing.monitors import with_monitors
from app.calibration.splits import from_time, horizons, require_enough, unseen_monitors
from app.calibration.training.fitting import fit
from app.calibration.training.intervals import with_doubts, with_intervals
from app.calibration.training.recipe import Recipe
from app.calibration.training.unit_warnings import unit_warnings
from app.calibration.training.units.changes import LEAST_STEP, levels
from app.calibration.training.units.fleet import Fleet
from app.calibration.training.units.gains import Gains, of_units
from app.calibration.training.validation import Progress, Validation, unwatched, validate
from app.core.errors import Invalid
from app.core.readings import Pairs

# For scores at unseen monitors. With two, the other alone would stand for a regional model.
MIN_MONITORS = 3


@dataclass(frozen=True, slots=True)
class Trained:
    artifact: Artifact
    details: dict[str, JsonValue]
    pairs: Pairs
    validation: Validation | None  # None for a preset without data
    recipe: Recipe
    warnings: tuple[str, ...] = ()  # sentences on what a user should know before relying on it
    fleet: Fleet = field(default_factory=lambda: Fleet(Gains()))
    unseen: Validation | None = None  # at monitors that the fits never saw, if there are enough


def train(
    recipe: Recipe, pairs: Pairs, test_from: float | None = None, progress: Progress = unwatched
) -> Trained:
    """Fit on all the pairs, and take scores and intervals from refits that hold later hours out.

    `test_from`, in epoch seconds, makes that one split at this time. Raises `Invalid` if the pairs
    are too few, or the method cannot be fitted on them.
    """
    if not len(pairs) and not recipe.method.learns:
        fitted = fit(recipe, pairs)
        return Trained(fitted.artifact, fitted.details, pairs, None, recipe)
    require_enough(pairs.time)
    if test_from is None:
        splits = horizons(pairs.time, recipe.horizon_days)
    else:
        splits = from_time(pairs.time, test_from)
    pairs = with_monitors(pairs)
    fitted = fit(recipe, pairs)
    progress(0.2)
    regional, unseen = len(set(pairs.monitor)) >= MIN_MONITORS, None
    share = 0.5 if regional else 0.8  # of the work, for later hours
    validation = validate(recipe, pairs, splits, lambda done: progress(0.2 + share * done))
    if regional:
        with suppress(Invalid):  # No monitor can be held out, or no fit made without it.
            splits = unseen_monitors(pairs)
            unseen = validate(recipe, pairs, splits, lambda done: progress(0.7 + 0.3 * done))
    fleet = fitted.fleet
    elsewhere = unseen and of_sound_units(unseen, fleet)
    artifact = with_intervals(fitted.artifact, of_sound_units(validation, fleet), elsewhere)
    artifact = with_doubts(artifact, pairs, fleet.gains.disagreeing)
    warnings = tuple(unit_warnings(fitted, pairs, validation))
    return Trained(artifact, fitted.details, pairs, validation, recipe, warnings, fleet, unseen)


def of_sound_units(validation: Validation, fleet: Fleet) -> Validation:
    """Leave out the units that disagree, and each unit's pairs after a change that its fold missed.

    Their errors count in the scores, but say nothing of how the model serves the other units.
    """
    held_out = validation.held_out
    known = np.concatenate([levels(fold.changes, fold.test.readings) for fold in validation.folds])
    missed = np.abs(np.log(levels(fleet.changes, held_out.readings) / known)) >= LEAST_STEP
    agreeing = ~of_units(held_out, fleet.gains.disagreeing)
    return validation.only(agreeing & ~missed if (agreeing & ~missed).any() else agreeing)
