"""Many messages' fields as columns of stored channels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from math import nan
from operator import itemgetter

import numpy as np

from app.core.errors import Invalid
from app.core.readings import Floats
from app.formats.channel_map import ChannelMap, interleave
from app.formats.failure_codes import is_failure
from app.formats.mapping import FieldSource
from app.formats.payloads.field_names import with_true_variants
from app.formats.payloads.json_reading import LARGEST, Dialect, measurement

MAX_FIELDS = 1000  # in one reading, nested ones too
_LONGEST_PATH = 200
# Characters in all of a message's field names, up to which their meanings are remembered
_MOST_REMEMBERED = 2000
_NESTED, _NUMBERS = frozenset((dict, list)), frozenset((float, int))

Fields = dict[str, object]
Sent = tuple[Fields, Dialect, ChannelMap]
_ShapeKey = tuple[tuple[str, ...], Dialect, ChannelMap]


@dataclass(slots=True)
class MessageColumns:
    """Channels with a row for each message, and what could not be read, by row."""

    channels: dict[str, Floats] = field(default_factory=dict)
    ignored: dict[int, tuple[str, ...]] = field(default_factory=dict)  # names of fields
    bad_values: dict[int, Invalid] = field(default_factory=dict)  # the first among those fields
    faults: dict[int, Invalid] = field(default_factory=dict)  # such a row must not be used


@dataclass(frozen=True, slots=True)
class _Shape:
    """What the fields mean in all messages with the same names, dialect and channel map."""

    sources: dict[str, FieldSource]
    unknown: tuple[str, ...]
    # Fields for a channel that earlier ones give too: the name, its place and theirs in `sources`
    rivals: list[tuple[str, int, list[int]]]


def read_messages(messages: Sequence[Sent]) -> MessageColumns:
    """Read each message's fields by its dialect and map. Messages of one shape are read at once."""
    found, parts = MessageColumns(), []
    alike, rewritten = _by_shape(enumerate(messages)), []
    for (names, dialect, channel_map), rows in [*alike.items()]:
        swapped = "pm2_5_cf_1" in names and "pm2_5_cf1" not in channel_map.variants
        values = chain.from_iterable(map(dict.values, rows.values()))
        if swapped or len(names) > MAX_FIELDS or not _NESTED.isdisjoint(map(type, values)):
            for row, fields in alike.pop((names, dialect, channel_map)).items():
                try:
                    rewritten.append((row, _plain(fields, dialect, channel_map)))
                except Invalid as error:
                    found.faults[row] = error
    for (names, dialect, channel_map), rows in (*alike.items(), *_by_shape(rewritten).items()):
        shape_of = _remembered_shape if sum(map(len, names)) <= _MOST_REMEMBERED else _shape
        shape = shape_of(names, dialect, channel_map)
        columns = zip(shape.sources.values(), _numbers(rows, shape, found), strict=True)
        parts.append((list(rows), channel_map.stored_channels(columns)))
    found.channels = dict(sorted(interleave(parts, len(messages)).items()))
    return found


def _by_shape(messages: Iterable[tuple[int, Sent]]) -> dict[_ShapeKey, dict[int, Fields]]:
    alike: dict[_ShapeKey, dict[int, Fields]] = {}
    last = None
    for row, (fields, dialect, channel_map) in messages:
        # Comparing with the last one is faster than looking up.
        if (key := (tuple(fields), dialect, channel_map)) != last:
            rows, last = alike.setdefault(key, {}), key
        rows[row] = fields
    return alike


def _plain(fields: Fields, dialect: Dialect, channel_map: ChannelMap) -> Sent:
    """The message without nesting, and with PurpleAir's variants under their true names."""
    if len(fields) > MAX_FIELDS or not _NESTED.isdisjoint(map(type, fields.values())):
        fields = _flattened(fields, dialect, channel_map)
    if "pm2_5_cf_1" in fields and "pm2_5_cf1" not in channel_map.variants:
        fields = with_true_variants(fields)
    return fields, dialect, channel_map


def _flattened(fields: Fields, dialect: Dialect, channel_map: ChannelMap) -> Fields:
    """Give nested fields names like `air.pm25` and `values.0`. Raises if there are too many."""
    flat: dict[str, object] = {}
    pending = list(islice(fields.items(), MAX_FIELDS + 1))
    for name, value in pending:
        if len(pending) > MAX_FIELDS:
            raise Invalid(f"A reading has at most {MAX_FIELDS:,} fields. Send fewer.")
        if (
            isinstance(value, (dict, list))
            and value
            and len(name) < _LONGEST_PATH
            and not _is_one_field(name, value, dialect, channel_map)
        ):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            pending += ((f"{name}.{key}", x) for key, x in islice(inner, MAX_FIELDS))
        else:
            flat.setdefault(name, value)
    return flat


def _is_one_field(name: str, value: object, dialect: Dialect, channel_map: ChannelMap) -> bool:
    """Whether a nested value is read, or passed over, as a whole."""
    if name in channel_map.fields:
        return True
    if f"{name}.value" in channel_map.fields:
        return False
    has_value = isinstance(value, dict) and "value" in value
    return bool(dialect.meaning(name) or (has_value and dialect.is_housekeeping(name)))


def _shape(names: tuple[str, ...], dialect: Dialect, channel_map: ChannelMap) -> _Shape:
    ranked = sorted(names, key=lambda name: name not in dialect.preferred)
    usual = {name: source for name in ranked if (source := dialect.meaning(name))}
    for name, source in usual.items():
        if (twin := usual.get(f"{name}_b")) and twin.laser and not source.laser:
            usual[name] = source.model_copy(update={"laser": "a"})
    sources = channel_map.sources(usual, {name: name for name in names}.get)
    unknown = tuple(
        name
        for name in names
        if not (name in usual or name in channel_map.fields or dialect.is_housekeeping(name))
    )
    rivals, places = [], defaultdict[object, list[int]](list)
    for place, (name, source) in enumerate(sources.items()):
        earlier = places[source.channel, source.laser]
        if earlier and source.channel not in channel_map.given:
            rivals.append((name, place, earlier.copy()))
        earlier.append(place)
    return _Shape(sources, unknown, rivals)


_remembered_shape = lru_cache(maxsize=512)(_shape)


def _numbers(rows: Mapping[int, Fields], shape: _Shape, found: MessageColumns) -> Floats:
    """A column for each of the shape's sources. What cannot be used is noted in `found`."""
    if shape.unknown:
        found.ignored |= dict.fromkeys(rows, shape.unknown)

    def ignore(row: int, name: str) -> None:
        found.ignored[row] = (*found.ignored.get(row, ()), name)

    def unusual(value: object, name: str, row: int) -> float:
        try:
            number = measurement(value, name, shape.sources[name])
        except Invalid as error:
            ignore(row, name)
            found.bad_values.setdefault(row, error)
            return nan
        return nan if number is None else number

    cells: list[object] = [
        *chain(*(map(itemgetter(name), rows.values()) for name in shape.sources))
    ]
    if not _NUMBERS.issuperset(map(type, cells)):
        cells = [x if type(x) in _NUMBERS else nan for x in cells]
    try:
        columns = np.array(cells, np.float64)
    except OverflowError:  # an integer of hundreds of digits
        columns = np.full(len(cells), nan)
    columns = columns.reshape(len(shape.sources), len(rows))
    if not (usual := (columns >= 0) & (columns <= LARGEST)).all():
        places = list(rows)
        for (name, source), values, plain in zip(
            shape.sources.items(), columns, usual, strict=True
        ):
            negative = (values < 0) & (values >= -LARGEST) & ~is_failure(values, source.channel)
            for at in np.flatnonzero(~(plain | negative)).tolist():
                values[at] = unusual(rows[places[at]][name], name, places[at])
    for name, place, earlier in shape.rivals:
        unused = ~np.isnan(columns[place]) & ~np.isnan(columns[earlier]).all(axis=0)
        for row in np.array(list(rows))[unused].tolist():
            ignore(row, name)
    return columns
