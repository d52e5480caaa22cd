"""Several recipes on one split: on all units (a comparison), or fitted on one (a transfer)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, JsonValue

from app.calibration.artifact.evaluate import evaluate
from app.calibration.methods.preset import published_for
from app.calibration.pairing.monitors import with_monitors
from app.calibration.scores import Scores, score
from app.calibration.splits import (
    Split,
    at_random,
    from_time,
    horizons,
    require_enough,
    unseen_monitors,
)
from app.calibration.training.recipe import Recipe
from app.calibration.training.validation import Progress, Validation, unwatched, validate
from app.core.channels import primary_channel
from app.core.errors import Invalid
from app.core.readings import Pairs

SplitKind = Literal["later_hours", "test_from", "random", "monitors"]

NOTES: dict[SplitKind, str] = {
    "later_hours": "Scored on hours later than any that each fit saw.",
    "test_from": "Fitted on the hours before test_from, and scored on the rest.",
    "random": "Optimistic: scored on a random 30% of the hours, whose neighbours each fit saw.",
    "monitors": "Each monitor's later hours, scored by a fit on the other monitors' earlier ones.",
}


@dataclass(frozen=True, slots=True)
class Division:
    """How the hours are divided into those that a fit sees and those that it is scored on."""

    kind: SplitKind = "later_hours"
    test_from: float = np.nan
    seed: int = 0
    horizon_days: float | None = None  # for `later_hours`: how long each fit has to serve

    def splits(self, pairs: Pairs) -> list[Split]:
        require_enough(time := pairs.time)
        if self.kind == "monitors":
            return unseen_monitors(pairs)
        if self.kind == "random":
            return at_random(time, self.seed)
        if self.kind == "test_from":
            return from_time(time, self.test_from)
        return horizons(time, self.horizon_days)


class RecipeRow(BaseModel, frozen=True):
    label: str
    method: str = Field(description="`raw` stands for the uncalibrated primary channel.")
    params: dict[str, JsonValue]
    reason: str | None = Field(None, description="Why it has no scores.")


class ComparisonRow(RecipeRow, frozen=True):
    held_out: Scores | None = None
    training: Scores | None = Field(None, description="Of the last fit, on the pairs that it saw.")
    units: dict[str, Scores] = Field({}, description="Held-out scores by sensor.")


class TransferRow(RecipeRow, frozen=True):
    units: dict[str, Scores] = Field({}, description="Held-out scores by sensor, its own included.")


class SplitSummary(BaseModel, frozen=True):
    split: SplitKind
    optimistic: bool
    note: str


class Comparison(SplitSummary, frozen=True):
    rows: list[ComparisonRow] = Field(description="The lowest held-out RMSE first.")


class Transfer(SplitSummary, frozen=True):
    fitted_on: str
    rows: list[TransferRow]


def compare(
    recipes: Sequence[Recipe], pairs: Pairs, division: Division, progress: Progress = unwatched
) -> Comparison:
    """Score the recipes on the same splits, beside the raw sensor and the presets that apply.

    A recipe that cannot be fitted gets a row with the reason. Raises `Invalid` if the pairs cannot
    be split.
    """
    pairs, rows = with_monitors(pairs), []
    for row, validation in _validated(recipes, pairs, division.splits(pairs), progress):
        held_out, training, units = None, None, {}
        if validation:
            held_out, units, last = validation.scores(), validation.by_unit(), validation.folds[-1]
            fitted = evaluate(last.artifact, last.train.readings).value
            training = score(fitted, last.train.reference)
        rows.append(ComparisonRow(**dict(row), held_out=held_out, training=training, units=units))
    rows.sort(key=lambda row: row.held_out.rmse if row.held_out else np.inf)
    return Comparison(**dict(_split_summary(division)), rows=rows)


def transfer(
    recipes: Sequence[Recipe],
    pairs: Pairs,
    sensor: str | None,
    division: Division,
    progress: Progress = unwatched,
) -> Transfer:
    """Fit each recipe on one unit, and score it on every unit.

    This is Table 5 of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1). `sensor` defaults to the
    unit with the most pairs. Raises `Invalid` if it is unknown, if there is only one unit, or if
    the pairs cannot be split.
    """
    if division.kind == "monitors":
        raise Invalid("A transfer is fitted on one unit, so it has no split `monitors`.")
    sensor = _source_unit(pairs, sensor)
    own = pairs.readings.sensor == sensor
    # Every pair is held out together with the fitted unit's last pair up to its time.
    beside = np.maximum(pairs.time[own].searchsorted(pairs.time, "right") - 1, 0)
    splits = [
        Split(own & split.train[beside], split.test[beside])
        for split in division.splits(pairs[own])
    ]
    rows = [
        TransferRow(**dict(row), units=validation.by_unit() if validation else {})
        for row, validation in _validated(recipes, pairs, splits, progress)
    ]
    return Transfer(**dict(_split_summary(division)), fitted_on=sensor, rows=rows)


def _source_unit(pairs: Pairs, sensor: str | None) -> str:
    """The unit that a transfer fits on: the one asked for, or else that with the most pairs."""
    counts = Counter[str](pairs.readings.sensor)
    if len(counts) < 2:
        raise Invalid("A transfer needs two or more units. Upload pairs with a `sensor` column.")
    if sensor is not None and sensor not in counts:
        raise Invalid(f"The data has no sensor {sensor!r}. It has {', '.join(sorted(counts))}.")
    return counts.most_common(1)[0][0] if sensor is None else sensor


def _split_summary(division: Division) -> SplitSummary:
    kind = division.kind
    return SplitSummary(split=kind, optimistic=kind == "random", note=NOTES[kind])


def _validated(
    recipes: Sequence[Recipe], pairs: Pairs, splits: list[Split], progress: Progress
) -> Iterator[tuple[RecipeRow, Validation | None]]:
    timezone, channels = recipes[0].timezone, pairs.readings.channels
    raw = Recipe.of("preset", {"coefficients": {primary_channel(channels): 1}}, timezone)
    presets = [Recipe.of("preset", {"name": name}, timezone) for name in published_for(channels)]
    entries = [(RecipeRow(label="raw", method="raw", params={}), raw)]
    entries += [(_row(recipe), recipe) for recipe in (*presets, *recipes)]
    entries = list({row.label: (row, recipe) for row, recipe in entries}.values())
    for done, (row, recipe) in enumerate(entries):
        progress(done / len(entries))
        try:
            validation = _require_comparable(validate(recipe, pairs, splits), len(splits))
        except Invalid as error:
            yield row.model_copy(update={"reason": str(error)}), None
        else:
            yield row, validation


def _require_comparable(validation: Validation, folds: int) -> Validation:
    if len(validation.folds) < folds:
        raise Invalid(
            f"It could be fitted on only {len(validation.folds)} of the {folds} folds, so its "
            "scores would not compare with the others'. Try a later `from`, or `test_from`."
        )
    if np.isnan(validation.results.value).all():
        needs = ", ".join(validation.folds[-1].artifact.forms[-1].inputs)
        raise Invalid(f"No held-out pair has {needs}.")
    return validation


def _row(recipe: Recipe) -> RecipeRow:
    params = recipe.settings.model_dump(mode="json", exclude_defaults=True)
    shown = ", ".join(f"{key}={_format_param(value)}" for key, value in params.items())
    label = params.get("name") or (f"{recipe.name} ({shown})" if shown else recipe.name)
    return RecipeRow(label=label, method=recipe.name, params=params)


def _format_param(value: JsonValue) -> str:
    if isinstance(value, dict):
        return " ".join(f"{_format_param(weight)}·{name}" for name, weight in value.items())
    if isinstance(value, list):
        return " ".join(map(_format_param, value))
    return str(value).removesuffix(".0")
