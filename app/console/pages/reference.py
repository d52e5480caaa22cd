"""What health and retraining need: reference values, and the sensors beside the monitor."""

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from app.console.page_request import PageRequest, SignedIn
from app.console.uploads.storing_preview import StoringPreview, lines, preview_or_store
from app.core.periods import Period
from app.core.times import now
from app.database.paging import Paging
from app.features.datasets import service as datasets
from app.features.datasets.against_stored import against_sensors, as_rows
from app.features.reference import changes, collocations, service as reference
from app.features.reference.collocations import CollocationRequest
from app.features.reference.service import FeedAnswers, FeedUpload, ReferenceChanges
from app.features.stations import service as stations
from app.formats.options import ReadOptions
from app.web.routing import PathId, PathNumber
from app.web.uploads import MAX_UPLOAD_BYTES, Received

router = APIRouter()


@router.get("/stations/{station}/reference")
def show_reference(visit: SignedIn, station: PathId, cursor: str | None = None) -> Response:
    caller = visit.caller
    monitor, series = reference.holdings(caller, station)
    return visit.page(
        "reference.html",
        station=stations.get(caller, station),
        monitor=monitor,
        held={f"Reference{', daily' * x.daily}": (x.time, x.value) for x in series},
        changes=visit.is_admin and changes.list_changes(caller, station, Paging(10, cursor)),
    )


@router.post("/stations/{station}/reference", max_body_size=MAX_UPLOAD_BYTES)
async def add_reference(visit: SignedIn, station: PathId) -> Response:
    home = await run_in_threadpool(datasets.station_for, visit.caller, station)

    def read(received: Received, options: ReadOptions) -> FeedUpload:
        answers = FeedAnswers().with_fields(received.fields)
        return reference.read_uploads(
            visit.caller, station, received.files, options, answers=answers
        )

    def preview(received: Received, options: ReadOptions) -> StoringPreview:
        upload = read(received, options)
        made = reference.store(visit.caller.actor, upload, trial=True)
        clock = against_sensors(home, upload.sent)
        return StoringPreview(made.files, lines(as_rows(upload.sent)), clock, made)

    def store(received: Received, options: ReadOptions) -> Response:
        return _changed(
            visit, station, reference.store(visit.caller.actor, read(received, options))
        )

    return await preview_or_store(visit, home, preview, store)


@router.post("/stations/{station}/reference/changes/{change}/undo")
def undo_reference_change(visit: SignedIn, station: PathId, change: PathNumber) -> Response:
    return _changed(visit, station, changes.undo(visit.caller, station, change))


def _changed(visit: PageRequest, station: str, made: ReferenceChanges) -> Response:
    counts = f"{made.added:,} added, {made.revised:,} revised, {made.withdrawn:,} withdrawn"
    return visit.redirect(f"/stations/{station}/reference", f"Reference values: {counts}.")


@router.post("/stations/{station}/collocations")
def mark_collocation(visit: SignedIn, station: PathId) -> Response:
    request = CollocationRequest.model_validate(visit.fields("sensor", "monitor", "from", "to"))
    collocations.mark(visit.caller, station, request)
    return visit.redirect(
        f"/stations/{station}/manage", f"{request.sensor} is marked as collocated."
    )


@router.post("/stations/{station}/collocations/{collocation}/end")
def end_collocation(visit: SignedIn, station: PathId, collocation: PathNumber) -> Response:
    collocations.change(visit.caller, collocation, Period(end=now().timestamp()))
    return visit.redirect(f"/stations/{station}/manage", "The collocation has ended.")


@router.post("/stations/{station}/collocations/{collocation}/delete")
def delete_collocation(visit: SignedIn, station: PathId, collocation: PathNumber) -> Response:
    collocations.delete(visit.caller, collocation)
    return visit.redirect(f"/stations/{station}/manage", "The mark is removed.")
