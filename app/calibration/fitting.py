"""The wrapper that turns any method's fit into an artifact, with a fallback and trained ranges."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from app.calibration.artifact import Artifact, Form, Limits, Range
from app.calibration.channels import PARTICLES, PRIMARY, WEATHER, primary_channel
from app.calibration.inputs import usable_inputs
from app.calibration.methods.contract import Sample
from app.calibration.methods.least_squares import regress
from app.calibration.readings import Pairs
from app.calibration.recipe import Recipe
from app.calibration.steps import Steps, inputs_of
from app.calibration.zones import CALENDAR

# The share of the training rows that lies beyond each end of a trained range
THIN = 0.005


@dataclass(frozen=True, slots=True)
class Fitted:
    artifact: Artifact  # without intervals, which take held-out residuals
    details: dict[str, JsonValue]


def sample_of(pairs: Pairs, timezone: str, seed: int = 0) -> Sample:
    names = [name for name in PARTICLES + WEATHER if name in pairs.readings.channels]
    inputs = usable_inputs(pairs.readings, [*names, *CALENDAR], timezone, Limits())
    columns = {name: values for name, values in inputs.items() if not np.isnan(values).all()}
    primary = primary_channel(columns) if len(pairs) else PRIMARY[0]
    return Sample(columns, pairs.reference, pairs.time, primary, seed)


def fit(recipe: Recipe, pairs: Pairs) -> Fitted:
    sample = sample_of(pairs, recipe.timezone, recipe.seed)
    fitted = recipe.method.fit(sample, recipe.settings)
    forms = list(fitted.forms)
    if recipe.method.learns and inputs_of(forms[-1]) != (sample.primary,):
        forms.append(regress(sample, [sample.primary]))
    artifact = Artifact(timezone=recipe.timezone, forms=tuple(_form(f, sample) for f in forms))
    return Fitted(artifact, fitted.details)


def _form(steps: Steps, sample: Sample) -> Form:
    inputs = inputs_of(steps)
    measured = [name for name in inputs if name in sample.columns and name not in CALENDAR]
    ranges = {name: _trained_range(sample, name) for name in measured}
    return Form(inputs=inputs, ranges=ranges, steps=tuple(steps), interval=None)


def _trained_range(sample: Sample, name: str) -> Range:
    low, high = np.nanquantile(sample.columns[name], [THIN, 1 - THIN])
    return (0.0 if name in PARTICLES else float(low), float(high))
