"""Importing sensors' past readings from files, after a preview."""

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from app.calibration.pairing.dropped_rows import SourceRows
from app.console.page_request import PathId, SignedIn
from app.console.storing_preview import StoringPreview, lines, preview_or_store
from app.console.upload_questions import FURTHER_COLUMNS
from app.features.datasets import service as datasets
from app.features.datasets.against_stored import against_reference
from app.features.imports import job as imports
from app.formats.options import ReadOptions
from app.web.uploads import MAX_UPLOAD_BYTES, Received

router = APIRouter()


@router.get("/stations/{station}/import")
def import_form(visit: SignedIn, station: PathId) -> Response:
    return visit.page("import.html", station=datasets.station_for(visit.caller, station))


@router.post("/stations/{station}/import", max_body_size=MAX_UPLOAD_BYTES)
async def import_readings(visit: SignedIn, station: PathId) -> Response:
    home = await run_in_threadpool(datasets.station_for, visit.caller, station)

    def preview(received: Received, options: ReadOptions) -> StoringPreview:
        histories, files = imports.preview(visit.caller, station, received.files, options)
        logs = [history.readings for history in histories]
        return StoringPreview(files, lines(map(SourceRows, logs)), against_reference(home, logs))

    def submit(received: Received, options: ReadOptions) -> Response:
        job = imports.submit(visit.caller, station, received.files, options)
        return visit.redirect(f"/jobs/{job.id}")

    return await preview_or_store(visit, home, preview, submit, FURTHER_COLUMNS)
