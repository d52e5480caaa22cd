"""Uploading a collocation's files, reviewing how they pair up, and the datasets that they make.

Until it is saved, the browser keeps the files and the answers, and sends them again at each step.
"""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from app.console import reports
from app.console.page_request import IdBox, PageRequest, QueryNumber, SignedIn, checked_id
from app.console.pages.stations import NewStation
from app.console.rendering import download
from app.console.uploads import questions
from app.console.uploads.questions import FURTHER_COLUMNS, READING
from app.console.uploads.review import review_files
from app.features.datasets import service as datasets
from app.features.datasets.from_files import RowsToPair
from app.features.stations import service as stations
from app.features.training import train_job
from app.features.training.train_job import TrainingRequest
from app.formats.output.writer import Format, encode, readings_frame
from app.web.routing import PathNumber
from app.web.uploads import MAX_UPLOAD_BYTES, Received

router = APIRouter()

_OPTIONS = {
    "Sensor files": [f"sensor.{option}" for option in (*READING, *FURTHER_COLUMNS)],
    "Reference files": [f"reference.{option}" for option in READING],
    "Pairing": ["clock_shift", "reference_clock_shift", "reference_mean", "zeros", "exclude"],
}
# Of more files than this, each does not get a box for its sensor.
_MOST_NAMED = 12


@router.get("/upload")
def upload_form(visit: SignedIn, station: IdBox = "") -> Response:
    visit.caller.require_role("admin")
    return visit.page("upload.html", stations=visit.stations(), station=station)


@router.post("/upload", max_body_size=MAX_UPLOAD_BYTES)
async def upload(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    return await visit.with_uploads(lambda received: _take(visit, received))


def _take(visit: PageRequest, received: Received) -> Response:
    caller = visit.caller
    given = {name: text.strip() for name, text in received.fields.items() if name != "csrf"}
    pressed, chosen = given.pop("then", None), given.pop("station", None)
    described = {name: given.pop(name) for name in NewStation.model_fields if name in given}
    if questions.is_zone(given.get("clock_shift", "")):
        # A new station takes the zone, so that later files are read alike.
        answers, box = (given, "timezone") if chosen else (described, "station_zone")
        answers[box] = given.pop("clock_shift")
    if new := None if chosen else NewStation.model_validate(described):
        new.check(caller)
        station, timezone = new.new_station, new.station_zone
    else:
        station = checked_id(chosen)
        timezone = datasets.station_for(caller, station).timezone

    review = review_files(received.files, given, timezone)
    if review.report and pressed and not review.shift_dropped:
        if new:
            new.make(caller)
        home = datasets.station_for(caller, station)
        made = datasets.store(caller.actor, home, review.rows, review.options)
        if pressed == "train":
            request = TrainingRequest(datasets=[made.dataset.id], reuse=True)
            return visit.follow(train_job.submit(caller, station, request))
        saved = "The dataset is saved." if made.new else "The station had these very pairs already."
        return visit.redirect(f"/datasets/{made.dataset.id}", saved)
    typed = review.typed | ({"exclude": ""} if review.report else {})  # they are ticks by then
    return visit.page(
        "review.html",
        review=review,
        timezone=timezone,
        new_station=bool(new),
        groups=questions.boxes(_OPTIONS | _naming(review.rows), typed, review.question),
    )


def _naming(rows: RowsToPair) -> dict[str, list[str]]:
    """A box for each file's sensor id, since a unit's gain applies only to readings with it."""
    names = dict.fromkeys(file.name for file in rows.files if file.side != "reference")
    options = [f"files.{name}.sensor" for name in names] if len(names) <= _MOST_NAMED else []
    return {"The id that each sensor posts with": options}


@router.get("/datasets/{dataset}")
def show_dataset(visit: SignedIn, dataset: PathNumber) -> Response:
    found = datasets.get(visit.caller, dataset)
    return visit.page(
        "dataset.html",
        dataset=found,
        pairs=datasets.pairs(visit.caller, dataset),
        station=stations.get(visit.caller, found.station),
    )


@router.get("/datasets/{dataset}/rows")
def download_rows(visit: SignedIn, dataset: PathNumber) -> Response:
    pairs = datasets.pairs(visit.caller, dataset)
    table = encode(readings_frame(pairs.readings, pairs.reference), Format.CSV)
    return download(Response(table, media_type=Format.CSV), f"dataset-{dataset}.csv")


@router.get("/datasets/{dataset}/performance")
def download_performance(
    visit: SignedIn, dataset: PathNumber, version: QueryNumber | None = None
) -> Response:
    page = HTMLResponse(reports.of_dataset(visit.caller, dataset, version))
    return download(page, f"dataset-{dataset}-performance.html")


@router.post("/datasets/{dataset}/delete")
def delete_dataset(visit: SignedIn, dataset: PathNumber) -> Response:
    station = datasets.get(visit.caller, dataset).station
    datasets.delete(visit.caller, dataset)
    return visit.redirect(f"/stations/{station}", f"Dataset {dataset} is deleted.")
