"""Routes that list the methods, and queue trainings, comparisons and transfers."""

from app.database.paging import Page
from app.features.jobs.examples import queued
from app.features.jobs.service import Job
from app.features.training import compare_job, service, train_job
from app.features.training.compare_job import ComparisonRequest, TransferRequest
from app.features.training.service import MethodInfo
from app.features.training.train_job import TrainingRequest
from app.web.auth import Keyed
from app.web.routing import PathId, listing, resource

router = resource("Methods")

METHOD = {
    "name": "linear",
    "summary": "A straight line on one input.",
    "needs_data": True,
    "params": {"type": "object", "properties": {"inputs": {"type": "array", "maxItems": 1}}},
}
COMPARED = {"datasets": [1], "methods": [{"method": "ctmlr", "params": {"period": "season"}}]}


@router.get("/v1/methods", openapi_extra=listing(METHOD))
def list_methods(caller: Keyed) -> Page[MethodInfo]:
    return service.list_methods(caller)


@router.post(
    "/v1/stations/{station}/comparisons",
    status_code=202,
    openapi_extra=queued("comparison", COMPARED),
)
def compare_methods(caller: Keyed, station: PathId, request: ComparisonRequest) -> Job:
    """Scores the methods on one split, beside the raw sensor and the presets that apply.

    The job's result is `{split, optimistic, note, rows}`, best first. A row is `{label, method,
    params, held_out, training, reason}`, with a `reason` where the method could not be fitted.
    """
    return compare_job.submit(caller, station, request)


@router.post(
    "/v1/stations/{station}/transfers",
    status_code=202,
    openapi_extra=queued("transfer", COMPARED | {"sensor": "unit-2"}),
)
def transfer_between_units(caller: Keyed, station: PathId, request: TransferRequest) -> Job:
    """Fits the methods on one unit, and scores them on each.

    The job's result is `{split, optimistic, note, fitted_on, rows}`. A row is `{label, method,
    params, units, reason}`, where `units` holds each sensor's scores.
    """
    return compare_job.submit(caller, station, request)


@router.post(
    "/v1/stations/{station}/trainings",
    status_code=202,
    openapi_extra=queued("training", {"datasets": [1], "method": "auto"}),
)
def train(caller: Keyed, station: PathId, request: TrainingRequest) -> Job:
    """Scores the method on later hours, then fits it on all pairs in the range.

    The job's result is `{model_version, activated, reason, warnings, gains}`.
    Repeating an unfinished request returns its job.
    """
    return train_job.submit(caller, station, request)
