"""A file's times: which columns give them, in which zone, and at which end of an interval."""

import re
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from app.core.errors import Ambiguous
from app.core.fixes import SetOption
from app.core.time_zones import standard_offset
from app.formats.containers.sheet import RowBatch
from app.formats.options import ReadOptions
from app.formats.tables.header import Header
from app.formats.times import elapsed, wall_clock
from app.formats.times.column_search import time_columns
from app.formats.times.date_order import DateOrder, with_dashes
from app.formats.times.parse import Stamps, joined, read_formatted, read_stamps

_SAMPLE_ROWS = 200


class FileTimes:
    """Reads the times of one file, choosing its time columns and date order only once."""

    def __init__(
        self, header: Header, options: ReadOptions, batches: Callable[[], Iterator[RowBatch]]
    ) -> None:
        self.header, self.options = header, options
        self.columns: tuple[int, ...] | None = None  # chosen at the first batch
        self.as_local = bool(options.force_timezone)
        times = weakref.proxy(self)  # a cycle would keep the whole file in memory after its reply
        self.order = DateOrder(header.layout, options, lambda: map(times.cells, batches()))

    @property
    def stated_zone(self) -> str | None:
        """The zone that the time's heading gives, or else the layout."""
        stated = [self.header.headings[at].timezone for at in self.columns or ()]
        return next(filter(None, stated), self.header.layout.timezone)

    @property
    def timezone(self) -> str | None:
        """The zone of local times: the heading's, else the layout's, else the user's."""
        if self.as_local:
            return self.options.timezone
        name = self.stated_zone or self.options.timezone
        if name and (self.header.layout.standard_time or self._headings_say("lst")):
            return standard_offset(name) or name
        return name

    def passes_over_timezone(self, any_local: bool) -> bool:
        """Whether the file's own zone, or its offsets, won over the user's `timezone`."""
        given, used = self.options.timezone, self.stated_zone
        if not given or self.as_local or self.start is not None:
            return False
        return given != (used or (given if any_local else "UTC"))

    def end_intervals(self, stamps: Stamps) -> bool:
        """Whether each time marks the end of its interval, and not the start."""
        layout = self.header.layout
        stated = self.options.stamp or layout.stamp
        shown = stamps.has_24 or self._headings_say("end", "ending")
        return not layout.hours and (stated == "end" if stated else shown)

    def cells(self, batch: RowBatch) -> pl.Series:
        """The batch's times as one column, with date and time of day joined."""
        if not (parts := self._parts(batch)):
            return pl.Series(dtype=pl.Date).clear(len(batch.lines))
        if self.options.time_format or self.start is not None:
            return parts[0]
        return self.order.with_century(joined([with_dashes(parts[0]), *parts[1:]]))

    def _parts(self, batch: RowBatch) -> list[pl.Series]:
        if self.columns is None:
            self.columns = time_columns(self.header, self.options, batch.cells.head(_SAMPLE_ROWS))
        parts = [batch.cells.to_series(at) for at in self.columns]
        return [*parts, batch.cells["hour"]] if self.header.layout.hours and parts else parts

    @cached_property
    def start(self) -> float | None:
        """The epoch seconds from which the times count, or None if they are not elapsed times."""
        header, given = self.header, self.options.start_time
        if not self.columns or len(self.columns) > 1:
            return None
        name = header.texts[at := self.columns[0]]
        if not (given or elapsed.is_elapsed(name)):
            return None
        # A heading such as "Time (s)" may also stand over epoch seconds.
        if any(re.match(r"\d{10}|(?!1899)\d+[-/.]\d+[-/.]", cell) for cell in header.sample[at]):
            return None
        cells = pl.Series([given or elapsed.start_in(header.above) or ""])
        order = DateOrder(header.layout, self.options, lambda: iter(()))
        stamps = read_stamps(order.with_century(cells), order.day_comes_first, self.timezone)
        if np.isnan(start := wall_clock.moments(stamps, self.timezone)[0][0]):
            raise Ambiguous(
                f"The column {name!r} counts from a start, which is not known.",
                SetOption("start_time", hint="a time such as 2024-01-31 13:00"),
            )
        return float(start)

    def read(self, batch: RowBatch) -> Stamps:
        """Parse the batch's times. Local ones are not yet converted to UTC."""
        parts, form = self._parts(batch), self.options.time_format
        if self.columns and self.start is not None:
            seconds = elapsed.elapsed_seconds(parts[0], self.header.texts[self.columns[0]])
            seconds = np.where((seconds >= 0) & (seconds < 1e9), seconds, np.nan)
            return Stamps(self.start + seconds, np.zeros(len(seconds), np.bool_))
        if form and parts:
            stamps = read_formatted(parts, form, self.as_local)
        else:
            day_first = self.order.day_comes_first
            stamps = read_stamps(self.cells(batch), day_first, self.timezone, self.as_local)
        # A workbook holds a time as a fraction of a day, which is never quite exact.
        if self.header.sheet.is_workbook:
            return replace(stamps, seconds=np.rint(stamps.seconds))
        return stamps

    def _headings_say(self, *words: str) -> bool:
        texts = " ".join(self.header.texts[at] for at in self.columns or ())
        return any(word.lower() in words for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", texts))
