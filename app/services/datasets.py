"""Making datasets from uploaded files, and reading and deleting them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field
from sqlalchemy import Connection

from app.calibration.pairing import pair
from app.calibration.readings import Pairs
from app.db import datasets, events, stations
from app.db.datasets import Summary
from app.db.engine import transaction
from app.db.paging import Page, Paging
from app.db.stations import Station
from app.errors import Conflict
from app.services.access import Caller
from app.services.dataset_files import DatasetFile, Rows, read_uploads
from app.services.dataset_options import PairingOptions, UploadOptions
from app.services.files import Upload


class Dataset(Summary, frozen=True):
    files: list[DatasetFile] = Field(description="How each uploaded file was read.")


@dataclass(frozen=True, slots=True)
class Made:
    dataset: Dataset
    new: bool  # or else the station had these very pairs already


def station_for(caller: Caller, station: str) -> Station:
    """The station, if the caller may make datasets at it. Ask before receiving a large body."""
    caller.needs_at(station, "admin")
    with transaction() as db:
        return stations.get(db, station)


def create(caller: Caller, station: str, uploads: Sequence[Upload], options: UploadOptions) -> Made:
    found = station_for(caller, station)
    return store(caller.actor, found, read_uploads(uploads, options, found.timezone), options)


def store(actor: str, station: Station, rows: Rows, options: PairingOptions) -> Made:
    """Pairs rows from anywhere and keeps the pairs, for an actor who is authorised already."""
    pairs, report = pair(rows.sensors, rows.references, options.settings(station.timezone))
    files = [file.model_dump(mode="json") for file in rows.files]
    with transaction() as db:
        found, new = datasets.add(db, station.id, pairs, report, options.name, files)
        if new:
            details = {"dataset": found.id, "name": found.name, "rows": found.rows}
            events.record(db, actor, "dataset.created", station.id, None, **details)
        return Made(_with_files(db, found), new)


def _with_files(db: Connection, summary: Summary) -> Dataset:
    return Dataset.model_validate(dict(summary, files=datasets.files(db, summary.id)))


def _reach(db: Connection, caller: Caller, dataset: int, *, lock: bool = False) -> Summary:
    caller.needs("admin")
    found = datasets.get(db, dataset, lock=lock)
    caller.needs_at(found.station, "admin")
    return found


def get(caller: Caller, dataset: int) -> Dataset:
    with transaction() as db:
        return _with_files(db, _reach(db, caller, dataset))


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
