"""The front page: what needs attention, the stations and some sensors."""

from collections import Counter

from fastapi import APIRouter, Response

from app.calibration.monitoring.health_rules import VERDICTS
from app.console import attention
from app.console.page_request import EVERYTHING, SignedIn, page_of
from app.database.paging import Paging
from app.features.credits import service as credits
from app.features.health import service as health
from app.features.models import service as models
from app.features.series import latest

router = APIRouter()

SENSORS, CONCERNS = 25, 20


@router.get("/")
def overview(visit: SignedIn, kind: str = "", cursor: str = "") -> Response:
    caller = visit.caller
    reports = {report.station: report for report in health.list_reports(caller, EVERYTHING).items}
    stations = [station for station in visit.stations() if station.id in reports]
    stations.sort(key=lambda station: -VERDICTS.index(reports[station.id].verdict))
    values, more = latest.list_latest(caller, Paging(SENSORS))
    concerns = attention.concerns(caller, list(reports.values()))
    chosen = [one for one in concerns if one.kind == kind]
    shown, page = page_of(chosen or concerns, cursor, CONCERNS)
    return visit.page(
        "overview.html",
        concerns=shown,
        kinds=Counter(one.kind for one in concerns),
        kind=kind if chosen else "",
        page=page,
        credit=credits.for_sensors(values["sensor"]),
        stations=stations,
        health=reports,
        active=models.active_models(caller),
        sensors=values.to_dicts(),
        more=more,
    )
