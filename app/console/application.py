"""The console as an ASGI application of its own, whose errors are pages."""

import pkgutil
from http import HTTPStatus
from importlib import import_module

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from app.console import assets, pages
from app.console.page_request import SignInFirst
from app.console.rendering import is_live, redirect, render
from app.core.errors import Invalid, NotFound
from app.web.problems import HANDLED, refusal_of

MAX_FORM_BYTES = 2**20

_PAGES = pkgutil.iter_modules(pages.__path__, f"{pages.__name__}.")
ROUTERS = [module.router for module in (assets, *(import_module(page.name) for page in _PAGES))]
# The first segments of the console's paths
SECTIONS = frozenset(route.path.split("/")[1] for router in ROUTERS for route in router.routes)


def build_console() -> FastAPI:
    console = FastAPI(
        openapi_url=None,
        max_body_size=MAX_FORM_BYTES,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for router in ROUTERS:
        console.include_router(router)
    for kind in (ValidationError, *HANDLED):
        console.add_exception_handler(kind, _refuse)
    return console


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, SignInFirst) and not is_live(request):
        return redirect(request, error.path)
    if isinstance(error, ValidationError):
        error = Invalid.because(error, "Check the form")
    elif isinstance(error, RequestValidationError):  # pages read their forms by themselves
        error = NotFound("There is no page at this address.")
    status, shown = refusal_of(error, request.scope)
    title = HTTPStatus(status).phrase.capitalize()
    expired = isinstance(error, SignInFirst)
    return render(request, "error.html", status, title=title, error=shown, expired=expired)
