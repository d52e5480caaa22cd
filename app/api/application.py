"""The ASGI application."""

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app import __version__
from app.api import examples, problems
from app.api.bodies import Budgeted
from app.api.express import Express
from app.api.observation import Observed
from app.api.routes import (
    artifacts,
    calibrate,
    datasets,
    devices,
    events,
    files,
    health,
    imports,
    influx_probes,
    invalid_periods,
    jobs,
    keys,
    latest,
    layouts,
    methods,
    metrics,
    models,
    probes,
    readings,
    recalibrations,
    reference,
    schedules,
    sensors,
    series,
    stations,
)
from app.formats.limits import JSON_BYTES
from app.settings import Settings

# In the order in which the docs page shows them
RESOURCES = (
    stations, sensors, keys, files, layouts, datasets, methods, models, artifacts, jobs,
    calibrate, readings, devices, imports, series, latest, invalid_periods, reference,
    schedules, health, recalibrations, events, probes, influx_probes, metrics,
)  # fmt: skip
EXPRESS = readings.EXPRESS | devices.EXPRESS | calibrate.EXPRESS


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
    for module in RESOURCES:
        api.include_router(module.router)
    examples.keep_nulls(api)
    return api


def wrap(api: FastAPI, settings: Settings) -> ASGIApp:
    """The API behind what every request passes through."""
    app: ASGIApp = Budgeted(Express(problems.StatedLimits(api), EXPRESS))
    if origins := settings.cors_origins.replace(",", " ").split():
        app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"])
    return Observed(app)
