"""Making datasets from uploaded files, and reading and deleting them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from app.calibration.dataset_report import FileReport, Origin
from app.calibration.pairing import pair
from app.calibration.pairing.ledger import Log
from app.calibration.readings import Pairs
from app.db import datasets, events, stations
from app.db.datasets import Dataset, Summary
from app.db.engine import transaction
from app.db.paging import Page, Paging
from app.db.stations import Station
from app.errors import Ambiguous, Conflict, Invalid
from app.formats.messages import sensor_id
from app.formats.options import ReadOptions
from app.formats.reader import read
from app.formats.table import Table
from app.services.access import Caller
from app.services.dataset_options import PairingOptions, UploadOptions


@dataclass(frozen=True, slots=True)
class Upload:
    path: Path
    name: str
    sensor: str | None = None  # the unit that all its rows are from


@dataclass(frozen=True, slots=True)
class Made:
    dataset: Dataset
    new: bool  # or else the station had these very pairs already


def station_for(caller: Caller, station: str) -> Station:
    """The station, if the caller may make datasets at it. Ask before receiving a large body."""
    caller.needs_at(station, "admin")
    with transaction() as db:
        return stations.get(db, station)


def create(
    caller: Caller,
    station: str,
    sensors: Sequence[Upload],
    references: Sequence[Upload],
    options: UploadOptions,
) -> Made:
    """Without `references`, the `sensors` are paired tables."""
    found = station_for(caller, station)
    if not sensors:
        raise Invalid("The sensor's files are missing. Send them as parts named `sensor`.")
    if unknown := options.files.keys() - {upload.name for upload in (*sensors, *references)}:
        raise Invalid(f"There are options for the file {min(unknown)!r}, but no such file.")
    sides: dict[Origin, Sequence[Upload]] = (
        {"sensor": sensors, "reference": references} if references else {"table": sensors}
    )
    tables = {side: _read(side, files, options, found.timezone) for side, files in sides.items()}
    logs = [list(map(_log, side)) for side in tables.values()]
    files = [_file_report(side, table) for side in tables for table in tables[side]]
    return store(caller.actor, found, logs[0], logs[1] if references else [], options, files)


def store(
    actor: str,
    station: Station,
    sensors: Sequence[Log],
    references: Sequence[Log],
    options: PairingOptions,
    files: Sequence[FileReport] = (),
) -> Made:
    """Pairs rows from anywhere and keeps the pairs, for an actor who is authorised already."""
    pairs, report = pair(sensors, references, options.settings(station.timezone))
    with transaction() as db:
        dataset, new = datasets.add(db, station.id, pairs, report, options.name, files)
        if new:
            details = {"dataset": dataset.id, "name": dataset.name, "rows": dataset.rows}
            events.record(db, actor, "dataset.created", station.id, None, **details)
    return Made(dataset, new)


def _read(
    side: Origin, uploads: Sequence[Upload], options: UploadOptions, timezone: str
) -> list[Table]:
    def options_of(upload: Upload) -> ReadOptions:
        layers = (
            ReadOptions(timezone=timezone),
            options.all_files,
            options.reference if side == "reference" else options.sensor,
            options.files.get(upload.name, ReadOptions()),
            ReadOptions(
                sensor=upload.sensor and sensor_id(upload.sensor),
                role=None if side == "table" else side,
            ),
        )
        given = (layer.model_dump(exclude_none=True) for layer in layers)
        return ReadOptions(**{key: value for layer in given for key, value in layer.items()})

    try:
        return [table for x in uploads for table in read(x.path, x.name, options_of(x))]
    except Ambiguous as error:
        if side == "table":
            raise
        option = f"{side}.{error.option}"
        message = str(error).replace(f"`{error.option}`", f"`{option}`")
        raise Ambiguous(message, option, error.choices) from None


def _log(table: Table) -> Log:
    skipped = {reason: (rows.count, rows.lines) for reason, rows in table.skipped.items()}
    return Log(table.readings, table.reference, table.name, table.lines, table.interval, skipped)


def _file_report(side: Origin, table: Table) -> FileReport:
    return FileReport(
        side=side,
        name=table.name,
        layout=table.layout,
        rows=len(table.lines),
        used=dict(table.used),
        ignored=list(table.ignored),
        notes=list(table.notes),
    )


def _reach(db: Connection, caller: Caller, dataset: int, *, lock: bool = False) -> Dataset:
    caller.needs("admin")
    found = datasets.get(db, dataset, lock=lock)
    caller.needs_at(found.station, "admin")
    return found


def get(caller: Caller, dataset: int) -> Dataset:
    with transaction() as db:
        return _reach(db, caller, dataset)


def browse(caller: Caller, station: str, paging: Paging) -> Page[Summary]:
    station_for(caller, station)
    with transaction() as db:
        return datasets.browse(db, paging, station)


def pairs(caller: Caller, dataset: int) -> Pairs:
    with transaction() as db:
        return datasets.pairs(db, _reach(db, caller, dataset).id)


def delete(caller: Caller, dataset: int) -> None:
    with transaction() as db:
        found = _reach(db, caller, dataset, lock=True)
        if users := datasets.users(db, dataset):
            raise Conflict(f"Dataset {dataset} stays, as it is used by {', '.join(users[:10])}.")
        datasets.delete(db, dataset)
        events.record(
            db, caller.actor, "dataset.deleted", found.station, dataset=dataset, name=found.name
        )
