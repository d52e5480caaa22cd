"""The ways to fit a calibration. A new one is a file here and a line in `METHODS`."""

from typing import Any

from app.calibration.methods import auto, linear, preset, quadratic
from app.calibration.methods.contract import Method

METHODS: dict[str, Method[Any]] = {
    "auto": auto.METHOD,
    "linear": linear.METHOD,
    "quadratic": quadratic.METHOD,
    "preset": preset.METHOD,
}
