"""The wrapper that turns any method's fit into an artifact, with a fallback and trained ranges."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from app.calibration.artifact.inputs import usable_inputs
from app.calibration.artifact.schema import FORMAT, Artifact, Form, Limits, Range
from app.calibration.artifact.steps import Steps, inputs_of
from app.calibration.methods.contract import Sample
from app.calibration.methods.shared.least_squares import regress
from app.calibration.training.recipe import Recipe
from app.calibration.training.smoke import with_smoke
from app.calibration.training.units.fleet import Fleet, settled, survey, with_units
from app.core.channels import PARTICLES, PRIMARY, WEATHER, primary_channel
from app.core.readings import Floats, Pairs, numbered
from app.core.time_zones import CALENDAR

# The data is thin where only this share of the rows, or only this many, lie further out.
THIN_SHARE, THIN_ROWS = 0.005, 3
# How far past that a model still holds: for particles as a factor; else in °C, % and hPa
PARTICLE_MARGIN = 1.1
WEATHER_MARGINS = {"temperature": 3.0, "humidity": 5.0, "pressure": 10.0}


@dataclass(frozen=True, slots=True)
class Fitted:
    artifact: Artifact  # without intervals, which take held-out residuals
    details: dict[str, JsonValue]
    fleet: Fleet


def sample_of(pairs: Pairs, timezone: str, seed: int = 0) -> Sample:
    """Return the pairs as a method sees them: plausible channels, and the local calendar."""
    names = [name for name in PARTICLES + WEATHER if name in pairs.readings.channels]
    inputs = usable_inputs(pairs.readings, [*names, *CALENDAR], timezone, Limits())
    columns = {name: values for name, values in inputs.items() if not np.isnan(values).all()}
    primary = primary_channel(columns) if len(pairs) else PRIMARY[0]
    return Sample(columns, pairs.reference, pairs.time, primary, seed, numbered(pairs.monitor)[1])


def fit(recipe: Recipe, pairs: Pairs) -> Fitted:
    """Fit the recipe on all these pairs. Raises `Invalid` if its method cannot fit them."""
    given = sample_of(pairs, recipe.timezone, recipe.seed)
    fleet = survey(recipe, pairs, given)
    sample = fleet.levelled(pairs, given)
    fitted = recipe.method.fit(sample, recipe.settings)
    forms = list(fitted.forms)
    if recipe.method.learns and inputs_of(forms[-1]) != (sample.primary,):
        forms.append(regress(sample, [sample.primary]))
    ranges = {
        name: _trained_range(name, values)
        for name, values in sample.columns.items()
        if name not in CALENDAR and not np.isnan(values).all()
    }
    if recipe.method.learns:
        forms = with_smoke(forms, sample, ranges)
    artifact = Artifact(
        format=FORMAT if len(pairs) else 1,
        timezone=recipe.timezone,
        forms=tuple(_form(steps, ranges) for steps in forms),
    )
    fleet = settled(fleet, artifact, recipe, pairs, given)
    artifact, fleet = with_units(artifact, fleet, recipe, sample)
    lists = fleet.gains.describe()
    gains: dict[str, JsonValue] = {"gains": lists} if artifact.gains or any(lists.values()) else {}
    return Fitted(artifact, fitted.details | gains, fleet)


def _form(steps: Steps, ranges: dict[str, Range]) -> Form:
    inputs = inputs_of(steps)
    covered = {name: ranges[name] for name in inputs if name in ranges}
    return Form(inputs=inputs, ranges=covered, steps=tuple(steps), interval=None)


def _trained_range(name: str, values: Floats) -> Range:
    ordered = np.sort(values[~np.isnan(values)])
    thin = min(max(int(THIN_SHARE * len(ordered)), THIN_ROWS), len(ordered) // 10)
    low, high = float(ordered[thin]), float(ordered[-1 - thin])
    if name in PARTICLES:
        return 0.0, high * PARTICLE_MARGIN
    return low - WEATHER_MARGINS[name], high + WEATHER_MARGINS[name]
