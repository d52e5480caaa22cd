"""Retraining by itself, and what that needs: reference values and collocated sensors."""

from fastapi import APIRouter, Response

from app.console import questions
from app.console.visit import EVERYTHING, Name, Number, Visitor, checked_id
from app.db.tables import now
from app.formats.options import ReadOptions
from app.services import collocations, reference, retraining, schedules
from app.services.collocations import CollocationRequest
from app.services.periods import Period
from app.services.retraining import RetrainingRequest
from app.services.schedules import ScheduleRequest
from app.uploads import MAX_UPLOAD_BYTES, Received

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


@router.post("/stations/{station}/reference", max_body_size=MAX_UPLOAD_BYTES)
async def add_reference(visit: Visitor, station: Name) -> Response:
    visit.caller.needs_at(station, "admin")

    def feed(received: Received, options: ReadOptions) -> Response:
        fed = reference.feed(visit.caller, station, received.files, options)
        counts = f"{fed.added:,} added, {fed.revised:,} revised, {fed.withdrawn:,} withdrawn"
        return visit.go(f"/stations/{station}/manage", f"Reference values: {counts}.")

    return await questions.settle(visit, feed)


@router.post("/stations/{station}/collocations")
def mark_collocation(visit: Visitor, station: Name) -> Response:
    request = CollocationRequest.model_validate(visit.fields("sensor", "from", "to"))
    collocations.mark(visit.caller, station, request)
    return visit.go(f"/stations/{station}/manage", f"{request.sensor} is marked as collocated.")


@router.post("/stations/{station}/collocations/{collocation}/end")
def end_collocation(visit: Visitor, station: Name, collocation: Number) -> Response:
    collocations.change(visit.caller, collocation, Period(end=now().timestamp()))
    return visit.go(f"/stations/{station}/manage", "The collocation has ended.")


@router.post("/stations/{station}/collocations/{collocation}/delete")
def delete_collocation(visit: Visitor, station: Name, collocation: Number) -> Response:
    collocations.delete(visit.caller, collocation)
    return visit.go(f"/stations/{station}/manage", "The mark is removed.")
