"""Artifacts that differ only in their numbers, so that one pass evaluates the rows of them all.

For a few rows the time goes by the number of NumPy calls. Where each row has its own station's
model, the models' numbers therefore become columns, and the calls are made once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise
from operator import call
from sys import intern
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from app.calibration.artifact.inputs import by_unit, unknown_units
from app.calibration.artifact.schema import Artifact, Form
from app.calibration.artifact.steps import Arithmetic, Columns, Linear, Number, Step
from app.core.readings import Floats, Ints, Mask, Readings

if TYPE_CHECKING:
    from typing_extensions import TypeIs

# The steps that have constants. The others have tables.
_COMPUTED = (Arithmetic, Linear)


def _is_computed(step: Step) -> "TypeIs[Arithmetic | Linear]":
    return type(step) in _COMPUTED  # `isinstance` is slow for Pydantic's classes


class FormNumbers(NamedTuple):
    """A form's numbers: each is one for all rows, or a column."""

    ranges: Sequence[Number]  # each input's least, then its most
    reach: Sequence[Number]  # the interval's `below`, then its `above`
    factors: Sequence[Number]  # for `fallback`, `extrapolated` and `unit_unknown`
    spreads: Sequence[Number]  # `other_unit`, then `far_out`
    steps: Sequence[Sequence[Number]]  # each one's `constants`


def _numbers_of(form: Form) -> list[Sequence[float]]:
    interval = form.interval
    spreads = interval and interval.spreads
    return [
        [*chain(*form.ranges.values())],
        (*interval.below, *interval.above) if interval else (),
        (interval.fallback, interval.extrapolated, interval.unit_unknown) if interval else (),
        (*spreads.other_unit, *spreads.far_out) if spreads else (),
        *(step.constants if _is_computed(step) else () for step in form.steps),
    ]


@dataclass(frozen=True, eq=False)
class Stackable:
    """An artifact, with what stacking needs to know of it. Keep it, as that is slow to work out."""

    artifact: Artifact

    @cached_property
    def shape(self) -> str:
        """All that comes before the forms' steps. Artifacts with the same can share a stack."""
        own = self.artifact
        per_unit = *map(bool, (own.gains, own.offsets, own.doubts)), own.known_units is None
        inputs = [sorted(form.inputs) for form in own.forms]
        return intern(repr((own.timezone, own.limits, per_unit, inputs)))

    @cached_property
    def form_shapes(self) -> list[str]:
        """Of each form, all but its numbers and tables."""
        return [
            intern(
                repr(([*form.ranges], [*map(_shape, form.steps)], [*map(len, _numbers_of(form))]))
            )
            for form in self.artifact.forms
        ]

    @cached_property
    def numbers(self) -> list[Floats]:
        """Each form's numbers in one row."""
        return [np.array([*chain(*_numbers_of(form))]) for form in self.artifact.forms]

    @cached_property
    def tables(self) -> list[dict[int, Callable[..., Floats]]]:
        """Each form's steps that have a table, by their place, as functions of their arguments."""
        return [
            {at: step.of for at, step in enumerate(form.steps) if not _is_computed(step)}
            for form in self.artifact.forms
        ]


def _shape(step: Step) -> object:
    # NumPy takes a shortcut for some exponents, unless they come as a column.
    args = [arg if isinstance(arg, str) or step.op == "power" else None for arg in step.args]
    return step.name, step.op, args


@dataclass(frozen=True, slots=True)
class Stack:
    """The artifact of each row. With no `members`, all rows have the same one."""

    artifact: Artifact  # stands for the shape that all have
    members: Sequence[Stackable] = ()
    # Each row's place among them, in rising order
    which: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __getitem__(self, rows: Ints) -> "Stack":
        """The stack of these rows, which are in rising order and at least one."""
        if not self.members:
            return self
        present, which = np.unique(self.which[rows], return_inverse=True)
        members = [self.members[at] for at in present.tolist()]
        return Stack(members[0].artifact, members if len(members) > 1 else (), which)

    def parts(self, place: int) -> list[Ints]:
        """If the forms at this place have several shapes, the rows of each. Otherwise nothing."""
        shapes = [one.form_shapes[place] for one in self.members]
        if len(distinct := [*dict.fromkeys(shapes)]) < 2:
            return []
        kind = np.array([*map(distinct.index, shapes)])[self.which]
        return [np.flatnonzero(kind == at) for at in range(len(distinct))]

    def by_unit(
        self, readings: Readings, table: Callable[[Artifact], Mapping[str, float]], default: float
    ) -> Floats:
        """Look up each row's sensor in this table of its artifact."""
        if not self.members:
            return by_unit(readings, table(self.artifact), default)
        return np.array([table(own).get(name, default) for own, name in self._beside(readings)])

    def unknown_units(self, readings: Readings) -> Mask:
        """Mark the rows whose artifact does not know their sensor."""
        if not self.members:
            return unknown_units(readings, self.artifact.known_units or set())
        return np.array([x not in (own.known_units or ()) for own, x in self._beside(readings)])

    def _beside(self, readings: Readings) -> "zip[tuple[Artifact, str]]":
        artifacts = [self.members[at].artifact for at in self.which.tolist()]
        return zip(artifacts, readings.sensor.tolist(), strict=True)

    def numbers(self, place: int) -> FormNumbers:
        """Return the numbers of the forms at this place, which must have one shape."""
        parts: Sequence[Sequence[Number]] = _numbers_of(self.artifact.forms[place])
        if self.members:
            columns = [*np.array([one.numbers[place] for one in self.members]).T[:, self.which]]
            parts = [columns[a:b] for a, b in pairwise(accumulate(map(len, parts), initial=0))]
        return FormNumbers(parts[0], parts[1], parts[2], parts[3], parts[4:])

    def value(self, place: int, numbers: FormNumbers, inputs: Columns) -> Floats:
        """Run the steps of the form at this place, and return the last one's result."""
        columns = dict(inputs)
        for at, step in enumerate(self.artifact.forms[place].steps):
            if _is_computed(step):
                value = step.apply(columns, numbers.steps[at])
            else:
                value = self._by_own_table(place, at, columns)
            columns[step.name] = value
        return value

    def _by_own_table(self, place: int, at: int, columns: Columns) -> Floats:
        """A step with a table of its own runs once for each artifact."""
        step = self.artifact.forms[place].steps[at]
        if not self.members:
            return step.apply(columns)
        edges = self.which.searchsorted(np.arange(len(self.members) + 1)).tolist()
        own = [one.tables[place][at] for one in self.members]
        args = [columns[str(name)] for name in step.args]
        slices = [[values[a:b] for a, b in pairwise(edges)] for values in args]
        return np.concatenate([*map(call, own, *slices)])
