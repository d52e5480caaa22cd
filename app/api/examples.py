"""FastAPI drops every null from its OpenAPI document, and examples are wrong without theirs."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts


def keep_nulls(api: FastAPI) -> None:
    describe = api.openapi

    def with_nulls() -> dict[str, Any]:
        document = describe()
        for route in iter_route_contexts(api.routes):
            if extra := getattr(route, "openapi_extra", None):
                for method in route.methods or ():
                    _restore(document["paths"][route.path_format][method.lower()], extra)
        return document

    api.openapi = with_nulls  # type: ignore[method-assign]


def _restore(described: dict[str, Any], given: dict[str, Any]) -> None:
    for name, value in given.items():
        if name == "example":
            described[name] = value
        elif isinstance(value, dict):
            _restore(described[name], value)
