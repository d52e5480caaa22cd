"""Multiple regression: value = a₀ + a₁·x₁ + … + aₖ·xₖ (the second paper's section 3.3.2)."""

from collections.abc import Sequence

from app.calibration.channels import WEATHER
from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import regress
from app.calibration.methods.tail import with_floor
from app.calibration.methods.terms import ManyInputs, available, leading
from app.calibration.steps import Step


class MultipleSettings(Settings):
    inputs: ManyInputs = None


def fit(sample: Sample, settings: MultipleSettings) -> Fit:
    return Fit([multiple_regression(sample, settings.inputs or available(sample))])


def multiple_regression(sample: Sample, terms: Sequence[str]) -> list[Step]:
    steps = regress(sample, terms)
    several = len(set(terms) - set(WEATHER)) > 1
    return with_floor(steps, sample, leading(terms)) if several else steps


METHOD = Method("Least squares on several inputs.", MultipleSettings, fit)
