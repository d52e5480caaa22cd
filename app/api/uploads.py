"""How routes that take a file describe it, and their options for reading it."""

import inspect
from typing import Annotated, Any

from fastapi import Depends, Query

from app.formats.options import ReadOptions
from app.formats.writer import Format
from app.uploads import read_options

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_TABLES = {kind.value: _BINARY for kind in Format if kind is not Format.JSON}


def with_tables(
    extra: dict[str, Any], csv: str | None = None, *, reply: bool = False
) -> dict[str, Any]:
    """A route's `openapi_extra`, with a file such as `csv` as its body and perhaps as its reply."""
    body = _TABLES | extra.get("requestBody", {}).get("content", {})
    if csv:
        body[Format.CSV.value] = _BINARY | {"example": csv}
    if reply:
        extra["responses"]["200"]["content"] |= _TABLES
    return extra | {"requestBody": {"required": True, "content": body}}


async def _options(**given: object) -> ReadOptions:
    return read_options(given)


# FastAPI spreads a model over the query only if the route has no other query parameter.
_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=Query(None, description=about.description),
            annotation=about.annotation if name != "timezone" else str | None,
        )
        for name, about in ReadOptions.model_fields.items()
    ]
)
Options = Annotated[ReadOptions, Depends(_options)]
