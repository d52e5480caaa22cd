"""Finds the key in a request, in any of the places where a device can put one."""

from base64 import b64decode
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from app.core.caller import Caller
from app.core.errors import Unauthenticated
from app.web import admission, keys
from app.web.speed.request_batcher import RequestBatcher
from app.web.speed.threads import PATIENT, ReservedThreads

# Apart, so that a flood of wrong keys delays no key that is in use
_for_known = RequestBatcher(keys.look_up, ReservedThreads(1, PATIENT))
_for_unknown = RequestBatcher(keys.look_up, ReservedThreads(1, PATIENT))


def _key_in_headers(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    match scheme.lower():
        case "bearer" | "token":
            return credentials.strip()
        case "basic":
            try:
                return b64decode(credentials).decode().partition(":")[2]
            except ValueError:
                raise Unauthenticated("The Basic credentials are not valid base64.") from None
    return request.headers.get("x-api-key")


async def _authenticate(key: str) -> Caller:
    """The requests that wait share one look-up, as a busy gateway's all do once its key expires."""
    batcher = _for_known if keys.seen_before(key) else _for_unknown
    if caller := await batcher.submit(key, 0, key):
        return caller
    raise Unauthenticated("This key is unknown or revoked.")


async def caller_of(request: Request) -> Caller:
    """Return who sent the request. Raises `Unauthenticated` without a valid key."""
    in_headers = _key_in_headers(request)
    # `p` is where InfluxDB 1 clients put their password.
    key = in_headers or request.query_params.get("key") or request.query_params.get("p")
    if not key:
        raise Unauthenticated("This needs a key. Send it as `Authorization: Bearer <key>`.")
    caller = keys.remembered(key) or await _authenticate(key)
    if not in_headers and caller.role != "ingest":
        raise Unauthenticated("URLs get logged, so only an ingest key may stand in one.")
    admission.usage.get().key = caller.actor
    return caller


class _Bearer(HTTPBearer):
    """`caller_of` as a dependency that OpenAPI shows."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        return await caller_of(request)


KEYED = Depends(_Bearer(scheme_name="key"))
Keyed = Annotated[Caller, KEYED]
