"""The result of reading a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.core.errors import Invalid
from app.core.readings import Floats, Ints, Labels, Readings
from app.formats.layout import FileRole

_EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class Skipped:
    """The rows that were left out for one reason."""

    count: int
    lines: list[int]  # the first few, counted from 1

    def __add__(self, other: "Skipped") -> "Skipped":
        return Skipped(self.count + other.count, (self.lines + other.lines)[:_EXAMPLES])


def count_skipped(skipped: dict[str, Skipped], reason: str, lines: Ints) -> None:
    """Add the rows on these lines to those that were left out for this reason."""
    if len(lines):
        more = Skipped(len(lines), np.unique(lines)[:_EXAMPLES].tolist())
        skipped[reason] = skipped.get(reason, Skipped(0, [])) + more


@dataclass(frozen=True, slots=True)
class Table:
    """A file's usable rows, in its own order. Each has a time and at least one value."""

    name: str
    layout: str
    readings: Readings  # without channels in a reference's file
    reference: Floats | None  # µg/m³
    lines: Ints
    interval: float | None  # seconds that a row averages, where the file or its layout says
    used: Mapping[str, str]  # what each column was read as
    ignored: Sequence[str]
    skipped: Mapping[str, Skipped]  # by reason
    notes: Sequence[str]  # what was assumed or mended, as sentences
    site: str  # the monitor, where the file names it: name, code and so on, parted by " / "
    day_first: bool | None  # where its dates need it
    withdrawn: Floats  # the times that a monitor's file lists as invalid or without a value
    layout_role: FileRole | None  # whose files have this layout, whatever the upload says
    reference_heading: str  # of the column that `reference` was read from
    own_ids: frozenset[str]  # what the file itself calls its sensors
    # For each option that may be in vain: None if it took effect, or else its refusal
    effects: Mapping[str, Invalid | None]
    own_zone: bool  # whether the file's zone or offsets won over the option `timezone`
    # The question to ask if no other file has PM2.5 either, and a column of this one may be it
    no_pm2_5: Invalid | None
    monitors: Labels | None  # each row's, where a paired table names them
