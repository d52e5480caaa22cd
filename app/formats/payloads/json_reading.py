"""One reading as a program sends it: a sensor, a time, and fields with numbers."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pydantic_core

from app.core.errors import Invalid, TooLarge, quoted
from app.core.schemas import ID_PATTERN
from app.core.times import epoch, time_faults
from app.formats.column_names import unit_named
from app.formats.failure_codes import is_failure
from app.formats.mapping import UNITS, FieldSource

MAX_READINGS = 100_000  # in one JSON body
# No instrument reports more, so a larger number is a broken message and not a broken sensor.
LARGEST = 1e9
# What firmware prints for a failed measurement
_FAILED = ("", "nan", "-nan", "null")
# A dot and a raised minus, as in µg⋅m⁻³
_UNIT_SIGNS = str.maketrans("⋅⁻", "·-")
# The rest of a reply takes under 450 bytes, and small devices read only 1,000.
_NAMES_BYTES = 500
_SLICE_BYTES = 128 * 1024
_BETWEEN_OBJECTS = re.compile(rb"\}[ \t\r\n]*,[ \t\r\n]*\{")
# How C's printf and Arduino's print write a failed measurement
_BARE_NAN = re.compile(rb'(?<=":) ?-?(?:nan|inf|ovf)(?=\s*[,}])')
# What programs call `time`
_TIME_NAMES = ("timestamp", "Timestamp", "Time", "datetime", "ts")

_is_id = re.compile(ID_PATTERN).fullmatch


@dataclass(frozen=True, slots=True, eq=False)
class Dialect:
    """How a kind of sender names its fields. Each is listed in `field_names.DIALECTS`."""

    name: str  # kept readings hold it, so it never changes
    meaning: Callable[[str], FieldSource | None]
    is_housekeeping: Callable[[str], object]  # known, and of no use here
    preferred: Container[str] = ()  # fields that win over others for the same channel


@dataclass(slots=True)
class Message:
    """One reading as it was sent. Nothing in it has been checked yet."""

    sensor: object
    time: object
    fields: dict[str, object]
    fault: str | None = None  # why it could not even be taken apart
    line: str | None = None  # of line protocol, or any other text that could not be taken apart

    @classmethod
    def of(cls, row: object) -> "Message":
        if isinstance(row, dict):
            if "time" not in row and not row.keys().isdisjoint(_TIME_NAMES):
                row = _with_time(row)
            return cls(row.get("sensor"), row.get("time"), row)
        fault = 'A reading is an object like {"sensor": "a1", "pm2_5": 12.3}.'
        return cls(None, None, {}, fault, pydantic_core.to_json(row).decode())


def _with_time(row: dict[str, object]) -> dict[str, object]:
    """Give the name `time` to a field that is named like it, unless it holds, say, an uptime."""
    for name in filter(row.__contains__, _TIME_NAMES):
        with suppress(Invalid):
            if not time_faults(epoch(row[name], "UTC"), math.inf)["before_2010"]:
                return {"time" if key == name else key: value for key, value in row.items()}
    return row


def parse_json(body: bytes, subject: str = "The body") -> Any:
    """Lets NaN through, so that one failed measurement does not spoil a whole array."""
    if len(body) <= _SLICE_BYTES:
        return _parse_whole(body.removeprefix(BOM_UTF8), subject)
    first, *rest = parse_slices(body, subject)
    return [*chain(first, *rest)] if rest else first


def parse_slices(body: bytes, subject: str = "The body") -> Iterator[Any]:
    """Yield the document, or of a long array of objects a list for each stretch of it.

    No other thread runs while one is parsed. Raises `Invalid`, perhaps after some have come.
    """
    body = body.removeprefix(BOM_UTF8)
    start, opening, count = 0, b"", 0
    # A cut anywhere but between two of the array's items leaves a slice that is no JSON.
    with suppress(ValueError):
        while cut := _BETWEEN_OBJECTS.search(body, start + _SLICE_BYTES):
            yield (rows := _parse(opening + body[start : cut.start()] + b"}]"))
            start, opening, count = cut.end(), b"[{", count + len(rows)
        if start:
            yield _parse(opening + body[start:])
            return
    document = _parse_whole(body, subject)
    yield document[count:] if count else document


def _parse_whole(body: bytes, subject: str) -> Any:
    try:
        return _parse(body)
    except ValueError as error:
        raise Invalid(f"{subject} is not JSON: {error}.") from None


def _parse(text: bytes) -> Any:
    try:
        return pydantic_core.from_json(text, allow_inf_nan=True, cache_strings="keys")
    except ValueError:
        return pydantic_core.from_json(_BARE_NAN.sub(b"NaN", text), allow_inf_nan=True)


def rows_of(document: object, before: int = 0) -> list[Any]:
    """The readings in a body that holds one, or in an array or its slice after `before` others."""
    rows = document if isinstance(document, list) else [document]
    if before + len(rows) > MAX_READINGS:
        raise TooLarge(
            f"An array holds at most {MAX_READINGS:,} readings. Send several, or a table."
        )
    return rows


def truncate_names(names: Sequence[str]) -> list[str]:
    """As many of these names as a small reply has room for, then a count of the others."""
    shown: list[str] = []
    room = _NAMES_BYTES
    for name in names:
        name = name if len(name) <= 60 else f"{name[:59]}…"
        if (room := room - len(pydantic_core.to_json(name)) - 1) < 0:
            return [*shown, f"and {len(names) - len(shown)} more"]
        shown.append(name)
    return shown


def sensor_id(value: object) -> str:
    text = str(value) if type(value) is int else value
    if isinstance(text, str) and _is_id(text):
        return text
    if value is None:
        raise Invalid("The reading names no `sensor`.")
    raise Invalid(f"{quoted(value)} is no sensor id: use 1 to 64 letters, digits and . _ : -")


def measurement(value: object, name: str, source: FieldSource) -> float | None:
    """A field's number, or None where the sender says that it has none. Raises `Invalid`.

    The field may be `{value, unit}`. A unit in `source` wins over that one.
    """
    unit = None
    if isinstance(value, dict) and "value" in value:
        value, unit = value["value"], value.get("unit")
    if value is None or value != value or (isinstance(value, str) and value.lower() in _FAILED):
        return None
    if is_failure(found := number(value, name), source.channel):
        return None
    if not unit or source.unit:
        return found
    known = unit_named(str(unit).translate(_UNIT_SIGNS))
    if not known or source.channel not in UNITS[known][0]:
        raise Invalid(f"{name} is in {quoted(unit)}, which is no known unit of {source.channel}.")
    return float(FieldSource(channel=source.channel, unit=known).convert(np.array([found]))[0])


def number(value: object, name: str) -> float:
    """A JSON number, or one in a string as some devices send it."""
    try:
        if type(value) is not bool and -LARGEST <= (result := float(value)) <= LARGEST:  # type: ignore[arg-type]
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise Invalid(f"{name} is {quoted(value)}. Send a finite number under 1e9, or null if absent.")
