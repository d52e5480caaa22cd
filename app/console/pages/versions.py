"""The pages of a station's model versions."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from app.console import reports
from app.console.page_request import EVERYTHING, QueryNumber, SignedIn
from app.console.rendering import download
from app.features.models import artifacts, service as models
from app.features.models.service import ActivationRequest
from app.features.stations import service as stations
from app.formats import limits
from app.formats.containers.archives import beginning
from app.formats.output.writer import Format
from app.web.routing import PathId, PathNumber

router = APIRouter()


@router.get("/stations/{station}/models/{version}")
def show_version(visit: SignedIn, station: PathId, version: PathNumber) -> Response:
    versions = models.list_versions(visit.caller, station, EVERYTHING).items
    findings = reports.version_findings(visit.caller, station, version)
    return visit.page("version.html", versions=versions, **findings)


@router.get("/stations/{station}/models/{version}/report")
def download_report(visit: SignedIn, station: PathId, version: PathNumber) -> Response:
    page = HTMLResponse(reports.of_version(visit.caller, station, version))
    return download(page, f"{station}-version-{version}-report.html")


@router.get("/stations/{station}/models/{version}/artifact")
def download_artifact(visit: SignedIn, station: PathId, version: PathNumber) -> Response:
    text = artifacts.download(visit.caller, station, version).model_dump_json()
    return download(Response(text, media_type=Format.JSON), f"{station}-version-{version}.json")


@router.post("/stations/{station}/models", max_body_size=limits.JSON_BYTES)
async def import_artifact(visit: SignedIn, station: PathId) -> Response:
    visit.caller.require_role_at(station, "admin")
    body = await visit.with_uploads(lambda sent: beginning(sent.only().content, limits.JSON_BYTES))
    made, new = await run_in_threadpool(artifacts.add_once, visit.caller, station, body)
    notice = (
        "The model is imported. It serves once you activate it."
        if new
        else f"This model was imported before, as version {made.version}. Nothing was added."
    )
    return visit.redirect(f"/stations/{station}/models/{made.version}", notice)


@router.get("/stations/{station}/side-by-side")
def compare_versions(visit: SignedIn, station: PathId, a: QueryNumber, b: QueryNumber) -> Response:
    caller = visit.caller
    return visit.page(
        "side_by_side.html",
        station=stations.get(caller, station),
        versions=models.list_versions(caller, station, EVERYTHING).items,
        sides=[
            (models.get(caller, station, version), models.report(caller, station, version))
            for version in (a, b)
        ],
    )


@router.get("/stations/{station}/models/{version}/activate")
def activation_form(visit: SignedIn, station: PathId, version: PathNumber) -> Response:
    return visit.page(
        "activate.html",
        warnings=models.activation_warnings(visit.caller, station, version),
        station=stations.get(visit.caller, station),
        version=models.get(visit.caller, station, version),
    )


@router.post("/stations/{station}/active-model")
def activate(visit: SignedIn, station: PathId) -> Response:
    request = ActivationRequest.model_validate(visit.fields("version", "reason"))
    done = models.activate(visit.caller, station, request)
    when = "was already" if done.previous_version == done.version else "is now"
    said = [f"Version {done.version} {when} active.", *done.warnings]
    if done.backfill_job:
        said.append(f"Job {done.backfill_job} is calibrating the readings that had no model.")
    return visit.redirect(f"/stations/{station}/models/{done.version}", " ".join(said))
