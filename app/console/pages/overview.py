from fastapi import APIRouter, Response

from app.calibration.health import VERDICTS
from app.console.visit import EVERYTHING, Visitor
from app.db.paging import Paging
from app.services import health, in_service, latest

router = APIRouter()

SENSORS = 25


@router.get("/")
def overview(visit: Visitor) -> Response:
    caller = visit.caller
    reports = {report.station: report for report in health.browse(caller, EVERYTHING).items}
    stations = [station for station in visit.stations() if station.id in reports]
    stations.sort(key=lambda station: -VERDICTS.index(reports[station.id].verdict))
    values, more = latest.browse(caller, Paging(SENSORS))
    return visit.page(
        "overview.html",
        stations=stations,
        health=reports,
        active=in_service.by_station(caller),
        sensors=values.to_dicts(),
        more=more,
    )
