"""Creating a dataset from stored data: collocated sensors' readings, and the reference feed."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from app.calibration.pairing.answers import Answers
from app.calibration.pairing.dropped_rows import SourceRows
from app.core.caller import Caller
from app.core.errors import Invalid, TooLarge
from app.core.fixes import AddReference, MarkCollocation
from app.core.periods import Period
from app.core.readings import Readings
from app.core.schemas import Id
from app.core.time_zones import DAY, moment
from app.database.engine import transaction
from app.features.datasets import service
from app.features.datasets.from_files import RowsToPair
from app.features.datasets.schemas import Excluded, PairingOptions
from app.features.datasets.service import DatasetCreated
from app.features.readings import service as readings_service
from app.features.reference import service as reference
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.formats import limits


class StoredDatasetRequest(Period, PairingOptions):
    sensors: list[Id] = []


def create(caller: Caller, station: str, request: StoredDatasetRequest) -> DatasetCreated:
    return create_from_stored(caller.actor, service.station_for(caller, station), request)


def create_from_stored(
    actor: str, station: Station, request: StoredDatasetRequest
) -> DatasetCreated:
    """Like `create`, for an actor who is already authorised. Raises what `gather` does."""
    check_answers(request)
    start, end = (moment(time).timestamp() for time in request.seconds(station.timezone))
    with transaction() as db:
        rows, invalid = gather(db, station, start, end, request.sensors)
        marked = {mark.sensor for mark in reference.collocations_at(db, station.id)}
    # A schedule's shift for a unit also meets months in which that unit has no readings.
    absent = marked - {log.readings.sensor[0] for log in rows.sensors}
    shifts = {unit: x for unit, x in request.sensor_clock_shifts.items() if unit not in absent}
    options = request.model_copy(
        update={"exclude": [*request.exclude, *invalid], "sensor_clock_shifts": shifts}
    )
    return service.store(actor, station, rows, options)


def check_answers(answers: Answers) -> None:
    """Raise `Invalid` for an answer that would train on other values than the sensors send."""
    converts = answers.sensor_scale not in (None, "concentration")
    if converts or "swap" in (answers.pm10, answers.roles):
        raise Invalid(
            "Stored readings cannot be swapped or converted, since a model is applied to them as"
            " they arrive. Correct the sensor's channel map instead."
        )


def gather(
    db: Connection, station: Station, start: float, end: float, only: list[str]
) -> tuple[RowsToPair, list[Excluded]]:
    """Return the collocated sensors' and their monitors' rows, and the invalid periods.

    Times are epoch seconds, and an empty `only` means all sensors. Raises `Invalid` if either side
    has no rows, and `TooLarge` past `limits.ROWS` readings.
    """
    marks = reference.collocations_at(db, station.id)
    if unmarked := set(only) - {mark.sensor for mark in marks}:
        raise _unmarked(f"The sensor {min(unmarked)!r} is not", station)
    marks = [mark for mark in marks if mark.sensor in only or not only]
    spans = [(mark, span) for mark in marks if (span := mark.within(start, end))]
    if not spans:
        raise _unmarked("No sensor is", station)
    feeds = _feeds(db, station, {mark.monitor for mark, _ in spans}, start, end)
    members = {sensor.id: sensor for sensor in sensors.ever_at_station(db, station.id)}
    # A corrected date may show that a marked sensor was never at this station.
    spans = [(mark, span) for mark, span in spans if mark.sensor in members]
    sensor_rows, room = [], limits.ROWS
    for mark, span in spans:
        sensor, monitor = mark.sensor, feeds[mark.monitor].monitor
        for readings in readings_service.read_sensor(db, station, members[sensor], span):
            file = f"readings of {sensor}"
            sensor_rows.append(SourceRows(readings, file=file, stored=True, monitor=monitor))
            if (room := room - len(readings)) < 0:
                raise TooLarge(
                    f"That period holds over {limits.ROWS:,} readings. Cut a dataset for each part"
                    " of it, or for each sensor, and train on them together."
                )
    if not sensor_rows:
        raise Invalid("The collocated sensors have no stored readings in that period.")
    invalid = [
        Excluded(start=max(since, start), end=min(until, end), sensor=one.sensor, reason=one.reason)
        for one in sensors.invalid_periods_of(db, {rows.readings.sensor[0] for rows in sensor_rows})
        if (since := one.since.timestamp()) < end
        and (until := one.until.timestamp() if one.until else end) > start
    ]
    return RowsToPair(sensor_rows, [*feeds.values()]), invalid


def _unmarked(subject: str, station: Station) -> Invalid:
    return Invalid(
        f"{subject} marked as collocated with the monitor in that period.",
        MarkCollocation(station.id),
    )


def _feeds(
    db: Connection, station: Station, monitors: set[str], start: float, end: float
) -> dict[str, SourceRows]:
    """Each monitor's values. They name it, unless the station's own is the only one."""
    feeds = {name: feed_rows(db, stations.load(db, name), start, end) for name in sorted(monitors)}
    if not any(len(feed.readings) for feed in feeds.values()):
        raise Invalid("No reference values are stored for that period.", AddReference(min(feeds)))
    if monitors == {station.id}:
        return feeds
    return {name: replace(feed, monitor=name) for name, feed in feeds.items()}


def feed_rows(db: Connection, station: Station, start: float, end: float) -> SourceRows:
    """Hourly values, unless daily ones cover more than twice as many days."""
    hours, days = (
        reference.values_between(db, station.number, x, start, end) for x in (False, True)
    )
    values = days if len(days.time) > 2 * len(np.unique(hours.time // DAY)) else hours
    readings = Readings.unnamed(values.time, {})
    return SourceRows(
        readings, values.value, "reference feed", interval=DAY if values.daily else None
    )
