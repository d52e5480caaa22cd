"""Routes that add, try, pull and remove sources, and that set a station up from them."""

from typing import Annotated

from fastapi import Body, Query

from app.core.periods import Period
from app.database.paging import Page
from app.features.jobs.examples import JOB, queued
from app.features.jobs.service import Job
from app.features.reference.service import MonitorAnswer
from app.features.sources import pull_job, service, setup
from app.features.sources.providers import AnyProvider
from app.features.sources.pull_job import Estimate
from app.features.sources.service import Source, SourcePreview
from app.features.sources.setup import MonitorSearch, NearbyMonitor, Plan, SetupRequest
from app.web.auth import Keyed
from app.web.routing import During, IdFilter, Paged, PathId, example, listing, resource

router = resource("Sources")

THEN = "2025-01-06T08:00:00Z"
ASKED = {"kind": "airnow", "station": "puli", "site": "080310013"}
SOURCE: dict[str, object] = {
    "name": "monitor",
    **ASKED,
    "paused": False,
    "state": "working",
    "error": None,
    "missed": None,
    "secrets": [],
    "credit": "US EPA AirNow and the reporting agencies; preliminary data",
    **dict.fromkeys(("newest", "reached", "succeeded_at"), THEN),
}
PREVIEW = {"rows": [{"time": THEN, "reference": 8.4}], "credit": SOURCE["credit"], "warnings": []}
PERIOD = {"from": "2025-01-06T00:00:00Z", "to": THEN}
HERE = {"latitude": 39.7386, "longitude": -104.9399}
MONITOR = {"id": "080310013", "name": "NJH", **HERE, "metres": 12}
SETUP = {**HERE, "timezone": "America/Denver", "sensor": "246700", "key": "your-read-key"}
PLAN = {
    "sensor": "246700",
    "network": "airnow",
    "monitor": MONITOR,
    "others": [],
    "backfill": PERIOD | {"points": 389},
    "warnings": [],
}


@router.put("/v1/sources/{name}", openapi_extra=example(SOURCE, ASKED))
def put_source(
    caller: Keyed,
    name: PathId,
    request: AnyProvider,
    monitor: Annotated[
        MonitorAnswer | None, Query(description="Whether `site` is the station's monitor so far.")
    ] = None,
) -> Source:
    """Adds or replaces a source, and starts it. A secret that is left out keeps its value."""
    return service.put(caller, name, request, monitor)


@router.get("/v1/sources", openapi_extra=listing(SOURCE))
def list_sources(caller: Keyed, paging: Paged, station: IdFilter = None) -> Page[Source]:
    return service.list_sources(caller, paging, station)


@router.get("/v1/sources/{name}", openapi_extra=example(SOURCE))
def get_source(caller: Keyed, name: PathId) -> Source:
    return service.get(caller, name)


@router.delete("/v1/sources/{name}", status_code=204)
def delete_source(caller: Keyed, name: PathId) -> None:
    """What it has fetched stays."""
    service.delete(caller, name)


@router.post("/v1/sources/{name}/preview", openapi_extra=example(PREVIEW, ASKED))
def preview_source(
    caller: Keyed, name: PathId, request: Annotated[AnyProvider | None, Body()] = None
) -> SourcePreview:
    """Tests these settings, or else the stored ones, and shows the first rows unstored."""
    return service.preview(caller, name, request)


@router.get("/v1/sources/{name}/estimate", openapi_extra=example(PLAN["backfill"]))
def estimate_pull(caller: Keyed, name: PathId, period: During) -> Estimate:
    """What a pull of this period would cover and cost."""
    return pull_job.estimate(caller, name, period)


@router.post("/v1/sources/{name}/pulls", status_code=202, openapi_extra=queued("pull", PERIOD))
def pull_source(caller: Keyed, name: PathId, request: Period | None = None) -> Job:
    """Fetches a period now, by default from where the source has come, and the recent past."""
    return pull_job.submit(caller, name, request or Period())


@router.post(
    "/v1/stations/{station}/monitors/preview",
    openapi_extra=example({"items": [MONITOR], "next": None}, HERE),
)
def list_monitors(caller: Keyed, station: PathId, request: MonitorSearch) -> Page[NearbyMonitor]:
    """The working monitors near a station, nearest first. It is a POST since it may hold a key."""
    return Page(items=setup.nearest_monitors(caller, station, request), next=None)


@router.post("/v1/stations/{station}/setups/preview", openapi_extra=example(PLAN, SETUP))
def plan_setup(caller: Keyed, station: PathId, request: SetupRequest) -> Plan:
    """The monitor, the cost and the warnings of a set-up. It stores nothing."""
    return setup.plan(caller, station, request)


@router.post(
    "/v1/stations/{station}/setups",
    status_code=202,
    openapi_extra=example(JOB | {"kind": "setup", "request": {"sensor": "246700"}}, SETUP, 202),
)
def set_up(caller: Keyed, station: PathId, request: SetupRequest) -> Job:
    """Adds a sensor and the nearest monitor as sources. The job backfills both, marks the
    collocation, sets a schedule and queues a training."""
    return setup.submit(caller, station, request)
