"""Answering small posts of readings ahead of FastAPI's routing, which would halve their rate."""

import logging
from collections.abc import Awaitable, Callable, Mapping

from fastapi import Request, Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from app.web import problems
from app.web.request_logging import ROUTE

Endpoint = Callable[[Request], Awaitable[Response]]

# The most digits of a Content-Length on this path. Such a body is under every size limit.
_DIGITS = 7

log = logging.getLogger(__name__)


class FastPathRouter:
    """Calls `endpoints`, which are FastAPI's own route functions by path, directly."""

    def __init__(self, app: ASGIApp, endpoints: Mapping[str, Endpoint]) -> None:
        self.app = app
        self.endpoints = endpoints
        self.patterns = {path: compile_path(path)[0] for path in endpoints if "{" in path}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (
            scope.get("method") == "POST" and _is_small(scope) and (route := self._route(scope))
        ):
            return await self.app(scope, receive, send)
        scope[ROUTE] = route
        try:
            response = await self.endpoints[route](Request(scope, receive))
        except Exception as error:
            response = problems.respond(error)
            if response.status_code == 500:
                log.exception("A request failed")
        return await response(scope, receive, send)

    def _route(self, scope: Scope) -> str | None:
        path: str = scope["path"]
        if path in self.endpoints and path not in self.patterns:
            return path
        for route, pattern in self.patterns.items():
            if match := pattern.fullmatch(path):
                scope["path_params"] = match.groupdict()
                return route
        return None


def _is_small(scope: Scope) -> bool:
    length = dict(scope["headers"]).get(b"content-length")
    return length is not None and len(length) <= _DIGITS
