"""A straight line: value = w₁·x + w₀ (the first paper's equation 1)."""

from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import regress


def fit(sample: Sample, settings: Settings) -> Fit:
    return Fit([regress(sample, [sample.primary])])


METHOD = Method("A straight line on one input.", Settings, fit)
