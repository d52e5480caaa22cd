"""The ways to fit a calibration. A new one is a file here and a line in `METHODS`."""

from typing import Any

from app.calibration.methods import (
    auto,
    best_subset,
    ctmlr,
    linear,
    multiple,
    neural_net,
    preset,
    quadratic,
    random_forest,
    stepwise,
    xgboost,
)
from app.calibration.methods.contract import Method

METHODS: dict[str, Method[Any]] = {
    "auto": auto.METHOD,
    "linear": linear.METHOD,
    "quadratic": quadratic.METHOD,
    "ctmlr": ctmlr.METHOD,
    "multiple": multiple.METHOD,
    "stepwise": stepwise.METHOD,
    "best_subset": best_subset.METHOD,
    "neural_net": neural_net.METHOD,
    "xgboost": xgboost.METHOD,
    "random_forest": random_forest.METHOD,
    "preset": preset.METHOD,
}
