from fastapi import Request
from starlette.concurrency import run_in_threadpool

from app.api.auth import Keyed
from app.api.conventions import Name, resource
from app.api.routes.jobs import queued
from app.api.schemas import TABLE
from app.api.uploads import Options, with_tables
from app.db.jobs import Job
from app.services import imports
from app.uploads import MAX_UPLOAD_BYTES, receive

router = resource("Readings")

ASKED = {
    "files": [""],
    "sha256": "9f2c…",
    "options": {"sensor": "g7-014", "timezone": "Asia/Taipei"},
}


@router.post(
    "/v1/stations/{station}/imports",
    status_code=202,
    openapi_extra=with_tables({"responses": queued("import", ASKED)["responses"]}, TABLE),
    max_body_size=MAX_UPLOAD_BYTES,
)
async def import_history(caller: Keyed, station: Name, request: Request, options: Options) -> Job:
    """Stores and calibrates the past readings in a file, or in a multipart body's files.

    Set `sensor` unless the file names its sensors. Importing a file again is safe.
    """
    caller.needs_at(station, "admin")
    async with receive(request) as received:
        options = received.options(options)
        return await run_in_threadpool(imports.submit, caller, station, received.files, options)
