"""Routes that set a station's retraining schedule, and queue retrainings at once."""

from app.calibration.pairing.answers import Answers
from app.database.paging import Page
from app.features.jobs.examples import JOB, queued
from app.features.jobs.service import Job
from app.features.retraining import job, service
from app.features.retraining.job import RetrainingRequest
from app.features.retraining.service import Schedule, ScheduleRequest
from app.web.auth import Keyed
from app.web.routing import Paged, PathId, example, listing, resource

router = resource("Retraining")

SCHEDULE = {
    "station": "puli",
    "timezone": "Asia/Taipei",
    "every": "yearly",
    "delay_hours": 168,
    "months": 12,
    "method": "auto",
    "params": {},
    "clock_shift": None,
    **Answers().model_dump(),
    "activate": "if_better",
    "next_run": "2026-01-07T16:00:00Z",
}
YEAR = {"from": "2024-01-01", "to": "2025-01-01"}
JOBS = {"items": [JOB | {"kind": "retraining", "request": YEAR}], "next": None}


@router.put("/v1/stations/{station}/schedule", openapi_extra=example(SCHEDULE, {"every": "yearly"}))
def put_schedule(caller: Keyed, station: PathId, request: ScheduleRequest) -> Schedule:
    """Retrains on the stored readings and reference after each period of the station's calendar."""
    return service.put(caller, station, request)


@router.get("/v1/stations/{station}/schedule", openapi_extra=example(SCHEDULE))
def get_schedule(caller: Keyed, station: PathId) -> Schedule:
    return service.get(caller, station)


@router.delete("/v1/stations/{station}/schedule", status_code=204)
def delete_schedule(caller: Keyed, station: PathId) -> None:
    service.delete(caller, station)


@router.get("/v1/schedules", openapi_extra=listing(SCHEDULE))
def list_schedules(caller: Keyed, paging: Paged) -> Page[Schedule]:
    return service.list_schedules(caller, paging)


@router.post(
    "/v1/stations/{station}/retrainings", status_code=202, openapi_extra=queued("retraining", YEAR)
)
def retrain(caller: Keyed, station: PathId, request: RetrainingRequest | None = None) -> Job:
    """Trains on the stored readings and reference, by default of the last twelve months.

    The result is a training's. With too little data its `model_version` is null.
    """
    return job.submit(caller, station, request or RetrainingRequest())[0]


@router.post("/v1/retrainings", status_code=202, openapi_extra=example(JOBS, YEAR, 202))
def retrain_all(caller: Keyed, request: RetrainingRequest | None = None) -> Page[Job]:
    """The same for every station that the key reaches and that has had a sensor: a job for each."""
    return Page(items=job.submit(caller, None, request or RetrainingRequest()), next=None)
