import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from app.calibration.artifact.steps import MAX_DEPTH, Grid, Step, Trees

X = np.array([-5, 10, 10.5, 20, 99.0])


def trees(args, numbers=None):
    tree = {"args": args, "numbers": numbers or [0] * len(args)}
    return {"name": "t", "op": "trees", "args": ["x"], "trees": [tree]}


def test_a_row_above_the_threshold_takes_the_second_child():
    step = Trees(**trees([0, -1, 0, -1, -1], [10, 1, 20, 2, 3]))
    assert step.apply({"x": X}).tolist() == [1, 1, 2, 2, 3]


def test_many_trees_add_up_to_the_same_bits_for_one_row_as_for_many():
    rng = np.random.default_rng(0)
    forest = [{"args": [0, -1, -1], "numbers": rng.normal(size=3)} for _ in range(300)]
    step, x = Trees(name="t", args=["x"], trees=forest), rng.normal(size=200)
    assert step.apply({"x": x}).tolist() == [step.apply({"x": row})[0] for row in x[:, None]]


def test_a_grid_holds_each_value_from_its_breakpoints_on():
    step = Grid(name="g", args=["x", "y"], breakpoints=[[0, 10], [1, 7]], values=[[1, 2], [3, 4]])
    assert step.apply({"x": X, "y": np.array([7, 6, 7, 0, 12.0])}).tolist() == [2, 3, 4, 3, 4]


@pytest.mark.parametrize(
    "step",
    [
        trees([]),
        trees([0, -1]),
        trees([-1, 0, -1]),
        trees([1, -1, -1]),
        trees([-2]),
        trees([0, -1, -1], [1]),
        trees([0, -1] * (MAX_DEPTH + 1) + [-1]),
        {"op": "grid", "args": ["x", "y"], "breakpoints": [[0], [1, 2]], "values": [[1]]},
        {"op": "lookup", "args": ["x"], "breakpoints": [2, 1], "values": [1, 2]},
        {"op": "lookup", "args": ["x"], "breakpoints": [1, 2], "values": [1]},
        {"op": "linear", "args": ["x"], "weights": [np.nan]},
        {"op": "linear", "args": ["x"] * 300, "weights": [1] * 300},
        {"op": "add", "args": [1, 2]},
        {"op": "eval", "args": ["x"]},
    ],
)
def test_a_malformed_step_is_refused(step):
    with pytest.raises(ValidationError):
        TypeAdapter(Step).validate_python({"name": "s"} | step)


@pytest.mark.parametrize(
    "step",
    [
        {"op": "lookup", "args": ["x"], "breakpoints": [0, 1, 2], "values": [5, 6, 7]},
        {"op": "minimum", "args": ["x", 1.0]},
        {"op": "maximum", "args": ["x", 1.0]},
    ],
)
def test_a_long_column_gives_what_a_short_one_does(step):
    x = np.array([-np.inf, -1, -0.0, 0.999, 1, 1.5, 2, 1e300, np.inf, np.nan])
    apply = TypeAdapter(Step).validate_python(step | {"name": "y"}).apply
    np.testing.assert_equal(apply({"x": np.tile(x, 200)}), np.tile(apply({"x": x}), 200))
