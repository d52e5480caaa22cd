"""BentoML's service. For tables a NumPy file each way is the fastest that it offers."""

from pathlib import Path

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Calibration:
    def __init__(self):
        self.line, self.curve = joblib.load("line.joblib"), joblib.load("curve.joblib")

    @bentoml.api
    async def one(self, inputs: list[float]) -> float:
        return float(self.line.predict([inputs])[0])

    @bentoml.api
    def many(self, file: Path, context: bentoml.Context) -> Path:
        result = Path(context.temp_dir, "result.npy")
        np.save(result, self.curve.predict(np.load(file)))
        return result
