"""90% intervals from held-out residuals."""

import numpy as np

from app.calibration.artifact import Artifact, Interval
from app.calibration.validation import Validation


def with_intervals(artifact: Artifact, validation: Validation) -> Artifact:
    value = validation.results.value
    spread = 5 + value
    errors = (validation.held_out.reference - value) / spread
    if np.isnan(errors).all():
        return artifact
    low, high = np.abs(np.nanquantile(errors, [0.05, 0.95]))
    interval = Interval(below=(5 * low, low), above=(5 * high, high), extrapolated=1.5)
    forms = tuple(form.model_copy(update={"interval": interval}) for form in artifact.forms)
    return artifact.model_copy(update={"forms": forms})
