from fastapi import APIRouter, Response

from app.calibration.channels import PRIMARY
from app.console.visit import NameFilter, Number, Visitor
from app.db.paging import Paging
from app.services import in_service, keys
from app.services.keys import KeyRequest

router = APIRouter()

PAGE = 100


@router.get("/keys")
def list_keys(visit: Visitor, station: NameFilter = "", cursor: str | None = None) -> Response:
    found = keys.browse(visit.caller, Paging(PAGE, cursor))
    return visit.page("keys.html", page=found, stations=visit.stations(), station=station)


@router.post("/keys")
def make_key(visit: Visitor) -> Response:
    request = KeyRequest.model_validate(visit.fields("role", "station", "name"))
    serving = in_service.by_station(visit.caller, request.station).values()
    read = (name for version in serving for name in version.inputs if name in PRIMARY)
    made = keys.create(visit.caller, request)
    return visit.page("new_key.html", key=made, channel=next(read, PRIMARY[0]))


@router.post("/keys/{key}/revoke")
def revoke_key(visit: Visitor, key: Number) -> Response:
    keys.revoke(visit.caller, key)
    return visit.go("/keys", f"Key {key} is revoked.")
