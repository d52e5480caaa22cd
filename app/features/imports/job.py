"""Importing sensors' past readings from files, as a job."""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.artifact.missing import require_variant, variants_in
from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.fixes import AssignSensor, AttachFile
from app.core.readings import Mask, Readings
from app.core.schemas import Request
from app.core.times import time_faults
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.files import layouts
from app.features.files.service import FileSummary
from app.features.imports import queries, undo
from app.features.imports.histories import History, by_sensor
from app.features.ingest.store import store
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.models import service as models
from app.features.readings.schemas import ReadingStatus
from app.features.sensors import service as sensors
from app.features.serving.sensor_config_cache import (
    SensorConfig,
    SensorConfigCache,
    channel_maps,
    retry_if_config_changed,
)
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.formats import limits
from app.formats.channel_map import MapLookup, same_for_all
from app.formats.containers.archives import Content, Upload, opened, size
from app.formats.options import ReadOptions
from app.formats.payloads.json_reading import LARGEST, sensor_id
from app.formats.tables.reader import read_all
from app.formats.tables.table import Skipped, count_skipped

# Rows in one commit. A change of model waits for it, and all ingest waits behind that.
CHUNK = 20_000
# Up to this size a file is read at upload too, so that its faults are refused at once.
CHECKED_BYTES = 16 * limits.MB
_BLOCK_BYTES = 4 * limits.MB


class ImportRequest(Request):
    files: list[str]
    sha256: str
    options: ReadOptions


class ImportCounts(BaseModel):
    counts: dict[ReadingStatus, int] = Field(
        dict.fromkeys(get_args(ReadingStatus), 0),
        description="Of the files' usable rows, by status.",
    )
    with_value: int = Field(0, description="The rows whose reading has a calibrated value.")
    left_out: dict[str, Skipped] = Field({}, description="Conflicts and rejections, by reason.")


class ImportResult(ImportCounts):
    sensors: list[str]
    files: list[FileSummary]


def submit(caller: Caller, station: str, uploads: Sequence[Upload], options: ReadOptions) -> Job:
    """Store the files and queue their import, or return the unfinished job of the same files.

    Files of up to `CHECKED_BYTES` in all are read first, so that their faults are raised here.
    """
    home, options = _settled(caller, station, uploads, options)
    if sum(size(upload.content) for upload in uploads) <= CHECKED_BYTES:
        _read(home, uploads, options)
    digest = hashlib.sha256()
    for upload in uploads:
        for block in _blocks(upload.content):
            digest.update(block)
    names = [upload.name for upload in uploads]
    request = ImportRequest(files=names, sha256=digest.hexdigest(), options=options)
    with transaction() as db:
        asked = request.model_dump(mode="json", exclude_none=True)
        job, new = jobs.add(db, "import", station, caller.actor, asked, lock=None)
        if new:
            for number, upload in enumerate(uploads):
                queries.add(db, job.id, number, _blocks(upload.content))
            audit.record(db, caller.actor, "import.requested", station, job=job.id)
    return job


def preview(
    caller: Caller, station: str, uploads: Sequence[Upload], options: ReadOptions
) -> tuple[list[History], list[FileSummary]]:
    """Return what `submit` would import, and how each file is read. Nothing is stored."""
    home, options = _settled(caller, station, uploads, options)
    return _read(home, uploads, options)


def _settled(
    caller: Caller, station: str, uploads: Sequence[Upload], options: ReadOptions
) -> tuple[Station, ReadOptions]:
    """Check the request, and return its station and the options with that station's zone."""
    home = stations.get(caller, station, "admin")
    if not uploads:
        raise Invalid("There is no file to import.", AttachFile())
    settled = {"timezone": options.timezone or home.timezone, "role": "sensor"}
    options = options.model_copy(update=settled)
    if options.sensor:
        _check_sensors(home, {options.sensor})
    return home, options


def _blocks(content: Content) -> Iterator[bytes]:
    with opened(content) as file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")


def _check_sensors(home: Station, ids: set[str]) -> None:
    """Refuse an id that is not valid, and a sensor that the station has never had."""
    with transaction() as db:
        known = sensors.by_name(db, [*map(sensor_id, ids)])
        members = {one.id for one in sensors.ever_at_station(db, home.id)}
    if strangers := {one.id for one in known.values()} - members:
        raise _elsewhere(min(strangers), home)


def _elsewhere(sensor: str, home: Station) -> Conflict:
    return Conflict(
        f"The sensor {sensor!r} is not at {home.id!r}. Import at its own station, or move it.",
        AssignSensor(sensor, home.id),
    )


def _read(
    home: Station, uploads: Sequence[Upload], options: ReadOptions
) -> tuple[list[History], list[FileSummary]]:
    """Reads every file to its end, so that one with a fault leaves nothing half stored."""
    only = options.sensor
    maps: MapLookup = partial(channel_maps, home)
    if only:
        maps = same_for_all(maps([only])[only])
    # The file's own names are read, so that several sensors' rows are never taken for one's.
    tables = read_all(uploads, options.without("sensor"), layouts.saved(), maps)
    histories, summaries = by_sensor(tables, only), list(map(FileSummary.of, tables))
    _check_sensors(home, {history.sensor for history in histories})
    if home.active_version:
        held = {name for history in histories for name in variants_in(history.readings)}
        require_variant(models.artifact_of(home, home.active_version), held)
    return histories, summaries


def run(attempt: Attempt) -> None:
    """Do an import job: read all its files, then store their rows in resumable chunks."""
    job = attempt.job
    request = ImportRequest.model_validate(job.request)
    with TemporaryDirectory(prefix="pmcal-") as folder:
        paths = [Path(folder, str(number)) for number in range(len(request.files))]
        with attempt.transaction() as db:
            home = stations.load(db, str(job.station))
            for number, path in enumerate(paths):
                with path.open("wb") as file:
                    file.writelines(queries.blocks(db, job.id, number))
        uploads = [Upload("", *named) for named in zip(request.files, paths, strict=True)]
        histories, summaries = _read(home, uploads, request.options)
    sent = {history.sensor for history in histories}
    with attempt.transaction() as db:
        known = sensors.by_name(db, sent)
        new = dict.fromkeys(sent - known.keys(), home.id)
        if new and (added := sensors.add_missing(db, new)):
            audit.record(db, job.actor, "sensor.appeared", home.id, sensors=sorted(added))
    names = sorted({*new, *(one.id for one in known.values())})
    totals = _store_all(attempt, home, histories)
    with attempt.transaction() as db:
        attempt.succeed(db, ImportResult(**dict(totals), sensors=names, files=summaries))


def _store_all(attempt: Attempt, home: Station, histories: Sequence[History]) -> ImportCounts:
    parts = [
        replace(history, readings=history.readings[rows], lines=history.lines[rows])
        for history in histories
        for start in range(0, len(history.lines), CHUNK)
        for rows in [slice(start, start + CHUNK)]
    ]
    # A layout or a map that has changed since the last attempt may give other parts.
    plan = hashlib.sha256(repr([(p.sensor, len(p.lines)) for p in parts]).encode()).hexdigest()
    saved = attempt.job.checkpoint
    done, tally = (saved["done"], saved["tally"]) if saved and saved["plan"] == plan else (0, {})
    totals = ImportCounts(**tally)
    for part in parts[done:]:
        # The job's row stays locked while the part is stored, so none is once it is cancelled.
        with attempt.transaction() as db:
            totals = retry_if_config_changed(partial(_store, attempt.job.id, home, part, totals))
            done += 1
            checkpoint = {"plan": plan, "done": done, "tally": totals.model_dump(mode="json")}
            attempt.save(db, done / len(parts), checkpoint)
    return totals


def _store(
    job: int, home: Station, part: History, before: ImportCounts, cache: SensorConfigCache
) -> ImportCounts:
    cache.learn([part.sensor])
    config = cache.config(part.sensor, None)
    if not (config.sensor and config.was_at(home.id)):
        raise _elsewhere(part.sensor, home)
    sent = part.readings
    totals, usable = before.model_copy(deep=True), np.ones(len(sent), np.bool_)
    for reason, rows in _faults(sent, replace(config, station=cache.station(home.id))).items():
        count_skipped(totals.left_out, reason, part.lines[rows & usable])
        usable &= ~rows
    count = int(usable.sum())
    numbers = np.full(count, config.sensor.number), np.full(count, float(home.number))
    undo.note(job, config.sensor.number, sent[usable])
    stored = store(cache, *numbers, sent[usable], imported=True)
    statuses = stored.statuses
    totals.with_value += int(np.isfinite(stored.results.value).sum())
    counts = Counter(statuses) + Counter[ReadingStatus](rejected=len(sent) - count)
    if counts["conflict"]:
        conflicts = part.lines[usable][np.array(statuses) == "conflict"]
        count_skipped(totals.left_out, "conflict", conflicts)
    totals.counts = {status: so_far + counts[status] for status, so_far in totals.counts.items()}
    return totals


def _faults(sent: Readings, config: SensorConfig) -> dict[str, Mask]:
    """What would get each of these rows rejected if it were posted."""
    largest = np.full(len(sent), np.nan)
    for values in sent.channels.values():
        largest = np.fmax(largest, np.abs(values))
    elsewhere = np.zeros(len(sent), np.bool_)
    for start, end in (one.span for one in config.stays if one.station != config.station_id):
        elsewhere |= (sent.time >= start) & (sent.time < end)
    return {
        **time_faults(sent.time, time.time()),
        "at_another_station": elsewhere,
        "retired": sent.time > config.retired_at,
        "too_large": largest > LARGEST,
        "no_value": np.isnan(largest),
    }
