"""Ordinary least squares as a model step."""

from collections.abc import Sequence

import numpy as np

from app.calibration.methods.contract import Sample
from app.calibration.steps import Linear, Step, Steps, inputs_of, run
from app.errors import Invalid


def regress(sample: Sample, terms: Sequence[str], features: Steps = ()) -> list[Step]:
    """The `features`, then the least-squares fit on `terms`, which name inputs or features."""
    unfitted = Linear(name="value", args=tuple(terms), weights=(0.0,) * len(terms))
    rows = sample.having(inputs_of([*features, unfitted]))
    columns = run(features, rows.columns)
    table = np.column_stack([columns[term] for term in terms])
    varies = np.ptp(table, axis=0) > 0
    if not varies.any():
        raise Invalid(f"The sensor's {', '.join(terms)} is constant, so nothing can be fitted.")
    centre, scale = table.mean(axis=0), np.where(varies, table.std(axis=0), np.inf)
    # The cut-off shares the weight among collinear terms instead of letting it explode.
    weights = np.linalg.lstsq((table - centre) / scale, rows.reference, rcond=1e-7)[0] / scale
    intercept = rows.reference.mean() - centre @ weights
    return [
        *features,
        Linear(name="value", args=tuple(terms), weights=weights, intercept=intercept),
    ]
