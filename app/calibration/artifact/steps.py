"""The operations that a model is made of. Operations may be added, but never changed.

Each works row by row in float64, so a row's value does not depend on the rows around it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, FailFast, Field, model_validator

from app.core.readings import Floats, Ints

Columns = Mapping[str, Floats]
Number = float | Floats  # one for all rows, or each row's own

# Limits on one step, which bound the work that an imported artifact can ask for
MAX_ARGS = 256
MAX_BREAKPOINTS = 10_000
MAX_TREES = 1000
MAX_NODES = 65_535  # in one tree
MAX_DEPTH = 32
# Trees times rows that are walked at a time, to stay in the processor's cache
WALKS = 12_000
# Up to this many rows, the fewest NumPy calls are the fastest way
_FEW = 1000
# More fields than any part has
MAX_FIELDS = 50

T = TypeVar("T")
# These stop at their first error, since a list of millions would exhaust the memory.
Many = Annotated[tuple[T, ...], FailFast()]
ByName = Annotated[dict[str, T], FailFast()]
StepName = Annotated[str, Field(min_length=1, max_length=64)]


class ArtifactPart(BaseModel):
    """A piece of an artifact: immutable, finite, and with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and len(fields) > MAX_FIELDS:
            raise ValueError(f"most of these {len(fields)} fields are unknown")
        return fields


def sigmoid(x: Floats) -> Any:
    return 1 / (1 + np.exp(-x))


_UNARY: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sigmoid": sigmoid,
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


class Arithmetic(ArtifactPart):
    """One elementwise operation on named columns and constants."""

    name: StepName
    op: Literal[
        "add", "subtract", "multiply", "divide", "minimum", "maximum", "power",
        "sqrt", "exp", "log", "sigmoid",
    ]  # fmt: skip
    args: Many[str | float]

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = 1 if self.op in _UNARY else 2
        if len(self.args) != count or not any(isinstance(arg, str) for arg in self.args):
            raise ValueError(f"{self.op} takes {count} arguments, at least one of them a name")
        return self

    @cached_property
    def constants(self) -> list[float]:
        return [arg for arg in self.args if not isinstance(arg, str)]

    def apply(self, columns: Columns, constants: Sequence[Number] = ()) -> Floats:
        """`constants` stand in for its own, but for an exponent."""
        function = _BINARY.get(self.op) or _UNARY[self.op]
        given = constants if constants and self.op != "power" else self.constants
        args = [columns[arg] if isinstance(arg, str) else given[0] for arg in self.args]
        if self.op in ("minimum", "maximum") and type(args[1]) is float and np.size(args[0]) > _FEW:
            args[1] = np.full_like(args[0], args[1])  # NumPy is twice as fast with two columns
        result: Floats = function(*args)
        return result


class Linear(ArtifactPart):
    """intercept + weights[0]·args[0] + weights[1]·args[1] + ..., summed from the left."""

    name: StepName
    op: Literal["linear"] = "linear"
    args: Many[str] = Field(min_length=1, max_length=MAX_ARGS)
    weights: Many[float]
    intercept: float = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.weights) != len(self.args):
            raise ValueError("linear takes one weight for each argument")
        return self

    @cached_property
    def constants(self) -> list[float]:
        return [self.intercept, *self.weights]

    def apply(self, columns: Columns, constants: Sequence[Number] = ()) -> Floats:
        """`constants` stand in for its own."""
        intercept, first, *weights = constants or self.constants
        # A matrix product would round differently for one row and for many.
        total = columns[self.args[0]] * first
        total += intercept
        for arg, weight in zip(self.args[1:], weights, strict=True):
            total += columns[arg] * weight
        return total


@dataclass(frozen=True, eq=False)
class _StepArrays:
    """A step's numbers as arrays. It compares by identity, so steps compare by their fields."""

    axes: list[Floats]
    values: Floats

    @cached_property
    def inner(self) -> list[Floats]:
        """The breakpoints between cells."""
        return [axis[1:] for axis in self.axes]

    @cached_property
    def counts_up(self) -> bool:
        """Whether the first breakpoints are 0, 1, 2 and so on."""
        return np.array_equal(self.axes[0], np.arange(len(self.axes[0])))


def _rising(breakpoints: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(breakpoints)):
        raise ValueError("breakpoints must rise")
    return breakpoints


Breakpoints = Annotated[
    Many[float], Field(min_length=1, max_length=MAX_BREAKPOINTS), AfterValidator(_rising)
]


class Lookup(ArtifactPart):
    """A function of one column, given at rising breakpoints and level beyond the outer ones.

    From one breakpoint to the next it holds the first one's value (`step`) or joins them (`line`).
    """

    name: StepName
    op: Literal["lookup"] = "lookup"
    args: tuple[str]
    breakpoints: Breakpoints
    values: Many[float]
    between: Literal["step", "line"] = "step"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.values) != len(self.breakpoints):
            raise ValueError("lookup takes one value for each breakpoint")
        return self

    @cached_property
    def _table(self) -> _StepArrays:
        return _StepArrays([np.array(self.breakpoints)], np.array(self.values))

    def apply(self, columns: Columns) -> Floats:
        return self.of(columns[self.args[0]])

    def of(self, x: Floats) -> Floats:
        table = self._table
        if self.between == "line":
            return np.interp(x, table.axes[0], table.values)
        if len(x) > _FEW and table.counts_up:  # as the hours do, which spares the search
            cell: Ints = np.fmin(x.clip(0), self.breakpoints[-1]).astype(np.int64)
        else:
            cell = table.inner[0].searchsorted(x, "right")
        return table.values[cell]


class Grid(ArtifactPart):
    """A `step` lookup on two columns: values[i][j] holds from their breakpoints i and j on."""

    name: StepName
    op: Literal["grid"] = "grid"
    args: tuple[str, str]
    breakpoints: tuple[Breakpoints, Breakpoints]
    values: Many[Many[float]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        height, width = map(len, self.breakpoints)
        if [len(row) for row in self.values] != [width] * height:
            raise ValueError("grid takes one value for each pair of breakpoints")
        return self

    @cached_property
    def _table(self) -> _StepArrays:
        return _StepArrays([np.array(axis) for axis in self.breakpoints], np.array(self.values))

    def apply(self, columns: Columns) -> Floats:
        return self.of(*map(columns.__getitem__, self.args))

    def of(self, x: Floats, y: Floats) -> Floats:
        rows, columns = self._table.inner
        return self._table.values[rows.searchsorted(x, "right"), columns.searchsorted(y, "right")]


class Tree(ArtifactPart):
    """A binary tree's nodes, level by level. Split k, from 0, has children 2k + 1 and 2k + 2.

    A split has an argument's index and a threshold, above which a row takes the second child.
    A leaf has the index −1 and its value.
    """

    args: Many[Annotated[int, Field(ge=-1, lt=MAX_ARGS)]] = Field(max_length=MAX_NODES)
    numbers: Many[float]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.numbers) != len(self.args) or sum(self.levels()) != len(self.args):
            raise ValueError(
                f"a tree takes a number for each node, two children for each split, "
                f"and at most {MAX_DEPTH} levels of splits"
            )
        return self

    def levels(self) -> list[int]:
        """How many nodes each level has. Empty if the tree is too deep."""
        sizes, start = [1], 0
        while len(sizes) <= MAX_DEPTH + 1:
            level = self.args[start : start + sizes[-1]]
            if not (splits := len(level) - level.count(-1)):
                return sizes
            start += sizes[-1]
            sizes.append(2 * splits)
        return []


@dataclass(frozen=True, eq=False)
class _Forest:
    """All the trees' nodes in one row. A leaf is its own first child, so a walk rests there."""

    roots: Ints
    depth: int
    arg: Ints
    threshold: Floats
    child: Ints
    value: Floats

    def total(self, table: Floats) -> Floats:
        starts = np.arange(0, table.size, table.shape[1])
        node = self.roots[:, None].repeat(len(table), axis=1)
        for _ in range(self.depth):
            above = table.take(self.arg.take(node) + starts) > self.threshold.take(node)
            node = self.child.take(node) + above
        # `sum` would add in one order for one row, and in another for many.
        total: Floats = self.value.take(node).cumsum(axis=0)[-1]
        return total


class Trees(ArtifactPart):
    """The sum of the leaves that a row reaches, from the first tree to the last."""

    name: StepName
    op: Literal["trees"] = "trees"
    args: Many[str] = Field(min_length=1, max_length=MAX_ARGS)
    trees: Many[Tree] = Field(min_length=1, max_length=MAX_TREES)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(max(tree.args) >= len(self.args) for tree in self.trees):
            raise ValueError("a tree splits on an argument that the step lacks")
        return self

    @cached_property
    def _forest(self) -> _Forest:
        roots = np.cumsum([0, *(len(tree.args) for tree in self.trees[:-1])])
        args = [np.array(tree.args) for tree in self.trees]
        children = [root + 2 * np.cumsum(a >= 0) - 1 for root, a in zip(roots, args, strict=True)]
        arg, number = np.concatenate(args), np.concatenate([tree.numbers for tree in self.trees])
        return _Forest(
            roots=roots,
            depth=max(len(tree.levels()) for tree in self.trees) - 1,
            arg=np.maximum(arg, 0),
            threshold=np.where(arg < 0, np.inf, number),
            child=np.where(arg < 0, np.arange(len(arg)), np.concatenate(children)),
            value=number,
        )

    def apply(self, columns: Columns) -> Floats:
        return self.of(*map(columns.__getitem__, self.args))

    def of(self, *columns: Floats) -> Floats:
        table = np.column_stack(columns)
        rows, total = WALKS // len(self.trees), np.empty(len(table))
        for start in range(0, len(table), rows):
            total[start : start + rows] = self._forest.total(table[start : start + rows])
        return total


Step = Annotated[Arithmetic | Linear | Lookup | Grid | Trees, Field(discriminator="op")]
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
