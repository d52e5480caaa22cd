"""Saves what the peers serve: a bare line, and a model of about the size of `auto`'s.

Both give the sum of their five inputs, so that their answers can be checked.
"""

import sys

import joblib
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

inputs = np.random.default_rng(0).uniform(0, 100, (1000, 5))
models = {
    "line": LinearRegression(),
    "curve": make_pipeline(PolynomialFeatures(), LinearRegression()),
}
for name, model in models.items():
    model.fit(inputs, inputs.sum(axis=1))
    joblib.dump(model, f"{name}.joblib")
    if sys.argv[1] == "mlflow":
        import mlflow.sklearn

        mlflow.sklearn.save_model(
            model, name, pip_requirements=[], serialization_format="cloudpickle"
        )
