"""Health reports. A sensor or a small station is examined when asked; the rest by the workers."""

import logging
import time
from datetime import timedelta

from app.calibration.monitoring.health_rules import Finding
from app.core.caller import Caller, Role
from app.core.errors import NotFound, Unavailable
from app.core.time_zones import moment
from app.core.times import now
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.health import examination, neighbours, queries
from app.features.health.queries import SensorHealth as SensorHealth, StationHealth as StationHealth
from app.features.health.surroundings import Surroundings
from app.features.sensors import service as sensors
from app.features.sensors.service import Sensor
from app.features.stations import service as stations
from app.features.stations.service import Station

EVERYTHING = Paging(limit=2**31)
# Sensors that are examined together. A station with no more than these counts as small.
BATCH = 250
# A worker renews each report at this age.
RENEWAL = timedelta(minutes=10)
# Seconds that a list spends on renewing the reports that are due, or all of a few stations
BUDGET, FEW = 0.25, 5
# A list renews no report before it is due if that means examining more sensors than these.
QUICK = 50
# The same for a worker, which comes round every minute and must be able to stop soon
WORKER_BUDGET = 8.0

log = logging.getLogger(__name__)


def get(caller: Caller, station: str) -> StationHealth:
    """Examine the station now. If it is not small, its sensors' reports are the stored ones."""
    found = stations.get(caller, station)
    report = _renew(found, _members(found), Surroundings())
    return _shown(caller, report, report.sensors)


def of_sensor(caller: Caller, sensor: str) -> SensorHealth:
    """Examine the sensor now. Raises `NotFound` if it is retired or has no station."""
    station, found = watched(caller, sensor, "read")
    [report] = _examine(station, [found], Surroundings())
    return _visible(caller, report)


def watched(caller: Caller, sensor: str, role: Role) -> tuple[Station, Sensor]:
    """Authorise the caller, and return a sensor with its station. Raises as `of_sensor` does."""
    with transaction() as db:
        found = sensors.get_authorised(db, caller, sensor, role)
        if found.retired_at or not found.station:
            raise NotFound(f"Sensor {sensor!r} is retired or has no station, so it is not watched.")
        return stations.load(db, found.station), found


def _shown(caller: Caller, report: StationHealth, of_sensors: list[SensorHealth]) -> StationHealth:
    return report.model_copy(update={"sensors": [_visible(caller, one) for one in of_sensors]})


def _visible(caller: Caller, report: SensorHealth) -> SensorHealth:
    """Return the report without the names of neighbours that are beyond the caller's reach."""
    if not any(finding.shift for finding in report.findings):
        return report
    findings = [
        one.model_copy(update={"shift": neighbours.visible(caller, one.shift)})
        for one in report.findings
    ]
    return report.model_copy(update={"findings": findings})


def list_reports(caller: Caller, paging: Paging) -> Page[StationHealth]:
    """Return a page of stored reports, after renewing as many small ones as `BUDGET` allows."""
    listed, reports = _stored(paging, caller.station_filter(None, "read"))
    deadline, few = time.monotonic() + BUDGET, len(listed.items) <= FEW
    around = Surroundings()
    for station in sorted(listed.items, key=lambda station: _due(station, reports)):
        due = _due(station, reports) <= now().timestamp()
        if ((few or due) and time.monotonic() < deadline) or (few and station.id not in reports):
            most = BATCH if due else min(QUICK, BATCH)
            if len(members := _members(station, most + 1)) <= most:
                reports[station.id] = _renew(station, members, around)
    return Page(items=_with_sensors(caller, listed.items, reports), next=listed.next)


def stored_reports(caller: Caller) -> list[StationHealth]:
    """Return the last report on each station that the caller may read. It examines nothing."""
    listed, reports = _stored(EVERYTHING, caller.station_filter(None, "read"))
    return _with_sensors(caller, listed.items, reports)


def _with_sensors(
    caller: Caller, listed: list[Station], reports: dict[str, StationHealth]
) -> list[StationHealth]:
    with transaction() as db:
        of_sensors = queries.of_sensors(db, [station.id for station in listed])
    return [_shown(caller, reports.get(x.id) or _pending(x), of_sensors[x.id]) for x in listed]


def _pending(station: Station) -> StationHealth:
    evidence = "It has not been examined yet. A worker does that within minutes."
    return StationHealth(
        station=station.id,
        checked_at=None,
        verdict="watch",
        findings=[Finding(check="pending", verdict="watch", evidence=evidence)],
        model_version=station.active_version,
        model_age_days=None,
        flagged_share=None,
        accuracy=None,
        sensors=[],
    )


def renew_old() -> None:
    """Renew the reports that are due, oldest first, for up to `WORKER_BUDGET` seconds."""
    listed, reports = _stored(EVERYTHING, None)
    deadline, around = time.monotonic() + WORKER_BUDGET, Surroundings()
    for station in sorted(listed.items, key=lambda station: _due(station, reports)):
        if _due(station, reports) <= now().timestamp() and time.monotonic() < deadline:
            try:
                _renew(station, _members(station), around, deadline)
            except Unavailable:
                raise
            except Exception:  # it would come first each time, and starve the others
                log.exception("The health of station %s cannot be worked out", station.id)


def _stored(paging: Paging, only: str | None) -> tuple[Page[Station], dict[str, StationHealth]]:
    with transaction() as db:
        listed = stations.list_page(db, paging, only, retired=False)
        return listed, queries.get_many(db, [station.id for station in listed.items])


def _members(station: Station, limit: int = EVERYTHING.limit) -> list[Sensor]:
    with transaction() as db:
        return sensors.list_page(db, Paging(limit), station.id, retired=False).items


def _due(station: Station, reports: dict[str, StationHealth]) -> float:
    """Return when its report is due, in epoch seconds: 0 if it has none about the active model."""
    report = reports.get(station.id)
    if not (report and report.checked_at) or report.model_version != station.active_version:
        return 0
    if any(finding.check == "pending" for finding in report.findings):
        return report.checked_at.timestamp()
    return (report.checked_at + RENEWAL).timestamp()


def _examine(station: Station, batch: list[Sensor], around: Surroundings) -> list[SensorHealth]:
    """Examine some of a station's sensors, and store and return their reports."""
    started = now()
    reports = examination.of_sensors(station, batch, around)
    with transaction() as db:
        queries.put_sensors(db, station, started, reports)
    return reports


def _renew(
    station: Station, members: list[Sensor], around: Surroundings, deadline: float = 0
) -> StationHealth:
    """Examine a station, and store and return its report.

    A small station's sensors are all examined. Of a larger one's, those that are due are, oldest
    first, until `deadline` on the monotonic clock.
    """
    small, never = len(members) <= BATCH, moment(0)
    with transaction() as db:
        checked = queries.checked(db, station.id, station.active_version)
    due = [one for one in members if small or checked.get(one.id, never) + RENEWAL <= now()]
    due.sort(key=lambda one: checked.get(one.id, never))
    while due and (small or time.monotonic() < deadline):
        batch, due, started = due[:BATCH], due[BATCH:], now()
        _examine(station, batch, around)
        checked |= dict.fromkeys((one.id for one in batch), started)

    with transaction() as db:
        reports = queries.of_sensors(db, [station.id])[station.id]
    report = examination.of_station(station, reports, {one.id for one in members} - set(checked))
    if checked:
        report = report.model_copy(update={"checked_at": min(checked.values())})
    with transaction() as db:
        queries.put(db, report)
    return report
