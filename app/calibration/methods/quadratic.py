"""A parabola: value = w₂·x² + w₁·x + w₀ (the first paper's equation 2)."""

import numpy as np

from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import require_fittable, solve, weighted_sum
from app.calibration.methods.tail import with_tail
from app.calibration.methods.terms import OneInput, differences, tabulate
from app.calibration.steps import Arithmetic, Step

# The parabola serves up to this multiple of the highest value that it was fitted on.
REACH = 2.0


class QuadraticSettings(Settings):
    inputs: OneInput = None


def fit(sample: Sample, settings: QuadraticSettings) -> Fit:
    terms = settings.inputs or (sample.primary,)
    rows, x = tabulate(sample, terms)
    require_fittable(x, terms)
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


METHOD = Method("A parabola on one input.", QuadraticSettings, fit)
