"""A straight line: value = w₁·x + w₀ (the first paper's equation 1)."""

from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import regress
from app.calibration.methods.terms import OneInput


class LinearSettings(Settings):
    inputs: OneInput = None


def fit(sample: Sample, settings: LinearSettings) -> Fit:
    return Fit([regress(sample, settings.inputs or [sample.primary])])


METHOD = Method("A straight line on one input.", LinearSettings, fit)
