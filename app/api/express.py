"""Ingest routes are called ahead of FastAPI's routing, which would halve their rate."""

import logging
from collections.abc import Awaitable, Callable, Mapping

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import problems
from app.api.observation import ROUTE

Endpoint = Callable[[Request], Awaitable[Response]]

log = logging.getLogger(__name__)


class Express:
    """`endpoints` are the very functions that FastAPI describes, by the path that they POST at."""

    def __init__(self, app: ASGIApp, endpoints: Mapping[str, Endpoint]) -> None:
        self.app = app
        self.endpoints = endpoints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = self.endpoints.get(scope["path"]) if scope.get("method") == "POST" else None
        if endpoint is None:
            return await self.app(scope, receive, send)
        scope[ROUTE] = scope["path"]
        try:
            response = await endpoint(Request(scope, receive))
        except Exception as error:
            response = problems.respond(error)
            if response.status_code == 500:
                log.exception("A request failed")
        return await response(scope, receive, send)
