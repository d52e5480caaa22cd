"""Ordinary least squares as a model step."""

from collections.abc import Sequence

import numpy as np

from app.calibration.artifact.steps import Linear, Step
from app.calibration.methods.contract import Sample
from app.calibration.methods.shared.terms import differences, tabulate
from app.core.errors import Invalid
from app.core.readings import Floats

# Singular values under this share of the largest stand for collinear columns.
COLLINEAR = 1e-7


def standardise(table: Floats) -> tuple[Floats, Floats, Floats]:
    """The table in standard units, and its centres and scales. A constant column becomes zero."""
    centre = table.mean(axis=0)
    scale = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), np.inf)
    return (table - centre) / scale, centre, scale


def solve(table: Floats, reference: Floats) -> Floats:
    """Return the least-squares intercept, then a weight for each column of the table.

    Collinear columns share their weight.
    """
    standard, centre, scale = standardise(table)
    weights = np.linalg.lstsq(standard, reference, rcond=COLLINEAR)[0] / scale
    return np.concatenate([[reference.mean() - centre @ weights], weights])


def weighted_sum(terms: Sequence[str], coefficients: Floats, name: str = "value") -> Linear:
    """The step for coefficients in the order that `solve` gives them."""
    intercept, *weights = coefficients.tolist()
    return Linear(name=name, args=tuple(terms), weights=tuple(weights), intercept=intercept)


def fittable(sample: Sample, terms: Sequence[str]) -> tuple[Sample, Floats]:
    """Like `tabulate`, but raise `Invalid` if all terms are constant, or the rows are too few."""
    rows, table = tabulate(sample, terms)
    if not np.ptp(table, axis=0).any():
        raise Invalid(f"The sensor's {', '.join(terms)} is constant, so nothing can be fitted.")
    if len(table) < len(terms) + 2:
        raise Invalid(
            f"{len(table)} pairs are too few for {len(terms)} inputs. Name fewer in `inputs`."
        )
    return rows, table


def regress(sample: Sample, terms: Sequence[str]) -> list[Step]:
    """Return the steps of the least-squares fit on these terms. Raises `Invalid` if none fits."""
    rows, table = fittable(sample, terms)
    return [*differences(terms), weighted_sum(terms, solve(table, rows.reference))]
