"""Concentration-temporal multilevel linear regression: value = w₁(C, T)·x + w₀(C, T).

Equation 3 of the CTMLR paper (doi:10.3390/su141610015), with a line for each concentration range C
and period T. A range in a period is a *cell*. Start with `fit`.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue

from app.calibration.artifact.steps import Arithmetic, Linear, Step, output
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.ctmlr import solvers
from app.calibration.methods.ctmlr.joined_ranges import fit_joined
from app.calibration.methods.ctmlr.periods import PERIODS, YearDivision, by_period, period_of
from app.calibration.methods.shared import least_squares
from app.calibration.methods.shared.terms import Term, differences, tabulate
from app.calibration.scores import Scores, score
from app.core.channels import MASSES
from app.core.errors import Invalid
from app.core.readings import Floats, Mask

# µg/m³: the columns of the paper's Table 1. A range without end is its plain line.
GRID_WIDTHS = (5.0, 10.0, 15.0, 20.0, 25.0)
PLAIN = np.inf
# A cell's line is wild if its standard error anywhere in the cell is this many plain lines' RMSE.
WILD = 2.0
MAX_RANGES = 1000


class CtmlrSettings(MethodSettings):
    width: Annotated[float, Field(ge=0.1, le=10_000)] | Literal["search", "adaptive"] = Field(
        15.0,
        description="Of a concentration range, in µg/m³. `search` picks width and period from the "
        "paper's grid; `adaptive` finds ranges of varying length whose lines join.",
    )
    period: YearDivision = Field(
        "year", description="Seasons are DJF, MAM, JJA and SON, in local time."
    )
    min_rows: int = Field(30, ge=3, le=100_000, description="A cell with fewer uses a coarser fit.")
    solver: solvers.Solver = Field("exact", description="`pso` is the paper's particle swarm.")
    loss: solvers.Loss = Field("rmse", description="The error that each line minimises.")
    inputs: tuple[Term, ...] = Field(
        (),
        max_length=6,
        description="Further inputs, such as weather. The first mass among them sets the ranges, "
        "and otherwise the primary channel does.",
    )


def fit(sample: Sample, settings: CtmlrSettings) -> Fit:
    mass = next((term for term in settings.inputs if term in MASSES), sample.primary)
    terms = list(dict.fromkeys([mass, *settings.inputs]))
    rows, table = tabulate(sample, terms)
    for needed in ([mass], terms):
        least_squares.fittable(rows, needed)
    width, period = settings.width, settings.period
    details: dict[str, JsonValue] = {}
    if width == "search":
        width, period, details = _search(Cells(rows, table, terms, settings))

    def solve(table: Floats, reference: Floats) -> Floats:
        return solvers.solve(table, reference, settings.loss, settings.solver, sample.seed)

    def form(terms: list[str], period: YearDivision) -> list[Step]:
        if width == "adaptive":
            return fit_joined(sample, terms, period, settings.min_rows, solve)
        return Cells(*tabulate(sample, terms), terms, settings).steps(width, period)

    forms = [form(terms, period)]
    if len(terms) > 1 or period != "year":
        forms.append(form([mass], "year"))
    return Fit([*forms], details)


@dataclass(frozen=True, slots=True)
class Cells:
    """Fits the lines of equation 3. The table's first column is the one that sets the ranges."""

    rows: Sample
    table: Floats
    terms: list[str]
    settings: CtmlrSettings

    def steps(self, width: float, period: YearDivision) -> list[Step]:
        starts = self._range_starts(width)
        names = ["intercept", "slope", *(f"per_{term}" for term in self.terms[1:])]
        lines = self._lines(starts, width, period)
        products = [
            Arithmetic(name=f"{term}_part", op="multiply", args=(name, term))
            for name, term in zip(names[1:], self.terms, strict=True)
        ]
        parts = (*(step.name for step in products), "intercept")
        return [
            *differences(self.terms),
            *(
                by_period(name, self.terms[0], starts, period, lines[:, :, column])
                for column, name in enumerate(names)
            ),
            *products,
            Linear(name="value", args=parts, weights=(1.0,) * len(parts)),
        ]

    def _range_starts(self, width: float) -> Floats:
        """Where ranges begin. A run of ranges that all have too few rows counts as one."""
        if width == PLAIN:
            return np.zeros(1)
        ranges, counts = np.unique(self.table[:, 0] // width, return_counts=True)
        filled = ranges[counts >= self.settings.min_rows]
        if len(filled) > MAX_RANGES:
            raise Invalid(f"A width of {width:g} makes over {MAX_RANGES} ranges. Widen it.")
        starts: Floats = np.unique([0.0, *filled, *(filled + 1)]) * width
        return starts

    def _lines(self, starts: Floats, width: float, period: YearDivision) -> Floats:
        """Each cell's own line, or else its range's for the whole year, or else the plain one."""
        x, reference = self.table[:, 0], self.rows.reference
        plain = self._solve(np.ones(len(x), np.bool_))
        limit = WILD * solvers.error(reference - plain[0] - self.table @ plain[1:], "rmse")
        lines = np.tile(plain, (len(starts), max(PERIODS[period]) + 1, 1))
        in_range, in_period = starts[1:].searchsorted(x, "right"), period_of(self.rows, period)
        spans = np.quantile(self.table, [0.01, 0.99], axis=0).T
        for j, start in enumerate(starts):
            if width != PLAIN:
                spans[0] = start, start + width
            corners, rows = np.array(list(product(*spans))), (in_range == j) & (x < start + width)
            if not self._is_sound(rows, corners, limit):
                continue
            lines[j] = self._solve(rows)
            for k in np.unique(in_period[rows]) if period != "year" else ():
                if self._is_sound(cell := rows & (in_period == k), corners, limit):
                    lines[j, k] = self._solve(cell)
        return lines

    def _solve(self, rows: Mask) -> Floats:
        table, reference, settings = self.table[rows], self.rows.reference[rows], self.settings
        return solvers.solve(table, reference, settings.loss, settings.solver, self.rows.seed)

    def _is_sound(self, rows: Mask, corners: Floats, limit: Floats) -> bool:
        """Whether these rows are enough, and spread enough, to pin a line down at the corners."""
        table, reference = self.table[rows], self.rows.reference[rows]
        if len(table) < max(self.settings.min_rows, len(self.terms) + 2):
            return False
        standard, centre, scale = least_squares.standardise(table)
        basis, sizes, axes = np.linalg.svd(standard, full_matrices=False)
        if sizes[-1] <= least_squares.COLLINEAR * sizes[0]:
            return False
        leverage = 1 / len(table) + (((corners - centre) / scale @ axes.T / sizes) ** 2).sum(axis=1)
        variance = np.var(reference - basis @ (basis.T @ reference), ddof=len(self.terms) + 1)
        return bool(variance * leverage.max() <= limit**2)


def _search(cells: Cells) -> tuple[float, YearDivision, dict[str, JsonValue]]:
    """The paper's Tables 1 and 2, scored on later hours inside the training data."""
    rows, table, settings = cells.rows, cells.table, cells.settings
    exact = replace(cells, settings=settings.model_copy(update={"solver": "exact"}))
    folds = [
        (replace(exact, rows=rows[split.train], table=table[split.train]), rows[split.test])
        for split in rows.inner_folds()
    ]
    reference = np.concatenate([test.reference for _, test in folds])
    scores: dict[tuple[float, YearDivision], Scores] = {}

    def tried(widths: list[float]) -> JsonValue:
        grid = list(product(widths, PERIODS))
        for cell in (cell for cell in grid if cell not in scores):
            values = np.concatenate([output(c.steps(*cell), test.columns) for c, test in folds])
            if scored := score(np.maximum(values, 0), reference):
                scores[cell] = scored
        shown = {"r2", "rmse", "nme"}
        return [_named(*cell) | scores[cell].model_dump(include=shown) for cell in grid]

    def loss(cell: tuple[float, YearDivision]) -> float:
        return scores[cell].rmse if settings.loss == "rmse" else scores[cell].mae

    table_1 = tried([PLAIN, *GRID_WIDTHS])
    best, period = min(product(GRID_WIDTHS, PERIODS), key=loss)
    neighbours = [width for width in GRID_WIDTHS if abs(width - best) == 5]
    low, high = sorted([best, min(neighbours, key=lambda width: loss((width, period)))])
    table_2 = tried(np.arange(low, high + 1).tolist())
    chosen = min(scores, key=loss)
    return *chosen, {"chosen": _named(*chosen), "table_1": table_1, "table_2": table_2}


def _named(width: float, period: YearDivision) -> dict[str, JsonValue]:
    return {"width": "plain line" if width == PLAIN else width, "period": period}


METHOD = Method("A line for each concentration range and period of the year.", CtmlrSettings, fit)
