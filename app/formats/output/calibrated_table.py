"""A table with the result fields added, row for row, in constant memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import polars as pl

from app.core.channels import PRIMARY
from app.core.errors import Invalid
from app.core.readings import Mask, Readings
from app.core.results import RESULT_FIELDS, Results, own_columns, require_fields
from app.formats.channel_map import NO_MAPS, MapLookup
from app.formats.column_names import unit_named
from app.formats.containers import arrow
from app.formats.containers.archives import Content, files
from app.formats.containers.sheet import RowBatch, as_text, parsing
from app.formats.layout import Layout
from app.formats.numbers import garbled, plain_numbers
from app.formats.options import ReadOptions
from app.formats.output.writer import Format, results_frame, write, write_csv, write_header
from app.formats.tables import assemble
from app.formats.tables.by_words import no_pm2_5
from app.formats.tables.header import Header
from app.formats.tables.header_search import find_header
from app.formats.tables.option_effects import effects_in, require_effect
from app.formats.tables.row_parser import ParsedRows, RowParser
from app.formats.tables.usable_rows import present
from app.formats.times import wall_clock
from app.formats.times.column_search import unreadable_times

Calibrator = Callable[[Readings], Results]
# A few readings are taken at their word, as in JSON. This many rows can show another unit.
_ENOUGH_TO_DOUBT = 10


def calibrate_table(
    content: Content,
    out: IO[bytes],
    options: ReadOptions,
    model: Calibrator,
    version: int | None,
    saved: Sequence[Layout] = (),
    maps: MapLookup = NO_MAPS,
    fields: Sequence[str] = (),
) -> Format:
    """Writes the answer in the table's own format, or a workbook's as CSV, and says which.

    With `fields`, it has only those columns, in that order. After a refusal `out` may hold a
    part of the answer.
    """
    options = options.model_copy(update={"role": "sensor"})
    for index, (_, data) in enumerate(files(content, "")):
        if index:
            raise Invalid("The zip has several files. Send one table at a time.")
        header = find_header(data, options, saved)
        parser = _parser(header, options, maps)
        kind = header.sheet.kind
        answers = (
            (batch.cells, results_frame(model(readings), version, kind, fields or RESULT_FIELDS))
            for batch, readings in _readings(parser)
        )
        if kind is Format.CSV:
            _write_text(answers, out, parser, fields)
        else:
            _write_typed((_beside(*answer, fields) for answer in answers), out, kind)
    return kind


def _parser(header: Header, options: ReadOptions, maps: MapLookup) -> RowParser:
    if header.layout.long or header.layout.hours:
        raise Invalid(
            f"The table has the layout {header.layout.name}, in which a row is not a reading. "
            "Send one with a row for each time and a column for each channel."
        )
    for option in ("site", "site_column", "repeats", "ignore_case"):
        if getattr(options, option) is not None:
            raise Invalid(f"`{option}` has no effect: every row is answered. Leave it out.")
    return RowParser(header, options, maps)


def _readings(parser: RowParser) -> Iterator[tuple[RowBatch, Readings]]:
    lead, ids = 0.0, set[str]()
    for index, batch in enumerate(parser.batches()):
        rows = parser.parse(batch)
        # No row depends on its neighbours: a repeated local hour is the first, as in JSON.
        time, _ = wall_clock.moments(rows.stamps, parser.times.timezone)
        if not index and parser.times.end_intervals(rows.stamps):
            step = wall_clock.row_interval(time, rows.sensor)
            lead = wall_clock.lead(rows.stamps, parser.layout.interval or step)
        channels = rows.channels
        if not index and channels.keys().isdisjoint(PRIMARY):
            raise no_pm2_5(parser.header)
        if not index:
            require_effect([effects_in(parser)])
        if parser.options.sensor:
            _check_sensor(parser, rows, ids)
        for void in (*rows.void.values(), _misdated(parser, batch, rows, not index)):
            if void.any():
                channels = {name: np.where(void, np.nan, x) for name, x in channels.items()}
        readings = Readings(time - lead if lead else time, rows.sensor, channels)
        if not index and len(readings) >= _ENOUGH_TO_DOUBT:
            assemble.check_units(parser, readings)
        yield batch, readings


def _check_sensor(parser: RowParser, rows: ParsedRows, ids: set[str]) -> None:
    """Refuse to give a sensor's gain to rows that name another. Adds their names to `ids`."""
    valued = np.any([~np.isnan(values) for values in rows.channels.values()], axis=0)
    ids.update(filter(None, present(*rows.ids, valued)))
    assemble.check_one_sensor(parser, ids)
    # A device's own id may be replaced, but the column `sensor` holds ours.
    name, at = parser.options.sensor, parser.plan.sensor
    if at is not None and parser.header.texts[at] == "sensor" and ids - {name}:
        raise Invalid(f"The rows are of {min(ids)[:80]}, not {name}. Name no sensor for them.")


def _misdated(parser: RowParser, batch: RowBatch, rows: ParsedRows, first: bool) -> Mask:
    """Where a time is given and cannot be read. Such a row has no value, as in JSON."""
    if not (misdated := np.isnan(rows.stamps.seconds)).any():
        return misdated
    cells = parser.times.cells(batch)
    misdated = garbled(cells, rows.stamps.seconds)
    if misdated.any():
        misdated &= plain_numbers(cells).is_null().to_numpy()
    if first and misdated.all() and len(misdated) > 1:
        raise unreadable_times(f"{as_text(cells)[0][:60]!r} on line {batch.lines[0]}")
    return misdated


def _columns(names: Sequence[str], fields: Sequence[str]) -> list[tuple[str, int | None]]:
    """The answer's columns: each one's name, and its place in the table, or None for a result."""
    own = [(name, at) for at, name in own_columns(names).items()]
    if not fields:
        return [*own, *((name, None) for name in RESULT_FIELDS)]
    require_fields(fields, places := dict(reversed(own)))
    return [(name, places.get(name)) for name in fields]


def _beside(cells: pl.DataFrame, results: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    columns = _columns(cells.columns, fields)
    return pl.DataFrame(
        [results[name] if at is None else cells.to_series(at).alias(name) for name, at in columns]
    )


def _write_text(
    answers: Iterable[tuple[pl.DataFrame, pl.DataFrame]],
    out: IO[bytes],
    parser: RowParser,
    fields: Sequence[str],
) -> None:
    sheet = parser.header.sheet
    written = zip(sheet.head[parser.header.row], parser.header.names, strict=True)
    columns = _columns([name if unit_named(cell) else cell for cell, name in written], fields)
    if sheet.needs_bom:
        out.write("\ufeff".encode())
    separator = sheet.separator or ","
    write_header([name for name, _ in columns], out, separator)
    decimal_comma = None
    for cells, results in answers:
        if decimal_comma is None:
            decimal_comma = parser.marks == ","
        # A text's headings may repeat, and a frame's may not.
        kept = [
            results[n] if at is None else cells.to_series(at).alias(str(at)) for n, at in columns
        ]
        write_csv(
            pl.DataFrame(kept),
            out,
            separator,
            header=False,
            decimal_comma=decimal_comma,
        )


def _write_typed(frames: Iterator[pl.DataFrame], out: IO[bytes], kind: Format) -> None:
    with parsing("table"):
        first, second = next(frames), next(frames, None)
        if second is None:
            write(first, kind, out)
        elif kind is Format.ARROW:
            arrow.write_stream(chain([first, second], frames), out)
        else:
            _write_parquet(chain([first, second], frames), out)


def _write_parquet(frames: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    # Polars streams Parquet only from files.
    with TemporaryDirectory(prefix="pmcal-") as folder:
        for index, frame in enumerate(frames):
            frame.write_parquet(Path(folder, f"{index:06}.parquet"), compression="lz4")
        pl.scan_parquet(sorted(Path(folder).iterdir())).sink_parquet(out)
