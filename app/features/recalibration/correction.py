"""The job that makes a sensor's stored readings follow a backdated move, a rebuild or an alias.

Its checkpoint is the sensor's own `correct_from`, which a further change moves back. Each batch
holds the sensor's row, and so works from the history as it is.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from app.core.readings import Readings
from app.core.schemas import Record
from app.core.time_zones import LAST_TIME, moment
from app.features.audit import service as audit
from app.features.jobs.attempts import Attempt
from app.features.models.stored_results import results_of
from app.features.readings import service as readings
from app.features.readings.service import StoredReadings
from app.features.reference import service as reference
from app.features.sensors import service as sensors
from app.features.sensors.backfill import Correction
from app.features.sensors.service import Sensor
from app.features.stations import service as stations
from app.features.sums import service as sums

BATCH_ROWS = 5000


class Corrected(Record):
    sensor: str
    rows: int = Field(description="The readings that were worked out again.")


def run(attempt: Attempt) -> None:
    job, name = attempt.job, Correction.model_validate(attempt.job.request).sensor
    rows = job.checkpoint or 0
    while True:
        with attempt.transaction() as db:
            sensor = sensors.load(db, name, lock=True)
            if not sensor.correct_from:
                reference.take_over(db, name, sensor.aliases)
                result = Corrected(sensor=name, rows=rows)
                audit.record(db, job.actor, "history.corrected", job.station, **result.model_dump())
                return attempt.succeed(db, result)
            start = sensor.correct_from.timestamp()
            end, count = _correct_batch(db, sensor, start)
            sensors.change(db, name, correct_from=moment(end) if end < LAST_TIME else None)
            rows += count
            attempt.save(db, rows / (rows + 20 * BATCH_ROWS), rows)


def _correct_batch(db: Connection, sensor: Sensor, start: float) -> tuple[float, int]:
    """Put a batch of readings right. Returns the time at which the next begins, and its size."""
    end = LAST_TIME
    former = sensors.get_many(db, sensor.aliases)
    found = [
        readings.between(db, one.number, start, end, BATCH_ROWS + 1) for one in (sensor, *former)
    ]
    end = min((some.readings.time[-1] for some in found if len(some) > BATCH_ROWS), default=end)
    for other, theirs in zip(former, found[1:], strict=True):
        readings.give_to(db, sensor.number, other.number, start, end)
        sums.mark_changed(db, theirs.sensor, theirs.readings.time)
    times = np.concatenate([some.readings.time for some in found])
    if held := readings.at_times(db, sensor.number, times[times < end], lock=True):
        _follow_moves(db, sensor, held)
        named = replace(held.readings, sensor=np.full(len(held), sensor.id, object))
        results = results_of(db, held.station, held.version, named)
        keys = Readings.unnamed(named.time, {})
        readings.overwrite(db, replace(held, readings=keys, results=results))
    return end, len(held)


def _follow_moves(db: Connection, sensor: Sensor, held: StoredReadings) -> None:
    """Give each row that names another station than it had that one, and its active version."""
    stays = sensors.station_histories(db, [sensor]).get(sensor.id, [])
    spans = [(one.station, *one.span) for one in stays] or [(sensor.station, 0, LAST_TIME)]
    for name, start, end in spans:
        station = stations.load(db, name) if name else None
        rows = (held.readings.time >= start) & (held.readings.time < end)
        rows &= np.nan_to_num(held.station) != (station.number if station else 0)
        version = (station and station.active_version) or np.nan
        held.station[rows], held.version[rows] = station.number if station else np.nan, version
        # The version that first answered them was another station's, and means nothing here.
        held.first_version[rows & (held.first_version > 0)] = version
