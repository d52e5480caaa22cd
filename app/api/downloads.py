"""Rows in the format that a dashboard asks for."""

from typing import Annotated, Any, Literal

import orjson
import polars as pl
from fastapi import Depends, Header, Query, Response

from app.formats.writer import Format, encode

_TABLES = {
    kind.value: {"schema": {"type": "string", "format": "binary"}}
    for kind in Format
    if kind is not Format.JSON
}
Accept = Annotated[str | None, Header(include_in_schema=False)]


def chosen(name: str | None, accept: str | None) -> Format:
    return Format[name.upper()] if name else Format.accepted(accept)


async def _format(
    name: Annotated[
        Literal["json", "csv", "parquet", "arrow"] | None,
        Query(alias="format", description="By default, what `Accept` names, or JSON."),
    ] = None,
    accept: Accept = None,
) -> Format:
    return chosen(name, accept)


Wanted = Annotated[Format, Depends(_format)]


def or_table(extra: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`, with files among its replies."""
    extra["responses"]["200"]["content"] |= _TABLES
    return extra


def page_response(rows: pl.DataFrame, following: str | None) -> Response:
    page = {"items": orjson.Fragment(encode(rows, Format.JSON)), "next": following}
    return Response(orjson.dumps(page), media_type=Format.JSON)
