from app.api.auth import Keyed
from app.api.conventions import Name, Number, Paged, example, listing, resource
from app.api.routes.jobs import queued
from app.calibration.report import Report
from app.db.jobs import Job
from app.db.paging import Page
from app.db.versions import Version
from app.services import registry, training
from app.services.registry import Activation, ActivationRequest
from app.services.training import TrainingRequest

router = resource("Models")

SCORES = {
    "rows": 3942,
    "r2": 0.84,
    "pearson_r2": 0.85,
    "rmse": 4.5,
    "nme": 0.19,
    "mae": 3.3,
    "bias": -0.4,
}
VERSION = {
    "station": "puli",
    "version": 3,
    "active": True,
    "method": "linear",
    "params": {},
    "seed": 0,
    "datasets": [1],
    "first_pair": "2023-12-31T16:00:00Z",
    "last_pair": "2024-12-31T15:00:00Z",
    "code_version": "0.1.0",
    "inputs": ["pm2_5"],
    "scores": {"held_out": SCORES},
    "created_at": "2025-01-06T08:00:00Z",
}
ACTIVATION = {"station": "puli", "version": 2, "previous_version": 3, "warnings": []}
ACTIVATION |= {"backfill_job": None}


@router.post(
    "/v1/stations/{station}/trainings",
    status_code=202,
    openapi_extra=queued("training", {"datasets": [1], "method": "auto"}),
)
def train(caller: Keyed, station: Name, request: TrainingRequest) -> Job:
    """Scores the method on later hours, then fits it on all pairs in the range.

    The job's result is `{model_version, activated, reason, warnings, gains}`.
    Repeating an unfinished request returns its job.
    """
    return training.submit(caller, station, request)


@router.get("/v1/stations/{station}/models", openapi_extra=listing(VERSION))
def list_models(caller: Keyed, station: Name, paging: Paged) -> Page[Version]:
    """Oldest first."""
    return registry.browse(caller, station, paging)


@router.get("/v1/stations/{station}/models/{version}", openapi_extra=example(VERSION))
def get_model(caller: Keyed, station: Name, version: Number) -> Version:
    return registry.get(caller, station, version)


@router.get(
    "/v1/stations/{station}/models/{version}/report",
    openapi_extra=example({"scores": VERSION["scores"]}),
)
def get_report(caller: Keyed, station: Name, version: Number) -> Report:
    """The version's equation, scores, errors by band and scorecards."""
    return registry.report(caller, station, version)


@router.get("/v1/stations/{station}/active-model", openapi_extra=example(VERSION))
def get_active_model(caller: Keyed, station: Name) -> Version:
    return registry.active(caller, station)


@router.put(
    "/v1/stations/{station}/active-model", openapi_extra=example(ACTIVATION, {"version": 2})
)
def activate(caller: Keyed, station: Name, request: ActivationRequest) -> Activation:
    """Activates a version, or rolls back to one. The next reading uses it."""
    return registry.activate(caller, station, request)
