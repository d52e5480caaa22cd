"""Several series in one table: rows that share times or take turns, and what tells them apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

import numpy as np
import polars as pl

from app.core.errors import Ambiguous
from app.core.readings import Ints, Readings
from app.core.time_zones import DAY
from app.formats.containers.sheet import as_labels
from app.formats.layout import GENERIC
from app.formats.options import choice
from app.formats.tables.by_words import PM2_5
from app.formats.tables.header import BLOCK, Header
from app.formats.tables.row_parser import RowParser
from app.formats.tables.usable_rows import SITE_PARTS
from app.formats.times.wall_clock import row_interval

_SAMPLE_TIMES, _SAMPLE_ROWS = 1000, 10_000
# A few times that repeat are a logger's hiccup. From this share or count on, a cause is sought.
_SHARE, _MANY, _FEW = 0.1, 10, 3
# One series changes least from a row to the next. Rows that take turns, among up to this many
# series, change this many times more than each series does.
_TURNS, _JUMPIER = 12, 2


@dataclass
class Mixed(Exception):
    """The rows are of several series. The file is to be read again, parted by these columns."""

    columns: tuple[int, ...]
    blocks: Mapping[int, str] = field(default_factory=dict)  # the title from each line on


def check_one_series(parser: RowParser, readings: Readings, lines: Ints) -> None:
    """Raise `Mixed` or `Ambiguous` if the rows of one sensor seem to be of several series."""
    steps = np.diff(readings.time)
    names = [name for name in readings.channels if name in PM2_5] or list(readings.channels)
    if not ((steps > 0).all() or (steps < 0).all()):
        _check_repeats(parser, readings, lines, names)
    if parser.layout.name.startswith(GENERIC) and parser.plan.sensor is None:
        _check_turns(parser, readings, lines, names[0])


def _check_repeats(parser: RowParser, readings: Readings, lines: Ints, names: list[str]) -> None:
    if parser.repeated_headers and not parser.header.blocks:
        _check_blocks(parser, readings, lines, names[0])
    rows = _sample(readings, lines, names)
    times = rows["group"].n_unique()
    rows = rows.filter(pl.any_horizontal(pl.col(names).drop_nulls().n_unique().over("group") > 1))
    repeated = rows["group"].n_unique()
    if not repeated or repeated < min(_MANY, _SHARE * times):
        return
    if columns := _telling_columns(parser, rows, names):
        if row_interval(readings.time, readings.sensor) in (DAY, None) and not parser.options.site:
            _check_for_hours(parser, columns)
        raise Mixed(tuple(columns))
    if repeated >= max(_FEW, _SHARE * times):
        first, second = rows.filter(pl.col("group") == rows["group"][0])["line"][:2]
        raise choice(
            f"Times repeat with different values, as on lines {first} and {second}, and no column "
            "tells the rows apart. If a part of the time is missing, name its columns as "
            "`time_column`.",
            "repeats",
            ["mean", "keep"],
        )


def _check_turns(parser: RowParser, readings: Readings, lines: Ints, channel: str) -> None:
    """Raise `Mixed` if a column parts rows that take turns, though their times never coincide."""
    at = np.flatnonzero(~np.isnan(readings.channels[channel]))
    at = at[readings.time[at].argsort(kind="stable")]
    at = at[max(0, len(at) - _SAMPLE_ROWS) // 2 :][:_SAMPLE_ROWS]
    values = readings.channels[channel][at]
    if len(values) < 2 * _TURNS:
        return
    step, *later = (np.abs(values[n:] - values[:-n]).mean() for n in range(1, _TURNS + 1))
    if _JUMPIER * min(later) >= step:  # as in most files, which are then not read again
        return
    rows = pl.DataFrame({"line": lines[at], "value": values}).join(
        _cells_at(parser.header, lines[at]), on="line", maintain_order="left"
    )
    own_steps = {
        at: rows.select(pl.col("value").diff().over(at).abs().mean()).item()
        for at in _labelling(parser, rows, _TURNS)
    }
    if own_steps and _JUMPIER * own_steps[best := min(own_steps, key=own_steps.__getitem__)] < step:
        raise Mixed((int(best),))


def _labelling(parser: RowParser, rows: pl.DataFrame, most: int) -> list[str]:
    """The unread columns with 2 to `most` different labels in these rows, names first."""
    plan, header = parser.plan, parser.header
    used = {*parser.sources, *(parser.times.columns or ()), plan.value, *header.series}
    found = [
        str(at)
        for at in range(len(header.names))
        if at not in used and 1 < rows[str(at)].n_unique() <= most
    ]
    return sorted(
        found, key=lambda at: [not rows[at].str.contains(x).any() for x in (r"\pL", r"^\d+$")]
    )


def _sample(readings: Readings, lines: Ints, names: list[str]) -> pl.DataFrame:
    """All the rows of some evenly spaced times. Those of one sensor and time share a `group`."""
    time = pl.Series(readings.time)
    picked = time.gather_every(len(time) // _SAMPLE_TIMES + 1).unique(maintain_order=True)
    rows = time.is_in(picked.implode()).arg_true()
    fewer = picked.gather_every(len(rows) // _SAMPLE_ROWS + 1)
    at = rows.filter(time.gather(rows).is_in(fewer.implode())).to_numpy()
    columns = {name: readings.channels[name][at] for name in names}
    keys = {"sensor": pl.Series(readings.sensor[at].tolist()), "time": readings.time[at]}
    return (
        pl.DataFrame({**keys, "line": lines[at], **columns}, nan_to_null=True)
        .filter(pl.any_horizontal(pl.col(names).is_not_null()))
        .with_columns(group=pl.struct("sensor", "time").rank("dense"))
    )


def _cells_at(header: Header, lines: Ints) -> pl.DataFrame:
    """The labels on these lines, in columns named by their index, and `line`."""
    parts = []
    for batch in header.batches():
        wanted = np.isin(batch.lines, lines)
        cells = batch.cells.filter(wanted)[:, : len(header.names)]
        labels = {str(at): as_labels(column) for at, column in enumerate(cells)}
        parts.append(pl.DataFrame({**labels, "line": batch.lines[wanted]}))
    return pl.concat(parts).unique("line", maintain_order=True)


def _telling_columns(
    parser: RowParser, rows: pl.DataFrame, names: list[str]
) -> dict[int, list[str]]:
    """The column or two that leave one value for each time, with their labels. Names come first."""
    rows = rows.join(_cells_at(parser.header, rows["line"].to_numpy()), on="line")
    # A measurement has many values, and a label about as many as there are series.
    most = 2 * rows.group_by("group").len().select(pl.max("len")).item()
    labelling = _labelling(parser, rows, most)

    def surplus(*columns: str) -> int:
        counts = rows.group_by("group", *columns).agg(pl.col(names).drop_nulls().n_unique())
        return int((counts.select(pl.max_horizontal(names)).to_series().clip(1) - 1).sum())

    chosen: list[str] = []
    for _ in range(min(2, len(labelling))):
        chosen.append(min(labelling, key=lambda at: surplus(*chosen, at)))
        labelling.remove(chosen[-1])
        if surplus(*chosen) <= surplus() / 20:
            return {int(at): rows[at].unique().to_list() for at in chosen}
    return {}


def _check_for_hours(parser: RowParser, columns: dict[int, list[str]]) -> None:
    """Ask for `time_column` if what tells a day's rows apart may be their hour."""
    for at, labels in columns.items():
        numbers = [re.match(r"\D*(\d+)", label) for label in labels]
        if len(labels) > 6 and all(found and int(found[1]) <= 2400 for found in numbers):
            name = parser.header.name_of
            time = " + ".join(map(name, (*(parser.times.columns or ()), at)))
            raise choice(
                f"Each date has several rows, and {name(at)!r} may give their hours. If it tells "
                "sites apart, name it as `site_column`.",
                "time_column",
                [time],
            )


def _check_blocks(parser: RowParser, readings: Readings, lines: Ints, channel: str) -> None:
    """Raise `Mixed` if tables under one another, with the same header, cover the same period."""
    starts = np.array(parser.repeated_headers)
    own = readings.sensor == readings.sensor[0]
    rows = {"time": readings.time, "value": readings.channels[channel], "line": lines}
    spans = (
        pl.DataFrame({name: column[own] for name, column in rows.items()})
        .unique(["time", "value"], keep="first")
        .group_by(block=pl.lit(pl.Series(starts)).search_sorted(pl.col("line")))
        .agg(pl.min("time").alias("start"), pl.max("time").alias("end"), pl.len())
        .filter(pl.col("len") >= _FEW)
        .sort("start")
        .select("start", "end")
        .rows()
    )
    # A logger that restarts writes its header again, and may start at the same false time.
    if any(min(a[1], b[1]) - b[0] > (max(a[1], b[1]) - a[0]) / 2 for a, b in pairwise(spans)):
        titles = _block_titles(parser.header, starts, lines)
        if len(set(titles)) > 1:
            raise Mixed((BLOCK,), dict(zip([0, *starts.tolist()], titles, strict=True)))


def _block_titles(header: Header, starts: Ints, data_lines: Ints) -> list[str]:
    """For each block, as few cells of the title rows above it as tell it from the others."""
    above = np.setdiff1d(starts[:, None] - np.arange(1, header.row + 1), data_lines)
    titles = [[cell.strip() for cell in header.titles], *([] for _ in starts)]
    for *cells, line in _cells_at(header, above).iter_rows():
        titles[np.searchsorted(starts, line) + 1] += cells
    places = list(
        zip_longest(*([cell for cell in cells if cell] for cells in titles), fillvalue="")
    )
    chosen: list[tuple[str, ...]] = []
    for place in sorted(places, key=lambda place: -len(set(place))):
        if len(set(zip(*chosen, place, strict=True))) > max(1, len(set(zip(*chosen, strict=True)))):
            chosen.append(place)
    found = [SITE_PARTS.join(parts) for parts in zip(*chosen, strict=True)] or [""] * len(titles)
    return [title or f"block {n}" for n, title in enumerate(found, 1)]


def several_sites(header: Header, sites: list[str]) -> Ambiguous:
    """The question for a file that has rows of these sites or other series."""
    if not header.series:
        return choice("The file has several stations or monitors.", "site", sites)
    names = ("their titles" if at == BLOCK else repr(header.name_of(at)) for at in header.series)
    cause = f"The file has several series, told apart by {' and '.join(names)}."
    if len(header.series) == 1 and header.series != (BLOCK,):
        cause += " If they are sensors, that is the `sensor_column`."
    return choice(cause, "site", sites)
