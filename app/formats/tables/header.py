"""A table's header: its columns by name, what their first cells hold, and the rows under it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Self

import numpy as np
import polars as pl

from app.core.fixes import listing
from app.formats.column_names import Heading, heading
from app.formats.containers.sheet import RowBatch, Sheet, as_labels, as_text
from app.formats.layout import GENERIC, Layout
from app.formats.options import choice

# The index of the column that `batches` adds for the title of each row's block
BLOCK = -1

_HOUR = re.compile(r"(?:[^\W\d]*|1899-12-3\d |1900-01-01 )(\d\d?)(?:[:.]00?){0,2}")
_VALUE = re.compile(
    r"[-+−<]?(?:\d{1,7}(?:[.,]\d+)*|[.,]\d+)(?:[eE][-+]?\d+)?(?: ?[^\d\s:/-]\D*3?)?"
)
_NO_VALUE = re.compile(r"(?i)\W*(?:na|n/a|nan|null|none|no ?data)?")
_DATED = re.compile(r"\d{4}|\d+[-/.:]\d")
_NUMBERED = re.compile(r"column ([1-9]\d{0,3})")


@dataclass(frozen=True)
class Header:
    """A sheet's header row, and the layout by which it is read. Columns count from 0."""

    sheet: Sheet
    row: int
    names: Sequence[str]
    layout: Layout
    series: tuple[int, ...] = ()  # columns that tell series apart, beside the layout's `site`
    blocks: Mapping[int, str] = field(default_factory=dict)  # stacked tables' titles, by line

    def with_layout(self, **changes: object) -> Self:
        return replace(self, layout=self.layout.model_copy(update=changes))

    def batches(self) -> Iterator[RowBatch]:
        """The rows under the header. It can be called again."""
        for rows in self.sheet.below(self.row, len(self.names)):
            batch = _one_row_per_hour(rows, self.hours) if self.layout.hours else rows
            if self.blocks:
                which = np.searchsorted(list(self.blocks), batch.lines) - 1
                titles = pl.Series("block", list(self.blocks.values())).gather(which)
                batch = replace(batch, cells=batch.cells.with_columns(titles))
            yield batch

    def find(self, name: str) -> Sequence[int]:
        """The columns that have this name, in its synonyms' order. `column 3` is the third."""
        if name and name in self.texts:
            return [at for at, text in enumerate(self.texts) if text == name]
        if (numbered := _NUMBERED.fullmatch(name)) and int(numbered[1]) <= len(self.names):
            return [int(numbered[1]) - 1]
        return matching(name, self.keys)

    def require(self, name: str, option: str) -> int:
        """The column that an option names. Raises `Ambiguous` if there is none."""
        if (at := self.first([name])) is None:
            names = list(map(self.name_of, range(len(self.names))))
            raise choice(f"There is no column {name!r}.", option, names)
        return at

    def name_of(self, at: int) -> str:
        """A name by which `find` gives just this column."""
        text = self.texts[at]
        is_own = text and self.texts.count(text) == 1 and " + " not in text
        return text if is_own else f"column {at + 1}"

    def first(self, names: Iterable[str]) -> int | None:
        """The column of the first of these names that the header has."""
        return next((at for name in names for at in self.find(name)), None)

    @property
    def above(self) -> Sequence[Sequence[str]]:
        """The title rows."""
        return self.sheet.head[: self.row]

    @property
    def below(self) -> Sequence[Sequence[str]]:
        """The first rows under the header. Typed formats have theirs in `sample` alone."""
        return self.sheet.head[self.row + 1 :]

    @property
    def titles(self) -> list[str]:
        return [cell for cells in self.above for cell in cells]

    @cached_property
    def headings(self) -> list[Heading]:
        return [heading(name) for name in self.names]

    @cached_property
    def texts(self) -> list[str]:
        return [column.text for column in self.headings]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return keys_of(self.names)

    @cached_property
    def sample(self) -> list[list[str]]:
        """Each column's first cells, without the empty ones."""
        if self.sheet.typed_rows is not None:
            return [list(filter(None, as_labels(cells))) for cells in self.sheet.typed_rows]
        return [
            [cell for cells in self.below if at < len(cells) and (cell := cells[at].strip())]
            for at in range(len(self.names))
        ]

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The columns whose first cells hold a number that may be a measurement, or nothing."""
        return [
            at
            for at, cells in enumerate(self.sample)
            if any(map(_VALUE.fullmatch, cells))
            or (self.texts[at] and all(map(_NO_VALUE.fullmatch, cells)))
        ]

    @cached_property
    def text_columns(self) -> list[int]:
        """The columns whose first cells hold words, and no numbers or times."""
        others = set(range(len(self.names))).difference(self.numeric_columns, *self.times)
        return [
            at
            for at in sorted(others)
            if 2 * sum(bool(_DATED.match(cell)) for cell in self.sample[at]) < len(self.sample[at])
        ]

    @property
    def may_be_garbled(self) -> bool:
        """Whether the encoding was guessed, and headings that no layout knows depend on it."""
        guessed = self.sheet.encodings and self.layout.name == GENERIC
        return bool(guessed and re.search(r"[^ -~]{3}|\ufffd{2}", " ".join(self.texts)))

    @cached_property
    def times(self) -> list[tuple[int, ...]]:
        """Each column, or set of columns, that may give the time."""
        named = (product(*map(self.find, name.split(" + "))) for name in self.layout.time)
        found = (parts for each in named for parts in islice(each, 4))
        return list(dict.fromkeys(parts for parts in found if len(set(parts)) == len(parts)))

    @cached_property
    def hours(self) -> list[int]:
        """The 24 columns headed by the hours of a day, or [] if there is no full set."""
        hours = {
            at: int(m[1]) for at, text in enumerate(self.texts) if (m := _HOUR.fullmatch(text))
        }
        whole = list(hours.values()) in ([*range(24)], [*range(1, 25)], [*range(1, 24), 0])
        return list(hours) if whole else []

    @cached_property
    def value_count(self) -> int:
        """How many columns hold values, by this layout."""
        layout = self.layout
        if layout.long and self.first(layout.long.parameter) is None:
            return 0
        if layout.hours:
            return len(self.hours)
        names = layout.long.value if layout.long else layout.columns
        return len({at for name in names for at in self.find(name)})


def keys_of(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(heading(name).key for name in names)


# A folder of daily logs has one header many times.
@lru_cache(maxsize=1024)
def matching(name: str, keys: tuple[str, ...]) -> tuple[int, ...]:
    """The indexes of the keys that match a layout's column name, in the order of its synonyms."""
    places: list[int] = []
    for synonym in _synonyms(name):
        if "*" in synonym:
            places += (at for at, key in enumerate(keys) if key and glob(synonym).match(key))
        elif synonym in keys:
            places += (at for at, key in enumerate(keys) if key == synonym)
    return tuple(dict.fromkeys(places))


@lru_cache(maxsize=4096)
def _synonyms(name: str) -> list[str]:
    return [key for synonym in name.split("|") if (key := heading(synonym).key)]


@lru_cache(maxsize=4096)
def glob(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern))


def _one_row_per_hour(batch: RowBatch, hours: list[int]) -> RowBatch:
    """Turn each day's row into 24, with the columns `value` and `hour` added."""
    count = len(batch.lines)
    day, hour = np.divmod(np.arange(24 * count), 24)
    values = pl.concat([as_text(batch.cells.to_series(at)) for at in hours])
    cells = pl.DataFrame({str(at): column for at, column in enumerate(batch.cells)})
    cells = cells.with_columns(pl.lit(None).alias(str(at)) for at in hours)
    cells = cells[day].with_columns(value=values.gather(hour * count + day), hour=hour)
    return RowBatch(
        cells, batch.lines[day], None if batch.overlong is None else batch.overlong[day]
    )


def columns_of(header: Header) -> str:
    """A sentence that lists the columns, for an error message."""
    return f"Its columns are: {listing([text for text in header.texts if text])}."
