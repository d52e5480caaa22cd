"""Why readings get `missing_input`, and refusing a file that would get nothing else."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.inputs import usable_inputs
from app.calibration.artifact.schema import Artifact
from app.core.channels import PRIMARY
from app.core.errors import Invalid
from app.core.readings import Readings
from app.core.results import Results
from app.core.time_zones import CALENDAR


def what_is_missing(artifact: Artifact, readings: Readings) -> str:
    """Name the inputs that keep these readings from the form that they come nearest to.

    For example "no pm2_5_cf1 (it sends pm2_5_atm)" or "implausible humidity". The most often
    lacking comes first, and the text is empty if none is.
    """
    inputs = usable_inputs(readings, artifact.inputs, artifact.timezone, artifact.limits)
    gaps = {name: np.isnan(values) for name, values in inputs.items()}
    # The simplest form comes last, and wins a tie.
    forms = artifact.forms[::-1]
    none = np.zeros(len(readings), np.int64)
    nearest = np.argmin([sum((gaps[name] for name in form.inputs), none) for form in forms], axis=0)
    counts = Counter[str]()
    for place, form in enumerate(forms):
        for name in form.inputs:
            if (rows := gaps[name] & (nearest == place)).any():
                counts.update(_faults(name, readings[rows]))
    return ", ".join(fault for fault, count in counts.most_common() if count)


def _faults(name: str, lacking: Readings) -> dict[str, int]:
    """How many of these readings have each reason not to give this input."""
    if name in CALENDAR:
        return {"no time": len(lacking)}
    absent = int(np.isnan(lacking.channel(name)).sum())
    variants = [x for x in variants_in(lacking) if x != name]
    instead = f" (it sends {' and '.join(variants)})" if name in PRIMARY and variants else ""
    return {f"no {name}{instead}": absent, f"implausible {name}": len(lacking) - absent}


def variants_in(readings: Readings) -> list[str]:
    """The variants of PM2.5 that at least one of these readings has."""
    return [name for name in PRIMARY if not np.isnan(readings.channel(name)).all()]


def require_variant(artifact: Artifact, held: set[str]) -> None:
    """Raise `Invalid` if a file holds PM2.5 only in variants that no form of the model can use."""
    lacking = [
        [x for x in form.inputs if x in PRIMARY and x not in held] for form in artifact.forms
    ]
    if held and all(lacking):
        wanted, given = lacking[-1][0], min(held)
        raise Invalid(
            f"The model reads {wanted}, and the file has {' and '.join(sorted(held))} instead, so"
            f" no row would get a value. Export {wanted} from the sensor, or use a model that"
            f" reads {given}. If the column does hold {wanted}, give it that name."
        )


@dataclass(slots=True)
class CountingModel:
    """Evaluates a file's batches, and counts its rows and those that get a value."""

    artifact: Artifact | None
    rows: int = 0
    with_value: int = 0
    variants: set[str] = field(default_factory=set)

    def __call__(self, readings: Readings) -> Results:
        results = evaluate(self.artifact, readings)
        self.rows += len(readings)
        self.with_value += len(readings) - int(np.count_nonzero(np.isnan(results.value)))
        if not self.with_value:
            self.variants.update(variants_in(readings))
        return results

    def finish(self) -> None:
        """Raise `Invalid` if it was a file of another variant. A lone reading keeps its flag."""
        if self.artifact and self.rows > 1 and not self.with_value:
            require_variant(self.artifact, self.variants)
