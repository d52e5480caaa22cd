from app.api.auth import Keyed
from app.api.conventions import Name, Number, example, resource
from app.api.routes.jobs import JOB, queued
from app.db.jobs import Job
from app.db.tables import Label
from app.services import recalibration
from app.services.recalibration import RecalibrationRequest

router = resource("History")


@router.post(
    "/v1/stations/{station}/recalibrations",
    status_code=202,
    openapi_extra=queued("recalibration", {"version": 2, "from": "2025-01-01"}),
)
def recalibrate(caller: Keyed, station: Name, request: RecalibrationRequest) -> Job:
    """Recomputes stored readings with a version. The job's result is `{model_version, rows}`."""
    return recalibration.submit(caller, station, request)


@router.post(
    "/v1/jobs/{id}/undo",
    status_code=202,
    openapi_extra=example(JOB | {"id": 8, "kind": "undo", "request": {"job": 7}}, status=202),
)
def undo_recalibration(caller: Keyed, id: Number, reason: Label | None = None) -> Job:
    """Gives each reading that a recalibration changed the version and value that it had before."""
    return recalibration.submit_undo(caller, id, reason)
