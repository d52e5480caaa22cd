"""The operations that a model is made of. Operations may be added, but never changed.

Each works row by row in float64, so a row's value does not depend on the rows around it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.calibration.readings import Floats

Columns = Mapping[str, Floats]


class Part(BaseModel):
    """A piece of an artifact: immutable, finite, and with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _sigmoid(x: Floats) -> Any:
    return 1 / (1 + np.exp(-x))


_UNARY: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sigmoid": _sigmoid,
}
_BINARY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "power": np.power,
}


class Arithmetic(Part):
    """One elementwise operation on named columns and constants."""

    name: str
    op: Literal[
        "add", "subtract", "multiply", "divide", "minimum", "maximum", "power",
        "sqrt", "exp", "log", "sigmoid",
    ]  # fmt: skip
    args: tuple[str | float, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = 1 if self.op in _UNARY else 2
        if len(self.args) != count or not any(isinstance(arg, str) for arg in self.args):
            raise ValueError(f"{self.op} takes {count} arguments, at least one of them a name")
        return self

    def apply(self, columns: Columns) -> Floats:
        function = _BINARY.get(self.op) or _UNARY[self.op]
        result: Floats = function(*[columns[a] if isinstance(a, str) else a for a in self.args])
        return result


class Linear(Part):
    """intercept + weights[0]·args[0] + weights[1]·args[1] + ..., summed from the left."""

    name: str
    op: Literal["linear"] = "linear"
    args: tuple[str, ...] = Field(min_length=1)
    weights: tuple[float, ...]
    intercept: float = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.weights) != len(self.args):
            raise ValueError("linear takes one weight for each argument")
        return self

    def apply(self, columns: Columns) -> Floats:
        # A matrix product would round differently for one row and for many.
        total = columns[self.args[0]] * self.weights[0]
        total += self.intercept
        for arg, weight in zip(self.args[1:], self.weights[1:], strict=True):
            total += columns[arg] * weight
        return total


class Lookup(Part):
    """A function of one column, given at rising breakpoints and level beyond the outer ones.

    From one breakpoint to the next it holds the first one's value (`step`) or joins them (`line`).
    """

    name: str
    op: Literal["lookup"] = "lookup"
    args: tuple[str]
    breakpoints: tuple[float, ...] = Field(min_length=1)
    values: tuple[float, ...]
    between: Literal["step", "line"] = "step"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.values) != len(self.breakpoints) or (np.diff(self.breakpoints) <= 0).any():
            raise ValueError("lookup takes rising breakpoints, and one value for each")
        return self

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        return np.array(self.breakpoints), np.array(self.values)

    def apply(self, columns: Columns) -> Floats:
        (breakpoints, values), x = self._table, columns[self.args[0]]
        if self.between == "line":
            return np.interp(x, breakpoints, values)
        return values.take(breakpoints[1:].searchsorted(x, "right"))


Step = Annotated[Arithmetic | Linear | Lookup, Field(discriminator="op")]
Steps = Sequence[Step]


def inputs_of(steps: Steps) -> tuple[str, ...]:
    """The names that the steps read and that no earlier step made."""
    made: set[str] = set()
    inputs: dict[str, None] = {}
    for step in steps:
        inputs |= {arg: None for arg in step.args if isinstance(arg, str) and arg not in made}
        made.add(step.name)
    return tuple(inputs)


def run(steps: Steps, inputs: Columns) -> dict[str, Floats]:
    """The inputs, and every step's result under its name. Methods build their features with it."""
    columns = dict(inputs)
    with np.errstate(all="ignore"):
        for step in steps:
            columns[step.name] = step.apply(columns)
    return columns


def output(steps: Steps, inputs: Columns) -> Floats:
    """The last step's result."""
    return run(steps, inputs)[steps[-1].name]
