"""Calibrating an uploaded file with a chosen model, and downloading the result."""

from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from app.console.page_request import IdBox, PageRequest, SignedIn
from app.console.rendering import download
from app.console.uploads.file_preview import sample
from app.console.uploads.questions import FURTHER_COLUMNS, READING, Question, boxes
from app.core.errors import Ambiguous, Invalid
from app.core.schemas import Id, Request
from app.features.serving import service as serving
from app.formats.options import ReadOptions
from app.web.uploads import MAX_UPLOAD_BYTES, Received, Spool

router = APIRouter()

# The options that the form itself has boxes for
_OWN_BOXES = ("sensor", "timezone")


class ChosenVersion(Request):
    station: Id
    version: int = Field(ge=1, lt=2**15)


@router.get("/correct")
def correction_form(
    visit: SignedIn, station: IdBox = "", version: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    active = {one.id: one.active_version for one in visit.stations() if one.active_version}
    models = {f"{name}/{number}": f"{name}, version {number}" for name, number in active.items()}
    chosen = f"{station}/{version or active.get(station)}"
    if station and version:
        models.setdefault(chosen, f"{station}, version {version} (not active)")
    return visit.page("correct.html", models=list(models.items()), chosen=chosen)


@router.post("/correct", max_body_size=MAX_UPLOAD_BYTES)
async def correct(visit: SignedIn) -> Response:
    def attempt(received: Received) -> Response:
        try:
            return _correct(visit, received, received.options(ReadOptions()))
        except Invalid as error:
            return _ask(visit, received, error)

    return await visit.with_uploads(attempt)


def _ask(visit: PageRequest, received: Received, error: Invalid) -> Response:
    """Answer a file that cannot be read with a question, or else with the refusal."""
    question = None
    if isinstance(error, Ambiguous) and error.option not in _OWN_BOXES:
        question = Question.of(error, received.files, given=received.fields)
    options = ReadOptions.model_fields.keys() - _OWN_BOXES
    given = {name: text for name, text in received.fields.items() if name in options}
    usual = [option for option in (*READING, *FURTHER_COLUMNS) if option in options]
    groups = boxes({"Options": usual}, given, question)
    return visit.page("unread.html", question=question, refusal=error, groups=groups)


def _correct(visit: PageRequest, received: Received, options: ReadOptions) -> Response:
    station, _, version = received.fields.get("model", "").partition("/")
    chosen = ChosenVersion.model_validate({"station": station, "version": version})
    model = serving.model_for(visit.caller, chosen.station, chosen.version)
    upload = received.only()
    stem, top = PurePosixPath(upload.name).stem, sample([upload])
    # In training too, a file that names no sensor gives its own name to one.
    unnamed = top and not top.names_sensors and not options.sensor
    if unnamed and model.artifact and stem in model.artifact.gains:
        options = options.model_copy(update={"sensor": stem})
    with ExitStack() as unless_sent:
        out = unless_sent.enter_context(Spool())
        kind, counts = serving.calibrate_upload(model, upload.content, options, out)
        unless_sent.pop_all()
    response = out.response(kind)
    response.headers.update(counts)
    return download(response, f"{stem}-calibrated.{kind.name.lower()}")
