"""The forms that train models, compare methods, and retrain by schedule or at once."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.console import method_forms
from app.console.page_request import EVERYTHING, PageRequest, QueryNumber, SignedIn, checked_id
from app.core.errors import Conflict, Invalid
from app.features.datasets import service as datasets
from app.features.jobs import service as jobs
from app.features.retraining import job as retraining_job, service as retraining
from app.features.retraining.job import RetrainingRequest
from app.features.retraining.service import ScheduleRequest
from app.features.stations import service as stations
from app.features.training import compare_job, service as training, train_job
from app.features.training.compare_job import ComparisonRequest, MethodChoice, TransferRequest
from app.features.training.train_job import TrainingRequest
from app.web.routing import PathId, PathNumber

router = APIRouter()

ChosenDatasets = Annotated[list[int] | None, Query(alias="dataset")]


@router.get("/stations/{station}/train")
def training_form(
    visit: SignedIn,
    station: PathId,
    chosen: ChosenDatasets = None,
    again: QueryNumber | None = None,
) -> Response:
    return _form(visit, "train.html", station, chosen, again)


@router.get("/stations/{station}/compare")
def comparison_form(
    visit: SignedIn,
    station: PathId,
    chosen: ChosenDatasets = None,
    again: QueryNumber | None = None,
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
    return visit.follow(job)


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
    return visit.follow(job)


@router.post("/jobs/{job}/train")
def train_compared(visit: SignedIn, job: PathNumber) -> Response:
    """Trains one row of a comparison, on the same pairs."""
    compared = jobs.get(visit.caller, job)
    same = {name: compared.request.get(name) for name in ("datasets", "from", "to", "test_from")}
    row = MethodChoice.model_validate_json(visit.form.get("row", ""))
    request = TrainingRequest.model_validate(same | row.model_dump() | {"reuse": True})
    return visit.follow(train_job.submit(visit.caller, compared.station or "", request))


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


@router.get("/schedules")
def list_schedules(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    found = retraining.list_schedules(visit.caller, EVERYTHING).items
    scheduled = {schedule.station for schedule in found}
    return visit.page(
        "schedules.html",
        schedules=found,
        stations=[one for one in visit.stations() if one.id not in scheduled],
        methods=training.list_methods(visit.caller).items,
        param_boxes=method_forms.boxes,
    )


@router.post("/schedules")
def set_schedule(visit: SignedIn) -> Response:
    caller, form, station = visit.caller, visit.form, checked_id(visit.form.get("station"))
    caller.require_role_at(station, "admin")
    if "new" in form and retraining.find(caller, station):
        raise Conflict(f"{station} has been given a schedule meanwhile. Reload the page to see it.")
    asked: dict[str, object] = {x: form[x] for x in ScheduleRequest.model_fields if x in form}
    shifts = (entry.rpartition("=") for entry in form.get("sensor_clock_shifts", "").split(","))
    asked["sensor_clock_shifts"] = {
        unit.strip(): hours for unit, _, hours in shifts if unit or hours
    }
    for method in training.list_methods(caller).items:
        if method.name == form.get("method"):
            asked["params"] = method_forms.params(method, form)
    retraining.put(caller, station, ScheduleRequest.model_validate(asked))
    return visit.redirect("/schedules", f"The schedule of {station} is saved.")


@router.post("/schedules/{station}/delete")
def delete_schedule(visit: SignedIn, station: PathId) -> Response:
    retraining.delete(visit.caller, station)
    return visit.redirect("/schedules", f"{station} no longer retrains by itself.")


@router.post("/stations/{station}/retrain")
def retrain_now(visit: SignedIn, station: PathId) -> Response:
    (job,) = retraining_job.submit(visit.caller, station, RetrainingRequest())
    return visit.follow(job)
