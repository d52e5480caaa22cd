"""Columns that no layout knows by name: reading them by their words, or asking about them."""

from collections.abc import Sequence

from app.core.channels import PRIMARY
from app.core.errors import Invalid
from app.formats import quantities
from app.formats.column_names import Heading
from app.formats.containers.sheet import NoData
from app.formats.layout import FileRole
from app.formats.mapping import REFERENCE, UNITS, FieldSource
from app.formats.options import ReadOptions, choice
from app.formats.tables.header import Header, columns_of

PM2_5 = (REFERENCE, *PRIMARY)
_NO_PM2_5 = "The file has no PM2.5 column, or none that is known by its name."
SEVERAL = "The file has several PM2.5 columns."


def no_pm2_5(header: Header) -> Invalid:
    """The error for a file without PM2.5, which offers the columns that might hold it."""
    if names := offered(header):
        return choice(_NO_PM2_5, "column", names)
    return NoData(f"The file has no PM2.5 column. {columns_of(header)}")


def offered(header: Header, likeliest: Sequence[int] = (), monitors: bool = False) -> list[str]:
    """Every column that may be numeric, the likeliest to hold PM2.5 first."""
    times = {at for parts in header.times[:1] for at in parts}
    named = (at for at, text in enumerate(header.texts) if quantities.names_pm2_5(text))

    def rank(at: int) -> tuple[bool, bool, int, int]:
        text = header.texts[at]
        length = len(quantities.words(text).split()) if quantities.names_pm2_5(text) else 0
        is_other = quantities.names_monitor(text) and not monitors
        # A column without a heading most often numbers the rows.
        likelihood = quantities.pm2_5_rank(text) if text else quantities.UNLIKELY
        return at not in likeliest, is_other, likelihood, length

    columns = sorted({*likeliest, *header.numeric_columns, *named} - times)
    return [header.name_of(at) for at in sorted(columns, key=rank)]


def with_words(
    header: Header, known: dict[int, FieldSource], options: ReadOptions
) -> dict[int, FieldSource]:
    """Add the weather that is named in other words, and take a monitor's PM2.5 as the reference."""
    sources = {
        at: FieldSource(channel=REFERENCE, unit=to.unit)
        if to.channel == "pm2_5" and quantities.names_monitor(header.texts[at])
        else to
        for at, to in known.items()
    }
    if header.find("*pm100*"):  # Adafruit's names, in which pm10 is PM1.0
        sources = {at: to for at, to in sources.items() if not to.channel.startswith("pm10")}
    missing = {"humidity", "temperature"} - {to.channel for to in known.values()}
    for at, column in enumerate(header.headings):
        said = quantities.weather_in(column.text) if at not in known else None
        if said and said.sure and said.channel in missing and at in header.numeric_columns:
            sources[at] = read_as(said.channel, None, column, options)
    return sources


def other_sizes(
    header: Header, sources: dict[int, FieldSource], mapped: set[int | None]
) -> dict[int, FieldSource]:
    """PM1 and PM10 whose headings are spelled like PM2.5's, as `sds-pm10` beside `sds-pm2.5`."""
    taken = {to.channel for to in sources.values()}
    found = {}
    for at, to in sources.items():
        if to.channel == "pm2_5" and not to.laser and not header.find("*pm100*"):
            for size in sorted({"pm1", "pm10"} - taken):
                own = header.first([header.keys[at].replace("pm25", size)])
                if own is not None and own not in {*sources, *mapped}:
                    unit = suitable(size, (header.headings[own].unit, to.unit))
                    found[own] = FieldSource(channel=size, unit=unit)
    return found


def check_reference(header: Header, sources: dict[int, FieldSource], role: FileRole | None) -> None:
    """Ask where `reference` may name a part of a monitor's PM2.5, as in a TEOM's purge cycle."""
    masses = [at for at, to in sources.items() if to.channel in PM2_5]
    words = {at: quantities.qualifiers(header.texts[at]) for at in masses}
    others = [at for at in words if sources[at].channel != REFERENCE]
    for at in words.keys() - others:
        if any(words[at] & words[other] or (words[at] and role) for other in others):
            option = "column" if role else "reference_column"
            raise choice(SEVERAL, option, offered(header, masses, monitors=True))


def check_for_sensor(header: Header, sources: dict[int, FieldSource]) -> None:
    """Ask for the sensor's column in a table that has a monitor's, if one may be it."""
    unknown = set(header.numeric_columns).difference(sources, *header.times)
    ranks = [quantities.pm2_5_rank(header.texts[at]) for at in unknown]
    if min(ranks, default=quantities.UNLIKELY) < quantities.UNLIKELY:
        raise choice(
            "The file has a monitor's PM2.5, and none that is known to be a sensor's. If it is "
            "the monitor's alone, its `role` is reference.",
            "column",
            [name for name in offered(header) if header.first([name]) not in sources],
        )


def read_as(
    channel: str, known: FieldSource | None, column: Heading, options: ReadOptions
) -> FieldSource:
    units = known.unit if known else None, column.unit, options.unit_for(channel)
    return FieldSource(channel=channel, unit=suitable(channel, units))


def suitable(channel: str, units: tuple[str | None, ...]) -> str | None:
    return next((unit for unit in units if unit and channel in UNITS[unit][0]), None)
