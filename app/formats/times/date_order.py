"""Deciding which number of a date such as 01/02/24 is the day, and which the year."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import polars as pl

from app.formats.containers.sheet import as_labels
from app.formats.layout import Layout
from app.formats.options import ReadOptions, choice
from app.formats.times.parse import date_numbers

DATE_OPTIONS = ("day_first", "year_first")
_CHOICES = ["true", "false"]
_SHORT = r"^\s*(?P<a>\d\d)(?P<mark>[-/.])(?P<b>\d\d)[-/.](?P<c>\d\d)(?P<rest>\D|$)"
# 240514 alone or before a time of day. From the year 21 on, 2405141200 is no likely epoch number.
_RUN_TOGETHER = r"\d\d(?:0[1-9]|[12]\d|3[01])\d\d(?:[T _]\d.*)?"
_WITH_CLOCK = r"2[1-9](?:0[1-9]|1[0-2])[0-3]\d[0-2]\d(?:[0-5]\d){1,2}"
_SAMPLE_ROWS = 20
# Low-cost sensors' logs begin in about 2015.
_FIRST_YEAR = 15


class DateOrder:
    """Decides the order once for a whole file, or raises `Ambiguous` to ask the user.

    `columns` yields the time column of each batch, for when the first batch does not settle it.
    """

    def __init__(
        self, layout: Layout, options: ReadOptions, columns: Callable[[], Iterator[pl.Series]]
    ) -> None:
        self.usual, self.columns = layout.day_first, columns
        self.month_first = options.day_first is False
        self.day_first, self.year_first = options.day_first, options.year_first
        if self.year_first is None and (self.day_first, self.usual) != (None, None):
            self.year_first = False

    def with_century(self, cells: pl.Series) -> pl.Series:
        """Expand 24-01-25 to 2024-01-25, if this file puts a two-digit year first."""
        if cells.dtype != pl.String:
            return cells
        if self.month_first:  # dates with points are otherwise taken to have the day first
            cells = cells.str.replace(r"^(\s*\d\d?)\.(\d\d?)\.", "${1}/${2}/")
        if self.year_first is None:
            short = any(re.match(_SHORT, cell or "") for cell in cells.head(_SAMPLE_ROWS))
            self.year_first = short and _year_comes_first(cells)
        return cells.str.replace(_SHORT, "20${a}-${b}-${c}${rest}") if self.year_first else cells

    def day_comes_first(self, dates: pl.DataFrame) -> bool:
        """Whether the day comes first, given the dates' first two numbers as `a` and `b`."""
        if self.day_first is None:
            self.day_first = _evident_day_first(dates)
        unequal = dates.filter(pl.col("a") != pl.col("b"))
        if self.day_first is None and len(unequal):
            orders = (_evident_day_first(date_numbers(cells)) for cells in self.columns())
            self.day_first = next((order for order in orders if order is not None), self.usual)
            if self.day_first is None:
                a, b = unequal.row(0)
                cause = f"A date that starts {a:02}/{b:02} may have the day or the month first."
                raise choice(cause, "day_first", _CHOICES)
        return bool(self.day_first)


def with_dashes(cells: pl.Series) -> pl.Series:
    """Part the dates of a column that runs them together: 240514 1300 gives 24-05-14 13:00."""
    if cells.dtype.is_temporal() or re.match(r"\d{4}-\d\d-", str(cells.first())):
        return cells
    top = [cell for cell in as_labels(cells.head(_SAMPLE_ROWS)) if cell[:1].isdigit()]
    if not top or not all(re.fullmatch(f"{_RUN_TOGETHER}|{_WITH_CLOCK}", cell) for cell in top):
        return cells
    century = "20" if re.fullmatch(_WITH_CLOCK, top[0]) else ""
    return (
        as_labels(cells)
        .str.replace(r"^(\d\d)(\d\d)(\d\d)[T _]?", century + "${1}-${2}-${3} ")
        .str.replace(r" (\d\d)(\d\d)(\d\d)$", " ${1}:${2}:${3}")
        .str.replace(r" (\d\d)(\d\d)$", " ${1}:${2}")
        .str.strip_chars()
    )


def _year_comes_first(cells: pl.Series) -> bool:
    dates = cells.str.extract_groups(_SHORT).struct.unnest().drop_nulls()
    a, b, c = (dates[name].cast(pl.Int32) for name in "abc")
    this_year = datetime.now(UTC).year % 100
    first, last = (years.is_between(_FIRST_YEAR, this_year).all() for years in (a, c))
    if (b > 12).any():
        return False
    if first != last:
        return first
    # Of 24-01-20 and 24-01-21, what stays the same is the year.
    if a.n_unique() != c.n_unique() or a.equals(c):
        return c.n_unique() > max(a.n_unique(), b.n_unique())
    if first and dates["mark"][0] == "-":
        cause = f"The date {a[0]}-{b[0]:02}-{c[0]} may have the year first or last."
        raise choice(cause, "year_first", _CHOICES)
    return False


def _evident_day_first(dates: pl.DataFrame) -> bool | None:
    """Whether the day comes first, as shown by a number above 12. None if there is none."""
    by_day, by_month = (
        (dates[day].is_between(13, 31) & (dates[month] <= 12)).any() for day, month in ("ab", "ba")
    )
    if by_day and by_month:
        cause = "Some dates have the day first and some the month; those of one kind will be lost."
        raise choice(cause, "day_first", _CHOICES)
    return by_day if by_day or by_month else None
