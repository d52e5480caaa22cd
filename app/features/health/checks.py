"""The health checks. Each takes evidence and yields findings, by the rules in `health_rules`.

To add one, write such a function, list it at the end of this file, and add its name to
`health_rules.Check`. A check of sensors gets many at once, so that it needs one query for them all.
"""

from collections.abc import Callable, Iterable, Iterator

from app.calibration.completeness import usual_spacing
from app.calibration.monitoring import health_rules
from app.calibration.monitoring.health_rules import Accuracy, Finding, HealthVerdict
from app.calibration.training.units.changes import current_changes
from app.core.fixes import listing
from app.core.results import Flag
from app.core.time_zones import DAY, HOUR
from app.database.engine import transaction
from app.features.health import missing_inputs, neighbours
from app.features.health.evidence import SensorEvidence, StationEvidence
from app.features.ingest import findings as ingest_findings
from app.features.models.service import Version
from app.features.reference import service as reference
from app.features.retraining import service as retraining
from app.features.sources import service as sources
from app.features.stations import service as stations

# A unit that has held its new level for a season has settled, and is only watched.
UNSETTLED_DAYS = 90


def _silence(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    for sensor, last in evidence.last.items():
        hours = evidence.hours[sensor]
        spacing = usual_spacing(hours.time) if len(hours) > 1 else HOUR
        silence = None if last is None else evidence.now - last
        yield sensor, health_rules.judge_silence(silence, spacing)


def _stuck(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    for sensor, hours in evidence.hours.items():
        for finding in health_rules.judge_stuck(hours):
            yield sensor, finding


def _lasers(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    for sensor, gap in evidence.lasers.items():
        yield sensor, health_rules.judge_lasers(gap)


def _flags(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    for sensor in evidence.sensors:
        if counts := evidence.flags[sensor.id]:
            lacks = any(flags & Flag.MISSING_INPUT for flags in counts)
            missing = missing_inputs.until(sensor, evidence.now) if lacks else ""
            yield sensor.id, health_rules.judge_flags(counts, missing)


def _clock(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    return ingest_findings.fast_clocks(list(evidence.ids))


def _sensor_accuracy(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    for sensor, accuracy in evidence.accuracy.items():
        for finding in _judge_accuracy(accuracy, evidence.model, {sensor}):
            yield sensor, finding


def _judge_accuracy(
    accuracy: Accuracy | None, model: Version | None, sensors: set[str]
) -> Iterator[Finding]:
    if accuracy:
        expected = model.scores.expected_rmse(sensors) if model else None
        yield from health_rules.judge_accuracy(accuracy, expected)
    else:
        said = f"Fewer than {health_rules.MIN_DAYS} recent days have a value beside the reference."
        yield Finding(check="reference", verdict="watch", evidence=said)


def _changed(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    """Name the sensors whose gain the active version has had to follow.

    Their values agree with the reference again, so no other check would.
    """
    if not (model := evidence.model):
        return
    examined = {one.unit: one.id for one in evidence.sensors}  # a rebuild ends the finding
    for change in current_changes(model.unit_changes, evidence.now):
        if change.sensor in examined:
            settled = change.since.timestamp() < evidence.now - UNSETTLED_DAYS * DAY
            verdict: HealthVerdict = "watch" if settled else "check sensor"
            said = (
                f"{change} Its gain in version {model.version} makes up for that. Check its inlet"
                " and fan, and retrain a few days after a repair."
            )
            yield examined[change.sensor], Finding(check="changed", verdict=verdict, evidence=said)


def _model_age(evidence: StationEvidence) -> Iterator[Finding]:
    station = evidence.station
    if not (station.active_version or evidence.ids):
        with transaction() as db:
            fed = reference.values_between(db, station.number, False, 0, evidence.now, limit=1)
        if len(fed.time):
            said = "It has a monitor and no sensors, so it needs no model."
            yield Finding(check="model", verdict="ok", evidence=said)
            return
    yield health_rules.judge_age(station.active_version, evidence.model_age)


def _reference(evidence: StationEvidence) -> Iterator[Finding]:
    if not evidence.collocated:
        with transaction() as db:
            schedule = retraining.load_schedule(db, evidence.station.id)
        said = "No sensor is marked as collocated, so values are not held against a reference."
        verdict: HealthVerdict = "watch" if schedule else "ok"
        yield Finding(check="reference", verdict=verdict, evidence=said)
    elif isinstance(evidence.pairs, str):
        said = f"The last {health_rules.ACCURACY_DAYS} days give no pairs. {evidence.pairs}"
        yield Finding(check="reference", verdict="watch", evidence=said)
    elif evidence.pairs and evidence.sound:
        yield from _judge_accuracy(evidence.accuracy, evidence.model, evidence.sound)


def _feeds(evidence: StationEvidence) -> Iterator[Finding]:
    """Name the shared feeds that have stopped, which the other monitors' pairs would hide."""
    if (used := {evidence.monitors[one] for one in evidence.collocated}) <= {evidence.station.id}:
        return
    days, stopped = health_rules.ACCURACY_DAYS, []
    with transaction() as db:
        for name in sorted(used):
            number, start = stations.load(db, name).number, evidence.now - days * DAY
            feeds = (
                reference.values_between(db, number, daily, start, evidence.now, limit=1)
                for daily in (False, True)
            )
            if not any(len(feed.time) for feed in feeds):
                stopped.append(name)
    if stopped:
        said = f"Monitors without a reference value in the last {days} days: {listing(stopped)}."
        yield Finding(check="feed", verdict="watch", evidence=said)


def _fleet(evidence: StationEvidence) -> Iterator[Finding]:
    if evidence.reports:
        beside_monitor = evidence.sound != evidence.collocated
        watched = [one.sensor for one in evidence.reports if one.verdict == "watch"]
        yield health_rules.judge_fleet(
            evidence.broken, watched, len(evidence.reports), beside_monitor
        )
    if waiting := len(evidence.waiting):
        said = f"Sensors not examined yet: {waiting}. A worker does that within minutes."
        yield Finding(check="pending", verdict="watch", evidence=said)


def _rejections(evidence: StationEvidence) -> Iterator[Finding]:
    return ingest_findings.dropped_readings(evidence.station.id)


def _sources(evidence: StationEvidence) -> list[Finding]:
    with transaction() as db:
        return sources.findings(db, evidence.station.id)


def _schedule(evidence: StationEvidence) -> Iterator[Finding]:
    """Report a scheduled run, later than the active model, that made no model."""
    station, model = evidence.station.id, evidence.model
    with transaction() as db:
        run = retraining.last_run(db, station) if retraining.load_schedule(db, station) else None
    if not run or (model and model.created_at >= run.created_at):
        return
    result = run.result or {}
    if not result.get("model_version"):
        why = run.error or result["reason"]
        said = f"The last scheduled run (job {run.id}) made no model. {why}"
        yield Finding(check="schedule", verdict="watch", evidence=said)


SENSOR_CHECKS: list[Callable[[SensorEvidence], Iterable[tuple[str, Finding]]]] = [
    _silence,
    _stuck,
    _lasers,
    _flags,
    _clock,
    _sensor_accuracy,
    _changed,
    neighbours.check,
]
STATION_CHECKS: list[Callable[[StationEvidence], Iterable[Finding]]] = [
    _model_age,
    _reference,
    _feeds,
    _fleet,
    _schedule,
    _sources,
    _rejections,
]
