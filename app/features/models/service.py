"""A station's model versions, and which of them serves."""

from functools import lru_cache

from pydantic import Field
from sqlalchemy import Connection

from app.calibration.artifact.schema import Artifact
from app.calibration.artifact.stack import Stackable
from app.calibration.reports.model_report import Report
from app.core.caller import Caller
from app.core.channels import PRIMARY
from app.core.errors import NotFound
from app.core.schemas import Label, Record, Request
from app.core.time_zones import CALENDAR
from app.database import config_revision
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.models import queries
from app.features.models.queries import (
    ActiveModelSummary,
    Lineage as Lineage,
    Version as Version,
    add_version as add_version,
    load as load,
    load_artifact as load_artifact,
    load_held_out_values as load_held_out_values,
)
from app.features.readings import service as readings
from app.features.sensors.backfill import queue_backfill
from app.features.stations import service as stations
from app.features.stations.service import Station


class ActivationRequest(Request):
    version: int = Field(ge=1, lt=2**15)
    reason: Label | None = None


class Activation(Record):
    station: str
    version: int
    previous_version: int | None
    warnings: list[str]
    backfill_job: int | None = Field(description="Gives values to readings that had no model.")


def artifact_of(station: Station, version: int) -> Artifact:
    """Return a version's artifact, from this process's cache if it can. Raises `NotFound`."""
    return stackable(station, version).artifact


def stackable(station: Station, version: int) -> Stackable:
    """As `artifact_of`, for evaluating it together with other stations' artifacts."""
    return _stackable(station.number, station.id, version)


def chosen(station: Station, version: int | None) -> tuple[int | None, Artifact | None]:
    """Return this version, or else the active one, and its artifact. Without either, two Nones."""
    version = version or station.active_version
    return version, artifact_of(station, version) if version else None


@lru_cache(maxsize=2048)
def _stackable(number: int, station: str, version: int) -> Stackable:
    """Cached, since a version never changes and no station's number is used twice."""
    with transaction() as db:
        return Stackable(queries.load_artifact(db, station, version))


def list_versions(caller: Caller, station: str, paging: Paging) -> Page[Version]:
    caller.require_role_at(station, "read")
    with transaction() as db:
        return queries.list_page(db, stations.load(db, station).id, paging)


def get(caller: Caller, station: str, version: int) -> Version:
    caller.require_role_at(station, "read")
    with transaction() as db:
        return queries.load(db, stations.load(db, station).id, version)


def active(caller: Caller, station: str) -> Version:
    """Return the station's active version. Raises `NotFound` if it has none."""
    caller.require_role_at(station, "read")
    with transaction() as db:
        if version := stations.load(db, station).active_version:
            return queries.load(db, station, version)
    raise NotFound(f"Station {station!r} has no active model. Train one, or activate a version.")


def report(caller: Caller, station: str, version: int) -> Report:
    caller.require_role_at(station, "read")
    with transaction() as db:
        return queries.load_report(db, stations.load(db, station).id, version)


def activate(caller: Caller, station: str, request: ActivationRequest) -> Activation:
    caller.require_role_at(station, "admin")
    with transaction() as db:
        found = stations.load(db, station, lock=True)
        return switch(db, caller.actor, found, request.version, request.reason)


def activation_warnings(caller: Caller, station: str, version: int) -> list[str]:
    """Return what activating this version would warn of. Nothing changes."""
    caller.require_role_at(station, "admin")
    with transaction() as db:
        return _warnings(db, station, queries.load_artifact(db, station, version))


def switch(
    db: Connection, actor: str, station: Station, version: int, reason: str | None
) -> Activation:
    """Make a version the active one from the commit on. The caller holds the station's lock.

    A station's first activation also queues values for the readings that had no model. Its ingest
    waits from here until the commit. Raises `NotFound` for an unknown version.
    """
    previous, backfill = station.active_version, None
    warnings = _warnings(db, station.id, queries.load_artifact(db, station.id, version))
    if version != previous:
        changed = stations.change(db, station.id, active_version=version)
        action = "model.rolled_back" if previous and version < previous else "model.activated"
        audit.record(db, actor, action, station.id, reason, version=version, previous=previous)
        config_revision.advance_station(db, station.number)
        if previous is None:
            # Only now is it certain that no further reading is stored without a model.
            backfill = queue_backfill(db, actor, changed)
    return Activation(
        station=station.id,
        version=version,
        previous_version=previous,
        warnings=warnings,
        backfill_job=backfill.id if backfill else None,
    )


def _warnings(db: Connection, station: str, artifact: Artifact) -> list[str]:
    """Warn of each sensor whose last reading lacks a channel that this model reads."""
    lacking: dict[str, list[str]] = {}
    for sensor, channels in readings.latest_channels(db, station).items():
        if shortfall := _shortfall(artifact, channels):
            lacking.setdefault(shortfall, []).append(sensor)
    return [
        f"{', '.join(names[:3])}{f' and {len(names) - 3} more' if names[3:] else ''}: {shortfall}"
        for shortfall, names in lacking.items()
    ]


def _shortfall(artifact: Artifact, channels: set[str]) -> str | None:
    sent = {*channels, *CALENDAR}
    absent = [[name for name in form.inputs if name not in sent] for form in artifact.forms]
    if all(absent):
        field = next((name for name in PRIMARY if name in channels), "its field")
        return (
            f"no {', '.join(absent[-1])} is sent, so there will be no values. If what is sent is"
            f" that channel, put `{field}={absent[-1][0]}` in the channel map of the"
            " sensor or its station."
        )
    return f"no {', '.join(absent[0])} is sent, so a simpler form serves." if absent[0] else None


def active_models(caller: Caller, station: str | None = None) -> dict[str, ActiveModelSummary]:
    """Return the active version of each station that the caller may read, by station id."""
    only = caller.station_filter(station, "read")
    with transaction() as db:
        return queries.active_summaries(db, only)


def find_same(db: Connection, station: str, lineage: Lineage, artifact: Artifact) -> int | None:
    """Return the newest version that is this very model, made from the same data, if any."""
    origin = {"method", "params", "datasets", "first_pair", "last_pair"}
    for known in reversed(queries.list_page(db, station, Paging(2**15)).items):
        alike = known.model_dump(include=origin) == lineage.model_dump(include=origin)
        if alike and load_artifact(db, station, known.version) == artifact:
            return known.version
    return None
