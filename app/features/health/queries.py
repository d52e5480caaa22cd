"""The latest report on each station and each sensor, so that reading them computes nothing."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import JSON, Column, Connection, ForeignKey, Integer, Table, Text, select
from sqlalchemy.dialects.postgresql import insert

from app.calibration.monitoring.health_rules import Accuracy, Finding, HealthVerdict, LaserGap
from app.core.schemas import Record, Utc
from app.database.base import Identifier, Timestamp, metadata
from app.features.sensors.queries import sensors
from app.features.stations.queries import Station

health = Table(
    "health",
    metadata,
    Column("station", Identifier, ForeignKey("stations.id"), primary_key=True),
    Column("report", JSON, nullable=False),  # without its sensors
)
sensor_health = Table(
    "sensor_health",
    metadata,
    Column("sensor", Identifier, ForeignKey("sensors.id"), primary_key=True),
    Column("station", Identifier, nullable=False),  # these two as they were when it was examined
    Column("model_version", Integer),
    Column("checked_at", Timestamp, nullable=False),
    Column("report", JSON, nullable=False),
    Column("verdict", Text, nullable=False),  # the report's, which `latest` shows
)
# A report counts while its sensor is in use, at the station where it was examined.
_IN_USE = (
    (sensors.c.id == sensor_health.c.sensor)
    & (sensors.c.station == sensor_health.c.station)
    & sensors.c.retired_at.is_(None)
)


class SensorHealth(Record):
    sensor: str
    verdict: HealthVerdict
    findings: list[Finding] = Field(description="The gravest first.")
    last_reading: Utc | None
    recent_readings: int = Field(description="How many it has of the last day.")
    flagged_share: float | None = Field(description="Of the last day's readings.")
    lasers: LaserGap | None
    collocated: bool = Field(description="Whether it is marked as standing beside the monitor now.")
    accuracy: Accuracy | None


class StationHealth(Record):
    station: str
    checked_at: Utc | None = Field(description="Of its oldest part; `null` before the first.")
    verdict: HealthVerdict
    findings: list[Finding] = Field(description="The gravest first.")
    model_version: int | None
    model_age_days: float | None = Field(description="Since the newest pair that it was fitted on.")
    flagged_share: float | None = Field(description="Of the last day's readings.")
    accuracy: Accuracy | None = Field(description="Of the collocated sensors that are sound.")
    sensors: list[SensorHealth]


def get_many(db: Connection, stations: Sequence[str]) -> dict[str, StationHealth]:
    """Return the reports of those stations that have one, without their sensors'."""
    rows = db.execute(select(health).where(health.c.station.in_(stations)))
    return {row.station: StationHealth.model_validate(row.report) for row in rows}


def put(db: Connection, report: StationHealth) -> None:
    own = report.model_copy(update={"sensors": []}).model_dump(mode="json")
    row = {"station": report.station, "report": own}
    db.execute(insert(health).values(row).on_conflict_do_update("health_pkey", set_=row))


def of_sensors(db: Connection, stations: Sequence[str]) -> dict[str, list[SensorHealth]]:
    """Return the reports on each of these stations' sensors, in the order of their ids."""
    query = select(sensors.c.station, sensor_health.c.report.cast(Text))
    query = query.where(_IN_USE, sensors.c.station.in_(stations)).order_by(sensors.c.id)
    reports: dict[str, list[SensorHealth]] = {station: [] for station in stations}
    for station, report in db.execute(query):
        reports[station].append(SensorHealth.model_validate_json(report))
    return reports


def checked(db: Connection, station: str, model_version: int | None) -> dict[str, datetime]:
    """Return when each of a station's sensors was last examined under this model, if it was."""
    query = select(sensors.c.id, sensor_health.c.checked_at).where(
        _IN_USE,
        sensors.c.station == station,
        sensor_health.c.model_version.is_not_distinct_from(model_version),
    )
    return dict(db.execute(query).all())


def put_sensors(
    db: Connection, station: Station, checked_at: datetime, reports: Sequence[SensorHealth]
) -> None:
    query = insert(sensor_health).values(
        station=station.id, model_version=station.active_version, checked_at=checked_at
    )
    # In one order, so that two who examine the same sensors do not deadlock
    rows = [
        {"sensor": one.sensor, "verdict": one.verdict, "report": one.model_dump(mode="json")}
        for one in sorted(reports, key=lambda report: report.sensor)
    ]
    changes = {name: value for name, value in query.excluded.items() if name != "sensor"}
    db.execute(query.on_conflict_do_update("sensor_health_pkey", set_=changes), rows)
