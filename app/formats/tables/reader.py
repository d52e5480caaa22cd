"""Reading a file of any known format and layout as tables of readings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from app.core.channels import PRIMARY
from app.core.errors import Ambiguous, Invalid, PmcalError, quoted
from app.core.fixes import listing
from app.formats import limits
from app.formats.channel_map import NO_MAPS, MapLookup
from app.formats.containers.archives import Content, Upload, files, size
from app.formats.containers.delimited import line_count
from app.formats.containers.sheet import HEAD_ROWS, NoData, parsing
from app.formats.layout import Layout
from app.formats.options import ReadOptions, choice
from app.formats.tables.assemble import NoSuchSite, assemble, several_sensors
from app.formats.tables.header import Header
from app.formats.tables.header_search import find_header
from app.formats.tables.long_tables import UnknownParameters, as_long, labels_of
from app.formats.tables.option_effects import require_effect
from app.formats.tables.row_parser import RowParser
from app.formats.tables.series import Mixed
from app.formats.tables.table import Table
from app.formats.tables.usable_rows import SITE_PARTS, site_parts
from app.formats.times.date_order import DATE_OPTIONS

# Its content, its name, and what the user said of it
File = tuple[Content, str, ReadOptions]


def read(
    content: Content, name: str, options: ReadOptions, saved: Sequence[Layout] = ()
) -> list[Table]:
    """Return the file's table, or one for each file in a zip. `saved` are users' own layouts.

    Raises `Invalid`, `TooLarge`, or `Ambiguous` with the option that the user must set.
    """
    return read_all([Upload("", name, content)], options, saved)


def read_all(
    uploads: Iterable[Upload],
    options: ReadOptions,
    saved: Sequence[Layout],
    maps: MapLookup = NO_MAPS,
) -> list[Table]:
    """Like `read`, for several files of one kind that share their options."""
    tables = read_together([(x.content, x.name, options) for x in uploads], saved, maps)
    require_effect(table.effects for table in tables)
    return tables


def read_together(
    given: Sequence[File], saved: Sequence[Layout] = (), maps: MapLookup = NO_MAPS
) -> list[Table]:
    """Read several files of one kind, such as a monitor's, and return their tables in order.

    A file without readings is left out with a note. If no file has any, its error is raised.
    The caller passes the tables' `effects` to `require_effect`, with those of any other kind.
    """
    tables: list[Table] = []
    refusals: list[PmcalError] = []
    room = limits.ROWS
    for content, name, options in given:
        with _errors_name_file(name):
            for member, data in files(content, name):
                inner = "" if member == name else member
                # Two units' zips may hold files of the same names.
                path = f"{name}/{inner}" if len(given) > 1 and inner else member
                try:
                    with _errors_name_file(inner), parsing("table"):
                        tables.append(_read_table(data, path, options, saved, maps, room))
                    room -= len(tables[-1].lines)
                except (NoData, Ambiguous) as refusal:
                    refusals.append(_with_file_name(refusal, name))
    # One day's file may not show whether the day comes first, where another's does.
    orders = {table.day_first for table in tables} - {None}
    undated = any(isinstance(r, Ambiguous) and r.option in DATE_OPTIONS for r in refusals)
    if undated and len(orders) == 1:
        order = {"day_first": orders.pop()}
        dated = [(content, name, o.model_copy(update=order)) for content, name, o in given]
        return read_together(dated, saved, maps)
    _check_together(tables, refusals, site_named=any(options.site for _, _, options in given))
    notes = [f"Left out {refusal}" for refusal in refusals if isinstance(refusal, NoData)]
    if any(table.effects.get("site", True) is None for table in tables):
        elsewhere = [t for t in tables if t.effects.get("site") and _has_pm2_5(t)]
        notes += [f"Left out {table.name}, which does not name that site." for table in elsewhere]
        tables = [table for table in tables if all(table is not other for other in elsewhere)]
    tables = _with_one_spelling(tables, [options for _, _, options in given])
    return [replace(tables[0], notes=[*tables[0].notes, *notes]), *tables[1:]]


def _read_table(
    content: Content,
    name: str,
    options: ReadOptions,
    saved: Sequence[Layout],
    maps: MapLookup,
    room: int,
) -> Table:
    header = find_header(content, options, saved)
    # Counting lines is far quicker than reading them up to the limit.
    if header.sheet.separator and size(content) > limits.ROWS:
        limits.require(line_count(content) - HEAD_ROWS, limits.ROWS, "rows")
    try:
        table = _read_series(name, header, options, maps, room)
    except Ambiguous as question:
        raise _about_encoding(header, question) from None
    return replace(table, no_pm2_5=table.no_pm2_5 and _about_encoding(header, table.no_pm2_5))


def _read_series(
    name: str, header: Header, options: ReadOptions, maps: MapLookup, room: int
) -> Table:
    """Read the table, and again whenever its rows show that it must be read in another way."""
    header, options = as_long(header, options)
    while True:
        try:
            return _read_site(name, header, options, maps, room)
        except UnknownParameters:
            header, options = as_long(header, options, by_words=True)
        except Mixed as mixed:
            series = (*header.series, *mixed.columns)
            header = replace(header, series=series, blocks=mixed.blocks or header.blocks)


def _read_site(
    name: str, header: Header, options: ReadOptions, maps: MapLookup, room: int
) -> Table:
    """Read the one series that the option `site` names, wherever the file names it."""
    asked, parser = options.site, RowParser(header, options, maps)
    try:
        table = assemble(name, parser, room)
    except NoSuchSite:
        # The name's last parts may be of columns that only the rows of its first ones show.
        parts, known = (asked or "").split(SITE_PARTS), len(parser.plan.sites)
        if len(parts) > known:
            wider = options.model_copy(update={"site": SITE_PARTS.join(parts[:known])})
            assemble(name, RowParser(header, wider, maps), room)
        raise
    if asked is None:
        return table
    if parser.plan.sites or _is_named_above(header, table, asked):
        return replace(table, site=table.site or asked, effects={**table.effects, "site": None})
    # A site's name is a word, or a number that stays the same.
    steady = (at for at, cells in enumerate(header.sample) if len(set(cells)) == 1)
    unused = [at for at in {*header.text_columns, *steady} if header.texts[at] not in table.used]
    for at, labels in labels_of(header, unused).items():
        if site_parts(asked) in map(site_parts, labels):
            raise Mixed((at,))
    refusal = Invalid(
        f"The file does not name the site {quoted(asked)}. Leave `site` out, or say which column "
        "has it with `site_column`."
    )
    return replace(table, effects={**table.effects, "site": refusal})


def _is_named_above(header: Header, table: Table, site: str) -> bool:
    """Whether a title row, or the heading of a column that was read, names the site."""
    site = re.sub(r" \(column \d+\)$", "", site)  # as it is offered where two share a title
    whole = re.compile(rf"(?<![^\W_]){re.escape(site)}(?![^\W_])", re.IGNORECASE)
    return "*" in header.layout.columns or any(map(whole.search, [*header.titles, *table.used]))


def _about_encoding(header: Header, question: Invalid) -> Invalid:
    """Ask for the encoding first, if the question would offer garbled headings."""
    offers_columns = isinstance(question, Ambiguous) and question.option.endswith("column")
    if offers_columns and header.sheet.encodings and header.may_be_garbled:
        cause = f"The headings may be garbled: {listing(header.texts[:6])}."
        return choice(cause, "encoding", header.sheet.encodings())
    return question


def _with_one_spelling(tables: list[Table], options: Sequence[ReadOptions]) -> list[Table]:
    """Ask whether ids that differ only in case are one sensor's, and if so spell them alike."""
    spellings = defaultdict(list)
    for own in sorted({own for table in tables for own in table.own_ids}):
        spellings[own.casefold()].append(own)
    alike = [ids for ids in spellings.values() if len(ids) > 1]
    answer = next((o.ignore_case for o in options if o.ignore_case is not None), None)
    if not alike or answer is False or all(o.sensor for o in options):
        return tables
    if answer is None:
        cause = f"The ids {listing(alike[0])} differ only in case, and may be one sensor's."
        raise choice(cause, "ignore_case", ["true", "false"])
    usual = {own: ids[0] for ids in alike for own in ids}
    respell = np.frompyfunc(lambda own: usual.get(own, own), 1, 1)
    return [
        replace(table, readings=replace(table.readings, sensor=respell(table.readings.sensor)))
        for table in tables
    ]


def _check_together(tables: list[Table], refusals: list[PmcalError], site_named: bool) -> None:
    elsewhere = [refusal for refusal in refusals if isinstance(refusal, NoSuchSite)]
    for refusal in refusals:
        if isinstance(refusal, Ambiguous) and not isinstance(refusal, NoSuchSite | NoData):
            raise refusal
    if not tables:
        raise (elsewhere or refusals)[0]
    for table in () if any(map(_has_pm2_5, tables)) else tables:
        if isinstance(table.no_pm2_5, Ambiguous):
            raise table.no_pm2_5
    renamed: dict[tuple[str, str], set[str]] = defaultdict(set)
    for table in tables:
        if table.own_ids and (new := table.readings.sensor[0]) not in table.own_ids:
            renamed[table.layout, new] |= {own.casefold() for own in table.own_ids}
    for (_, new), ids in renamed.items():
        if new and len(ids) > 1:
            raise several_sensors(ids, new)
    monitors = {(t.layout, t.site) for t in tables if t.site and t.reference is not None}
    # Two layouts name one monitor in two ways.
    if len(monitors) > len(dict(monitors)) and not site_named:
        sites = sorted({site for _, site in monitors})
        raise choice("The files are of several monitors.", "site", sites)


def _has_pm2_5(table: Table) -> bool:
    return table.reference is not None or any(name in table.readings.channels for name in PRIMARY)


def _with_file_name(error: PmcalError, name: str) -> PmcalError:
    if name:
        error.blame(name)
    return error


@contextmanager
def _errors_name_file(name: str) -> Iterator[None]:
    try:
        yield
    except PmcalError as error:
        _with_file_name(error, name)
        raise
