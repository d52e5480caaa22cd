"""The rows that go into a dataset, and the reason for each one that is left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from app.calibration.pairing.report import Blanked, LeftOut, Line, Reason, Side
from app.core.readings import Floats, Ints, Readings

EXAMPLES = 5

Rows = TypeVar("Rows", bound=LeftOut)
DropReasons = NDArray[np.int8]
KEPT = 0
CODES = {reason: code for code, reason in enumerate(Reason, KEPT + 1)}


@dataclass(frozen=True, slots=True)
class SourceRows:
    """Rows from one place, in any order: a sensor's, a reference's, or a paired table's."""

    readings: Readings
    reference: Floats | None = None
    file: str = ""
    lines: Ints | None = None
    interval: float | None = None  # seconds that a row averages, where that is stated
    # The rows that were dropped in reading, by reason: how many, and the first lines
    skipped: Mapping[str, tuple[int, Sequence[int]]] = field(default_factory=dict)
    # Whether they are a sensor's stored readings. Unlike a file's rows, these are never taken for
    # hourly means, and one without PM2.5 still shows how often the sensor sends.
    stored: bool = False
    reference_heading: str = ""  # of a file's column
    monitor: str = ""  # that the rows are of, or stood beside; "" for the station's own


class DroppedRows:
    """Why each row of one side was left out. Rows are numbered through all the logs."""

    def __init__(self, side: Side, logs: Sequence[SourceRows]) -> None:
        self.side, self.logs = side, logs
        self.starts = np.cumsum([0, *(len(log.readings) for log in logs)])
        self.drop_reasons: DropReasons = np.zeros(self.starts[-1], np.int8)
        self._blanks: dict[str, DropReasons] = defaultdict(lambda: np.zeros_like(self.drop_reasons))

    def leave_out(self, rows: Ints, reason: Reason) -> None:
        """A row keeps the first reason that it is given."""
        self.drop_reasons[rows[self.drop_reasons[rows] == KEPT]] = CODES[reason]

    def keep(self, rows: Ints) -> None:
        self.drop_reasons[rows] = KEPT

    def count(self, rows: Ints, reason: Reason) -> int:
        return int(np.count_nonzero(self.drop_reasons[rows] == CODES[reason]))

    def blank(self, channel: str, rows: Ints, reason: Reason) -> None:
        if len(rows):
            self._blanks[channel][rows] = CODES[reason]

    def share_rows_with(self, reference: "DroppedRows") -> None:
        """Count each dropped row of a paired table once, on the side that caused it."""
        unpaired, missing = CODES[Reason.UNPAIRED], CODES[Reason.MISSING]
        ours, theirs = self.drop_reasons, reference.drop_reasons
        their_fault = (ours == unpaired) & ~np.isin(theirs, (KEPT, unpaired))
        ours[their_fault | ((ours == missing) & (theirs == KEPT))] = KEPT
        theirs[~their_fault] = KEPT

    def rows_read(self) -> int:
        skipped = sum(count for log in self.logs for count, _ in log.skipped.values())
        return len(self.drop_reasons) + skipped

    def left_out(self, *, in_reading: bool = True) -> list[LeftOut]:
        """Summarise by reason. With `in_reading`, rows that could not be read count too."""
        unread = [
            (reason, count, [Line(file=log.file, line=line) for line in lines[:EXAMPLES]])
            for log in (self.logs if in_reading else ())
            for reason, (count, lines) in log.skipped.items()
        ]
        return summed_up(
            LeftOut(side=self.side, reason=reason, rows=count, examples=examples)
            for reason, count, examples in (*unread, *self._count_by_reason(self.drop_reasons))
        )

    def blanked(self) -> list[Blanked]:
        return [
            Blanked(side=self.side, channel=channel, reason=reason, rows=count, examples=examples)
            for channel, drop_reasons in self._blanks.items()
            for reason, count, examples in self._count_by_reason(drop_reasons)
        ]

    def _count_by_reason(self, drop_reasons: DropReasons) -> Iterator[tuple[str, int, list[Line]]]:
        for reason, code in CODES.items():
            if len(rows := np.flatnonzero(drop_reasons == code)):
                yield reason.value, len(rows), list(self._lines(rows[:EXAMPLES]))

    def _lines(self, rows: Ints) -> Iterator[Line]:
        for row, index in zip(rows, self.starts.searchsorted(rows, "right") - 1, strict=True):
            log = self.logs[index]
            if log.lines is not None:
                yield Line(file=log.file, line=int(log.lines[row - self.starts[index]]))


def summed_up(entries: Iterable[Rows]) -> list[Rows]:
    """One entry for each side, reason and channel."""
    summed: dict[str, Rows] = {}
    for entry in entries:
        key = entry.model_dump_json(exclude={"rows", "examples"})
        if first := summed.get(key):
            rows, examples = first.rows + entry.rows, (first.examples + entry.examples)[:EXAMPLES]
            entry = entry.model_copy(update={"rows": rows, "examples": examples})
        summed[key] = entry
    return list(summed.values())
