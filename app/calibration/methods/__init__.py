"""The ways to fit a calibration. A new one is a `Method` here and a line in `METHODS`.

Start with `contract`, then `regressions`. `auto` is the default. Most others come from two papers:

- The CTMLR paper: "Concentration-Temporal Multilevel Calibration of Low-Cost PM2.5 Sensors",
  Sustainability 14(16), 10015 (2022), doi:10.3390/su141610015.
- Badura et al. 2019: "Regression methods in the calibration of low-cost sensors for ambient
  particulate matter measurements", SN Applied Sciences, doi:10.1007/s42452-019-0630-1.
"""

from typing import Any

from app.calibration.methods import (
    auto,
    ctmlr,
    input_selection,
    neural_net,
    preset,
    random_forest,
    regressions,
    xgboost,
)
from app.calibration.methods.contract import Method

METHODS: dict[str, Method[Any]] = {
    "auto": auto.METHOD,
    "linear": regressions.LINEAR,
    "quadratic": regressions.QUADRATIC,
    "ctmlr": ctmlr.METHOD,
    "multiple": regressions.MULTIPLE,
    "stepwise": input_selection.STEPWISE,
    "best_subset": input_selection.BEST_SUBSET,
    "neural_net": neural_net.METHOD,
    "xgboost": xgboost.METHOD,
    "random_forest": random_forest.METHOD,
    "preset": preset.METHOD,
}
