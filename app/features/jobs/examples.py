"""Example jobs, for the OpenAPI entries of the routes that queue one."""

from typing import Any

from app.web.routing import example

JOB: dict[str, Any] = {
    "id": 7,
    "kind": "training",
    "station": "puli",
    "actor": "key 1 (first key)",
    "request": {"datasets": [1]},
    "status": "queued",
    "progress": 0,
    "attempt": 0,
    "created_at": "2025-01-06T08:00:00Z",
    **dict.fromkeys(("result", "error", "started_at", "finished_at")),
}


def queued(kind: str, request: dict[str, Any]) -> dict[str, Any]:
    """The `openapi_extra` of a route that queues a job of this kind."""
    return example(JOB | {"kind": kind, "request": request}, request, 202)
