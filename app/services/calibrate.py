"""Calibrating readings without storing them."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from gzip import GzipFile
from math import nan
from typing import IO, Any

import numpy as np
import pydantic_core

from app.calibration.artifact import Artifact
from app.calibration.evaluate import evaluate
from app.calibration.readings import Floats, Readings
from app.db import sensors, stations
from app.db.engine import autocommit
from app.db.stations import Station
from app.errors import Invalid
from app.formats import limits
from app.formats.archives import GZIP, Content, beginning, opened, unpacking
from app.formats.calibrated import calibrate_table
from app.formats.mapping import translate
from app.formats.messages import PLAIN, Message, epoch, parse_json, rows_of
from app.formats.options import ReadOptions
from app.formats.writer import Format
from app.services import layouts, registry
from app.services.access import Caller
from app.services.routing import Route

# A table's first name may start with a bracket too, as in "[time]".
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[(?![A-Za-z]+.*[,;\t].*\n))")


@dataclass(frozen=True, slots=True)
class Model:
    """A station's version; both None where it has no active one."""

    station: Station
    version: int | None
    artifact: Artifact | None


def model_for(caller: Caller, station: str, version: int | None) -> Model:
    caller.needs_at(station, "ingest", "read")
    with autocommit() as db:
        found = stations.get(db, station)
    version = version or found.active_version
    return Model(found, version, registry.artifact_of(found, version) if version else None)


def calibrate_upload(
    model: Model, content: Content, options: ReadOptions, out: IO[bytes]
) -> Format:
    """Writes the answer to JSON or to a table, in kind, and says in which format."""
    if (body := _json_in(content)) is not None:
        answer = calibrate_json(model, parse_json(body))
        out.write(pydantic_core.to_json(answer, inf_nan_mode="null"))
        return Format.JSON
    options = options.model_copy(update={"timezone": options.timezone or model.station.timezone})
    apply, remap = partial(evaluate, model.artifact), partial(_remapped, model.station)
    return calibrate_table(content, out, options, apply, model.version, layouts.saved(), remap)


def _json_in(content: Content) -> bytes | None:
    with opened(content) as file, unpacking():
        text = GzipFile(fileobj=file) if beginning(content, 2) == GZIP else file
        if not _JSON.match(start := text.read(1024)):
            return None
        body = start + text.read(limits.JSON_BYTES)
    limits.require(len(body), limits.JSON_BYTES, "bytes of JSON")
    return body.removeprefix(BOM_UTF8)


def _remapped(
    station: Station, readings: Readings, column: Callable[[str], Floats | None]
) -> Readings:
    """A table's readings after the channel maps and laser switches, as if each had been posted."""
    one_name = readings.sensor.strides == (0,)
    routes = _routes(station, set(readings.sensor[:1] if one_name else readings.sensor))
    maps = {name: r.own for name, r in routes.items() if r.own.entries or r.own.laser_off}
    if not maps:
        return readings
    channels, column = {name: x.copy() for name, x in readings.channels.items()}, cache(column)
    for name, own in maps.items():
        rows = slice(None) if len(routes) == 1 else np.flatnonzero(readings.sensor == name)
        fields = {field: x[rows] for field in own.fields if (x := column(field)) is not None}
        found = {k: x[rows] for k, x in readings.channels.items() if k not in fields}
        for channel, x in translate(fields, own.fields).items():
            found[channel] = np.where(np.isnan(x), found.get(channel, np.nan), x)
        mapped = own.adjust(found)
        for channel in mapped.keys() - channels.keys():
            channels[channel] = np.full(len(readings), np.nan)
        for channel, values in channels.items():
            values[rows] = mapped.get(channel, np.nan)
    return Readings(readings.time, readings.sensor, channels)


def calibrate_json(model: Model, document: object) -> Any:
    """One reading or an array, with the result fields added. Only a lone bad reading raises."""
    rows = rows_of(document)
    messages = [Message.of(row) for row in rows]
    names = ["" if message.sensor is None else str(message.sensor) for message in messages]
    routes = _routes(model.station, set(names))
    times, channels, faults = [], [], {}
    for row, (message, name) in enumerate(zip(messages, names, strict=True)):
        try:
            if message.fault:
                raise Invalid(message.fault)
            time = nan if message.time is None else epoch(message.time, model.station.timezone)
            found, _ = routes[name].own.read(message, PLAIN)
        except Invalid as error:
            if rows is not document:
                raise
            time, found, faults[row] = nan, {}, {"error": str(error)}
        times.append(time)
        channels.append(found)
    results = evaluate(model.artifact, Readings.of_rows(times, names, channels))
    answers = [
        {**message.fields, **result, **faults.get(row, {})}
        for row, (message, result) in enumerate(
            zip(messages, results.by_row(np.full(len(rows), model.version or nan)), strict=True)
        )
    ]
    return answers if rows is document else answers[0]


def _routes(station: Station, names: set[str]) -> dict[str, Route]:
    """The station's own sensors bring their channel maps, as they do when they post."""
    routes = dict.fromkeys(names, Route(None, station))
    if named := [name for name in names if name.isprintable() and name]:
        with autocommit() as db:
            known = sensors.among(db, named)
        routes |= {one.id: Route(one, station) for one in known if one.station == station.id}
    return routes
