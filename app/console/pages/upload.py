"""The browser keeps the files and the answers, and sends them all again at each step."""

from typing import Literal

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from app.calibration.pairing import pair
from app.calibration.zones import ZoneName
from app.console import questions
from app.console.questions import READING, Question
from app.console.visit import EVERYTHING, NameFilter, Visit, Visitor
from app.db.tables import Label, Request
from app.errors import Ambiguous, Conflict, Invalid
from app.services import datasets, stations, training
from app.services.dataset_files import Rows, read_uploads
from app.services.dataset_options import UploadOptions
from app.services.stations import Id, StationRequest
from app.services.training import TrainingRequest
from app.uploads import MAX_UPLOAD_BYTES, Received, receive

router = APIRouter()

_OPTIONS = {
    "Sensor files": [f"sensor.{option}" for option in READING],
    "Reference files": [f"reference.{option}" for option in READING],
    "Pairing": ["clock_shift", "exclude"],
}
# Of more files than this, each does not get a box for its sensor.
_MOST_NAMED = 12


class Steps(Request):
    """The form's boxes that are no option for reading or pairing."""

    csrf: str = ""
    station: Id | None = None
    new_station: Id | None = None
    station_name: Label | None = None
    station_zone: ZoneName | None = None
    then: Literal["review", "save", "train"] = "review"  # the button that was pressed


@router.get("/upload")
def upload_form(visit: Visitor, station: NameFilter = "") -> Response:
    visit.caller.needs("admin")
    return visit.page("upload.html", stations=visit.stations(), station=station)


@router.post("/upload", max_body_size=MAX_UPLOAD_BYTES)
async def upload(visit: Visitor) -> Response:
    visit.caller.needs("admin")
    async with receive(visit.request) as received:
        return await run_in_threadpool(_take, visit, received)


def _take(visit: Visit, received: Received) -> Response:
    given = {name: text.strip() for name, text in received.fields.items()}
    steps = Steps.model_validate({x: given.pop(x) for x in Steps.model_fields if x in given})
    station, timezone = _station(visit, steps)
    rows, question, refusal, pairs, report = Rows(()), None, None, None, None
    try:
        options = _options(given)
        rows = read_uploads(received.files, options, timezone)
        pairs, report = pair(rows.sensors, rows.references, options.settings(timezone))
    except Ambiguous as error:
        question = Question.of(error, received.files)
    except Invalid as error:
        refusal = str(error)
    if report and steps.then != "review":
        return _keep(visit, steps, station, rows, options)
    named = dict.fromkeys(file.name for file in rows.files if file.side != "reference")
    ids = [f"files.{name}.sensor" for name in named if len(named) <= _MOST_NAMED]
    return visit.page(
        "review.html",
        files=rows.files,
        question=question,
        refusal=refusal,
        pairs=pairs,
        report=report,
        timezone=timezone,
        groups=questions.boxes(
            _OPTIONS | {"The id that each sensor posts with": ids}, given, question
        ),
    )


def _station(visit: Visit, steps: Steps) -> tuple[str, str]:
    """Its id and its zone. A new one is made only once there is a dataset for it."""
    if steps.station:
        return steps.station, datasets.station_for(visit.caller, steps.station).timezone
    if not (steps.new_station and steps.station_zone):
        raise Invalid("Choose a station, or give a new one's id and time zone.")
    visit.caller.needs_at(steps.new_station, "admin")
    for known in stations.browse(visit.caller, EVERYTHING, retired=True).items:
        if known.id == steps.new_station and known.timezone != steps.station_zone:
            raise Conflict(
                f"The station {known.id} exists already, in the zone {known.timezone}. "
                "Choose it from the list, or give the new one another id."
            )
    return steps.new_station, steps.station_zone


def _options(given: dict[str, str]) -> UploadOptions:
    return UploadOptions.from_fields(
        (name, text.replace(";", "\n") if name == "exclude" else text)
        for name, text in given.items()
    )


def _keep(visit: Visit, steps: Steps, station: str, rows: Rows, options: UploadOptions) -> Response:
    caller = visit.caller
    if not steps.station:
        named = {"name": steps.station_name} if steps.station_name else {}
        stations.put(caller, station, StationRequest(timezone=steps.station_zone, **named))
    made = datasets.store(caller.actor, datasets.station_for(caller, station), rows, options)
    if steps.then == "train":
        job = training.submit(caller, station, TrainingRequest(datasets=[made.dataset.id]))
        return visit.go(f"/jobs/{job.id}")
    notice = "The dataset is saved." if made.new else "The station had these very pairs already."
    return visit.go(f"/datasets/{made.dataset.id}", notice)
