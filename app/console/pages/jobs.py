"""Listing, following and cancelling jobs, and the log of activity."""

from fastapi import APIRouter, Response

from app.calibration.training.comparison import Comparison, Transfer
from app.console.job_outcomes import outcome_of, progress_text
from app.console.page_request import EVERYTHING, IdBox, SignedIn
from app.core.errors import Invalid
from app.database.paging import Paging
from app.features.access import service as access
from app.features.audit import service as audit
from app.features.ingest import replay
from app.features.jobs import service as jobs
from app.features.models import service as models
from app.features.readings.schemas import RecalibrationRequest
from app.features.recalibration import job as recalibration
from app.features.retraining import job as retraining
from app.web.routing import PathNumber

router = APIRouter()

PAGE = 50
_TABLES: dict[str, type[Comparison | Transfer]] = {"comparison": Comparison, "transfer": Transfer}


@router.get("/jobs")
def list_jobs(visit: SignedIn, station: IdBox = "", cursor: str | None = None) -> Response:
    found = jobs.list_jobs(visit.caller, Paging(PAGE, cursor), station or None)
    undone = jobs.undone_by(found.items)
    outcomes = {job.id: outcome_of(job, undone.get(job.id)) for job in found.items}
    return visit.page("jobs.html", page=found, outcomes=outcomes, station=station)


@router.get("/jobs/{job}")
def show_job(visit: SignedIn, job: PathNumber) -> Response:
    found = jobs.get(visit.caller, job)
    result = found.result or {}
    table = _TABLES[found.kind].model_validate(result) if result and found.kind in _TABLES else None
    made = result.get("model_version")
    version = models.get(visit.caller, found.station, made) if found.station and made else None
    outcome = outcome_of(found, jobs.undone_by([found]).get(job))
    return visit.page(
        "job.html", job=found, outcome=outcome, result=result, table=table, version=version
    )


@router.get("/jobs/{job}/progress")
def job_progress(visit: SignedIn, job: PathNumber) -> dict[str, object]:
    found = jobs.get(visit.caller, job)
    return {"status": found.status, "progress": found.progress, "text": progress_text(found)}


@router.post("/jobs/{job}/again")
def try_again(visit: SignedIn, job: PathNumber) -> Response:
    """Queues the same request anew, for the kinds that have no form to show it in."""
    caller, found = visit.caller, jobs.get(visit.caller, job)
    station, asked = found.station or "", {x: y for x, y in found.request.items() if x != "after"}
    match found.kind:
        case "retraining":
            (new,) = retraining.submit(caller, station, retraining.RetrainingRequest(**asked))
        case "recalibration":
            new = recalibration.submit(caller, station, RecalibrationRequest(**asked))
        case "undo" | "import_undo":
            new = recalibration.submit_undo(caller, asked["job"], asked["reason"])
        case "replay":
            own = {x: y for x, y in asked.items() if x in replay.ReplayRequest.model_fields}
            new = replay.submit(caller, replay.ReplayRequest(**own))
        case _:
            raise Invalid(f"A {found.kind} is started again from its own form.")
    return visit.follow(new)


@router.post("/jobs/{job}/cancel")
def cancel_job(visit: SignedIn, job: PathNumber) -> Response:
    jobs.cancel(visit.caller, job)
    return visit.redirect(f"/jobs/{job}")


@router.post("/jobs/{job}/undo")
def undo_recalibration(visit: SignedIn, job: PathNumber) -> Response:
    return visit.follow(recalibration.submit_undo(visit.caller, job))


@router.get("/activity")
def list_events(visit: SignedIn, station: IdBox = "", cursor: str | None = None) -> Response:
    found = audit.list_events(visit.caller, Paging(PAGE, cursor), station or None)
    keys = access.list_keys(visit.caller, EVERYTHING).items if visit.is_admin else []
    holders = {key.id: key.name for key in keys}
    return visit.page("activity.html", page=found, holders=holders, station=station)
