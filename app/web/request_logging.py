"""Gives each request an id, a line in the log and a place in the metrics."""

import logging
import random
import time
from collections.abc import Callable
from functools import cache
from http import HTTPMethod

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core import logs

# Where a route that bypasses FastAPI's router leaves its path
ROUTE = "pmcal.route"

_METHODS = frozenset(HTTPMethod)
_SECONDS = Histogram(
    "pmcal_request_seconds",
    "Requests, and the time that they took.",
    ["method", "route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30),
)

log = logging.getLogger(__name__)


@cache
def _timer(method: str, route: str, status: int) -> Callable[[float], None]:
    return _SECONDS.labels(method, route, status).observe


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, identity = time.perf_counter(), 500, f"{random.getrandbits(64):016x}"
        logs.request_id.set(identity)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            await send(message)

        try:
            return await self.app(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Only the route's pattern is kept: a path or a query may hold a key.
    route = scope.get(ROUTE) or getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _timer(method, route, status)(seconds)
    level = logging.INFO if status >= 400 else logging.DEBUG
    if log.isEnabledFor(level):
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
        log.log(level, "%s %s %s", method, route, status, extra={"fields": fields})
