"""A sigmoid hidden layer and a linear output, trained by Levenberg–Marquardt.

Section 3.4 of Badura et al. 2019 (doi:10.1007/s42452-019-0630-1). Weights are one vector: the
hidden units' rows, each with its bias first, and then the output's bias and weights.
"""

import numpy as np
from pydantic import Field

from app.calibration.artifact.steps import Arithmetic, Lookup, Step, sigmoid
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared.extrapolation import with_tail
from app.calibration.methods.shared.least_squares import fittable, standardise, weighted_sum
from app.calibration.methods.shared.terms import (
    NETWORK_TERMS,
    Terms,
    available,
    differences,
    leading,
)
from app.calibration.scores import rmse
from app.core.readings import Floats, Mask

MAX_EPOCHS = 100
# Training stops after this many epochs without progress on the rows that were set aside.
PATIENCE = 6
# Every sixth of 36 runs of hours is set aside: single hours would be too like their neighbours.
RUNS, SET_ASIDE = 36, 6
FIRST_DAMPING, MIN_DAMPING, MAX_DAMPING = 1e-2, 1e-9, 1e6
# Rows of the Jacobian that are held at a time
BLOCK = 4096


class NeuralNetSettings(MethodSettings):
    inputs: Terms | None = Field(
        None, description="The default is that of `multiple`, and five size bins."
    )
    hidden: int = Field(10, ge=1, le=50, description="Units in the hidden layer.")


def fit(sample: Sample, settings: NeuralNetSettings) -> Fit:
    terms = settings.inputs or available(sample, NETWORK_TERMS)
    rows, table = fittable(sample, terms)
    varies = np.ptp(table, axis=0) > 0
    x, table = standardise(table[:, varies])[0], table[:, varies]
    centre, scale = rows.reference.mean(), rows.reference.std() or 1.0
    aside = np.arange(len(x)) * RUNS // len(x) % SET_ASIDE == SET_ASIDE // 2
    with np.errstate(over="ignore"):
        weights, epochs = _train(
            _with_bias(x), (rows.reference - centre) / scale, aside, settings.hidden, sample.seed
        )
    inner, outer = _layers(weights, x.shape[1] + 1)
    outer = outer * scale
    outer[0] += centre

    # A network is erratic outside its data, so each input is held to the range that it had.
    scaled = [
        Lookup(
            name=f"scaled_{term}",
            args=(term,),
            breakpoints=(raw.min(), raw.max()),
            values=(standard.min(), standard.max()),
            between="line",
        )
        for term, raw, standard in zip(np.compress(varies, terms), table.T, x.T, strict=True)
    ]
    steps: list[Step] = [*differences(terms), *scaled]
    units = [f"unit_{number + 1}" for number in range(settings.hidden)]
    for unit, row in zip(units, inner, strict=True):
        steps.append(weighted_sum([step.name for step in scaled], row, f"into_{unit}"))
        steps.append(Arithmetic(name=unit, op="sigmoid", args=(f"into_{unit}",)))
    steps += with_tail(weighted_sum(units, outer), rows, leading(terms))
    return Fit([steps], {"epochs": epochs})


def _with_bias(table: Floats) -> Floats:
    return np.column_stack([np.ones(len(table)), table])


def _layers(weights: Floats, width: int) -> tuple[Floats, Floats]:
    inner = (len(weights) - 1) // (width + 1) * width
    return weights[:inner].reshape(-1, width), weights[inner:]


def predict(weights: Floats, x: Floats) -> Floats:
    inner, outer = _layers(weights, x.shape[1])
    values: Floats = outer[0] + sigmoid(x @ inner.T) @ outer[1:]
    return values


def jacobian(weights: Floats, x: Floats) -> Floats:
    """The derivative of each row's prediction by each weight."""
    inner, outer = _layers(weights, x.shape[1])
    units = sigmoid(x @ inner.T)
    slopes = units * (1 - units) * outer[1:]
    return np.hstack([(slopes[:, :, None] * x[:, None]).reshape(len(x), -1), _with_bias(units)])


def _train(x: Floats, y: Floats, aside: Mask, hidden: int, seed: int) -> tuple[Floats, int]:
    """The weights that did best on the rows set aside, and the epoch that reached them."""
    width = x.shape[1]
    weights = np.random.default_rng(seed).normal(0, width**-0.5, hidden * (width + 1) + 1)
    seen, damping = (x[~aside], y[~aside]), FIRST_DAMPING
    best, best_error, best_epoch = weights, np.inf, 0
    for epoch in range(1, MAX_EPOCHS + 1):
        weights, damping = _step(weights, *seen, damping)
        if (error := rmse(predict(weights, x[aside]), y[aside])) < best_error:
            best, best_error, best_epoch = weights, error, epoch
        if damping > MAX_DAMPING or epoch - best_epoch >= PATIENCE:
            break
    return best, best_epoch


def _step(weights: Floats, x: Floats, y: Floats, damping: float) -> tuple[Floats, float]:
    """Raises the damping until a step lowers the error, and lowers it for the next."""
    residuals = y - predict(weights, x)
    curvature, gradient = np.zeros((len(weights), len(weights))), np.zeros(len(weights))
    for start in range(0, len(x), BLOCK):
        block = jacobian(weights, x[start : start + BLOCK])
        curvature += block.T @ block
        gradient += residuals[start : start + BLOCK] @ block
    while damping <= MAX_DAMPING:
        damped = curvature + damping * len(x) * np.eye(len(weights))
        moved = weights + np.linalg.solve(damped, gradient)
        if np.sum((y - predict(moved, x)) ** 2) < residuals @ residuals:
            return moved, max(damping / 10, MIN_DAMPING)
        damping *= 10
    return weights, damping


METHOD = Method("A small neural network.", NeuralNetSettings, fit)
