"""The ASGI application."""

import pkgutil
from importlib import import_module

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app import __version__
from app.api import examples, problems, routes
from app.api.bodies import Budgeted
from app.api.conventions import MAX_JSON_BYTES
from app.api.express import Express
from app.api.observation import Observed
from app.settings import Settings

MODULES = [
    import_module(f"{routes.__name__}.{module.name}")
    for module in pkgutil.iter_modules(routes.__path__)
]


def build_api() -> FastAPI:
    api = FastAPIOffline(
        title="pmcal",
        version=__version__,
        summary="Calibrates low-cost PM2.5 sensors against reference monitors.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=MAX_JSON_BYTES,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    problems.install(api)
    for module in MODULES:
        api.include_router(module.router)
    examples.keep_nulls(api)
    return api


def wrap(api: FastAPI, settings: Settings) -> ASGIApp:
    """The API behind what every request passes through."""
    express = {path: to for m in MODULES for path, to in getattr(m, "EXPRESS", {}).items()}
    app: ASGIApp = Budgeted(Express(problems.StatedLimits(api), express))
    if origins := settings.cors_origins.replace(",", " ").split():
        app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"])
    return Observed(app)
