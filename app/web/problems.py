"""Turning errors into HTTP statuses, and into problem documents (RFC 9457) for the API."""

import json
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core import errors, fixes
from app.core.errors import describe

_STATUSES: dict[type[errors.PmcalError], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Overloaded: 429,
    errors.Unavailable: 503,
}

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}

# `Exception` alone would do, but Starlette logs whatever reaches its handler as a crash.
HANDLED = errors.PmcalError, RequestValidationError, HTTPException, ClientDisconnect, Exception


class Refusal(NamedTuple):
    status: int
    error: errors.PmcalError


def refusal_of(error: Exception, scope: Scope | None = None) -> Refusal:
    """Any exception as a status and an error that is fit to show. `scope` is the request's."""
    match error:
        case RequestValidationError():
            return Refusal(422, _invalid_request(error))
        case HTTPException(status_code=413) if scope:
            return Refusal(413, too_large(scope.get(MAX_BODY_SIZE_SCOPE_KEY, 0)))
        case HTTPException(status_code=status):
            kind = next((k for k, code in _STATUSES.items() if code == status), errors.PmcalError)
            return Refusal(status, kind(f"{error.detail.removesuffix('.')}."))
        case ClientDisconnect():
            return Refusal(400, errors.PmcalError("The upload was cut off."))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return Refusal(status, error)
    return Refusal(500, errors.PmcalError("pmcal failed. The server's log has the details."))


def _invalid_request(error: RequestValidationError) -> errors.Invalid:
    faults = error.errors()
    if faults[0]["type"] == "json_invalid":
        return errors.Invalid(f"The body is not JSON: {faults[0]['ctx']['error']}.")
    # A place starts with "body", "query" or "path".
    inner = ({**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in faults)
    return errors.Invalid(f"{describe(inner)}.")


def api_words(fix: fixes.Fix) -> str:
    """A fix as the request to send."""
    match fix:
        case fixes.ShiftClock():
            return fix.offer(f"{fix.option}=", "reference.clock_shift=")
        case fixes.CheckDateOrder():
            return "Send files of the same period; if these are, set day_first."
        case fixes.GiveBothSides():
            return (
                "Send one table with `time`, `reference` and the sensor's channels, or send the"
                " files as parts `sensor` and `reference`."
            )
        case fixes.AttachFile():
            return "Send a file, as the body or as parts with a `filename`."
        case fixes.SendLess():
            return "Send it in several requests."
        case fixes.ChooseLayout():
            return "GET /v1/layouts lists them."
        case fixes.UseExportedModel():
            return "Send what GET /v1/stations/{station}/models/{version}/artifact gave."
        case fixes.CreateStation(station):
            return f"Create it with PUT /v1/stations/{station}."
        case fixes.GiveStationZone():
            return "Send a `timezone`, such as Asia/Taipei or -05:00."
        case fixes.AssignSensor(sensor, station):
            return f"An admin can assign it to {station!r} with PUT /v1/sensors/{sensor}."
        case fixes.MarkCollocation(station):
            return (
                "Mark the sensor that stands beside it with"
                f" POST /v1/stations/{station}/collocations."
            )
        case fixes.ChangeCollocation(collocation):
            return f"Change it with PUT /v1/collocations/{collocation}."
        case fixes.AddReference(station):
            return f"Send them to POST /v1/stations/{station}/reference."
        case fixes.SetSchedule(station):
            return f"Set one with PUT /v1/stations/{station}/schedule."
    return str(fix)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and the fix.")
    kind: str = Field(description="The type of the cause, such as `not_found` or `ambiguous`.")
    cause: str | None = Field(
        None,
        description="With a `fix`, the cause alone. Without one, `detail` suits any interface.",
    )
    files: list[str] | None = Field(None, description="The file at fault, after its zip.")
    fix: dict[str, Any] | None = Field(
        None, description="The fix: its `kind`, its own fields, and a `text` for any interface."
    )
    option: str | None = Field(None, description="For ambiguous input, the option that settles it.")
    choices: list[str] | None = None


def respond(error: Exception, scope: Scope | None = None) -> Response:
    """The problem document for any exception."""
    status, shown = refusal_of(error, scope)
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=shown.worded(api_words),
        kind=shown.kind,
        cause=shown.cause if shown.fix else None,  # devices have room for 1 kB
        files=list(shown.files) or None,
        fix=shown.fix.to_json() if shown.fix else None,
    )
    if isinstance(shown, errors.Ambiguous):
        problem.option, problem.choices = shown.option, shown.choices
    # Users' text may hold half of a surrogate pair, which UTF-8 cannot.
    document = {name: value for name, value in problem if value is not None}
    body = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    headers = error.headers if isinstance(error, HTTPException) else None
    return Response(body, status, headers or _HEADERS.get(status), MEDIA_TYPE)


class BodyLimitProblemMiddleware:
    """Starlette refuses a body past its route's limit in bare text. This names the limit."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def send_stated(message: Message) -> None:
            nonlocal replaced
            if message.get("status") == 413 and dict(message["headers"]).get(
                b"content-type", b""
            ).startswith(b"text/plain"):
                replaced = True
                await respond(too_large(scope[MAX_BODY_SIZE_SCOPE_KEY]))(scope, receive, send)
            elif not replaced:
                await send(message)

        await self.app(scope, receive, send_stated)


def too_large(limit: int) -> errors.TooLarge:
    return errors.TooLarge(f"The body is over {limit // 2**20:,} MB.", fixes.SendLess())


def install(api: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return respond(error, request.scope)

    for kind in HANDLED:
        api.add_exception_handler(kind, handle)
