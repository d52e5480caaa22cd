from app.api.auth import Keyed
from app.api.conventions import Name, Number, example, listing, resource
from app.api.routes.jobs import queued
from app.calibration.analysis import Analysis
from app.db.jobs import Job
from app.db.paging import Page
from app.services import analysis, comparison, methods, transfer
from app.services.comparison import ComparisonRequest
from app.services.methods import MethodInfo
from app.services.transfer import TransferRequest

router = resource("Methods")

METHOD = {
    "name": "linear",
    "summary": "A straight line on one input.",
    "needs_data": True,
    "params": {"type": "object", "properties": {"inputs": {"type": "array", "maxItems": 1}}},
}
CHANNEL = {
    "input": "pm1",
    "rows": 8737,
    "correlation": 0.9,
    "slope": 0.52,
    "intercept": 4.1,
    "r2": 0.81,
    "rmse": 5.1,
}
COMPARED = {"datasets": [1], "methods": [{"method": "ctmlr", "params": {"period": "season"}}]}


@router.get("/v1/methods", openapi_extra=listing(METHOD))
def list_methods(caller: Keyed) -> Page[MethodInfo]:
    return methods.browse(caller)


@router.get(
    "/v1/datasets/{id}/analysis", openapi_extra=example({"channels": [CHANNEL], "units": None})
)
def analyse_dataset(caller: Keyed, id: Number) -> Analysis:
    """Each channel's straight line to the reference, best first, and how well the units agree."""
    return analysis.of_dataset(caller, id)


@router.post(
    "/v1/stations/{station}/comparisons",
    status_code=202,
    openapi_extra=queued("comparison", COMPARED),
)
def compare_methods(caller: Keyed, station: Name, request: ComparisonRequest) -> Job:
    """Scores the methods on one split, beside the raw sensor and the presets that apply.

    The job's result is `{split, optimistic, note, rows}`, best first. A row is `{label, method,
    params, held_out, training, reason}`, with a `reason` where the method could not be fitted.
    """
    return comparison.submit(caller, station, request)


@router.post(
    "/v1/stations/{station}/transfers",
    status_code=202,
    openapi_extra=queued("transfer", COMPARED | {"sensor": "unit-2"}),
)
def transfer_between_units(caller: Keyed, station: Name, request: TransferRequest) -> Job:
    """Fits the methods on one unit, and scores them on each.

    The job's result is `{split, optimistic, note, fitted_on, rows}`. A row is `{label, method,
    params, units, reason}`, where `units` holds each sensor's scores.
    """
    return transfer.submit(caller, station, request)
