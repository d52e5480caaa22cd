"""Building a `Table` from a file's batches, with the checks and steps that need every row."""

import re

import numpy as np
import polars as pl

from app.core.channels import PRIMARY
from app.core.errors import Ambiguous, Invalid
from app.core.fixes import listing
from app.core.readings import Floats, Ints, Labels, Readings
from app.core.time_zones import DAY, HOUR
from app.formats import limits
from app.formats.containers.sheet import NoData, distinct
from app.formats.layout import GENERIC
from app.formats.mapping import REFERENCE
from app.formats.options import choice
from app.formats.quantities import names_pm2_5
from app.formats.tables.by_words import PM2_5, no_pm2_5
from app.formats.tables.column_selection import ColumnPlan
from app.formats.tables.long_tables import check_parameters
from app.formats.tables.notes import column_uses, describe_skipped, notes_on
from app.formats.tables.option_effects import effects_in
from app.formats.tables.row_parser import RowParser
from app.formats.tables.series import check_one_series, several_sites
from app.formats.tables.table import Table, count_skipped
from app.formats.tables.usable_rows import SITE_PARTS, UsableRows
from app.formats.times import wall_clock
from app.formats.times.column_search import no_time_column, unreadable_times
from app.formats.times.parse import Stamps

_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_SAMPLE_ROWS = 1000
# °C. No air is this hot most of the time.
_SURELY_FAHRENHEIT = (52, 130)
# µg/m³. No monitor reads this little most of the time, but an E-BAM logs mg/m³ without saying so.
_SURELY_MILLIGRAMS = 0.2


class NoSuchSite(Ambiguous):
    """The file lacks the site that was asked for. In a zip, another file may have it."""


def assemble(name: str, parser: RowParser, room: int) -> Table:
    """Read all of a file's rows into a table. `room` is how many more the upload may have.

    Raises `Mixed` or `UnknownParameters` if it must be read again in another way.
    """
    found, count = UsableRows(parser), 0
    for batch in parser.batches():
        count += len(batch.lines)
        limits.require(count + limits.ROWS - room, limits.ROWS, "rows")
        found.add(batch)
    check_parameters(parser.header, found.parameters, parser.plan.role)
    shown, lines = Readings.join(found.parts), np.concatenate(found.lines)
    found.parts.clear()
    usable, monitors = np.concatenate(found.usable), _monitors(found)
    all_lines = lines
    _check_usable(found, shown if usable.all() else shown[usable])
    notes = list(notes_on(found))
    stamps = Stamps(shown.time, np.concatenate(found.local), found.has_24)
    time, interval = _start_times(parser, stamps, shown, notes)
    readings = Readings(time, shown.sensor, shown.channels)
    withdrawn = np.empty(0)
    if not (kept := usable & ~np.isnan(time)).all():
        count_skipped(found.skipped, "skipped_hour", lines[usable & ~kept])
        if len(found.held_sites) == 1:
            withdrawn = np.setdiff1d(time[~np.isnan(time)], time[kept])
        readings, lines = readings[kept], lines[kept]
        _check_usable(found, readings)
    if parser.options.repeats is None:
        check_one_series(parser, readings, lines)
    if parser.options.repeats == "mean":
        readings, lines = _merge_rows(readings, lines, pl.col(list(readings.channels)).mean())
    elif parser.layout.long and len(readings.channels) > 1:
        firsts = pl.col(list(readings.channels)).drop_nulls().first()
        readings, lines = _merge_rows(readings, lines, firsts)
    if parser.layout.long:
        readings = parser.with_maps(readings)
    channels = dict(readings.channels)
    reference = channels.pop(REFERENCE, None)
    used = column_uses(parser)
    ignored = [text for at, text in enumerate(parser.header.texts) if text and at not in used]
    may_have_pm2_5 = parser.layout.name == GENERIC or any(map(names_pm2_5, ignored))
    lacks_pm2_5 = reference is None and channels.keys().isdisjoint(PM2_5)
    return Table(
        name=name,
        layout=parser.layout.name,
        readings=Readings(readings.time, readings.sensor, channels),
        reference=reference,
        lines=lines,
        interval=interval,
        used={parser.header.texts[at]: meaning for at, meaning in sorted(used.items())},
        ignored=ignored,
        skipped=found.skipped,
        notes=notes,
        site=min(found.sites) if len(found.sites - {""}) < 2 else "",
        day_first=parser.times.order.day_first,
        withdrawn=withdrawn,
        layout_role=parser.layout.role,
        reference_heading="" if reference is None else _reference_heading(parser),
        own_ids=frozenset(found.ids),
        effects=effects_in(parser),
        own_zone=parser.times.passes_over_timezone(bool(stamps.local.any())),
        no_pm2_5=no_pm2_5(parser.header) if lacks_pm2_5 and ignored and may_have_pm2_5 else None,
        monitors=None if monitors is None else monitors[all_lines.searchsorted(lines)],
    )


def _monitors(found: UsableRows) -> Labels | None:
    """Each row's monitor. None if no column names any, or if it holds a monitor's values."""
    monitors = np.concatenate(found.monitors) if found.monitors else np.empty(0, object)
    names = set(monitors) - {""}
    return monitors if names and not any(map(_DECIMAL.fullmatch, names)) else None


def _reference_heading(parser: RowParser) -> str:
    columns = [at for at, source in parser.sources.items() if source.channel == REFERENCE]
    at, texts = columns[0] if columns else parser.plan.value, parser.header.texts
    return texts[at] if at is not None and at < len(texts) else ""


def _check_usable(found: UsableRows, readings: Readings) -> None:
    """Raise if the file has no usable readings, or if the user must first answer a question."""
    parser = found.parser
    if not (parser.plan.sources or parser.sources or parser.layout.long):
        raise no_pm2_5(parser.header)
    if not parser.times.columns:
        raise no_time_column(parser.header)
    if found.untimed > len(readings):
        raise unreadable_times(found.untimed_example)
    if not len(readings) and found.other_sites:
        sites = sorted(found.other_sites)
        refusal = choice(f"There is no site {parser.options.site!r}.", "site", sites)
        raise NoSuchSite(refusal.cause, refusal.fix)
    if not len(readings):
        causes = [describe_skipped(reason, rows) for reason, rows in found.skipped.items()]
        raise NoData(f"No row can be used. {' '.join(causes) or 'There is only a header.'}")
    sites = sorted(site for site in found.sites if site.strip(SITE_PARTS))
    if len(sites) > 1 and (parser.plan.sensor is None or parser.header.series):
        raise several_sites(parser.header, sites)
    _check_ids(parser.plan, readings, found.ids)
    check_one_sensor(parser, found.ids)
    check_units(parser, readings)


def _start_times(
    parser: RowParser, stamps: Stamps, shown: Readings, notes: list[str]
) -> tuple[Floats, float | None]:
    """Return each row's start in epoch seconds, and the interval if known. Adds to `notes`."""
    layout = parser.layout
    if (dated := wall_clock.with_true_dates(stamps)) is not stamps:
        notes.append("00:00 follows 23:00 of the same date, so the rows' order settled their days.")
        stamps = dated
    first, second = wall_clock.moments(stamps, parser.times.timezone)
    series = shown.sensor
    if layout.long and (second > first).any():  # each parameter passes a repeated hour by itself
        parameter = np.argmin([np.isnan(values) for values in shown.channels.values()], axis=0)
        series = series + parameter.astype(str).astype(object)
    time = wall_clock.by_order(first, second, series)
    if "us_spring_hour" in layout.mend:
        time = time - HOUR * wall_clock.spring_hour(time)
    step = wall_clock.row_interval(time, shown.sensor)
    interval = layout.interval or (HOUR if layout.hours else step)
    if parser.header.sheet.is_workbook and interval in (HOUR, DAY):
        time = wall_clock.without_drift(time)
    if parser.times.end_intervals(stamps) and (lead := wall_clock.lead(stamps, interval)):
        notes.append(f"Times were taken to end their intervals of {lead / 60:g} minutes.")
        return time - lead, lead
    return time, interval if layout.interval or layout.hours or step == DAY else None


def _merge_rows(readings: Readings, lines: Ints, values: pl.Expr) -> tuple[Readings, Ints]:
    """Merge the rows that share a sensor and a time into one reading."""
    keys: dict[str, Floats | Ints] = {"time": readings.time}
    if (readings.sensor != readings.sensor[0]).any():
        keys["sensor"] = distinct(pl.Series(readings.sensor.tolist(), dtype=pl.String))[1]
    merged = (
        pl.DataFrame({**keys, "row": np.arange(len(lines)), **readings.channels}, nan_to_null=True)
        .group_by(*keys, maintain_order=True)
        .agg(pl.first("row"), values)
    )
    rows = merged["row"].to_numpy()
    channels = {name: merged[name].to_numpy() for name in readings.channels}
    return Readings(readings.time[rows], readings.sensor[rows], channels), lines[rows]


def _check_ids(plan: ColumnPlan, readings: Readings, ids: set[str]) -> None:
    """Ask for `column` if the column named `sensor` seems to hold PM2.5 values, and not ids."""
    has_pm2_5 = not readings.channels.keys().isdisjoint(PRIMARY)
    if has_pm2_5 or plan.sensor is None or plan.header.layout.name != GENERIC:
        return
    if any(_DECIMAL.fullmatch(label) for label in ids):
        name = plan.header.texts[plan.sensor]
        raise choice(f"The column {name!r} seems to hold values, not ids.", "column", [name])


def check_one_sensor(parser: RowParser, ids: set[str]) -> None:
    """Refuse to give one name to the rows of several sensors, which the file calls `ids`."""
    if (name := parser.options.sensor) and len({own.casefold() for own in ids}) > 1:
        raise several_sensors(ids, name)


def several_sensors(ids: set[str], name: str) -> Invalid:
    return Invalid(
        f"There are rows of several sensors: {listing(sorted(ids))}. They cannot all be {name}, so "
        "do not name a sensor for them."
    )


def check_units(parser: RowParser, readings: Readings) -> None:
    """Ask for `units` if a column names none, and its values look like mg/m³, °F or fractions."""
    before = f"{parser.options.units}," if parser.options.units else ""

    def ask(cause: str, *units: str) -> None:
        raise choice(cause, "units", [before + unit for unit in units])

    reference = _sample_if_unitless(parser, readings, REFERENCE)
    if len(np.unique(reference)) > 2 and 0 < (usual := np.median(reference)) < _SURELY_MILLIGRAMS:
        ask(f"The PM2.5 has no unit, and at about {usual:.3f} seems mg/m³.", "mg/m3", "ug/m3")
    if parser.layout.name != GENERIC:
        return
    low, high = _SURELY_FAHRENHEIT
    temperature = _sample_if_unitless(parser, readings, "temperature")
    if len(temperature) and low < (usual := np.median(temperature)) < high and np.ptp(temperature):
        ask(f"The temperature has no unit, and at about {usual:.0f} seems °F.", "F", "C")
    humidity = _sample_if_unitless(parser, readings, "humidity")
    if len(humidity) and np.mean((humidity > 0) & (humidity < 1)) > 0.5 and humidity.max() <= 1:
        ask("The humidity has no unit, and is never above 1.", "fraction", "%")


def _sample_if_unitless(parser: RowParser, readings: Readings, channel: str) -> Floats:
    """An evenly spaced sample of the channel's values; empty if its column has a unit."""
    if all(source.unit for source in parser.sources.values() if source.channel == channel):
        return np.empty(0)
    values = readings.channel(channel)
    if (absent := np.isnan(values)).any():
        values = values[~absent]
    return values[:: len(values) // _SAMPLE_ROWS + 1]
