"""Boosted trees whose hyperparameters and inputs are searched for.

Table 3 of the CTMLR paper (doi:10.3390/su141610015).
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, JsonValue

from app.calibration.artifact.steps import Tree
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared import swarm
from app.calibration.methods.shared.least_squares import fittable
from app.calibration.methods.shared.terms import Terms, available, leading, tabulate
from app.calibration.methods.shared.tree_export import tree, tree_steps
from app.calibration.scores import rmse
from app.core.readings import Floats

if TYPE_CHECKING:
    from xgboost import Booster

# The bounds of each hyperparameter. The search is even in their logarithms.
SPACE = {
    "rounds": (40, 160),
    "max_depth": (2, 6),
    "learning_rate": (0.04, 0.3),
    "min_child_weight": (1, 50),
    "subsample": (0.5, 1),
}
# An input is left out where its coordinate is below this.
LEFT_OUT = 0.3
INNER_FOLDS = 2
# A larger dataset is thinned evenly for the search, though not for the last fit.
SEARCH_ROWS = 20_000

Cost = Callable[[Floats], float]


class XgboostSettings(MethodSettings):
    search: Literal["sobol", "nelder_mead", "pso"] = Field(
        "sobol", description="How hyperparameters and inputs are found."
    )
    trials: int = Field(24, ge=1, le=1000, description="The most candidates that are tried.")
    inputs: Terms | None = Field(
        None, description="Those to choose from. The default is that of `multiple`."
    )


@dataclass(frozen=True, slots=True)
class Candidate:
    inputs: tuple[str, ...]
    rounds: int
    max_depth: int
    learning_rate: float
    min_child_weight: float
    subsample: float

    @classmethod
    def at(cls, point: Floats, lead: str, optional: list[str]) -> "Candidate":
        """From a point in the unit cube: `SPACE`'s coordinates, then one for each input."""
        low, high = np.array(list(SPACE.values())).T
        rounds, depth, *rest = (low * (high / low) ** point[: len(SPACE)]).round(3).tolist()
        kept = [t for t, x in zip(optional, point[len(SPACE) :], strict=True) if x >= LEFT_OUT]
        return cls((lead, *kept), round(rounds), round(depth), *rest)


def fit(sample: Sample, settings: XgboostSettings) -> Fit:
    terms = settings.inputs or available(sample)
    rows, table = fittable(sample, terms)
    lead = leading(terms)
    optional = [term for term in terms if term != lead]
    thinned = rows[:: len(rows) // SEARCH_ROWS + 1]
    errors: dict[Candidate, float] = {}

    def cost(point: Floats) -> float:
        candidate = Candidate.at(point, lead, optional)
        if candidate not in errors:
            errors[candidate] = _error_on_later_hours(candidate, thinned)
        return errors[candidate]

    SEARCHES[settings.search](cost, len(SPACE) + len(optional), settings.trials, sample.seed)
    best = min(errors, key=errors.__getitem__)
    rows, table = tabulate(sample, best.inputs)
    trees = _trees(_boost(best, table, rows.reference, sample.seed))
    details: dict[str, JsonValue] = {
        "chosen": asdict(best) | {"inputs": list(best.inputs)},
        "trials": len(errors),
        "inner_rmse": errors[best],
    }
    return Fit([tree_steps(rows, best.inputs, trees, rows.reference.mean())], details)


def _boost(candidate: Candidate, table: Floats, reference: Floats, seed: int) -> "Booster":
    import xgboost

    own = {name: getattr(candidate, name) for name in SPACE if name != "rounds"}
    fixed = {"base_score": reference.mean(), "seed": seed, "nthread": 1}
    data = xgboost.DMatrix(table, reference, nthread=1)
    return xgboost.train(own | fixed, data, candidate.rounds)


def _error_on_later_hours(candidate: Candidate, sample: Sample) -> float:
    rows, table = tabulate(sample, candidate.inputs)
    values, reference = [], []
    for split in rows.inner_folds(INNER_FOLDS):
        booster = _boost(candidate, table[split.train], rows.reference[split.train], rows.seed)
        values.append(booster.inplace_predict(table[split.test]))
        reference.append(rows.reference[split.test])
    return rmse(np.concatenate(values), np.concatenate(reference))


def _trees(booster: "Booster") -> list[Tree]:
    trees = []
    learner = json.loads(booster.save_raw("json"))["learner"]
    for nodes in learner["gradient_booster"]["model"]["trees"]:
        # A leaf's value, or the least that goes right
        number = np.array(nodes["split_conditions"], np.float32)
        left, right, arg = (
            np.array(nodes[key]) for key in ("left_children", "right_children", "split_indices")
        )
        last_left = np.nextafter(number, np.float32(-np.inf))
        trees.append(tree(left, right, arg, last_left, number.astype(np.float64)))
    return trees


def _sobol(cost: Cost, dimensions: int, trials: int, seed: int) -> None:
    from scipy.stats.qmc import Sobol

    for point in Sobol(dimensions, rng=seed).random_base2(trials.bit_length())[:trials]:
        cost(point)


def _nelder_mead(cost: Cost, dimensions: int, trials: int, seed: int) -> None:
    from scipy.optimize import minimize

    # From the middle with all inputs, each other corner lowers a hyperparameter or drops an input.
    simplex = 0.5 - 0.35 * np.eye(dimensions + 1, dimensions, k=-1)
    minimize(
        cost,
        simplex[0],
        method="Nelder-Mead",
        bounds=[(0, 1)] * dimensions,
        options={"initial_simplex": simplex, "maxfev": trials},
    )


def _pso(cost: Cost, dimensions: int, trials: int, seed: int) -> None:
    rounds = int(trials**0.5)
    swarm.minimise(lambda x: np.array([*map(cost, x)]), dimensions, trials // rounds, rounds, seed)


SEARCHES = {"sobol": _sobol, "nelder_mead": _nelder_mead, "pso": _pso}

METHOD = Method("Boosted trees, tuned on later hours.", XgboostSettings, fit)
