"""Listing, creating and revoking API keys, and signing in with one."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.console.page_request import FormFields, IdBox, SignedIn, checked_form
from app.console.rendering import redirect, render
from app.console.security import SESSION_COOKIE, csrf_token, set_cookie
from app.core.channels import PRIMARY
from app.core.errors import Forbidden, Unauthenticated
from app.database.paging import Paging
from app.features.access import service as access, sessions
from app.features.access.service import KeyRequest
from app.features.models import service as models
from app.web.problems import refusal_of
from app.web.routing import PathNumber

router = APIRouter()

PAGE = 100

# A browser would take "//host" and "/\host" for another site.
_OWN_PAGE = re.compile(r"/\w[!-~]*", re.ASCII)
_SECONDS = sessions.LIFETIME.total_seconds()


@router.get("/keys")
def list_keys(visit: SignedIn, station: IdBox = "", cursor: str | None = None) -> Response:
    found = access.list_keys(visit.caller, Paging(PAGE, cursor))
    return visit.page("keys.html", page=found, stations=visit.stations(), station=station)


@router.post("/keys")
def make_key(visit: SignedIn) -> Response:
    request = KeyRequest.model_validate(visit.fields("role", "station", "name"))
    serving = models.active_models(visit.caller, request.station).values()
    read = (name for version in serving for name in version.inputs if name in PRIMARY)
    made = access.create(visit.caller, request)
    return visit.page("new_key.html", key=made, channel=next(read, PRIMARY[0]))


@router.post("/keys/{key}/revoke")
def revoke_key(visit: SignedIn, key: PathNumber) -> Response:
    access.revoke(visit.caller, key)
    return visit.redirect("/keys", f"Key {key} is revoked.")


@router.get("/sign-in")
def ask_for_key(request: Request) -> Response:
    return _form(request)


@router.post("/sign-in")
def sign_in(
    request: Request, form: Annotated[FormFields, Depends(checked_form)], next: str = "/"
) -> Response:
    try:
        token = sessions.begin(form.get("key", ""))
    except (Unauthenticated, Forbidden) as refusal:
        return _form(request, refusal_of(refusal).status, str(refusal))
    sessions.end(request.cookies[SESSION_COOKIE])
    response = redirect(request, next if _OWN_PAGE.fullmatch(next) else "/")
    set_cookie(request, response, SESSION_COOKIE, token, _SECONDS)
    return response


@router.post("/sign-out")
def sign_out(visit: SignedIn) -> Response:
    sessions.end(visit.request.cookies[SESSION_COOKIE])
    response = visit.redirect("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response


def _form(request: Request, status: int = 200, refusal: str | None = None) -> Response:
    """The sign-in page. The cookie that it sets is no session: it only backs the CSRF token."""
    token = request.cookies.get(SESSION_COOKIE) or sessions.new_token()
    response = render(request, "sign_in.html", status, refusal=refusal, csrf=csrf_token(token))
    if SESSION_COOKIE not in request.cookies:
        set_cookie(request, response, SESSION_COOKIE, token, _SECONDS)
    return response
