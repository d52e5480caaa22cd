"""The forms that train models and compare methods."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.console import method_forms
from app.console.page_request import EVERYTHING, PageRequest, PathId, PathNumber, SignedIn
from app.core.errors import Invalid
from app.features.datasets import service as datasets
from app.features.jobs import service as jobs
from app.features.stations import service as stations
from app.features.training import compare_job, service as training, train_job
from app.features.training.compare_job import ComparisonRequest, MethodChoice, TransferRequest
from app.features.training.train_job import TrainingRequest

router = APIRouter()

ChosenDatasets = Annotated[list[int] | None, Query(alias="dataset")]
EarlierJob = Annotated[int | None, Query(ge=1, lt=2**31)]


@router.get("/stations/{station}/train")
def training_form(
    visit: SignedIn, station: PathId, chosen: ChosenDatasets = None, again: EarlierJob = None
) -> Response:
    return _form(visit, "train.html", station, chosen, again)


@router.get("/stations/{station}/compare")
def comparison_form(
    visit: SignedIn, station: PathId, chosen: ChosenDatasets = None, again: EarlierJob = None
) -> Response:
    return _form(visit, "compare.html", station, chosen, again)


@router.post("/stations/{station}/train")
def train(visit: SignedIn, station: PathId) -> Response:
    name = visit.form.get("method", "auto")
    known = {method.name: method for method in training.list_methods(visit.caller).items}
    asked = {
        **_pairs(visit, required=name in known and known[name].needs_data),
        "method": name,
        "params": method_forms.params(known[name], visit.form) if name in known else {},
        "activate": visit.form.get("activate", "if_better"),
        "reuse": True,
    }
    job = train_job.submit(visit.caller, station, TrainingRequest.model_validate(asked))
    return visit.redirect(f"/jobs/{job.id}")


@router.post("/stations/{station}/compare")
def compare(visit: SignedIn, station: PathId) -> Response:
    # A method comes with params only if they were in the request that is tried again.
    methods = [
        MethodChoice.model_validate_json(row) if row.startswith("{") else row
        for row in visit.form.getlist("methods")
    ]
    asked = _pairs(visit) | {"methods": methods, **visit.fields("split")}
    if not asked["methods"]:
        raise Invalid("Tick at least one method.")
    request = TransferRequest if "transfer" in visit.form else ComparisonRequest
    job = compare_job.submit(visit.caller, station, request.model_validate(asked))
    return visit.redirect(f"/jobs/{job.id}")


@router.post("/jobs/{job}/train")
def train_compared(visit: SignedIn, job: PathNumber) -> Response:
    """Trains one row of a comparison, on the same pairs."""
    compared = jobs.get(visit.caller, job)
    same = {name: compared.request.get(name) for name in ("datasets", "from", "to", "test_from")}
    row = MethodChoice.model_validate_json(visit.form.get("row", ""))
    request = TrainingRequest.model_validate(same | row.model_dump() | {"reuse": True})
    return visit.redirect(
        f"/jobs/{train_job.submit(visit.caller, compared.station or '', request).id}"
    )


def _form(
    visit: PageRequest, template: str, station: str, chosen: list[int] | None, again: int | None
) -> Response:
    """The form, filled in with the request of the job `again`."""
    earlier = jobs.get(visit.caller, again) if again else None
    asked = earlier.request if earlier else {}
    available = datasets.list_datasets(visit.caller, station, EVERYTHING).items
    return visit.page(
        template,
        their_datasets=datasets.of_other_stations(visit.caller, station),
        station=stations.get(visit.caller, station),
        datasets=available,
        chosen=chosen or asked.get("datasets", [dataset.id for dataset in available[:1]]),
        asked=asked,
        param_boxes=method_forms.boxes,
        transfer=earlier and earlier.kind == "transfer",
        methods=training.list_methods(visit.caller).items,
    )


def _pairs(visit: PageRequest, *, required: bool = True) -> dict[str, object]:
    if required and "datasets" not in visit.form:
        raise Invalid("Tick at least one dataset.")
    # The form lists the newest first, but where datasets overlap, the last in a request counts.
    oldest_first = sorted(visit.form.getlist("datasets"), key=lambda id: str(id).zfill(10))
    seed = visit.form.get("seed", 0)
    return {"datasets": oldest_first, "seed": seed, **visit.fields("from", "to", "test_from")}
