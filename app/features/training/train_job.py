"""Training jobs: from datasets to a model version, and whether it takes over."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import Field, JsonValue
from sqlalchemy import Connection

from app import __version__
from app.calibration.reports.model_report import report
from app.calibration.training.caveats import narrow_range, unknown_sensors
from app.calibration.training.promotion import Activate, Incumbent, PromotionDecision, judge
from app.calibration.training.recipe import Recipe
from app.calibration.training.smoothed import for_single_hours
from app.calibration.training.train import Trained, train
from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.readings import Pairs
from app.core.schemas import Record
from app.core.time_zones import moment
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.datasets import service as datasets
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.models import service as models
from app.features.models.service import Lineage, Version
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.features.training import predecessor, witnesses
from app.features.training.schemas import PairsRequest


class TrainingRequest(PairsRequest):
    method: str = Field("auto", description="One of GET /v1/methods.")
    params: dict[str, Any] = {}
    activate: Activate = "if_better"
    reuse: bool = Field(False, description="If a version is this very model, store no second one.")

    def recipe(self, timezone: str) -> Recipe:
        return Recipe.of(self.method, self.params, timezone, self.seed)


class TrainingResult(Record):
    model_version: int | None = Field(description="Null if a retraining had too little data.")
    activated: bool
    reason: str
    warnings: list[str]
    gains: JsonValue = Field(None, description="Which units' gains were carried over or lost.")
    reused: bool = Field(False, description="Whether the version was there before.")


def submit(caller: Caller, station: str, request: TrainingRequest) -> Job:
    caller.require_role_at(station, "admin")
    with transaction() as db:
        found = stations.load(db, station)
        if request.recipe(found.timezone).method.learns and not request.datasets:
            raise Invalid(f"The method {request.method} needs `datasets`, a list of dataset ids.")
        request.check(db, caller, found)
        return jobs.submit(db, caller.actor, "training", station, request)


def run(attempt: Attempt) -> None:
    perform(attempt, TrainingRequest.model_validate(attempt.job.request))


def perform(attempt: Attempt, request: TrainingRequest, data_warnings: Sequence[str] = ()) -> None:
    """Train at the job's station, store the version, perhaps activate it, and end the job.

    `data_warnings` are added to the version's warnings.
    """
    with transaction() as db:
        station = stations.load(db, attempt.job.station or "")
        pairs = request.pairs(db, station)
        reference_mean = datasets.smoothing_of(db, request.datasets)
    recipe, incumbent = request.recipe(station.timezone), _incumbent(station)
    previous, until = (incumbent.model, incumbent.trained_until) if incumbent else (None, None)
    recipe = recipe.after(previous).among(witnesses.load(station, pairs, until))
    split_time = request.split_time(station.timezone)
    trained = train(recipe, pairs, split_time, lambda done: attempt.report(0.9 * done))
    trained = for_single_hours(trained, reference_mean)
    serving = sorted(witnesses.in_service(station))
    caveats = narrow_range(trained) + unknown_sensors(trained.artifact, serving)
    trained = replace(trained, warnings=(*data_warnings, *trained.warnings, *caveats))
    lineage, findings = _lineage(request, trained), report(trained)

    while True:
        verdict = _verdict(request, trained, station)
        with attempt.transaction() as db:
            judged, station = station, stations.load(db, station.id, lock=True)
            if station.active_version != judged.active_version:
                continue  # another version took over meanwhile, and is now the one to beat
            actor, name, warnings = attempt.job.actor, station.id, []
            twin = request.reuse and models.find_same(db, name, lineage, trained.artifact)
            version = twin or models.add_version(db, name, lineage, trained.artifact, findings)
            if not twin:
                audit.record(db, actor, "model.trained", name, verdict.reason, version=version)
            elif twin == station.active_version:
                verdict = PromotionDecision(False, "It is the model that serves already.")
            if verdict.activate:
                warnings = models.switch(db, actor, station, version, verdict.reason).warnings
            result = TrainingResult(
                model_version=version,
                activated=verdict.activate,
                reason=verdict.reason,
                warnings=[*trained.warnings, *warnings],
                gains=trained.details.get("gains"),
                reused=bool(twin),
            )
            return attempt.succeed(db, result)


def _lineage(request: TrainingRequest, trained: Trained) -> Lineage:
    recipe, pairs = trained.recipe, trained.pairs
    fitted = recipe.method.learns
    return Lineage(
        method=recipe.name,
        params=recipe.settings.model_dump(mode="json"),
        seed=recipe.seed,
        datasets=request.datasets,
        first_pair=moment(pairs.time[0]) if fitted else None,
        last_pair=moment(pairs.time[-1]) if fitted else None,
        code_version=__version__,
        unit_changes=[*trained.fleet.changes],
    )


def _verdict(request: TrainingRequest, trained: Trained, station: Station) -> PromotionDecision:
    if request.activate == "if_better":
        incumbent = _incumbent(station)
        known = incumbent.model.gains if incumbent else ()
        return judge(trained, incumbent, witnesses.in_service(station, known))
    return PromotionDecision(
        request.activate == "always", f'The request said "{request.activate}".'
    )


def _incumbent(station: Station) -> Incumbent | None:
    """Return the active version, which a new one has to beat, or None if there is none."""
    if station.active_version is None:
        return None
    with transaction() as db:
        active = models.load(db, station.id, station.active_version)
        pairs = _pairs_of(db, active)
        renamed = sensors.ever_at_station(db, station.id, only_renamed=True)
    artifact, recipe = models.artifact_of(station, active.version), None
    with suppress(Invalid):  # an imported artifact has no recipe
        recipe = Recipe.of(active.method, active.params, artifact.timezone, active.seed)
    trained_until = active.last_pair.timestamp() if active.last_pair else None
    model = predecessor.as_now_known(artifact, pairs, active.unit_changes, renamed)
    return Incumbent(active.version, model, recipe, trained_until, served=artifact)


def _pairs_of(db: Connection, version: Version) -> Pairs | None:
    """Return the pairs that a version was fitted on, or None for a preset or an imported one."""
    if not (version.datasets and version.first_pair and version.last_pair):
        return None
    pairs = datasets.pooled_pairs(db, version.station, version.datasets)
    first, last = version.first_pair.timestamp(), version.last_pair.timestamp()
    return pairs[(pairs.time >= first) & (pairs.time <= last)]
