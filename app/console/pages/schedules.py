"""Retraining, by schedule or at once."""

from fastapi import APIRouter, Response

from app.console.visit import EVERYTHING, Name, Visitor, checked_id
from app.services import retraining, schedules
from app.services.retraining import RetrainingRequest
from app.services.schedules import ScheduleRequest

router = APIRouter()


@router.get("/schedules")
def list_schedules(visit: Visitor) -> Response:
    visit.caller.needs("admin")
    found = schedules.browse(visit.caller, EVERYTHING).items
    return visit.page("schedules.html", schedules=found, stations=visit.stations())


@router.post("/schedules")
def set_schedule(visit: Visitor) -> Response:
    caller, station = visit.caller, checked_id(visit.form.get("station"))
    asked: dict[str, object] = {**visit.fields("every", "months", "method", "delay_hours")}
    # The form has no boxes for a method's settings, and must not drop those set through the API.
    if (before := schedules.find(caller, station)) and before.method == asked["method"]:
        asked["params"] = before.params
    schedules.put(caller, station, ScheduleRequest.model_validate(asked))
    return visit.go("/schedules", f"The schedule of {station} is saved.")


@router.post("/schedules/{station}/delete")
def delete_schedule(visit: Visitor, station: Name) -> Response:
    schedules.delete(visit.caller, station)
    return visit.go("/schedules", f"{station} no longer retrains by itself.")


@router.post("/stations/{station}/retrain")
def retrain_now(visit: Visitor, station: Name) -> Response:
    (job,) = retraining.submit(visit.caller, station, RetrainingRequest())
    return visit.go(f"/jobs/{job.id}")
