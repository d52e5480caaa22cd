"""The one path that stores readings: calibrate, insert, and settle those that are there already."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.calibration.evaluate import evaluate
from app.calibration.readings import Floats, Ints, Readings
from app.calibration.results import Flag, Results
from app.db import insertion, partitions, readings, revision
from app.db.engine import transaction
from app.db.readings import Stored
from app.services.routing import Routing, routed

Status = Literal["stored", "duplicate", "merged", "conflict", "rejected"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """For each reading sent: what became of it, and what the table now holds for it."""

    statuses: list[Status]
    results: Results
    version: Floats


def store(routing: Routing, sensor: Ints, station: Floats, sent: Readings) -> Outcome:
    """Commits the readings. Raises `Stale`, having stored nothing, if the routing is outdated."""
    results, version = _calibrate(routing, station, sent)
    rows = Stored(sensor, station, sent, results, version, version)
    partitions.prepare(sent.time)
    added = insertion.add(rows, routing.revision)
    statuses: list[Status] = ["stored"] * len(rows)
    if not added.all():
        repeats = np.flatnonzero(~added)
        settled = routed(lambda routing: _settle(routing, rows[repeats]))
        results[repeats], version[repeats] = settled.results, settled.version
        for row, status in zip(repeats.tolist(), settled.statuses, strict=True):
            statuses[row] = status
    return Outcome(statuses, results, version)


def _calibrate(routing: Routing, station: Floats, sent: Readings) -> tuple[Results, Floats]:
    """Evaluates each station's active model once."""
    results, version = Results.blank(len(sent), Flag.NO_MODEL), np.full(len(sent), np.nan)
    for number in set(station[station > 0].tolist()):
        if model := routing.model(int(number)):
            rows = (station == number).nonzero()[0]
            version[rows], results[rows] = model[0], evaluate(model[1], sent[rows])
    return results, version


def _settle(routing: Routing, sent: Stored) -> Outcome:
    """Compares each reading, in order of arrival, with the one that holds its sensor and time."""
    with transaction() as db:
        revision.hold(db, routing.revision)
        held = readings.lock(db, sent)
        position = {key: row for row, key in enumerate(held.keys())}
        rows = np.array([position[key] for key in sent.keys()])  # noqa: SIM118
        channels, statuses = _merge(held.readings.by_row(), rows.tolist(), sent.readings.by_row())
        if "merged" in statuses:
            grown = np.array(statuses) == "merged"
            changed, first = np.unique(rows[grown], return_index=True)
            merged = Readings.of_rows(
                held.readings.time[changed],
                sent.readings.sensor[grown][first],
                [channels[row] for row in changed],
            )
            results, version = _calibrate(routing, held.station[changed], merged)
            held.results[changed], held.version[changed] = results, version
            readings.overwrite(db, replace(held[changed], readings=merged))
    return Outcome(statuses, held.results[rows], held.version[rows])


Channels = dict[str, float]


def _merge(
    held: list[Channels], rows: Sequence[int], sent: Sequence[Channels]
) -> tuple[list[Channels], list[Status]]:
    statuses: list[Status] = []
    for row, channels in zip(rows, sent, strict=True):
        if channels.items() <= held[row].items():
            statuses.append("duplicate")
        elif any(held[row].get(name, value) != value for name, value in channels.items()):
            statuses.append("conflict")
        else:
            held[row] |= channels
            statuses.append("merged")
    return held, statuses
