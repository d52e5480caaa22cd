"""Calibrating readings without storing them."""

from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from app.calibration.artifact import Artifact
from app.calibration.evaluate import evaluate
from app.calibration.readings import Readings
from app.db import sensors, stations
from app.db.engine import autocommit
from app.db.stations import Station
from app.errors import Invalid
from app.formats.messages import PLAIN, Message, epoch, rows_of
from app.services import registry
from app.services.access import Caller
from app.services.routing import Route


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
            found, _ = routes[name].read(message, PLAIN)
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
