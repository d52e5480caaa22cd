"""Least squares on given inputs: a straight line, a parabola, and multiple regression.

The first two are equations 1 and 2 of the CTMLR paper (doi:10.3390/su141610015), and the last is
section 3.3.2 of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1).
"""

from collections.abc import Sequence

import numpy as np

from app.calibration.artifact.steps import Arithmetic, Step
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared.extrapolation import with_floor, with_tail
from app.calibration.methods.shared.least_squares import fittable, regress, solve, weighted_sum
from app.calibration.methods.shared.terms import (
    ManyInputs,
    OneInput,
    available,
    differences,
    leading,
)
from app.core.channels import WEATHER

# The parabola serves up to this multiple of the highest value that it was fitted on.
REACH = 2.0


class LinearSettings(MethodSettings):
    inputs: OneInput = None


def fit_linear(sample: Sample, settings: LinearSettings) -> Fit:
    """value = w₁·x + w₀"""
    return Fit([regress(sample, settings.inputs or [sample.primary])])


class QuadraticSettings(MethodSettings):
    inputs: OneInput = None


def fit_quadratic(sample: Sample, settings: QuadraticSettings) -> Fit:
    """value = w₂·x² + w₁·x + w₀"""
    terms = settings.inputs or (sample.primary,)
    rows, x = fittable(sample, terms)
    _, w2, w1 = coefficients = solve(np.hstack([x**2, x]), rows.reference)
    # Past its peak, a parabola would report thicker smoke as cleaner air.
    peak = -w1 / (2 * w2) if w2 < 0 else np.inf
    top = float(np.clip(peak, x.max(), REACH * x.max()))
    steps: list[Step] = [
        *differences(terms),
        Arithmetic(name="x", op="minimum", args=(terms[0], top)),
        Arithmetic(name="square", op="power", args=("x", 2.0)),
        *with_tail(weighted_sum(["square", "x"], coefficients), rows, terms[0], top),
    ]
    return Fit([steps])


class MultipleSettings(MethodSettings):
    inputs: ManyInputs = None


def fit_multiple(sample: Sample, settings: MultipleSettings) -> Fit:
    return Fit([multiple_regression(sample, settings.inputs or available(sample))])


def multiple_regression(sample: Sample, terms: Sequence[str]) -> list[Step]:
    """value = a₀ + a₁·x₁ + … + aₖ·xₖ"""
    steps = regress(sample, terms)
    several = len(set(terms) - set(WEATHER)) > 1
    return with_floor(steps, sample, leading(terms)) if several else steps


LINEAR = Method("A straight line on one input.", LinearSettings, fit_linear)
QUADRATIC = Method("A parabola on one input.", QuadraticSettings, fit_quadratic)
MULTIPLE = Method("Least squares on several inputs.", MultipleSettings, fit_multiple)
