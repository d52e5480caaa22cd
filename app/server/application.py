"""The ASGI application: every feature's routes, the middleware around them, and the console."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app import __version__
from app.console import report_routes
from app.console.application import SECTIONS, build_console
from app.core.settings import Settings
from app.features.access import routes as access_routes
from app.features.audit import routes as audit_routes
from app.features.datasets import routes as datasets_routes
from app.features.deletion import routes as deletion_routes
from app.features.files import routes as files_routes
from app.features.health import metrics_routes, probe_routes, routes as health_routes
from app.features.imports import routes as imports_routes
from app.features.ingest import (
    device_routes,
    influx_probe_routes,
    rejection_routes,
    routes as ingest_routes,
)
from app.features.jobs import routes as jobs_routes
from app.features.models import routes as models_routes
from app.features.recalibration import routes as recalibration_routes
from app.features.reference import routes as reference_routes
from app.features.retraining import routes as retraining_routes
from app.features.sensors import invalid_period_routes, routes as sensors_routes
from app.features.series import routes as series_routes
from app.features.serving import routes as serving_routes
from app.features.sources import routes as sources_routes
from app.features.stations import routes as stations_routes
from app.features.training import routes as training_routes
from app.formats.limits import JSON_BYTES
from app.web import openapi, problems
from app.web.admission import UsageMiddleware
from app.web.request_logging import RequestLogMiddleware
from app.web.speed.fast_path import FastPathRouter

# In the order in which the docs page shows them
ROUTE_MODULES = (
    stations_routes,
    sensors_routes,
    access_routes,
    files_routes,
    datasets_routes,
    training_routes,
    models_routes,
    report_routes,
    jobs_routes,
    serving_routes,
    ingest_routes,
    device_routes,
    rejection_routes,
    imports_routes,
    deletion_routes,
    series_routes,
    invalid_period_routes,
    reference_routes,
    sources_routes,
    retraining_routes,
    health_routes,
    recalibration_routes,
    audit_routes,
    probe_routes,
    influx_probe_routes,
    metrics_routes,
)
FAST_PATHS = ingest_routes.FAST_PATHS | device_routes.FAST_PATHS | serving_routes.FAST_PATHS


def build_api() -> FastAPI:
    api = FastAPIOffline(
        title="pmcal",
        version=__version__,
        summary="Calibrates low-cost PM2.5 sensors against reference monitors.",
        redoc_url=None,
        redirect_slashes=False,  # behind a proxy it would send a key on to plain HTTP
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=JSON_BYTES,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    problems.install(api)
    for module in ROUTE_MODULES:
        api.include_router(module.router)
    openapi.keep_nulls(api)
    return api


def wrap(api: FastAPI, settings: Settings) -> ASGIApp:
    """The API behind what every request passes through."""
    app: ASGIApp = UsageMiddleware(
        FastPathRouter(problems.BodyLimitProblemMiddleware(api), FAST_PATHS)
    )
    if origins := settings.cors_origins.replace(",", " ").split():
        app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"])
    return RequestLogMiddleware(app)


def build(settings: Settings) -> ASGIApp:
    """Return the whole site, which sends the console's paths to it and all others to the API."""
    api = wrap(build_api(), settings)
    console = RequestLogMiddleware(UsageMiddleware(build_console()))

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and scope["path"][1:].partition("/")[0] in SECTIONS
        await (console if is_page else api)(scope, receive, send)

    return site
