"""Transfer jobs: how a fit on one unit does on the others. They store no model."""

from pydantic import Field

from app.calibration.comparison import transfer
from app.db.jobs import Job
from app.formats.messages import ID_PATTERN
from app.services.access import Caller
from app.services.attempts import Attempt
from app.services.comparison import ComparisonRequest, enqueue, load


class TransferRequest(ComparisonRequest):
    sensor: str | None = Field(
        None, pattern=ID_PATTERN, description="The unit to fit on. The default has the most pairs."
    )


def submit(caller: Caller, station: str, request: TransferRequest) -> Job:
    return enqueue(caller, "transfer", station, request)


def run(attempt: Attempt) -> None:
    request = TransferRequest.model_validate(attempt.job.request)
    pairs, zone = load(attempt, request)
    recipes, division = request.recipes(zone), request.division(zone)
    result = transfer(recipes, pairs, request.sensor, division, attempt.report)
    with attempt.transaction() as db:
        attempt.succeed(db, result)
