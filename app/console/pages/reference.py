"""What health and retraining need: reference values, and the sensors beside the monitor."""

from fastapi import APIRouter, Response

from app.console import questions
from app.console.visit import Name, Number, Visitor
from app.db.tables import now
from app.formats.options import ReadOptions
from app.services import collocations, reference
from app.services.collocations import CollocationRequest
from app.services.periods import Period
from app.uploads import MAX_UPLOAD_BYTES, Received

router = APIRouter()


@router.post("/stations/{station}/reference", max_body_size=MAX_UPLOAD_BYTES)
async def add_reference(visit: Visitor, station: Name) -> Response:
    visit.caller.needs_at(station, "admin")

    def feed(received: Received, options: ReadOptions) -> Response:
        fed = reference.feed(visit.caller, station, received.files, options)
        counts = f"{fed.added:,} added, {fed.revised:,} revised, {fed.withdrawn:,} withdrawn"
        return visit.go(f"/stations/{station}/manage", f"Reference values: {counts}.")

    return await questions.settle(visit, feed, further=())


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
