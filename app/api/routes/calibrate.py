from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api.auth import Keyed
from app.api.bodies import read_body
from app.api.conventions import Name, example, json_response, resource
from app.api.schemas import READING, RESULT
from app.formats.messages import parse_json
from app.services import calibrate

router = resource("Calibrate")


@router.post("/v1/stations/{station}/calibrate", openapi_extra=example(READING | RESULT, READING))
async def calibrate_readings(
    caller: Keyed,
    station: Name,
    request: Request,
    version: Annotated[int | None, Query(ge=1, lt=2**15)] = None,
) -> Response:
    """Answers in kind, with the result fields added, and stores nothing."""
    model = await run_in_threadpool(calibrate.model_for, caller, station, version)
    document = parse_json(await read_body(request))
    return json_response(await run_in_threadpool(calibrate.calibrate_json, model, document))
