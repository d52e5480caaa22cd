from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.console import method_forms
from app.console.visit import EVERYTHING, Name, Number, Visit, Visitor
from app.errors import Invalid
from app.services import comparison, datasets, jobs, methods, stations, training, transfer
from app.services.comparison import ComparisonRequest, Entry
from app.services.training import TrainingRequest
from app.services.transfer import TransferRequest

router = APIRouter()

Chosen = Annotated[list[int] | None, Query(alias="dataset")]


@router.get("/stations/{station}/train")
def training_form(visit: Visitor, station: Name, chosen: Chosen = None) -> Response:
    return _form(visit, "train.html", station, chosen)


@router.get("/stations/{station}/compare")
def comparison_form(visit: Visitor, station: Name, chosen: Chosen = None) -> Response:
    return _form(visit, "compare.html", station, chosen)


@router.post("/stations/{station}/train")
def train(visit: Visitor, station: Name) -> Response:
    name = visit.form.get("method", "auto")
    known = {method.name: method for method in methods.browse(visit.caller).items}
    asked = {
        **_pairs(visit, required=name in known and known[name].needs_data),
        "method": name,
        "params": method_forms.params(known[name], visit.form) if name in known else {},
        "activate": visit.form.get("activate", "if_better"),
    }
    job = training.submit(visit.caller, station, TrainingRequest.model_validate(asked))
    return visit.go(f"/jobs/{job.id}")


@router.post("/stations/{station}/compare")
def compare(visit: Visitor, station: Name) -> Response:
    asked = _pairs(visit) | {"methods": visit.form.getlist("methods")}
    if not asked["methods"]:
        raise Invalid("Tick at least one method.")
    if "transfer" in visit.form:
        job = transfer.submit(visit.caller, station, TransferRequest.model_validate(asked))
    else:
        job = comparison.submit(visit.caller, station, ComparisonRequest.model_validate(asked))
    return visit.go(f"/jobs/{job.id}")


@router.post("/jobs/{job}/train")
def train_compared(visit: Visitor, job: Number) -> Response:
    """Trains one row of a comparison, on the same pairs."""
    compared = jobs.get(visit.caller, job)
    same = {name: compared.request.get(name) for name in ("datasets", "from", "to", "test_from")}
    row = Entry.model_validate_json(visit.form.get("row", ""))
    request = TrainingRequest.model_validate(same | row.model_dump())
    return visit.go(f"/jobs/{training.submit(visit.caller, compared.station or '', request).id}")


def _form(visit: Visit, template: str, station: str, chosen: list[int] | None) -> Response:
    available = datasets.browse(visit.caller, station, EVERYTHING).items
    return visit.page(
        template,
        station=stations.get(visit.caller, station),
        datasets=available,
        chosen=chosen or [dataset.id for dataset in available[:1]],
        methods=methods.browse(visit.caller).items,
        boxes=method_forms.boxes,
    )


def _pairs(visit: Visit, *, required: bool = True) -> dict[str, object]:
    if required and "datasets" not in visit.form:
        raise Invalid("Tick at least one dataset.")
    return {"datasets": visit.form.getlist("datasets"), **visit.fields("from", "to", "test_from")}
