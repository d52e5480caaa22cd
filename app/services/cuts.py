"""Datasets cut from what is stored: collocated sensors' readings, and the reference feed."""

import numpy as np
from sqlalchemy import Connection

from app.calibration.pairing.ledger import Log
from app.calibration.readings import Readings
from app.calibration.zones import DAY, moment
from app.db import collocations, invalid_periods, memberships, reference, station_readings
from app.db.engine import transaction
from app.db.stations import Station
from app.errors import Invalid, TooLarge
from app.formats import limits
from app.services import datasets
from app.services.access import Caller
from app.services.dataset_files import Rows
from app.services.dataset_options import Excluded, PairingOptions
from app.services.datasets import Made
from app.services.periods import Period
from app.services.stations import Id


class CutRequest(Period, PairingOptions):
    sensors: list[Id] = []


def create(caller: Caller, station: str, request: CutRequest) -> Made:
    return cut(caller.actor, datasets.station_for(caller, station), request)


def cut(actor: str, station: Station, request: CutRequest) -> Made:
    """For an actor who is authorised already."""
    start, end = (moment(time).timestamp() for time in request.seconds(station.timezone))
    with transaction() as db:
        rows, invalid = gather(db, station, start, end, request.sensors)
    options = request.model_copy(update={"exclude": [*request.exclude, *invalid]})
    return datasets.store(actor, station, rows, options)


def gather(
    db: Connection, station: Station, start: float, end: float, only: list[str]
) -> tuple[Rows, list[Excluded]]:
    """Both sides' rows, for the sensors in `only` or else for all, and their invalid periods."""
    marks = collocations.at(db, station.id)
    if unmarked := set(only) - {mark.sensor for mark in marks}:
        raise _unmarked(f"The sensor {min(unmarked)!r} is not", station)
    marks = [mark for mark in marks if mark.sensor in only or not only]
    spans = [(mark.sensor, span) for mark in marks if (span := mark.within(start, end))]
    if not spans:
        raise _unmarked("No sensor is", station)
    monitor = _monitor(db, station, start, end)
    members = {sensor.id: sensor for sensor in memberships.ever_at(db, station.id)}
    logs, room = [], limits.ROWS
    for sensor, span in spans:
        for readings in station_readings.read(db, station, members[sensor], span):
            logs.append(Log(readings, file=f"readings of {sensor}"))
            if (room := room - len(readings)) < 0:
                raise TooLarge(
                    f"That period holds over {limits.ROWS:,} readings. Cut a dataset for each part"
                    " of it, or for each sensor, and train on them together."
                )
    if not logs:
        raise Invalid("The collocated sensors have no stored readings in that period.")
    invalid = [
        Excluded(start=max(since, start), end=min(until, end), sensor=one.sensor, reason=one.reason)
        for one in invalid_periods.among(db, {log.readings.sensor[0] for log in logs})
        if (since := one.since.timestamp()) < end
        and (until := one.until.timestamp() if one.until else end) > start
    ]
    return Rows(logs, [monitor]), invalid


def _unmarked(subject: str, station: Station) -> Invalid:
    return Invalid(
        f"{subject} marked as collocated with the monitor in that period. Mark the sensor that"
        f" stands beside it with POST /v1/stations/{station.id}/collocations."
    )


def _monitor(db: Connection, station: Station, start: float, end: float) -> Log:
    """Hourly values, unless daily ones cover more than twice as many days."""
    hours, days = (reference.between(db, station.number, x, start, end) for x in (False, True))
    values = days if len(days.time) > 2 * len(np.unique(hours.time // DAY)) else hours
    if not len(values.time):
        raise Invalid(
            "No reference values are stored for that period."
            f" Send them to POST /v1/stations/{station.id}/reference."
        )
    readings = Readings.unnamed(values.time, {})
    return Log(readings, values.value, "reference feed", interval=DAY if values.daily else None)
