"""What a curve does above its training data, where smoke will one day take it."""

from app.calibration.methods.contract import Sample
from app.calibration.methods.least_squares import solve
from app.calibration.methods.terms import tabulate
from app.calibration.steps import Arithmetic, Linear, Step


def with_tail(value: Linear, sample: Sample, term: str, top: float | None = None) -> list[Step]:
    """Lets a value that is level above `top` go on rising there, as the straight line does.

    `top` is by default the term's highest value in the sample.
    """
    rows, table = tabulate(sample, [term])
    top = float(table.max()) if top is None else top
    slope = max(solve(table, rows.reference)[1], 0.0)
    return [
        Linear(name="over", args=(term,), weights=(1.0,), intercept=-top),
        Arithmetic(name="excess", op="maximum", args=("over", 0.0)),
        Linear(
            name=value.name,
            args=(*value.args, "excess"),
            weights=(*value.weights, slope),
            intercept=value.intercept,
        ),
    ]
