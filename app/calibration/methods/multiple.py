"""Multiple regression: value = a₀ + a₁·x₁ + … + aₖ·xₖ (the second paper's section 3.3.2)."""

from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import regress
from app.calibration.methods.terms import ManyInputs, available, differences


class MultipleSettings(Settings):
    inputs: ManyInputs = None


def fit(sample: Sample, settings: MultipleSettings) -> Fit:
    terms = settings.inputs or available(sample)
    return Fit([regress(sample, terms, differences(terms))])


METHOD = Method("Least squares on several inputs.", MultipleSettings, fit)
