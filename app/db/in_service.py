"""Every station's active version at a glance."""

from sqlalchemy import Connection, select

from app.calibration.report import Headline
from app.db.stations import stations
from app.db.tables import Record, Utc
from app.db.versions import versions


class InService(Record):
    station: str
    version: int
    method: str
    inputs: list[str]
    last_pair: Utc | None
    scores: Headline


def by_station(db: Connection, only: str | None) -> dict[str, InService]:
    query = select(*(versions.c[name] for name in InService.model_fields))
    query = query.join_from(versions, stations).where(
        stations.c.active_version == versions.c.version
    )
    rows = db.execute(query.where(stations.c.id == only) if only else query)
    return {row.station: InService.model_validate(row) for row in rows}
