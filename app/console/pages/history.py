"""Readings that are stored late: imported from files, or replayed after they were rejected."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from app.calibration.pairing.dropped_rows import SourceRows
from app.console.page_request import IdBox, SignedIn
from app.console.uploads.questions import FURTHER_COLUMNS
from app.console.uploads.storing_preview import StoringPreview, lines, preview_or_store
from app.database.paging import Paging
from app.features.datasets import service as datasets
from app.features.datasets.against_stored import against_reference
from app.features.imports import job as imports
from app.features.ingest import rejections, replay
from app.features.ingest.replay import ReplayRequest
from app.formats.options import ReadOptions
from app.web.routing import PathId
from app.web.uploads import MAX_UPLOAD_BYTES, Received

router = APIRouter()

PAGE = 25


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
        return visit.follow(job)

    return await preview_or_store(visit, home, preview, submit, FURTHER_COLUMNS)


@router.get("/rejections")
def list_rejections(
    visit: SignedIn,
    station: IdBox = "",
    sensor: IdBox = "",
    search: Annotated[str, Query(pattern=r"^[^\x00]*$")] = "",
    notes: bool = False,
    cursor: str = "",
) -> Response:
    paging = Paging(PAGE, cursor or None)
    page = rejections.list_rejections(
        visit.caller, paging, station or None, sensor or None, search.strip(), loss=not notes
    )
    return visit.page(
        "rejections.html",
        page=page,
        stations=visit.stations(),
        station=station,
        sensor=sensor,
        search=search,
        notes=notes,
    )


@router.post("/rejections")
def replay_kept(visit: SignedIn) -> Response:
    asked = visit.fields("station", "sensor", "fingerprint", "as_sensor")
    request = ReplayRequest.model_validate(asked | {"at_arrival": "at_arrival" in visit.form})
    return visit.follow(replay.submit(visit.caller, request))
