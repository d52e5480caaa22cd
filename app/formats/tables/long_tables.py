"""Tables whose rows name their quantity in a column, or that have a column for each hour."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from app.core.errors import Ambiguous
from app.formats import limits
from app.formats.column_names import heading, unit_named
from app.formats.containers.sheet import as_labels, as_text
from app.formats.layout import GENERIC, FileRole, Layout, Long, built_in
from app.formats.mapping import FieldSource
from app.formats.options import COLUMN_OPTIONS, ReadOptions, choice
from app.formats.quantities import names_pm2_5, names_value, weather_in
from app.formats.tables.column_selection import make_plan
from app.formats.tables.header import Header, keys_of, matching


class UnknownParameters(Exception):
    """A long table has parameters that its layout lacks, but whose words tell what they are."""


def as_long(
    header: Header, options: ReadOptions, by_words: bool = False
) -> tuple[Header, ReadOptions]:
    """Give the header the layout that the file's parameters call for, if it is a long table.

    Parameters are understood as headings are, and options name them as they name columns. The
    options that were used up in this way are left out of those returned. Where a layout knows the
    parameters' column, the pass over the file that this takes is made only if asked for.
    """
    layout = header.layout
    is_plain = layout.name == GENERIC and not header.value_count
    by_site = is_plain and options.column is None and options.site in header.texts
    if by_site:  # a column for each site
        options = options.model_copy(update={"column": options.site})
    if is_plain and header.hours and not header.texts[header.hours[0]].lower().startswith("bin"):
        header = header.with_layout(hours=True)
    value = header.first([options.column]) if options.column else None
    if layout.long and (parameter := header.first(layout.long.parameter)) is not None:
        if value is not None and not layout.hours:
            long = layout.long.model_copy(update={"value": (header.name_of(value),)})
            header, options = header.with_layout(long=long), options.without("column")
        if by_words or any(getattr(options, x) for x in COLUMN_OPTIONS):
            return _with_parameters(header, options, labels_of(header, [parameter])[parameter])
    elif is_plain:
        values = [value] if by_site and value is not None else _value_columns(header, value)
        if (values or header.layout.hours) and (found := _parameter_column(header)):
            return _as_found(header, options, values, *found)
        if header.layout.hours:
            return _as_hours(header, options)
    return header, options


def check_parameters(header: Header, labels: Collection[str], role: FileRole | None) -> None:
    """Raise `UnknownParameters` if the generic long layout passes over one that may be wanted."""
    names = list(labels)
    known = {names[at] for name in header.layout.columns for at in matching(name, keys_of(names))}
    unread = set(names) - known
    wanted = any(map(names_pm2_5, unread)) or (role != "reference" and any(map(weather_in, unread)))
    if wanted or (names and not known):
        raise UnknownParameters


def labels_of(header: Header, columns: Sequence[int]) -> dict[int, list[str]]:
    """The labels in each of these columns of the whole file, up to the limit on columns."""
    found: dict[int, dict[str, None]] = {at: {} for at in columns}
    for batch in header.batches() if columns else ():
        for at, labels in found.items():
            if len(labels) < limits.COLUMNS:
                cells = as_text(batch.cells.to_series(at)).unique(maintain_order=True)
                labels |= dict.fromkeys(as_labels(cells.head(limits.COLUMNS)))
    return {at: [x for x in labels if x and x != header.texts[at]] for at, labels in found.items()}


def _value_columns(header: Header, named: int | None) -> list[int]:
    """The columns that may hold any quantity: those called such as `Value`, or the only numbers.

    Without one, a column that says PM2.5 may just name the day's worst pollutant.
    """
    numeric = [at for at in header.numeric_columns if header.sample[at]]
    likely = [at for at in numeric if names_value(header.texts[at]) or len(numeric) == 1]
    return [at for at in likely if named in (None, at)]


def _parameter_column(header: Header) -> tuple[int, list[str]] | None:
    """The column that says PM2.5 in some rows, with its labels. Of several, the tersest."""
    ids = header.first(header.layout.sensor)
    found = [
        (min(len(label) for label in labels if names_pm2_5(label)), at, labels)
        for at, labels in labels_of(header, header.text_columns).items()
        if any(map(names_pm2_5, labels)) and (at != ids or not all(map(names_pm2_5, labels)))
    ]
    return min(found)[1:] if found else None


def _as_found(
    header: Header, options: ReadOptions, columns: list[int], parameter: int, labels: list[str]
) -> tuple[Header, ReadOptions]:
    values = () if header.layout.hours else tuple(map(header.name_of, columns))
    if len(values) > 1:
        raise choice("It is not clear which column holds the values.", "column", values)
    names_values = bool(values) and header.first([options.column or ""]) in columns
    rest = options.without("column") if names_values else options
    units = [at for at in header.text_columns if any(map(unit_named, header.sample[at]))]
    unit = ("unit|units|unit of measurement", *map(header.name_of, units[:1]))
    long = Long.model_construct(parameter=(header.name_of(parameter),), value=values, unit=unit)
    ids = () if header.first(header.layout.sensor) == parameter else header.layout.sensor
    try:
        return _with_parameters(header.with_layout(long=long, sensor=ids), rest, labels)
    except Ambiguous as error:
        if not names_values or error.option != "column":
            raise
    # `column` is spent on the values, so the rows are chosen as a site's are.
    return replace(header, series=(parameter,)), options


def _with_parameters(
    header: Header, options: ReadOptions, labels: list[str]
) -> tuple[Header, ReadOptions]:
    spellings = {(heading(label).key, heading(label).unit): label for label in reversed(labels)}
    names = list(reversed(spellings.values()))
    known = built_in()[GENERIC] if header.layout.name.startswith(GENERIC) else header.layout
    # Every parameter may be a value's: none is a time or a site.
    layout = Layout.model_construct(
        name=GENERIC, role=known.role, time=(), columns=known.columns, ignore=known.ignore
    )
    as_headings = Header(replace(header.sheet, head=[names], typed_rows=None), 0, names, layout)
    sources = make_plan(as_headings, options).sources
    columns = {re.sub(r"[|*]", " ", names[at]): source for at, source in sources.items()}
    return header.with_layout(columns=columns), options.without(*COLUMN_OPTIONS)


def _as_hours(header: Header, options: ReadOptions) -> tuple[Header, ReadOptions]:
    if options.column != "value" and not any(map(names_pm2_5, header.titles)):
        cause = "The file has a column for each hour, and does not say that they hold PM2.5."
        raise choice(cause, "column", ["value"])
    source = FieldSource(channel="pm2_5", unit=options.unit_for("pm2_5"))
    rest = options.without("column") if options.column == "value" else options
    return header.with_layout(columns={"value": source}), rest
