from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api.auth import Keyed
from app.api.conventions import Name, example, resource
from app.api.schemas import READING, RESULT
from app.api.uploads import Options, with_tables
from app.services import calibrate
from app.uploads import MAX_UPLOAD_BYTES, Spool, receive

router = resource("Calibrate")


@router.post(
    "/v1/stations/{station}/calibrate",
    openapi_extra=with_tables(example(READING | RESULT, READING), reply=True),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def calibrate_readings(
    caller: Keyed,
    station: Name,
    request: Request,
    options: Options,
    version: Annotated[int | None, Query(ge=1, lt=2**15)] = None,
) -> Response:
    """Takes one reading, an array or a table, and stores nothing.

    Answers in kind, row for row, with the result fields added. The options are for tables.
    """
    model = await run_in_threadpool(calibrate.model_for, caller, station, version)
    out = Spool()
    try:
        async with receive(request) as received:
            content, options = received.only().content, received.options(options)
            kind = await run_in_threadpool(calibrate.calibrate_upload, model, content, options, out)
    except BaseException:
        out.close()
        raise
    return out.response(kind)
