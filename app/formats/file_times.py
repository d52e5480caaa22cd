"""A file's times: which columns give them, in which zone, and whether the day comes first."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from app.errors import Ambiguous
from app.formats.header import Header
from app.formats.layout import GENERIC
from app.formats.options import ReadOptions, choice
from app.formats.sheet import Batch, as_text
from app.formats.stamps import Stamps, date_numbers, joined, read_stamps

_SAMPLE_ROWS = 200
_DATE = r"\d[-/.]\d+[-/.]\d"
_CLOCK = r"^(?:1899-12-3\d )?\s*\d\d?:\d\d"
_PAST_MIDNIGHT = r"[ T](?:0?[1-9]|[12]\d):"
_ORDERS = ["true", "false"]


class FileTimes:
    def __init__(
        self, header: Header, options: ReadOptions, batches: Callable[[], Iterator[Batch]]
    ) -> None:
        self.header, self.options, self.batches = header, options, batches
        self.columns: tuple[int, ...] | None = None  # chosen at the first batch
        self.day_first = options.day_first

    @property
    def timezone(self) -> str | None:
        stated = [self.header.headings[at].timezone for at in self.columns or ()]
        return next(filter(None, [*stated, self.header.layout.timezone]), self.options.timezone)

    def end_intervals(self, stamps: Stamps) -> bool:
        layout = self.header.layout
        stated = self.options.stamp or layout.stamp
        return not layout.hours and (stated == "end" or (not stated and stamps.has_24))

    def cells(self, batch: Batch) -> pl.Series:
        if self.columns is None:
            self.columns = self._best(batch.cells.head(_SAMPLE_ROWS))
        parts = [batch.cells.to_series(at) for at in self.columns]
        if self.header.layout.hours:
            parts.append(batch.cells["hour"])
        return joined(parts) if parts else pl.Series(dtype=pl.Date).clear(len(batch.lines))

    def read(self, batch: Batch) -> Stamps:
        stamps = read_stamps(self.cells(batch), self._day_comes_first, self.timezone)
        # A workbook holds a time as a fraction of a day, which is never quite exact.
        exact = not self.header.sheet.is_workbook
        return stamps if exact else replace(stamps, seconds=np.rint(stamps.seconds))

    def _best(self, sample: pl.DataFrame) -> tuple[int, ...]:
        """Of the columns that may give the time, those that tell the most rows apart."""
        choices = self.header.times
        if len(choices) == 1 and (len(choices[0]) > 1 or _is_whole(sample[:, choices[0][0]])):
            return choices[0]
        if self.header.layout.name == GENERIC and sample.width:
            texts = list(map(as_text, sample))
            if not choices and texts[0].str.contains(_DATE).any():
                choices = [(0,)]
            clocks = [at for at, text in enumerate(texts) if text.str.contains(_CLOCK).any()][:4]
            choices = choices + [(*c, at) for c in choices if len(c) == 1 for at in clocks]

        def told_apart(columns: tuple[int, ...]) -> int:
            cells = joined([sample.to_series(at) for at in columns])
            with suppress(Ambiguous):
                found = read_stamps(cells, lambda dates: bool((dates["b"] <= 12).all()), None)
                return len(np.unique(found.seconds[~np.isnan(found.seconds)]))
            return cells.n_unique()

        return max(choices, key=told_apart) if len(choices) > 1 else next(iter(choices), ())

    def _day_comes_first(self, dates: pl.DataFrame) -> bool:
        if self.day_first is None:
            self.day_first = _order(dates)
        unequal = dates.filter(pl.col("a") != pl.col("b"))
        if self.day_first is None and len(unequal):
            orders = (_order(date_numbers(self.cells(batch))) for batch in self.batches())
            usual = self.header.layout.day_first
            self.day_first = next((order for order in orders if order is not None), usual)
            if self.day_first is None:
                a, b = unequal.row(0)
                cause = f"A date that starts {a:02}/{b:02} may have the day or the month first."
                raise choice(cause, "day_first", _ORDERS)
        return bool(self.day_first)


def _is_whole(cells: pl.Series) -> bool:
    """Whether no other column is needed for the time of day."""
    zoned = getattr(cells.dtype, "time_zone", None)
    return bool(zoned or as_text(cells).str.contains(_PAST_MIDNIGHT).any())


def _order(dates: pl.DataFrame) -> bool | None:
    by_day, by_month = (
        (dates[day].is_between(13, 31) & (dates[month] <= 12)).any() for day, month in ("ab", "ba")
    )
    if by_day and by_month:
        cause = "Some dates have the day first and some the month; those of one kind will be lost."
        raise choice(cause, "day_first", _ORDERS)
    return by_day if by_day or by_month else None
