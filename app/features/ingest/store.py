"""The one path that stores readings: calibrate, insert, and resolve those already stored."""

from collections import defaultdict
from dataclasses import dataclass, replace
from math import nan

import numpy as np
from sqlalchemy import Connection

from app.calibration.artifact.evaluate import evaluate_each
from app.core.channels import CHANNELS, LASERS, LIVE_LASER, UNMIXED
from app.core.readings import Floats, Ints, Mask, Readings
from app.core.results import Results
from app.database import config_revision, partitions
from app.database.engine import Busy, transaction
from app.features.readings import service as readings
from app.features.readings.schemas import ReadingStatus
from app.features.readings.service import StoredReadings
from app.features.serving.sensor_config_cache import SensorConfigCache, retry_if_config_changed


@dataclass(frozen=True, slots=True)
class StoreOutcome:
    """For each reading sent: what became of it, and what the table now holds for it."""

    statuses: list[ReadingStatus]
    results: Results
    version: Floats


class PartlyStored(Busy):
    """The new readings, marked in `added`, are committed. A lock kept the others from merging."""

    def __init__(self, added: Mask) -> None:
        super().__init__()
        self.added = added


def store(
    cache: SensorConfigCache,
    sensor: Ints,
    station: Floats,
    sent: Readings,
    *,
    imported: bool = False,
) -> StoreOutcome:
    """Calibrate and commit the readings, and return what became of each.

    `sensor` and `station` hold each reading's numbers, with NaN for no station. Raises `Stale`,
    having stored nothing, if the cache is outdated. Unless they are `imported` too, readings
    that repeat an import's outlast its undo.
    """
    results, version = _calibrate(cache, station, sent)
    rows = StoredReadings(sensor, station, sent, results, version, version)
    partitions.prepare(sent.time)
    added = readings.insert_new(rows, cache.revision)
    statuses: list[ReadingStatus] = ["stored"] * len(rows)
    if not added.all():
        repeats = np.flatnonzero(~added)
        try:
            resolved = retry_if_config_changed(
                lambda new: _resolve_duplicates(new, rows[repeats], imported)
            )
        except Busy as error:
            raise PartlyStored(added) from error
        results[repeats], version[repeats] = resolved.results, resolved.version
        for row, status in zip(repeats.tolist(), resolved.statuses, strict=True):
            statuses[row] = status
    return StoreOutcome(statuses, results, version)


def _calibrate(cache: SensorConfigCache, station: Floats, sent: Readings) -> tuple[Results, Floats]:
    """Each reading's results by its station's active model, and that model's version."""
    rows_at: defaultdict[float, list[int]] = defaultdict(list)
    for row, number in enumerate(np.fmax(station, 0).tolist()):
        rows_at[number].append(row)
    served, version = {}, [nan] * len(sent)
    for number, rows in rows_at.items():
        if number and (model := cache.model(int(number))):
            served[model[1]] = rows
            for row in rows:
                version[row] = model[0]
    return evaluate_each(served, cache.as_units(sent)), np.array(version, float)


def _resolve_duplicates(
    cache: SensorConfigCache, sent: StoredReadings, imported: bool, *, lock: bool = False
) -> StoreOutcome:
    """Compares each reading, in order of arrival, with the one that holds its sensor and time.

    Stored channels never change, so only a merge has to look again under locks. Raises `Busy` if
    one has been deleted since it was in the way, so that the next try stores it.
    """
    time = sent.readings.time
    with transaction() as db:
        entries = [] if imported else readings.hold_entries(db, sent.sensor, time.min(), time.max())
        held = readings.matching(db, sent, lock=lock)
        position = {key: row for row, key in enumerate(held.keys())}
        if (rows := np.array([position.get(key, -1) for key in sent.keys()])).min() < 0:  # noqa: SIM118
            raise Busy
        channels = held.readings.by_row()
        statuses = list(
            map(_merge, [channels[row] for row in rows.tolist()], sent.readings.by_row())
        )
        if entries and (lock or "merged" not in statuses):
            _spare(db, entries, sent[np.flatnonzero(np.array(statuses) != "conflict")])
        if "merged" in statuses and lock:
            grown = np.array(statuses) == "merged"
            changed, first = np.unique(rows[grown], return_index=True)
            merged = Readings.of_rows(
                held.readings.time[changed],
                sent.readings.sensor[grown][first],
                [channels[row] for row in changed],
            )
            cache.learn(set(merged.sensor))
            results, version = _calibrate(cache, held.station[changed], merged)
            config_revision.hold(db, cache.revision)
            held.results[changed], held.version[changed] = results, version
            readings.overwrite(db, replace(held[changed], readings=merged))
    if "merged" in statuses and not lock:
        return _resolve_duplicates(cache, sent, imported, lock=True)
    return StoreOutcome(statuses, held.results[rows], held.version[rows])


def _spare(db: Connection, entries: list[int], sent: StoredReadings) -> None:
    bits, time = np.zeros(len(sent), np.int64), sent.readings.time
    for bit, name in enumerate(CHANNELS):
        bits[~np.isnan(sent.readings.channel(name))] |= 1 << bit
    readings.spare(db, entries, sent.sensor, time, time, bits)


def _merge(held: dict[str, float], sent: dict[str, float]) -> ReadingStatus:
    """Adds the sent channels to those that are held, unless they contradict them."""
    if held.get(LIVE_LASER, nan) + UNMIXED == sent.get(LIVE_LASER):
        # A row that lacks the dead laser's PM2.5 stays so, or it would be read as a mean.
        dead = LASERS[held[LIVE_LASER] == 1]
        if dead not in held:
            sent = {name: x for name, x in sent.items() if name not in (dead, LIVE_LASER)}
    if sent.items() <= held.items():
        return "duplicate"
    if any(held.get(name, value) != value for name, value in sent.items()):
        return "conflict"
    held |= sent
    return "merged"
