"""The default method: no settings are needed, and any channels will do.

Start with `model`, which fits a curve and the effects of the `features`, with coefficients that
`drift` over time. `forms` then writes the fit as an artifact's steps.
"""

from pydantic import Field

from app.calibration.methods.auto.forms import forms_of
from app.calibration.methods.auto.model import fit_model
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared.least_squares import fittable

# Days: a model with no stated horizon serves until next year's training.
YEAR = 365.0


class AutoSettings(MethodSettings):
    horizon_days: float | None = Field(
        None,
        ge=0.01,
        le=3660,
        description="How long the model must serve until the next training. The default is a year.",
    )


def fit(sample: Sample, settings: AutoSettings) -> Fit:
    rows, horizon = fittable(sample, [sample.primary])[0], settings.horizon_days or YEAR
    model = fit_model(rows, horizon)
    drift = {f"{rate:.1%} a day": round(share, 3) for rate, share in model.blend.items()}
    return Fit(forms_of(model, rows, horizon), {"horizon_days": horizon, "drift": {**drift}})


METHOD = Method(
    "The most accurate on later hours, from any channels.", AutoSettings, fit, unit_gains=True
)
