from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from app.console import questions
from app.console.rendering import download
from app.console.visit import NameFilter, Visit, Visitor
from app.db.tables import Request
from app.errors import Invalid
from app.formats.options import ReadOptions
from app.services import calibrate
from app.services.stations import Id
from app.uploads import MAX_UPLOAD_BYTES, Received, Spool

router = APIRouter()


class Chosen(Request):
    station: Id
    version: int = Field(ge=1, lt=2**15)


@router.get("/correct")
def correction_form(
    visit: Visitor, station: NameFilter = "", version: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    active = {one.id: one.active_version for one in visit.stations() if one.active_version}
    models = {f"{name}/{number}": f"{name}, version {number}" for name, number in active.items()}
    chosen = f"{station}/{version or active.get(station)}"
    if station and version:
        models.setdefault(chosen, f"{station}, version {version} (not active)")
    return visit.page("correct.html", models=list(models.items()), chosen=chosen)


@router.post("/correct", max_body_size=MAX_UPLOAD_BYTES)
async def correct(visit: Visitor) -> Response:
    async with visit.uploads() as received:
        return await run_in_threadpool(_correct, visit, received)


def _correct(visit: Visit, received: Received) -> Response:
    station, _, version = received.fields.get("model", "").partition("/")
    chosen = Chosen.model_validate({"station": station, "version": version})
    model = calibrate.model_for(visit.caller, chosen.station, chosen.version)
    upload = received.only()
    # In training, a file that named no sensor gave its own name to one.
    stem, units = PurePosixPath(upload.name).stem, model.artifact.gains if model.artifact else {}
    with ExitStack() as unless_sent:
        out = unless_sent.enter_context(Spool())
        try:
            options = received.options(ReadOptions(sensor=stem if stem in units else None))
            kind = calibrate.calibrate_upload(model, upload.content, options, out)
        except Invalid as error:
            return questions.ask(visit, received, error, shown=("sensor",))
        unless_sent.pop_all()
    return download(out.response(kind), f"{stem}-calibrated.{kind.name.lower()}")
