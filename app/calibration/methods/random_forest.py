"""A random forest, on scikit-learn."""

import numpy as np

from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared.least_squares import fittable
from app.calibration.methods.shared.terms import ManyInputs, available
from app.calibration.methods.shared.tree_export import tree, tree_steps

# These keep the artifact near a megabyte, and the fit short, however large the dataset is.
TREES, MAX_LEAVES, MAX_DEPTH, MAX_DRAWN = 100, 256, 12, 20_000
MIN_LEAF_ROWS = 3


class RandomForestSettings(MethodSettings):
    inputs: ManyInputs = None


def fit(sample: Sample, settings: RandomForestSettings) -> Fit:
    from sklearn.ensemble import RandomForestRegressor

    terms = settings.inputs or available(sample)
    rows, table = fittable(sample, terms)
    forest = RandomForestRegressor(
        TREES,
        max_depth=MAX_DEPTH,
        max_leaf_nodes=MAX_LEAVES,
        min_samples_leaf=MIN_LEAF_ROWS,
        max_samples=min(len(rows), MAX_DRAWN),
        random_state=sample.seed,
    ).fit(table, rows.reference)
    trees = []
    for nodes in (estimator.tree_ for estimator in forest.estimators_):
        nearest = nodes.threshold.astype(np.float32)
        below = np.nextafter(nearest, np.float32(-np.inf))
        last_left = np.where(nearest <= nodes.threshold, nearest, below)
        value = nodes.value.ravel() / TREES
        trees.append(
            tree(nodes.children_left, nodes.children_right, nodes.feature, last_left, value)
        )
    importance = dict(zip(terms, forest.feature_importances_.tolist(), strict=True))
    return Fit([tree_steps(rows, terms, trees, 0.0)], {"importance": importance})


METHOD = Method("The mean of a hundred regression trees.", RandomForestSettings, fit)
