"""A version's artifact out of one station, and into another."""

import numpy as np
from pydantic import ValidationError

from app import __version__
from app.calibration.artifact import Artifact
from app.calibration.readings import Pairs, Readings
from app.calibration.report import untested
from app.db import events, stations, versions
from app.db.engine import transaction
from app.db.versions import Lineage, Version
from app.errors import Invalid
from app.formats.messages import parse_json, sensor_id
from app.services import registry
from app.services.access import Caller

_FORMAT: int = Artifact.model_fields["format"].default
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
    caller.needs_at(station, "read")
    with transaction() as db:
        found = stations.get(db, station)
    return registry.artifact_of(found, version)


def add(caller: Caller, station: str, body: bytes) -> Version:
    """Stores the artifact unchanged as the station's next version, which is not yet active."""
    caller.needs_at(station, "admin")
    artifact = _read(body)
    with np.errstate(over="ignore"):  # its curves span whatever ranges it states
        report = untested(artifact, _NO_PAIRS, {})
    with transaction() as db:
        stations.get(db, station, lock=True)
        version = versions.add(db, station, _IMPORTED, artifact, report)
        events.record(db, caller.actor, "model.imported", station, version=version)
        return versions.get(db, station, version)


def _read(body: bytes) -> Artifact:
    document = parse_json(body)
    if not isinstance(document, dict) or type(number := document.get("format")) is not int:
        raise Invalid(
            "The body is no artifact, since it has no `format` number."
            " Send what GET /v1/stations/{station}/models/{version}/artifact gave."
        )
    if number > _FORMAT:
        raise Invalid(
            f"The artifact has format {number}, and pmcal {__version__} reads format {_FORMAT}."
            " Upgrade pmcal."
        )
    try:
        artifact = Artifact.model_validate(document)
    except ValidationError as error:
        raise Invalid.because(error, "The artifact is damaged, or from a newer pmcal") from None
    for unit in (*artifact.gains, *artifact.offsets, *artifact.doubts):
        sensor_id(unit)
    return artifact
