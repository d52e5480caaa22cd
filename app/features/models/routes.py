"""Routes that list model versions, choose the active one, and download or import an artifact."""

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from app.calibration.artifact.schema import Artifact
from app.database.paging import Page
from app.features.models import artifacts, service
from app.features.models.service import Activation, ActivationRequest, Version
from app.web.auth import Keyed
from app.web.body_limits import read_body
from app.web.routing import Paged, PathId, PathNumber, example, listing, resource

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
    "code_version": "0.2.0",
    "inputs": ["pm2_5"],
    "scores": {"held_out": SCORES},
    "unit_changes": [],
    "warnings": [],
    "created_at": "2025-01-06T08:00:00Z",
}
ACTIVATION = {"station": "puli", "version": 2, "previous_version": 3, "warnings": []}
ACTIVATION |= {"backfill_job": None}
STEP = {"name": "line", "op": "linear", "args": ["pm2_5"], "weights": [0.52], "intercept": 1.4}
FORM = {"inputs": ["pm2_5"], "ranges": {"pm2_5": [0, 150]}, "steps": [STEP], "interval": None}
ARTIFACT = {"format": 1, "timezone": "Asia/Taipei", "forms": [FORM]}
IMPORTED = VERSION | {"active": False, "method": "imported", "datasets": [], "scores": {}}
IMPORTED |= {"first_pair": None, "last_pair": None}


@router.get("/v1/stations/{station}/models", openapi_extra=listing(VERSION))
def list_models(caller: Keyed, station: PathId, paging: Paged) -> Page[Version]:
    """Oldest first."""
    return service.list_versions(caller, station, paging)


@router.get("/v1/stations/{station}/models/{version}", openapi_extra=example(VERSION))
def get_model(caller: Keyed, station: PathId, version: PathNumber) -> Version:
    return service.get(caller, station, version)


@router.get("/v1/stations/{station}/active-model", openapi_extra=example(VERSION))
def get_active_model(caller: Keyed, station: PathId) -> Version:
    return service.active(caller, station)


@router.put(
    "/v1/stations/{station}/active-model", openapi_extra=example(ACTIVATION, {"version": 2})
)
def activate(caller: Keyed, station: PathId, request: ActivationRequest) -> Activation:
    """Activates a version, or rolls back to one. The next reading uses it."""
    return service.activate(caller, station, request)


@router.get(
    "/v1/stations/{station}/models/{version}/artifact",
    response_model=Artifact,
    openapi_extra=example(ARTIFACT),
)
def download_artifact(caller: Keyed, station: PathId, version: PathNumber) -> Response:
    """All that the version's values depend on, besides the reading."""
    artifact = artifacts.download(caller, station, version)
    return Response(artifact.model_dump_json(), media_type="application/json")


@router.post(
    "/v1/stations/{station}/models", status_code=201, openapi_extra=example(IMPORTED, ARTIFACT, 201)
)
async def import_artifact(caller: Keyed, station: PathId, request: Request) -> Version:
    """Stores a downloaded artifact as the station's next version, without activating it."""
    caller.require_role_at(station, "admin")  # before the body is read
    return await run_in_threadpool(artifacts.add, caller, station, await read_body(request))
