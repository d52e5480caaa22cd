"""The default method: no settings are needed, and any channels will do."""

from pydantic import Field

from app.calibration.methods.contract import Fit, Method, Sample, Settings
from app.calibration.methods.least_squares import regress
from app.errors import Invalid


class AutoSettings(Settings):
    horizon_days: float | None = Field(
        None,
        gt=0,
        le=3660,
        description="How long the model must serve until the next training.",
    )


def fit(sample: Sample, settings: AutoSettings) -> Fit:
    weather = [name for name in ("temperature", "humidity") if name in sample.columns]
    try:
        return Fit([regress(sample, [sample.primary, *weather])])
    except Invalid:
        return Fit([regress(sample, [sample.primary])])


METHOD = Method("The most accurate on later hours, from any channels.", AutoSettings, fit)
