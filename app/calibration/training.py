"""Score a recipe on later hours, then fit it on everything."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from app.calibration.artifact import Artifact
from app.calibration.fitting import fit
from app.calibration.intervals import with_intervals
from app.calibration.readings import Pairs
from app.calibration.recipe import Recipe
from app.calibration.splits import from_time, later_hours
from app.calibration.validation import Progress, Validation, unwatched, validate
from app.errors import Invalid

# A day of hourly pairs
MIN_TIMES = 24


@dataclass(frozen=True, slots=True)
class Trained:
    artifact: Artifact
    details: dict[str, JsonValue]
    pairs: Pairs
    validation: Validation | None  # None for a preset without data
    recipe: Recipe


def train(
    recipe: Recipe, pairs: Pairs, test_from: float | None = None, progress: Progress = unwatched
) -> Trained:
    if not len(pairs) and not recipe.method.learns:
        fitted = fit(recipe, pairs)
        return Trained(fitted.artifact, fitted.details, pairs, None, recipe)
    if (times := len(np.unique(pairs.time))) < MIN_TIMES:
        raise Invalid(f"Too few pairs: training needs {MIN_TIMES} hours or more, and has {times}.")
    splits = later_hours(pairs.time) if test_from is None else from_time(pairs.time, test_from)
    share = len(splits) / (len(splits) + 1)
    validation = validate(recipe, pairs, splits, lambda done: progress(done * share))
    fitted = fit(recipe, pairs)
    artifact = with_intervals(fitted.artifact, validation)
    return Trained(artifact, fitted.details, pairs, validation, recipe)
