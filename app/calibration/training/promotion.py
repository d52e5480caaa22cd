"""`if_better`: whether a newly trained model should replace the active one."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.schema import Artifact
from app.calibration.scores import rmse
from app.calibration.training.fitting import fit
from app.calibration.training.recipe import Recipe
from app.calibration.training.train import Trained, of_sound_units
from app.calibration.training.unit_warnings import named
from app.calibration.training.units.absent_units import moves
from app.calibration.training.units.carry_over import Predecessor, revised
from app.calibration.training.validation import Fold, Validation
from app.core.channels import WEATHER, primary_channel
from app.core.errors import Invalid
from app.core.readings import Floats, Mask, Readings
from app.core.results import Flag
from app.core.time_zones import DAY

# When a newly trained version takes over
Activate = Literal["if_better", "always", "never"]

# By how much a model's RMSE must be below a constant's
SKILL = 0.15
# The share of the pairs that may be set aside as outliers, lest they hide a model's skill
OUTLIER_SHARE = 0.005
# RMSEs within this share of each other are a tie, which the model with newer data wins.
# A change of method has to come closer.
TIE, CLOSE_TIE = 0.05, 0.02
# A model whose RMSE is this share above the raw sensor's makes things worse.
WORSE_THAN_RAW = 0.1
# Data that ends this many days before the active model's says little of the sensor as it is now.
OUTDATED_DAYS = 30
# Fewer times than this since the active model's training cannot show that it has gone stale.
MIN_UNSEEN = 72
# Absent units' values may move by this share on the word of the collocated units alone.
MAX_MOVE = 0.25


@dataclass(frozen=True, slots=True)
class Incumbent:
    """The active model."""

    version: int
    model: Predecessor
    recipe: Recipe | None  # None for an imported artifact, which cannot be refitted
    trained_until: float | None  # the last pair's time; None for a preset
    served: Artifact | None = None  # if `model` has its units under newer names

    @property
    def artifact(self) -> Artifact:
        return self.served or self.model.artifact


@dataclass(frozen=True, slots=True)
class PromotionDecision:
    activate: bool
    reason: str


@dataclass(frozen=True, slots=True)
class _HeldOutErrors:
    """The RMSEs of several answers to the same held-out pairs."""

    pairs: int
    candidate: float
    rival: float
    raw: float

    def describe(self, rival: str = "") -> str:
        against = f"{self.rival:.2f} for {rival} and " if rival else ""
        return (
            f"On {self.pairs} held-out pairs its RMSE is {self.candidate:.2f} µg/m³, "
            f"against {against}{self.raw:.2f} for the raw sensor."
        )


def judge(
    candidate: Trained, incumbent: Incumbent | None, sensors: Iterable[str] = ()
) -> PromotionDecision:
    """Decide whether to activate the candidate, with the reason in a sentence for the user.

    It must beat a constant and its own values for shuffled readings, and not be clearly worse than
    the raw sensor. Then it must beat the active model (`incumbent`), or tie with newer data, and
    not move absent units far without evidence. `sensors` are all that are still in service.
    """
    if candidate.validation is None:
        if incumbent is None:
            reason = "No model was active. Without data it could not be scored."
            return PromotionDecision(True, reason)
        return PromotionDecision(
            False,
            f"Without data it cannot be compared with version {incumbent.version}. "
            "Train it on a dataset, or activate it yourself.",
        )
    sound = of_sound_units(candidate.validation, candidate.fleet)
    decision = _judge_scores(candidate, sound, incumbent)
    if decision.activate and incumbent and (doubt := _moves_too_far(candidate, incumbent, sensors)):
        return PromotionDecision(False, doubt)
    if faulty := len(candidate.validation.held_out) - len(sound.held_out):
        note = f"That is without the {faulty} pairs of faulty units, which the scores include."
        return PromotionDecision(decision.activate, f"{decision.reason} {note}")
    return decision


def _moves_too_far(candidate: Trained, incumbent: Incumbent, sensors: Iterable[str]) -> str | None:
    """Say which absent units later pairs would move past `MAX_MOVE`, if no witness bears it out."""
    until = incumbent.trained_until
    # An imported model has no dates. If it names no units either, it may be another fleet's.
    later = candidate.pairs.time[-1] >= until + DAY if until else bool(incumbent.model.gains)
    if candidate.fleet.vouched or not later:
        return None
    found = moves(candidate, incumbent.model, sensors)
    if not (far := {unit: move for unit, move in found.items() if abs(move) > MAX_MOVE}):
        return None
    return (
        f"It would move the values of absent units ({named(far)}) by up to"
        f" {max(far.values(), key=abs):+.0%} from version {incumbent.version}'s, and no other"
        " sensor's stored readings show that the whole fleet has changed. Check the sensors beside"
        " the monitor. If they are sound, activate it yourself."
    )


def _judge_scores(
    candidate: Trained, validation: Validation, incumbent: Incumbent | None
) -> PromotionDecision:
    constants = [np.full(len(fold.test), fold.train.reference.mean()) for fold in validation.folds]
    constant = np.concatenate(constants)
    alone = _held_out_errors(validation, constant)
    if alone is None:
        reason = "It gives no value for any held-out pair, so it cannot be scored."
        return PromotionDecision(False, reason)
    advice = "Check the sensor, and that both clocks agree."
    if not _beats(validation, constant, SKILL):
        rule = f"It has no skill: a model must be {SKILL:.0%} better than a constant."
        return PromotionDecision(False, f"{rule} {alone.describe('a constant')} {advice}")
    if not _beats(validation, np.concatenate([*map(_shuffled_baseline, validation.folds)]), TIE):
        cause = "it does as well with the sensor's readings shuffled"
        return PromotionDecision(False, f"It has no skill: {cause}. {alone.describe()} {advice}")
    if _worse_than_raw(validation, alone):
        return PromotionDecision(False, f"It is worse than the raw sensor. {alone.describe()}")
    if incumbent is not None:
        return _compare_with_active(incumbent, candidate, validation)
    return PromotionDecision(True, f"No model was active. {alone.describe()}")


def _beats(validation: Validation, rival: Floats, share: float) -> bool:
    """Whether the model's RMSE is `share` below the rival's, with or without its worst misses.

    One hour of smoke at a single inlet can outweigh a month.
    """
    misses = np.abs(validation.results.value - validation.held_out.reference)
    ordinary = misses <= np.nanquantile(misses, 1 - OUTLIER_SHARE)
    both = _held_out_errors(validation, rival), _held_out_errors(validation, rival, ordinary)
    return any(c.candidate < (1 - share) * c.rival for c in both if c)


def _shuffled_baseline(fold: Fold) -> Floats:
    """The fold's values with particle readings drawn at random from its training rows.

    Recent levels and the weather alone can beat a constant, so a model must beat this too.
    """
    test = fold.test.readings
    drawn = fold.train.readings[np.random.default_rng(0).integers(len(fold.train), size=len(test))]
    channels = {**drawn.channels, **{name: test.channel(name) for name in WEATHER}}
    return evaluate(fold.artifact, Readings(test.time, drawn.sensor, channels)).value


def _worse_than_raw(validation: Validation, whole: _HeldOutErrors) -> bool:
    """Whether the model clearly loses to the raw sensor, and still loses in the last fold.

    A sensor that is right as it is beats any fit by a little. A loss in earlier folds alone comes
    from a change in the sensor, which the fit now knows.
    """
    last = validation.held_out.time >= validation.folds[-1].test.time[0]
    latest = _held_out_errors(validation, validation.results.value, last) or whole
    return (
        whole.candidate > (1 + WORSE_THAN_RAW) * whole.raw + 0.01 and latest.candidate >= latest.raw
    )


def _compare_with_active(
    incumbent: Incumbent, candidate: Trained, validation: Validation
) -> PromotionDecision:
    name, held_out = f"version {incumbent.version}", validation.held_out
    seen_until = -np.inf if incumbent.trained_until is None else incumbent.trained_until
    if (days := (seen_until - candidate.pairs.time[-1]) / DAY) > OUTDATED_DAYS:
        return PromotionDecision(
            False,
            f"Its data ends {days:.0f} days before that of {name}, and sensors drift. "
            "Train it on recent pairs too, or activate it yourself.",
        )
    served = evaluate(incumbent.artifact, held_out.readings).value
    answered = ~np.isnan(validation.results.value)
    if np.isnan(served[answered]).mean() > 0.5:
        needs = ", ".join(incumbent.artifact.forms[-1].inputs)
        return PromotionDecision(True, f"The new data lacks what {name} needs ({needs}).")

    unseen = held_out.time > seen_until
    if len(np.unique(held_out.time[unseen])) >= MIN_UNSEEN:
        # A refit would hide that the model in service has gone stale.
        since = _held_out_errors(validation, served, unseen)
        if since and since.candidate < (1 - TIE) * since.rival:
            return PromotionDecision(True, f"It is better than {name}. {since.describe(name)}")

    same_method = incumbent.recipe is not None and incumbent.recipe.name == candidate.recipe.name
    if decision := _compare_as_it_is(incumbent, candidate, validation, served, same_method):
        return decision

    rivals = [_rival(incumbent, candidate.recipe, fold, seen_until) for fold in validation.folds]
    folds = list(zip(rivals, validation.folds, strict=True))
    values = np.concatenate([evaluate(rival, fold.test.readings).value for rival, fold in folds])
    # A unit that joined after a fold's fit has its gain by now.
    known = validation.results.flags & Flag.UNIT_UNKNOWN.value == 0
    contest = _held_out_errors(validation, values, known) or _held_out_errors(validation, values)
    if contest is None:
        return PromotionDecision(True, f"The recipe of {name} gives no value for the new data.")
    refitted = any(rival is not incumbent.artifact for rival in rivals)
    numbers = contest.describe(f"{name} (refitted where it had seen them)" if refitted else name)
    if round(contest.candidate, 2) < round(contest.rival, 2):
        return PromotionDecision(True, f"It is better than {name}. {numbers}")
    tied = contest.candidate <= (1 + (TIE if same_method else CLOSE_TIE)) * contest.rival
    if tied and _has_newer_data(candidate, incumbent):
        return PromotionDecision(True, f"It ties with {name} and has newer data. {numbers}")
    return PromotionDecision(False, f"It is no better than {name}. {numbers}")


def _compare_as_it_is(
    incumbent: Incumbent,
    candidate: Trained,
    validation: Validation,
    served: Floats,
    same_method: bool,
) -> PromotionDecision | None:
    """Judge against an active model that was made from other pairs for the same hours.

    Refitted on the new pairs, it would lose the very fault that they correct. So it is scored by
    the values that it has `served`. Returns None where that settles nothing.
    """
    old, new, name = incumbent.model.pairs, candidate.pairs, f"version {incumbent.version}"
    if not old or not (errors := _held_out_errors(validation, served)):
        return None
    corrected, later = revised(old, new), new.time[-1] > old.time[-1]
    shortened = new.time[0] > old.time[0] and not later
    numbers = errors.describe(f"{name} as it is, which was made from other pairs,")
    if (corrected or shortened) and round(errors.candidate, 2) < round(errors.rival, 2):
        return PromotionDecision(True, f"It is better than {name}. {numbers}")
    if not corrected:
        return None
    if same_method:  # The active model has seen these hours, and the folds have not.
        results = evaluate(candidate.artifact, validation.held_out.readings)
        fitted = _held_out_errors(replace(validation, results=results), served)
        if fitted and fitted.candidate <= (1 + TIE) * fitted.rival:  # The newer upload wins a tie.
            return PromotionDecision(
                True,
                f"It revises the pairs of {name}, and fits them about as well or better. On"
                f" {fitted.pairs} of them its RMSE is {fitted.candidate:.2f} µg/m³, against"
                f" {fitted.rival:.2f}.",
            )
    return None if later else PromotionDecision(False, f"It is no better than {name}. {numbers}")


def _has_newer_data(candidate: Trained, incumbent: Incumbent) -> bool:
    """Whether it has seen later hours or further units, or any data where the other saw none."""
    if incumbent.trained_until is None:
        return incumbent.artifact.forms[0].interval is None
    known = replace(incumbent.model, artifact=incumbent.artifact).gains
    new_units = {*(candidate.artifact.known_units or ())} - {"", *known}
    return bool(candidate.pairs.time[-1] > incumbent.trained_until or new_units)


def _rival(incumbent: Incumbent, challenger: Recipe, fold: Fold, seen_until: float) -> Artifact:
    """The active model, or its recipe refitted if it has seen any of the fold's test."""
    if incumbent.recipe is None or fold.test.time[0] > seen_until:
        return incumbent.artifact
    recipe = incumbent.recipe.among(challenger.witnesses)
    if recipe == challenger:
        return fold.artifact
    with suppress(Invalid):
        return fit(recipe, fold.train).artifact
    return incumbent.artifact


def _held_out_errors(
    validation: Validation, rival: Floats, rows: Mask | bool = True
) -> _HeldOutErrors | None:
    """The RMSEs over those `rows` for which the model, rival and raw sensor all have a value.

    Saturated readings are left out, as one would outweigh the rest. None if no row is left.
    """
    held_out, results = validation.held_out, validation.results
    raw = held_out.readings.channel(primary_channel(held_out.readings.channels))
    in_scale = results.flags & Flag.SATURATED.value == 0
    fair = rows & in_scale & ~np.isnan(results.value + rival + raw)
    if not fair.any():
        return None
    errors = (rmse(x[fair], held_out.reference[fair]) for x in (results.value, rival, raw))
    return _HeldOutErrors(int(fair.sum()), *errors)
