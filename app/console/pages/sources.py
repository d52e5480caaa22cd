"""Adding, testing and backfilling sources, and setting a station up from two of them."""

from typing import Any

from fastapi import APIRouter, Response

from app.console.page_request import EVERYTHING, PageRequest, SignedIn, checked_id
from app.core.errors import Conflict
from app.core.periods import Period
from app.features.reference.service import MonitorAnswer
from app.features.sources import pull_job, service as sources, setup
from app.features.sources.providers.contract import Provider
from app.features.sources.setup import SetupRequest
from app.web.routing import PathId

router = APIRouter()

_MONITOR_ANSWERS: dict[str | None, MonitorAnswer] = {"same": "same", "new": "new"}


def _settings(visit: PageRequest) -> Provider:
    # An empty box is not among them, so an empty secret keeps its value.
    given: dict[str, Any] = visit.other_fields("do", "name", "monitor")
    for name in given.keys() & {"sensors", "topics", "read_keys"}:
        given[name] = [item.strip() for item in given[name].split(",") if item.strip()]
    if "read_keys" in given:
        given["read_keys"] = dict(item.partition("=")[::2] for item in given["read_keys"])
    return sources.parse(given)


def _test_or_save(visit: PageRequest, name: str) -> Response:
    caller, settings = visit.caller, _settings(visit)
    if visit.form.get("do") == "test":
        return visit.page("source_test.html", preview=sources.preview(caller, name, settings))
    sources.put(caller, name, settings, _MONITOR_ANSWERS.get(visit.form.get("monitor")))
    return visit.redirect(f"/sources/{name}", "The source is saved.")


@router.get("/sources")
def list_sources(visit: SignedIn) -> Response:
    found = sources.list_sources(visit.caller, EVERYTHING).items
    return visit.page("sources.html", sources=found, stations=visit.stations())


@router.post("/sources")
def add_source(visit: SignedIn) -> Response:
    visit.caller.require_role_at(None, "admin")
    taken = {one.name for one in sources.list_sources(visit.caller, EVERYTHING).items}
    if (name := checked_id(visit.form.get("name"))) in taken:
        raise Conflict(f"There is a source {name} already. Change it on its own page.")
    return _test_or_save(visit, name)


@router.get("/sources/{source}")
def show_source(visit: SignedIn, source: PathId) -> Response:
    found = sources.get(visit.caller, source)
    return visit.page("source.html", source=found)


@router.post("/sources/{source}")
def change_source(visit: SignedIn, source: PathId) -> Response:
    visit.caller.require_role_at(None, "admin")
    return _test_or_save(visit, source)


@router.post("/sources/{source}/pull")
def pull_source(visit: SignedIn, source: PathId) -> Response:
    visit.caller.require_role_at(None, "admin")
    period = Period.model_validate(visit.fields("from", "to"))
    estimate = pull_job.estimate(visit.caller, source, period)
    if estimate.points and visit.form.get("do") != "start":
        return visit.page("source_plan.html", backfill=estimate, plan=None)
    return visit.follow(pull_job.submit(visit.caller, source, period))


@router.post("/sources/{source}/delete")
def delete_source(visit: SignedIn, source: PathId) -> Response:
    sources.delete(visit.caller, source)
    return visit.redirect("/sources", f"The source {source} is deleted. What it fetched stays.")


@router.get("/setup")
def show_setup(visit: SignedIn) -> Response:
    visit.caller.require_role("admin")
    return visit.page("setup.html", days=setup.BACKFILL_DAYS)


@router.post("/setup")
def set_up(visit: SignedIn) -> Response:
    visit.caller.require_role_at(None, "admin")
    station = checked_id(visit.form.get("station"))
    # The box holds the browser's zone, which must not replace that of an existing station.
    exists = any(one.id == station for one in visit.stations())
    given = visit.other_fields("do", "station", *(["timezone"] if exists else []))
    request = SetupRequest.model_validate(given)
    if visit.form.get("do") == "start":
        return visit.follow(setup.submit(visit.caller, station, request))
    plan = setup.plan(visit.caller, station, request)
    return visit.page("source_plan.html", backfill=plan.backfill, plan=plan)
