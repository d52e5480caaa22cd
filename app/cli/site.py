"""All that one process serves over HTTP."""

from starlette.types import ASGIApp

from app.api.application import build_api, wrap
from app.settings import Settings


def build(settings: Settings) -> ASGIApp:
    return wrap(build_api(), settings)
