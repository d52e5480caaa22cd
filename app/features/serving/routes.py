"""The route that calibrates readings without storing them."""

from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool

from app.core.errors import Invalid, PmcalError
from app.core.schemas import Id
from app.features.readings.schemas import READING, RESULT
from app.features.serving import json_readings, service
from app.formats.options import ReadOptions
from app.formats.output.writer import Format
from app.formats.payloads.json_reading import rows_of
from app.web.auth import caller_of
from app.web.known_query import require_known
from app.web.openapi import ReadOptionsQuery, with_tables
from app.web.routing import PathId, example, resource
from app.web.speed.request_batcher import RequestBatcher
from app.web.speed.threads import PATIENT, ReservedThreads
from app.web.uploads import MAX_UPLOAD_BYTES, Spool, is_small_json, read_options, receive

router = resource("Calibrate")

PATH = "/v1/stations/{station}/calibrate"

# Small JSON shares one evaluation with the requests that arrive beside it.
_batcher = RequestBatcher(json_readings.answer, ReservedThreads(1, PATIENT))

VersionNumber = Annotated[int, Field(ge=1, lt=2**15)]


class _Which(BaseModel):
    station: Id
    version: VersionNumber | None = None
    fields: Annotated[str, Field(min_length=1, max_length=2000)] | None = None


_PARAMETERS = ("version", "fields", *ReadOptions.model_fields)


async def _described(
    station: PathId,
    options: ReadOptionsQuery,
    version: Annotated[VersionNumber | None, Query()] = None,
    fields: Annotated[
        str | None, Query(description="By commas: answer with only these, in this order.")
    ] = None,
) -> None:
    """The route's parameters, for OpenAPI. It reads them itself, as it is also called directly."""


@router.post(
    PATH,
    dependencies=[Depends(_described)],
    openapi_extra=with_tables(example(READING | RESULT, READING), reply=True),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def calibrate_readings(request: Request) -> Response:
    """Takes one reading, an array or a table, and stores nothing.

    Answers in kind, row for row, with the result fields added. The options are for tables.
    """
    caller, query = await caller_of(request), dict(request.query_params)
    require_known(request, _PARAMETERS)
    try:
        which = _Which.model_validate(query | request.path_params)
    except ValidationError as error:
        raise Invalid.because(error, "The request is wrong") from None
    service.authorise(caller, which.station)
    fields = list(dict.fromkeys(which.fields.split(","))) if which.fields else []
    async with receive(request) as received:
        content = received.only().content
        if is_small_json(content):
            question = json_readings.small_request(which.station, which.version, content, fields)
            answer = await _batcher.submit(question, len(rows_of(question.document)), caller.actor)
            if isinstance(answer, PmcalError):
                raise answer
            return Response(answer, media_type=Format.JSON)

        given = read_options({name: query.get(name) for name in ReadOptions.model_fields})
        options, out = received.options(given), Spool()

        def write() -> Response:
            model = service.model_for(caller, which.station, which.version)
            kind, counts = service.calibrate_upload(model, content, options, out, fields)
            response = out.response(kind)
            response.headers.update(counts)
            return response

        try:
            return await run_in_threadpool(write)
        except BaseException:
            out.close()
            raise


FAST_PATHS = {PATH: calibrate_readings}
