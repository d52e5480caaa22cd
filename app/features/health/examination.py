"""Running the checks, and making reports of their findings. Nothing is stored here."""

from collections.abc import Collection, Sequence

from app.calibration.monitoring import health_rules
from app.calibration.monitoring.health_rules import Finding
from app.core.time_zones import moment
from app.core.times import now
from app.features.health.checks import SENSOR_CHECKS, STATION_CHECKS
from app.features.health.evidence import SensorEvidence, StationEvidence
from app.features.health.queries import SensorHealth, StationHealth
from app.features.health.surroundings import Surroundings
from app.features.sensors.service import Sensor
from app.features.stations.service import Station


def of_sensors(
    station: Station, sensors: Sequence[Sensor], surroundings: Surroundings
) -> list[SensorHealth]:
    """Return a report on each of these sensors of the station, as of now."""
    findings: dict[str, list[Finding]] = {one.id: [] for one in sensors}
    evidence = SensorEvidence(station, now().timestamp(), list(findings), sensors, surroundings)
    for check in SENSOR_CHECKS:
        for sensor, finding in check(evidence):
            findings[sensor].append(finding)
    return [
        SensorHealth(
            sensor=sensor,
            verdict=health_rules.worst(found),
            findings=health_rules.gravest_first(found),
            last_reading=None if (last := evidence.last[sensor]) is None else moment(last),
            recent_readings=sum(evidence.flags[sensor].values()),
            flagged_share=health_rules.flagged_share(evidence.flags[sensor]),
            lasers=evidence.lasers.get(sensor),
            collocated=sensor in evidence.collocated,
            accuracy=evidence.accuracy.get(sensor),
        )
        for sensor, found in findings.items()
    ]


def of_station(
    station: Station, reports: Sequence[SensorHealth], waiting: Collection[str]
) -> StationHealth:
    """Return the station's report, given its sensors'. Those in `waiting` have none yet."""
    checked_at, ids = now(), {*waiting, *(one.sensor for one in reports)}
    evidence = StationEvidence(station, checked_at.timestamp(), ids, reports, waiting)
    findings = [finding for check in STATION_CHECKS for finding in check(evidence)]
    readings = sum(one.recent_readings for one in reports)
    flagged = sum(round(one.recent_readings * (one.flagged_share or 0)) for one in reports)
    return StationHealth(
        station=station.id,
        checked_at=checked_at,
        verdict=health_rules.worst(findings),
        findings=health_rules.gravest_first(findings),
        model_version=station.active_version,
        model_age_days=None if evidence.model_age is None else round(evidence.model_age, 1),
        flagged_share=flagged / readings if readings else None,
        accuracy=evidence.accuracy,
        sensors=list(reports),
    )
