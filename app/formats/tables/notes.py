"""What a user is told of how a file was read."""

from collections.abc import Iterator

from app.core.fixes import listing
from app.core.time_zones import moment
from app.formats.layout import GENERIC, GENERIC_LONG, built_in
from app.formats.quantities import weather_in
from app.formats.tables.row_parser import RowParser
from app.formats.tables.table import Skipped
from app.formats.tables.usable_rows import REASONS, UsableRows


def describe_skipped(reason: str, rows: Skipped) -> str:
    return f"Rows that {REASONS[reason]}: {rows.count:,}, the first on line {rows.lines[0]}."


def notes_on(found: UsableRows) -> Iterator[str]:
    """What was assumed, mended or passed over, as sentences."""
    parser = found.parser
    header, options = parser.header, parser.options
    for reason, rows in found.damaged.items():
        yield f"{describe_skipped(reason, rows)} Their other values are kept."
    if found.swapped:
        yield f"The cf1 and atm labels were swapped in {found.swapped:,} rows, and put right."
    if options.sensor and (own := found.ids - {options.sensor}):
        yield f"The file calls its sensor {listing(sorted(own))}. It was read as {options.sensor}."
    if header.may_be_garbled:
        yield "The encoding was guessed. If the headings look garbled, name it with `encoding`."
    is_adapted = parser.layout is not built_in()[GENERIC_LONG]
    if parser.layout.long and parser.layout.name.startswith(GENERIC) and is_adapted:
        uses = (f"{name!r} as {to.channel}" for name, to in parser.layout.columns.items())
        yield f"Of its parameters, these were read: {', '.join(uses)}."
    if parser.layout.name == GENERIC and parser.plan.role != "reference":
        yield from _unused_weather(parser)
    yield from _on_times(parser, any(local.any() for local in found.local))


def _unused_weather(parser: RowParser) -> Iterator[str]:
    header = parser.header
    unused = [at for at in header.numeric_columns if at not in parser.sources]
    for channel in ("humidity", "temperature"):
        names = [
            header.texts[at]
            for at in unused
            if (said := weather_in(header.texts[at])) and said.channel == channel
        ]
        if names:
            yield f"Not read, but may be the {channel}: {listing(names)}. See `{channel}_column`."


def _on_times(parser: RowParser, any_local: bool) -> Iterator[str]:
    times, given = parser.times, parser.options.timezone
    if times.start is not None:
        yield f"Times were counted from {moment(times.start):%Y-%m-%d %H:%M:%S} UTC."
        return
    if times.as_local:
        yield f"All times were read in {given}, whatever their offset."
        return
    if any_local:
        yield f"Times without an offset were read in {times.timezone}."
    if times.passes_over_timezone(any_local):
        yield (
            f"The file gives its own zone or offset, so {given} was not used. If its times are "
            "local ones that are wrongly marked, set `force_timezone`."
        )


def column_uses(parser: RowParser) -> dict[int, str]:
    """What each column was read as, by its index, in words for the user."""
    plan = parser.plan
    used: dict[int | None, str] = {at: "validity" for at, _ in plan.rules}
    used |= dict.fromkeys(plan.sites, "site")
    used |= dict.fromkeys(parser.times.columns or (), "time")
    used |= {plan.monitor: "monitor"}
    used |= {plan.sensor: "sensor", plan.parameter: "parameter", plan.unit: "unit"}
    used |= dict.fromkeys(parser.header.hours if parser.layout.hours else [plan.value], "value")
    for at, source in parser.sources.items():
        laser = f", laser {source.laser.upper()}" if source.laser else ""
        used[at] = source.channel + laser + (f", in {source.unit}" if source.unit else "")
    columns = range(len(parser.header.texts))
    return {at: use for at, use in used.items() if at is not None and at in columns}
