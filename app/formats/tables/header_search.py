"""Finding a file's header among its first rows, and the layout that it has."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

from app.core.errors import Ambiguous, Invalid
from app.core.fixes import SetOption
from app.formats import limits
from app.formats.column_names import heading, unit_named
from app.formats.containers.archives import Content
from app.formats.containers.detect import sheets
from app.formats.containers.sheet import NoData, NoDataUnless, Sheet
from app.formats.layout import GENERIC, Layout, candidates
from app.formats.options import ReadOptions, choice
from app.formats.quantities import names_pm2_5, names_value
from app.formats.tables.header import Header, glob

# A date or an epoch number, which no header holds
_TIME = re.compile(
    r"\s*(?:(?!1899|1900)\d{1,4}[-/.] ?(?:\d\d?|[A-Za-z]{3})[-/.] ?\d{2,4}"
    r"|(?:1\d{9}(?:\d{3})?|20\d\d[01]\d[0-3]\d(?:\d\d)*)\b)"
)
_FIGURE = re.compile(r"\s*-?\d[-\d\s.,:/TZ]*(?:[AP]M)?$")
_NUMBER = re.compile(r"[-+\d\s.,:]*")


def find_header(content: Content, options: ReadOptions, saved: Sequence[Layout]) -> Header:
    """Find the first row that names a time and a value, or else the row that comes closest.

    The header's layout has the columns that the options name for the time, site and sensor.
    Raises `Ambiguous` if no row can be a header, or several sheets have readings.
    """
    if options.force_timezone and not options.timezone:
        fix = SetOption("timezone", hint="a name such as Europe/Rome, or an offset")
        raise Ambiguous("There is no time zone to force on the file.", fix)
    header = _with_titles(_with_unnamed_column(_search(content, options, saved), options))
    if name := options.time_column:
        parts = [name] if name in header.texts else re.split(r"\s+\+\s+", name)
        columns = (header.name_of(header.require(part, "time_column")) for part in parts)
        header = header.with_layout(time=(" + ".join(columns),))
    if options.sensor_column:
        at = header.require(options.sensor_column, "sensor_column")
        header = header.with_layout(sensor=(header.name_of(at),))
    if options.site_column:
        series = (header.require(options.site_column, "site_column"),)
        header = replace(header.with_layout(site=()), series=series)
    return header


def _search(content: Content, options: ReadOptions, saved: Sequence[Layout]) -> Header:
    layouts = candidates(options.layout, saved)
    complete: dict[str, Header] = {}
    partial: list[tuple[str | None, Header]] = []
    widths = []
    for name, sheet in sheets(content, options):
        widths.append(_usual_width(sheet.head))
        for header in _candidate_headers(sheet, layouts, options):
            named = any(header.find(c) for c in (options.column, options.reference_column) if c)
            if header.times and (header.value_count or named or header.layout.name != GENERIC):
                if name is None:
                    return header
                complete[name] = header
                break
            partial.append((name, header))
    complete = complete or {
        name: h for name, h in partial if name and h.value_count and _stands_over_data(h)
    }
    if len(complete) > 1:
        raise choice("The workbook has several sheets of readings.", "sheet", list(complete))
    if complete:
        return complete.popitem()[1]
    if not partial or all(_stands_under_data(header) for _, header in partial):
        cause = "The names given do not fit" if options.header else "The file has no header"
        raise _ask_for_header(cause, max(widths, default=0))
    return max((header for _, header in partial), key=lambda h: _closeness(h, options))


def _ask_for_header(cause: str, width: int) -> Invalid:
    if not width:
        return NoData("The file is empty. Send a table with a header and rows.")
    numbered = ",".join(f"column {n + 1}" for n in range(width))
    return NoDataUnless(
        f"{cause}: its {width} columns need a name each, as in time,pm2_5,humidity.",
        choice("", "header", [numbered]).fix,
    )


def _closeness(header: Header, options: ReadOptions) -> tuple[int, ...]:
    known = header.value_count + bool(header.times)
    in_words = not any(map(_FIGURE.match, header.texts)) or bool(header.hours)
    stands = _stands_over_data(header)
    texts = sum(map(bool, header.texts))
    timed = bool(header.times)  # a title may speak of PM2.5, but it names no time
    return _has_named(header, options), stands and in_words, stands, known, timed, texts


def _has_named(header: Header, options: ReadOptions) -> bool:
    """Whether the row has a column that an option names, and is not a long table's row."""
    names = options.column, options.reference_column, options.time_column
    is_row = any(map(_FIGURE.match, header.texts)) and not header.times
    return not is_row and any(name in header.texts for name in names)


def _is_data(cells: Sequence[str]) -> bool:
    return all(map(_NUMBER.fullmatch, cells)) or any(map(_TIME.match, cells))


def _stands_over_data(header: Header) -> bool:
    """Whether rows of about the header's width follow, at most after a row of units."""
    below = [cells for cells in header.below[:4] if any(cells)]
    fits = _usual_width(below) <= len(header.names) + 1 and sum(map(bool, header.texts)) > 1
    is_names = header.value_count or header.hours or not any(map(_FIGURE.match, header.texts))
    return bool(fits and is_names and any(_FIGURE.match(x) for cells in below[:2] for x in cells))


def _stands_under_data(header: Header) -> bool:
    """Whether the row is just a message or a total in a file without a header."""
    first = next(cells for cells in header.sheet.head if any(cells))
    names_some = header.value_count or (header.times and _stands_over_data(header))
    return _is_data(first) and not names_some


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells in a row, without the empty ones at its end."""
    widths = Counter(
        next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0) for cells in rows
    )
    return max(widths.keys() - {0}, key=widths.__getitem__, default=0)


def _with_names(sheet: Sheet, given: str) -> Sheet | None:
    """The sheet with these names above its first row, or None if they are not as many as cells."""
    if sheet.typed_rows is not None:
        raise Invalid("`header` has no effect: the file names its own columns. Leave it out.")
    names = re.split(r"[,;\t]", given)
    longest = max(map(len, sheet.head), default=0)
    if not _usual_width(sheet.head) <= len(names) <= longest:
        return None
    names += [""] * (longest - len(names) if sheet.is_workbook else 0)
    return replace(sheet, head=[names, *sheet.head], below=lambda _, n: sheet.below(-1, n))


def _with_unnamed_column(header: Header, options: ReadOptions) -> Header:
    """Add a column without a name where the rows have one cell more than the header."""
    sheet, rows, width = header.sheet, header.below, len(header.names)
    if not sheet.separator or _usual_width(rows) != width + 1:
        return header
    times = {at for cells in rows for at, cell in enumerate(cells) if _TIME.match(cell)}
    named = {at for columns in header.times for at in columns}
    # R writes each row's number first, without a heading.
    is_first = bool(named) and times.isdisjoint(named) and min(named) + 1 in times
    cells = [cell.strip() for row in rows for cell in row]
    has_points = any(re.fullmatch(r"-?\d*\.\d+", cell) for cell in cells)
    if not (is_first or has_points or sheet.separator != "," or options.decimal == "."):
        cause = "Each row has one cell more than the header. A decimal comma needs quotes."
        raise choice(f"{cause} If there is none, the last cell is left unread.", "decimal", ["."])

    def widened(names: Sequence[str]) -> list[str]:
        return ["", *names] if is_first else [*names, ""]

    head = [*header.above, widened(sheet.head[header.row]), *rows]
    wider = replace(header, sheet=replace(sheet, head=head), names=widened(header.names))
    # A date and a time of day under one heading would shift every value.
    after = [cell for at in named - {width} for cell in wider.sample[at + 1]]
    if not is_first and len(named) == 1 and any(re.match(r"\d\d?:\d\d", x) for x in after):
        raise _ask_for_header("The header does not fit the rows", width + 1)
    return wider


def _with_titles(header: Header) -> Header:
    """Name columns such as `Value 1` and `Value 2` by their titles, if one of those is PM2.5."""
    if header.value_count or header.layout.name != GENERIC:
        return header
    values = [at for at, text in enumerate(header.texts) if names_value(text)]
    above = (cells for cells in header.above if len(cells) > max(values or [0]))
    titles = [cells for cells in above if len({cells[at] for at in values}) > 1]
    if not any(names_pm2_5(cells[at]) for cells in titles for at in values):
        return header
    names = [
        " ".join(cells[at] for cells in titles) if at in values else name
        for at, name in enumerate(header.names)
    ]
    return replace(header, names=names)


def _candidate_headers(
    sheet: Sheet, layouts: Sequence[Layout], options: ReadOptions
) -> Iterator[Header]:
    """Yield each row that could be a header, with the first layout that fits it."""
    rows = len(sheet.head)
    if options.header:
        if (named := _with_names(sheet, options.header)) is None:
            return
        sheet, rows = named, 1
    spelled: set[str] = set()  # a title may tell the source too
    for row, cells in enumerate(sheet.head[:rows]):
        limits.require(len(cells), limits.COLUMNS, "columns")
        if _is_data(cells):
            continue
        names = list(_names(sheet.head, row))
        spelled |= {_normalised(heading(name).text) for name in names}
        below = {_normalised(cell) for cells in sheet.head[row + 1 : row + 2] for cell in cells}
        for layout in layouts:
            if options.layout is not None or (
                _contains_all(layout.detect, spelled) and _contains_all(layout.detect_below, below)
            ):
                header = Header(sheet, row, names, layout)
                last = layout is layouts[-1]
                if last or (header.times and (header.value_count or not layout.long)):
                    yield header
                    break


def _names(head: Sequence[Sequence[str]], row: int) -> Iterator[str]:
    """The row's column names, joined with the row above or below if units have their own row."""
    above = head[row - 1] if row else ()
    below = head[row + 1] if row + 1 < len(head) else ()
    if any(cell.strip() and _NUMBER.fullmatch(cell) for cell in below):
        below = ()
    for name, upper, lower in islice(
        zip_longest(head[row], above, below, fillvalue=""), len(head[row])
    ):
        if upper.strip() and unit_named(name):
            yield f"{upper} ({name.strip()})"
        else:
            yield f"{name} ({unit})" if lower and (unit := unit_named(lower)) else name


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace(" ", "_")


def _contains_all(names: Sequence[str], spelled: set[str]) -> bool:
    def found(synonym: str) -> bool:
        return any(map(glob(synonym).match, spelled)) if "*" in synonym else synonym in spelled

    return all(any(map(found, _normalised(name).split("|"))) for name in names)
