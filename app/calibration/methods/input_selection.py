"""Least squares on inputs that are chosen: stepwise, or as the best of all subsets.

Section 3.3.3 of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1). Both choose by a Gram matrix
alone.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from app.calibration.artifact.steps import Step
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.regressions import multiple_regression
from app.calibration.methods.shared.least_squares import fittable, standardise
from app.calibration.methods.shared.terms import ManyInputs, Terms, available
from app.core.channels import WEATHER
from app.core.errors import Invalid
from app.core.readings import Floats

# Each further input doubles the time and the memory.
MAX_INPUTS = 20
# A share of a column's variance that is this small is rounding error.
NEGLIGIBLE = 1e-10


class StepwiseSettings(MethodSettings):
    inputs: ManyInputs = None
    p_enter: float = Field(0.005, gt=0, lt=1, description="An input enters below this p-value.")
    p_remove: float = Field(0.010, gt=0, le=1, description="An input leaves above this p-value.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.p_enter > self.p_remove:
            raise ValueError("p_remove must be at least p_enter, or inputs would come and go")
        return self


def fit_stepwise(sample: Sample, settings: StepwiseSettings) -> Fit:
    """Add or remove one input at a time, by partial F-test."""
    from scipy.special import fdtrc

    terms = settings.inputs or available(sample)
    gram, rows = _gram_matrix(sample, terms)
    chosen: set[int] = set()
    visited, log = [chosen], list[JsonValue]()

    def test(term: int) -> tuple[float, float]:
        """F and p for this term beside the other chosen ones."""
        larger = chosen | {term}
        left, freedom = _unexplained(gram, larger), rows - len(larger) - 1
        f = max(_unexplained(gram, larger - {term}) - left, 0.0) / left * freedom
        return f, float(fdtrc(1, freedom, f))

    while True:
        # Terms are ranked by F, since the p-values of strong ones are all zero.
        tests = {term: test(term) for term in range(len(terms))}
        ranked = sorted(tests, key=lambda term: -tests[term][0])
        entering = [t for t in ranked if t not in chosen and tests[t][1] < settings.p_enter]
        leaving = [t for t in reversed(ranked) if t in chosen and tests[t][1] > settings.p_remove]
        moves = [term for term in entering + leaving if chosen ^ {term} not in visited]
        if not moves:
            break
        term, chosen = moves[0], chosen ^ {moves[0]}
        visited.append(chosen)
        (f, p), action = tests[term], "add" if term in chosen else "remove"
        r2 = 1 - _unexplained(gram, chosen)
        log.append({"action": action, "input": terms[term], "f": f, "p": p, "r2": r2})
    names = [terms[term] for term in sorted(chosen)]
    return Fit([_regress_chosen(sample, names)], {"chosen": [*names], "steps": log})


def _unexplained(gram: Floats, subset: set[int]) -> float:
    """1 − R² of the regression on these columns."""
    order = [*sorted(subset), -1]
    left = gram[np.ix_(order, order)]
    for _ in subset:
        left = _regress_out_first(left)
    return max(float(left[0, 0]), NEGLIGIBLE)


class BestSubsetSettings(MethodSettings):
    inputs: Annotated[Terms, Field(max_length=MAX_INPUTS)] | None = Field(
        None, description="Those to choose from. The default is that of `multiple`."
    )
    criterion: Literal["bic", "aic"] = Field("bic", description="`bic` keeps fewer inputs.")


def fit_best_subset(sample: Sample, settings: BestSubsetSettings) -> Fit:
    """Judge all possible regressions by AIC or BIC."""
    terms = settings.inputs or available(sample)
    gram, rows = _gram_matrix(sample, terms)
    unexplained = _all_regressions(gram)
    size = np.bitwise_count(np.arange(len(unexplained)))
    penalty = 2.0 if settings.criterion == "aic" else np.log(rows)
    # Relative to the model with the intercept alone
    criterion = rows * np.log(unexplained) + penalty * size

    def names(subset: np.integer) -> list[str]:
        return [term for bit, term in enumerate(terms) if subset >> bit & 1]

    def best_of(count: int) -> JsonValue:
        subset = np.where(size == count, criterion, np.inf).argmin()
        scores = {"r2": 1 - unexplained.item(subset), settings.criterion: criterion.item(subset)}
        return {"inputs": [*names(subset)], **scores}

    chosen = names(criterion.argmin())
    by_size = [best_of(count) for count in range(1, len(terms) + 1)]
    return Fit([_regress_chosen(sample, chosen)], {"chosen": [*chosen], "best_by_size": by_size})


def _all_regressions(gram: Floats) -> Floats:
    """1 − R² for every subset. Bit i of a subset's index says whether it has column i."""
    grams = gram[None]
    while grams.shape[1] > 1:
        grams = np.concatenate([grams[:, 1:, 1:], _regress_out_first(grams)])
    return np.maximum(grams.ravel(), NEGLIGIBLE)


def _gram_matrix(sample: Sample, terms: Sequence[str]) -> tuple[Floats, int]:
    """The correlations of the terms and, last, the reference; and the rows that they stand on."""
    rows, table = fittable(sample, terms)
    standard = standardise(np.column_stack([table, rows.reference]))[0]
    return standard.T @ standard / len(rows), len(rows)


def _regress_out_first(grams: Floats) -> Floats:
    """For a stack of Gram matrices, those of the other columns' residuals on the first."""
    pivot, row = grams[..., :1, :1], grams[..., :1, 1:]
    scaled = row / np.where(pivot > NEGLIGIBLE, pivot, np.inf)
    return grams[..., 1:, 1:] - row.swapaxes(-1, -2) * scaled


def _regress_chosen(sample: Sample, chosen: Sequence[str]) -> list[Step]:
    if set(chosen) <= set(WEATHER):
        raise Invalid(
            "None of the sensor's particle channels explains the reference well enough to be "
            "chosen. The dataset's analysis shows how each correlates with it."
        )
    return multiple_regression(sample, chosen)


STEPWISE = Method(
    "Least squares on the inputs that pass an F-test.", StepwiseSettings, fit_stepwise
)
BEST_SUBSET = Method(
    "Least squares on the best of all subsets of the inputs.", BestSubsetSettings, fit_best_subset
)
