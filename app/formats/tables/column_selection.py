"""Which of a header's columns are read, and as what."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from app.core.channels import CHANNELS, LASERS, PRIMARY
from app.core.errors import Invalid
from app.formats.channel_map import NO_MAP, ChannelMap
from app.formats.column_names import heading
from app.formats.containers.sheet import NoData
from app.formats.layout import GENERIC, FileRole, Rule
from app.formats.mapping import REFERENCE, UNITS, FieldSource
from app.formats.options import ReadOptions, choice
from app.formats.tables.by_words import (
    PM2_5,
    SEVERAL,
    check_for_sensor,
    check_reference,
    no_pm2_5,
    offered,
    other_sizes,
    read_as,
    suitable,
    with_words,
)
from app.formats.tables.header import Header, columns_of, keys_of, matching

_WIDE = "The file has a column for each of several stations."

# The heading of a monitor's values or, beside another column with those, of its name
MONITOR = "monitor"


@dataclass(frozen=True, slots=True)
class ColumnPlan:
    """Which column holds what, by index from 0.

    In a layout with `hours`, the values are in an extra column after the file's last.
    """

    header: Header
    role: FileRole | None
    sources: dict[int, FieldSource]  # empty in a long table
    parameter: int | None
    value: int | None
    unit: int | None
    sensor: int | None
    sites: list[int]
    rules: list[tuple[int, Rule]]
    monitor: int | None  # in a paired table, the column that names each row's monitor


def make_plan(header: Header, options: ReadOptions, channel_map: ChannelMap = NO_MAP) -> ColumnPlan:
    """Decide what each column is read as. Raises `Ambiguous` if the user must choose."""
    layout, long = header.layout, header.layout.long
    role = options.role or layout.role
    _check_layout_fits(header)
    value = len(header.headings) if layout.hours else header.first(long.value if long else ())
    if long:
        sources = {}
    elif value is not None:
        sources = for_role({value: next(iter(layout.columns.values()))}, role)
    else:
        sources = _sources(header, options, role, channel_map)
    sensor = header.first(layout.sensor)
    sensor = None if sensor in sources else sensor
    sites = [at for name in layout.site if (at := header.first([name])) is not None]
    if role == "reference" and sensor is not None:
        sites.append(sensor)
        sensor = None
    sites = list(dict.fromkeys([*sites, *header.series]))
    # Of columns with one name, such as `status`, a value's own is the next to its right.
    start = min(sources, default=0)
    rules = [
        (min(found, key=lambda at: (at < start, at)), rule)
        for rule in layout.valid
        if (found := header.find(rule.column))
    ]
    parameter = header.first(long.parameter if long else ())
    unit = header.first(long.unit if long else ())
    paired = role is None and any(source.channel == REFERENCE for source in sources.values())
    monitor = next((at for at in header.find(MONITOR) if paired and at not in sources), None)
    return ColumnPlan(header, role, sources, parameter, value, unit, sensor, sites, rules, monitor)


def mapped_sources(
    plan: ColumnPlan, options: ReadOptions, channel_map: ChannelMap
) -> dict[int, FieldSource]:
    """The plan's columns for a sensor with this map. Columns that an option names win over both."""
    header = plan.header
    if not channel_map.fields or header.layout.hours:
        return plan.sources
    sources = channel_map.sources(plan.sources, partial(_column_named, header))
    for at, source in sources.items():
        if source is not plan.sources.get(at):
            units = header.headings[at].unit, options.unit_for(source.channel), source.unit
            sources[at] = source.model_copy(update={"unit": suitable(source.channel, units)})
    weather = options.humidity_column, options.temperature_column
    names = options.column, options.second_column, *weather
    picks = {header.first([name]) for name in names if name}
    picked = {at: source for at, source in plan.sources.items() if at in picks}
    taken = {source.channel for source in picked.values()}
    return picked | {
        at: to for at, to in sources.items() if at not in picks and to.channel not in taken
    }


def _column_named(header: Header, field: str) -> int | None:
    """The column of a map's field. A table of no particular layout may spell it another way."""
    if field in header.texts:
        return header.texts.index(field)
    alike = header.find(field) if header.layout.name == GENERIC else ()
    return next((at for at in alike if header.texts[at] not in CHANNELS), None)


def _check_layout_fits(header: Header) -> None:
    layout = header.layout
    if layout.name != GENERIC and not header.times:
        wanted = " or ".join(layout.time)
        raise NoData(f"The layout {layout.name} needs the column {wanted}. {columns_of(header)}")
    if (layout.long or layout.hours) and not header.value_count:
        wanted = "a column for each hour" if layout.hours else "columns of parameters and values"
        raise NoData(f"The layout {layout.name} needs {wanted}. {columns_of(header)}")
    if layout.mentions:
        keys = keys_of(cell for row in header.sheet.head for cell in row)
        if not matching(f"*{layout.mentions}*", keys):
            raise NoData(f"The file is of another quantity: it does not say {layout.mentions}.")


def for_role(sources: dict[int, FieldSource], role: FileRole | None) -> dict[int, FieldSource]:
    """Keep what the role needs: PM2.5 alone for a monitor, all but a reference for a sensor."""
    if role == "sensor":
        return {at: source for at, source in sources.items() if source.channel != REFERENCE}
    if role == "reference":
        channels = {source.channel for source in sources.values()}
        best = next((name for name in PM2_5 if name in channels), None)
        return {
            at: source.model_copy(update={"channel": REFERENCE})
            for at, source in sources.items()
            if source.channel == best
        }
    return sources


def _sources(
    header: Header, options: ReadOptions, role: FileRole | None, channel_map: ChannelMap
) -> dict[int, FieldSource]:
    mapped = {_column_named(header, name) for name in channel_map.fields}
    sources = _match_layout(header, options)
    if is_plain := header.layout.name == GENERIC:
        sources = with_words(header, sources, options)
    names = {at for at in header.find(MONITOR) if at not in header.numeric_columns}
    if not any(to.channel == REFERENCE for at, to in sources.items() if at not in names):
        names.clear()
    sources = {at: to for at, to in sources.items() if at not in mapped | names}
    sources = _with_named_columns(header, sources, options, role)
    if is_plain and role != "sensor" and options.reference_column is None:
        check_reference(header, sources, role)
    sources = _one_per_channel(header, for_role(sources, role), role, options.site)
    if options.second_column is not None:
        sources = _with_second_laser(header, sources, options.second_column)
    sources = _with_first_laser(sources)
    if is_plain and role != "reference":
        sources = other_sizes(header, sources, mapped) | sources
    channels = {source.channel for source in sources.values()}
    if channels.isdisjoint(PRIMARY) and channels >= set(LASERS):
        for at, source in sources.items():
            if source.channel in LASERS and header.texts[at] not in LASERS:
                laser = source.channel[-1]
                sources[at] = source.model_copy(update={"channel": "pm2_5", "laser": laser})
    # A device may log its humidity in a file of its own.
    if role != "sensor" and all(source.channel not in PM2_5 for source in sources.values()):
        raise no_pm2_5(header)
    if is_plain and role is None and channels.isdisjoint((*PRIMARY, *LASERS)):
        check_for_sensor(header, sources)
    return sources


def _match_layout(header: Header, options: ReadOptions) -> dict[int, FieldSource]:
    """Each column's meaning, in the layout's order. The first name that matches it counts."""
    layout = header.layout
    taken = {at for parts in header.times for at in parts}
    taken |= {at for name in (*layout.sensor, *layout.site) for at in header.find(name)}
    ignored = {at for name in layout.ignore for at in header.find(name)}
    sources: dict[int, FieldSource] = {}
    for name, source in layout.columns.items():
        for at in header.find(name):
            if at in taken or at in sources or ("*" in name and at in ignored):
                continue
            stated = header.headings[at].unit
            if source.unit and stated == heading(name).unit:
                stated = None  # the layout knows this very heading, and corrects it
            unit = stated or options.unit_for(source.channel) or source.unit
            if unit is None or source.channel in UNITS[unit][0]:
                sources[at] = source.model_copy(update={"unit": unit})
    return sources


def _with_named_columns(
    header: Header, sources: dict[int, FieldSource], options: ReadOptions, role: FileRole | None
) -> dict[int, FieldSource]:
    """Use the columns that the user named, and drop any other for the same channel.

    Where two options compete, the later wins: the one that is meant for a file of this role.
    """
    masses = ["reference_column", "column"] if role == "sensor" else ["column", "reference_column"]
    sites = ["site"] if "*" in header.layout.columns else []
    named = {
        option: header.require(name, option)
        for option in (*masses, *sites, "humidity_column", "temperature_column")
        if (name := getattr(options, option)) is not None
    }
    if role is None and "column" in named and named["column"] == named.get("reference_column"):
        raise Invalid(f"The column {options.column!r} cannot be the sensor's and the monitor's.")
    for option, at in named.items():
        known = sources.get(at)
        held = known.channel if known else None
        if option not in masses + sites:
            channel = option.removesuffix("_column")
        elif role == "reference":  # any other PM2.5 column is beside the point
            channel, sources = REFERENCE, {}
        elif option == "reference_column" or (option == "site" and held == REFERENCE):
            channel = REFERENCE
        else:
            channel = held if held in PRIMARY else PRIMARY[0]
        source = read_as(channel, known, header.headings[at], options)
        sources = _replace_channel(sources, at, source)
    return sources


def _with_second_laser(
    header: Header, sources: dict[int, FieldSource], name: str
) -> dict[int, FieldSource]:
    """Read the PM2.5 column as laser A, and the named column as laser B."""
    firsts = [at for channel in PRIMARY for at in sources if sources[at].channel == channel]
    if not firsts:
        return sources
    first, second = firsts[0], header.require(name, "second_column")
    if second == first:
        raise Invalid(f"The column {name!r} is the first laser's, and cannot be the second's too.")
    a, b = (sources[first].model_copy(update={"laser": laser}) for laser in "ab")
    return _replace_channel(sources, first, a) | {second: b}


def _with_first_laser(sources: dict[int, FieldSource]) -> dict[int, FieldSource]:
    """Beside laser B's column, one that names no laser is laser A's, as PurpleAir writes them."""
    a, b = ({to.channel for to in sources.values() if to.laser == laser} for laser in "ab")
    return {
        at: to.model_copy(update={"laser": "a"}) if not to.laser and to.channel in b - a else to
        for at, to in sources.items()
    }


def _replace_channel(
    sources: dict[int, FieldSource], at: int, source: FieldSource
) -> dict[int, FieldSource]:
    others = {k: s for k, s in sources.items() if k != at and s.channel != source.channel}
    return {at: source} | others


def _one_per_channel(
    header: Header, sources: dict[int, FieldSource], role: FileRole | None, site: str | None
) -> dict[int, FieldSource]:
    """Keep one column for each channel and laser. Ask the user if several could be PM2.5."""
    rivals: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for at, source in sources.items():
        rivals[source.channel, source.laser].append(at)
    chosen = []
    for (channel, _), columns in rivals.items():
        columns = [at for at in columns if header.texts[at] == channel] or columns
        names = [header.texts[at] for at in sorted(columns)]
        if channel not in PM2_5 or len(columns) == 1:
            chosen.append(columns[0])
        elif len(set(names)) < len(names):
            chosen.append(_column_under_site(header, columns, site))
        elif "*" in header.layout.columns:
            raise choice(_WIDE, "site", names)
        else:
            option = "reference_column" if channel == REFERENCE and role is None else "column"
            raise choice(SEVERAL, option, offered(header, columns, channel == REFERENCE))
    return {at: sources[at] for at in chosen}


def _column_under_site(header: Header, columns: list[int], site: str | None) -> int:
    """Choose among columns of the same name, by the site's name in a row above the header."""
    # A title stands over the first of its columns.
    rows = [[next(filter(None, row[at::-1]), "").strip() for at in columns] for row in header.above]
    names = max(filter(all, rows), key=lambda names: len(set(names)), default=[])
    if len(set(names)) > 1:
        titles = {
            name if names.count(name) == 1 else f"{name} (column {at + 1})": at
            for name, at in zip(names, columns, strict=True)
        }
        if site not in titles:
            raise choice(_WIDE, "site", list(titles))
        return titles[site]
    cause = f"The file has several columns named {header.texts[columns[0]]!r}."
    raise choice(cause, "column", offered(header, columns))
