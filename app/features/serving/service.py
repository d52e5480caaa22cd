"""Calibrating readings without storing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from gzip import GzipFile
from typing import IO

from app.calibration.artifact.missing import CountingModel
from app.calibration.artifact.schema import Artifact
from app.core.caller import Caller
from app.core.readings import Readings
from app.core.results import HIGH, LOW, RESULT_FIELDS, Results
from app.database.engine import autocommit
from app.features.files import layouts
from app.features.models import service as models
from app.features.sensors import service as sensors
from app.features.serving.json_readings import write_answer
from app.features.serving.sensor_config_cache import channel_maps, current_station
from app.features.stations.service import Station
from app.formats import limits
from app.formats.containers.archives import GZIP, Content, beginning, opened, unpacking
from app.formats.containers.detect import is_json
from app.formats.options import ReadOptions
from app.formats.output.calibrated_table import calibrate_table
from app.formats.output.writer import Format


@dataclass(frozen=True, slots=True)
class ServedModel:
    """A station's version; both None where it has no active one."""

    station: Station
    version: int | None
    artifact: Artifact | None


def authorise(caller: Caller, station: str) -> None:
    caller.require_role_at(station, "ingest", "read")


def model_for(caller: Caller, station: str, version: int | None) -> ServedModel:
    authorise(caller, station)
    found = current_station(station)
    return ServedModel(found, *models.chosen(found, version))


def calibrate_upload(
    model: ServedModel,
    content: Content,
    options: ReadOptions,
    out: IO[bytes],
    fields: Sequence[str] = (),
) -> tuple[Format, dict[str, str]]:
    """Writes the answer to JSON or to a table, in kind, and returns its format and headers.

    A table's headers count its rows, and those with a value. With `fields`, the answer has only
    those. Raises `Invalid` for a table of another variant of PM2.5 than the model reads.
    """
    if (body := _json_in(content)) is not None:
        write_answer(model.station.id, model.version, body, fields, out)
        return Format.JSON, {}
    options = options.model_copy(update={"timezone": options.timezone or model.station.timezone})
    artifact = model.artifact and _only_for(fields or RESULT_FIELDS, model.artifact)
    counting = CountingModel(artifact)

    @cache
    def units() -> sensors.Units:
        with autocommit() as db:
            return sensors.units_at(db, model.station.id)

    def apply(readings: Readings) -> Results:
        return counting(units().name(readings) if any(readings.names()) else readings)

    maps = partial(channel_maps, model.station)
    kind = calibrate_table(
        content, out, options, apply, model.version, layouts.saved(), maps, fields
    )
    counting.finish()
    return kind, {"Pmcal-Rows": str(counting.rows), "Pmcal-Values": str(counting.with_value)}


def _only_for(fields: Sequence[str], artifact: Artifact) -> Artifact:
    """The artifact without the parts that none of these fields depends on."""
    if LOW in fields or HIGH in fields:
        return artifact
    unused: dict[str, object] = {"interval": None}
    if "flags" not in fields:
        unused["ranges"] = {}
    return artifact.model_copy(
        update={"forms": [x.model_copy(update=unused) for x in artifact.forms]}
    )


def _json_in(content: Content) -> bytes | None:
    with opened(content) as file, unpacking():
        text = GzipFile(fileobj=file) if beginning(content, 2) == GZIP else file
        if not is_json(start := text.read(1024)):
            return None
        body = start + text.read(limits.JSON_BYTES)
    limits.require(len(body), limits.JSON_BYTES, "bytes of JSON")
    return body
