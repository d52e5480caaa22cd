"""Jobs that score several methods on one split of the same pairs, and store no model.

A comparison fits on all units. A transfer fits on one, and shows how that does on the others.
"""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection

from app.calibration.methods import METHODS
from app.calibration.training.comparison import Division, SplitKind, compare, transfer
from app.calibration.training.recipe import Recipe
from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.schemas import Label, Request
from app.database.engine import transaction
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.features.training import witnesses
from app.features.training.schemas import PairsRequest

MAX_METHODS = 100


class MethodChoice(Request):
    method: str
    params: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"method": given} if isinstance(given, str) else given


class ComparisonRequest(PairsRequest):
    methods: list[MethodChoice] = Field(
        [MethodChoice(method=name) for name, method in METHODS.items() if method.learns],
        min_length=1,
        max_length=MAX_METHODS,
        description="Each is a name or {method, params}. The default is all that learn.",
    )
    split: SplitKind | None = Field(
        None, description="The default is `test_from` where that is given, and else `later_hours`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.split and (self.split == "test_from") != (self.test_from is not None):
            raise ValueError("a time in `test_from` goes with the split `test_from`, and no other")
        return self

    def check(self, db: Connection, caller: Caller, station: Station) -> None:
        if not self.datasets:
            raise Invalid("This needs `datasets`, a list of dataset ids.")
        self.recipes(station.timezone)
        super().check(db, caller, station)

    def recipes(self, timezone: str) -> list[Recipe]:
        return [Recipe.of(e.method, e.params, timezone, self.seed) for e in self.methods]

    def division(self, timezone: str) -> Division:
        if (test_from := self.split_time(timezone)) is not None:
            return Division("test_from", test_from)
        # Methods that share a horizon are scored as their trainings would be.
        horizons = {recipe.horizon_days for recipe in self.recipes(timezone)}
        horizon = horizons.pop() if len(horizons) == 1 else None
        return Division(self.split or "later_hours", seed=self.seed, horizon_days=horizon)


class TransferRequest(ComparisonRequest):
    sensor: Label | None = Field(
        None, description="The unit to fit on. The default has the most pairs."
    )


def submit(caller: Caller, station: str, request: ComparisonRequest) -> Job:
    """Authorise and check a comparison or a transfer, and queue it."""
    caller.require_role_at(station, "admin")
    kind = "transfer" if isinstance(request, TransferRequest) else "comparison"
    with transaction() as db:
        request.check(db, caller, stations.load(db, station))
        return jobs.submit(db, caller.actor, kind, station, request)


def run(attempt: Attempt) -> None:
    """Do a comparison or a transfer."""
    job = attempt.job
    asked = TransferRequest if job.kind == "transfer" else ComparisonRequest
    request = asked.model_validate(job.request)
    with transaction() as db:
        station = stations.load(db, job.station or "")
        pairs = request.pairs(db, station)
    recipes, division = request.recipes(station.timezone), request.division(station.timezone)
    result: BaseModel
    if isinstance(request, TransferRequest):
        result = transfer(recipes, pairs, request.sensor, division, attempt.report)
    else:
        others = witnesses.load(station, pairs)
        result = compare([one.among(others) for one in recipes], pairs, division, attempt.report)
    with attempt.transaction() as db:
        attempt.succeed(db, result)
