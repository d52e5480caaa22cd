from fastapi import APIRouter, Response

from app.console import channel_maps
from app.console.new_station import NewStation
from app.console.visit import EVERYTHING, Name, Visitor
from app.db.paging import Paging
from app.services import (
    collocations,
    cuts,
    datasets,
    health,
    latest,
    recalibration,
    registry,
    schedules,
    stations,
)
from app.services.cuts import CutRequest
from app.services.recalibration import RecalibrationRequest
from app.services.stations import StationRequest

router = APIRouter()

SENSORS = 25


@router.get("/stations")
def station_form(visit: Visitor) -> Response:
    visit.caller.needs("admin")
    return visit.page("new_station.html")


@router.post("/stations")
def add_station(visit: Visitor) -> Response:
    new = NewStation.model_validate(visit.fields(*NewStation.model_fields))
    new.make(visit.caller)
    return visit.go(f"/stations/{new.new_station}", "The station is added.")


@router.get("/stations/{station}")
def show_station(visit: Visitor, station: Name) -> Response:
    caller = visit.caller
    values, more = latest.browse(caller, Paging(SENSORS), station)
    return visit.page(
        "station.html",
        station=stations.get(caller, station),
        health=health.get(caller, station),
        versions=registry.browse(caller, station, EVERYTHING).items,
        datasets=datasets.browse(caller, station, EVERYTHING).items if visit.is_admin else [],
        sensors=values.to_dicts(),
        more=more,
    )


@router.get("/stations/{station}/manage")
def manage_station(visit: Visitor, station: Name) -> Response:
    caller = visit.caller
    return visit.page(
        "manage.html",
        station=datasets.station_for(caller, station),
        schedule=schedules.find(caller, station),
        collocations=collocations.browse(caller, station, EVERYTHING).items,
    )


@router.post("/stations/{station}")
def change_station(visit: Visitor, station: Name) -> Response:
    asked = visit.fields("name", "timezone", "latitude", "longitude")
    channel_map = channel_maps.parsed(visit.form.get("channel_map", ""))
    request = StationRequest.model_validate(asked | {"channel_map": channel_map})
    stations.put(visit.caller, station, request)
    return visit.go(f"/stations/{station}", "The station is saved.")


@router.post("/stations/{station}/retire")
def retire_station(visit: Visitor, station: Name) -> Response:
    stations.retire(visit.caller, station)
    return visit.go(f"/stations/{station}")


@router.post("/stations/{station}/cut")
def cut_dataset(visit: Visitor, station: Name) -> Response:
    made = cuts.create(visit.caller, station, CutRequest.model_validate(visit.fields("from", "to")))
    return visit.go(f"/datasets/{made.dataset.id}")


@router.post("/stations/{station}/recalibrate")
def recalibrate(visit: Visitor, station: Name) -> Response:
    request = RecalibrationRequest.model_validate(visit.fields("from", "to", "reason"))
    return visit.go(f"/jobs/{recalibration.submit(visit.caller, station, request).id}")
