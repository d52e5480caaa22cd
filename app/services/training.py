"""Training jobs: from datasets to a model version, and whether it takes over."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field, JsonValue

from app import __version__
from app.calibration.promotion import Incumbent, Verdict, judge
from app.calibration.readings import Pairs
from app.calibration.recipe import Recipe
from app.calibration.report import report
from app.calibration.training import Trained, train
from app.calibration.zones import moment
from app.db import events, stations, versions
from app.db.engine import transaction
from app.db.jobs import Job
from app.db.stations import Station
from app.db.tables import Record
from app.db.versions import Lineage
from app.errors import Invalid
from app.services import jobs, registry
from app.services.access import Caller
from app.services.attempts import Attempt
from app.services.selection import PairsRequest


class TrainingRequest(PairsRequest):
    method: str = Field("auto", description="One of GET /v1/methods.")
    params: dict[str, Any] = {}
    activate: Literal["if_better", "always", "never"] = "if_better"

    def recipe(self, timezone: str) -> Recipe:
        return Recipe.of(self.method, self.params, timezone, self.seed)


class TrainingResult(Record):
    model_version: int | None = Field(description="Null if a retraining had too little data.")
    activated: bool
    reason: str
    warnings: list[str]
    gains: JsonValue = Field(None, description="Which units' gains were carried over or lost.")


def submit(caller: Caller, station: str, request: TrainingRequest) -> Job:
    caller.needs_at(station, "admin")
    with transaction() as db:
        found = stations.get(db, station)
        if request.recipe(found.timezone).method.learns and not request.datasets:
            raise Invalid(f"The method {request.method} needs `datasets`, a list of dataset ids.")
        request.check(db, found)
        return jobs.submit(db, caller.actor, "training", station, request)


def run(attempt: Attempt) -> None:
    perform(attempt, TrainingRequest.model_validate(attempt.job.request))


def perform(attempt: Attempt, request: TrainingRequest, data_warnings: Sequence[str] = ()) -> None:
    """Trains at the job's station, stores the version and ends the job."""
    with transaction() as db:
        station = stations.get(db, attempt.job.station or "")
        pairs = request.pairs(db, station)
    recipe, incumbent = request.recipe(station.timezone), _incumbent(station)
    if incumbent:
        recipe = recipe.after(incumbent.artifact)
    split_time = request.split_time(station.timezone)
    trained = train(recipe, pairs, split_time, lambda done: attempt.report(0.9 * done))
    lineage, findings = _lineage(request, recipe, pairs), report(trained)

    while True:
        verdict = _verdict(request, trained, station)
        with attempt.transaction() as db:
            judged, station = station, stations.get(db, station.id, lock=True)
            if station.active_version != judged.active_version:
                continue  # another version took over meanwhile, and is now the one to beat
            actor, warnings = attempt.job.actor, []
            version = versions.add(db, station.id, lineage, trained.artifact, findings)
            events.record(db, actor, "model.trained", station.id, verdict.reason, version=version)
            if verdict.activate:
                warnings = registry.switch(db, actor, station, version, verdict.reason).warnings
            result = TrainingResult(
                model_version=version,
                activated=verdict.activate,
                reason=verdict.reason,
                warnings=[*data_warnings, *warnings],
                gains=trained.details.get("gains"),
            )
            return attempt.succeed(db, result)


def _lineage(request: TrainingRequest, recipe: Recipe, pairs: Pairs) -> Lineage:
    fitted = recipe.method.learns
    return Lineage(
        method=recipe.name,
        params=recipe.settings.model_dump(mode="json"),
        seed=recipe.seed,
        datasets=request.datasets,
        first_pair=moment(pairs.time[0]) if fitted else None,
        last_pair=moment(pairs.time[-1]) if fitted else None,
        code_version=__version__,
    )


def _verdict(request: TrainingRequest, trained: Trained, station: Station) -> Verdict:
    if request.activate == "if_better":
        return judge(trained, _incumbent(station))
    return Verdict(request.activate == "always", f'The request said "{request.activate}".')


def _incumbent(station: Station) -> Incumbent | None:
    if station.active_version is None:
        return None
    with transaction() as db:
        active = versions.get(db, station.id, station.active_version)
    artifact, recipe = registry.artifact_of(station, active.version), None
    with suppress(Invalid):  # an imported artifact has no recipe
        recipe = Recipe.of(active.method, active.params, artifact.timezone, active.seed)
    trained_until = active.last_pair.timestamp() if active.last_pair else None
    return Incumbent(active.version, artifact, recipe, trained_until)
