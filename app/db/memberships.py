"""Every station that a sensor has belonged to, and so may have readings stored under."""

from sqlalchemy import Column, Connection, ForeignKey, Table, select

from app.db.sensors import Sensor, sensors
from app.db.tables import Identifier, metadata

# A trigger on `sensors` fills it.
memberships = Table(
    "memberships",
    metadata,
    Column("station", Identifier, ForeignKey("stations.id"), primary_key=True),
    Column("sensor", Identifier, ForeignKey("sensors.id"), primary_key=True),
)


def ever_at(db: Connection, station: str) -> list[Sensor]:
    """The station's sensors, with those that have moved away or are retired."""
    members = select(memberships.c.sensor).where(memberships.c.station == station)
    rows = db.execute(select(sensors).where(sensors.c.id.in_(members)).order_by(sensors.c.id))
    return [Sensor.model_validate(row) for row in rows]
