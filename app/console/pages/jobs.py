from fastapi import APIRouter, Response

from app.calibration.comparison import Comparison, Transfer
from app.console.visit import NameFilter, Number, Visitor
from app.db.paging import Paging
from app.services import events, jobs, recalibration, registry

router = APIRouter()

PAGE = 50
_TABLES: dict[str, type[Comparison | Transfer]] = {"comparison": Comparison, "transfer": Transfer}


@router.get("/jobs")
def list_jobs(visit: Visitor, station: NameFilter = "", cursor: str | None = None) -> Response:
    found = jobs.browse(visit.caller, Paging(PAGE, cursor), station or None)
    return visit.page("jobs.html", page=found, station=station)


@router.get("/jobs/{job}")
def show_job(visit: Visitor, job: Number) -> Response:
    found = jobs.get(visit.caller, job)
    result = found.result or {}
    table = _TABLES[found.kind].model_validate(result) if result and found.kind in _TABLES else None
    made = result.get("model_version")
    version = registry.get(visit.caller, found.station, made) if found.station and made else None
    return visit.page("job.html", job=found, result=result, table=table, version=version)


@router.get("/jobs/{job}/progress")
def job_progress(visit: Visitor, job: Number) -> dict[str, object]:
    return jobs.get(visit.caller, job).model_dump(include={"status", "progress"})


@router.post("/jobs/{job}/cancel")
def cancel_job(visit: Visitor, job: Number) -> Response:
    jobs.cancel(visit.caller, job)
    return visit.go(f"/jobs/{job}")


@router.post("/jobs/{job}/undo")
def undo_recalibration(visit: Visitor, job: Number) -> Response:
    return visit.go(f"/jobs/{recalibration.submit_undo(visit.caller, job).id}")


@router.get("/activity")
def list_events(visit: Visitor, station: NameFilter = "", cursor: str | None = None) -> Response:
    found = events.browse(visit.caller, Paging(PAGE, cursor), station or None)
    return visit.page("activity.html", page=found, station=station)
