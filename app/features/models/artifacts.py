"""Downloading a version's artifact, and importing one as a new version of a station."""

import re

import numpy as np
from pydantic import ValidationError

from app import __version__
from app.calibration.artifact.schema import FORMAT, Artifact
from app.calibration.reports.model_report import untested
from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.fixes import UseExportedModel
from app.core.readings import Pairs, Readings
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.models import queries, service
from app.features.models.queries import Lineage, Version
from app.features.stations import service as stations
from app.formats.payloads.json_reading import parse_json, sensor_id

_NO_PAIRS = Pairs(Readings.unnamed(np.empty(0), {}), np.empty(0))
_IMPORTED = Lineage(
    method="imported",
    params={},
    seed=0,
    datasets=[],
    first_pair=None,
    last_pair=None,
    code_version=__version__,
)


def download(caller: Caller, station: str, version: int) -> Artifact:
    return service.artifact_of(stations.get(caller, station), version)


def add(caller: Caller, station: str, body: bytes) -> Version:
    """Stores the artifact unchanged as the station's next version, which is not yet active."""
    caller.require_role_at(station, "admin")
    return _add(caller, station, _read(body))


def _add(caller: Caller, station: str, artifact: Artifact) -> Version:
    with np.errstate(over="ignore"):  # its curves span whatever ranges it states
        report = untested(artifact, _NO_PAIRS, {})
    with transaction() as db:
        stations.load(db, station, lock=True)
        version = queries.add_version(db, station, _IMPORTED, artifact, report)
        audit.record(db, caller.actor, "model.imported", station, version=version)
        return queries.load(db, station, version)


def add_once(caller: Caller, station: str, body: bytes) -> tuple[Version, bool]:
    """As `add`, unless this artifact was imported before. Also says if the version is new."""
    caller.require_role_at(station, "admin")
    artifact = _read(body)
    with transaction() as db:
        if known := service.find_same(db, station, _IMPORTED, artifact):
            return queries.load(db, station, known), False
    return _add(caller, station, artifact), True


def _read(body: bytes) -> Artifact:
    document = parse_json(body)
    if not isinstance(document, dict) or type(number := document.get("format")) is not int:
        raise Invalid("This is no artifact, since it has no `format` number.", UseExportedModel())
    if number > FORMAT:
        raise Invalid(
            f"The artifact has format {number}, and pmcal {__version__} reads formats up to"
            f" {FORMAT}. Upgrade pmcal."
        )
    try:
        artifact = Artifact.model_validate(document)
    except ValidationError as error:
        raise Invalid.because(error, "The artifact is damaged, or from a newer pmcal") from None
    named = filter(None, artifact.units or ())
    for unit in (*named, *artifact.gains, *artifact.offsets, *artifact.doubts):
        sensor_id(re.sub(r"@\d{4}-\d\d-\d\d$", "", unit))  # a rebuilt unit has its day
    return artifact
