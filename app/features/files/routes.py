"""Routes that preview how an uploaded file is read, and save, list and delete layouts."""

from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.database.paging import Page
from app.features.files import layouts, service
from app.features.files.layouts import KnownLayout
from app.features.files.service import Preview
from app.features.readings.schemas import TABLE
from app.formats.layout import Layout
from app.web.auth import Keyed
from app.web.openapi import ReadOptionsQuery, with_tables
from app.web.routing import MAX_PAGE, Paged, PathId, example, listing, resource
from app.web.uploads import MAX_UPLOAD_BYTES, receive

router = resource("Files")

SUMMARY = {
    "name": "",
    "layout": "metone_bam",
    "count": 743,
    "interval": 3600,
    "used": {"Time": "time", "ConcHR(ug/m3)": "reference, in ug/m3", "Status": "validity"},
    "ignored": ["ConcRT(ug/m3)", "Flow(lpm)"],
    "skipped": {"marked_invalid": {"count": 1, "lines": [58]}},
    "notes": ["Times were taken to end their intervals of 60 minutes."],
}
PREVIEW = SUMMARY | {
    "rows": [{"time": "2025-01-06T08:00:00Z", "reference": 18.0}],
    "files": [SUMMARY],
}
ASKED = {
    "detect": ["created_at", "field1", "field3"],
    "time": ["created_at"],
    "columns": {
        "field1": {"channel": "pm2_5", "laser": "a"},
        "field3": {"channel": "pm2_5", "laser": "b"},
    },
}
LAYOUT = {"name": "airqo", **ASKED}


@router.post(
    "/v1/files/preview",
    response_model=Preview,
    openapi_extra=with_tables(example(PREVIEW), TABLE),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def preview_file(
    caller: Keyed,
    request: Request,
    options: ReadOptionsQuery,
    limit: Annotated[int, Query(ge=0, le=MAX_PAGE, description="How many rows to show.")] = 20,
) -> Response:
    """How the file in the body is read. Stores nothing."""
    caller.require_role("admin")
    async with receive(request) as received:
        upload, options = received.only(), received.options(options)
        preview = await run_in_threadpool(service.preview, caller, upload, options, limit)
    return Response(await run_in_threadpool(preview.model_dump_json), media_type="application/json")


@router.put("/v1/layouts/{name}", openapi_extra=example(LAYOUT, ASKED))
def put_layout(caller: Keyed, name: PathId, layout: Layout) -> Layout:
    """Saves a layout, for any upload to name. With `detect` it is recognised unasked."""
    return layouts.put(caller, name, layout)


@router.get("/v1/layouts", openapi_extra=listing(LAYOUT | {"built_in": False}))
def list_layouts(caller: Keyed, paging: Paged) -> Page[KnownLayout]:
    return layouts.list_layouts(caller, paging)


@router.get("/v1/layouts/{name}", openapi_extra=example(LAYOUT))
def get_layout(caller: Keyed, name: PathId) -> Layout:
    """A built-in one is a good start for your own."""
    return layouts.get(caller, name)


@router.delete("/v1/layouts/{name}", status_code=204)
def delete_layout(caller: Keyed, name: PathId) -> None:
    """Datasets that were read with it stay as they are."""
    layouts.delete(caller, name)
