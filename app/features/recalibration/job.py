"""The jobs that recompute stored readings with a chosen version, and that undo this.

Both work in batches. Each batch commits with its journal entry and the job's checkpoint, so an
interrupted job resumes where it stopped.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.schema import Artifact
from app.core.cadence import by_month
from app.core.caller import Caller
from app.core.channels import CHANNELS, LASERS, LIVE_LASER
from app.core.errors import Conflict, Invalid, NotFound
from app.core.schemas import Label, Record
from app.core.time_zones import HOUR, LAST_TIME
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.imports import undo as import_undo
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.models import service as models
from app.features.models.stored_results import results_of
from app.features.readings import service as readings
from app.features.readings.schemas import QueuedRecalibration, RecalibrationRequest
from app.features.readings.service import LockedReadings, Scope, TimeSpan
from app.features.recalibration import queries
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.stations.service import Station

# Readings in one transaction, and so the most that a retried reading waits behind
BATCH_ROWS = 20_000
# Parts of the range that are done side by side, since PostgreSQL gives a connection one core
PARALLEL_RANGES = 2


class _Undo(jobs.InTurn):
    job: int
    reason: Label | None = None


class Recalibrated(Record):
    model_version: int
    rows: int = Field(description="The readings that changed.")


class Restored(Record):
    job: int
    rows: int


class _Progress(Record):
    """The checkpoint of one range, in epoch seconds: done from `start` to before `at`."""

    start: float
    at: float
    end: float
    step: float = HOUR  # seconds that are expected to hold one batch

    def next_span(self) -> TimeSpan:
        return by_month(self.at, min(self.at + self.step, self.end), "UTC")[0]

    def advanced_to(self, end: float, rows: int) -> "_Progress":
        """Move on to `end`, and size the next step from the `rows` that this one found."""
        filling = (end - self.at) * BATCH_ROWS / rows if rows else np.inf
        step = min(filling, 8 * self.step, self.end - self.start)
        return self.model_copy(update={"at": end, "step": step})


def submit(caller: Caller, station: str, request: RecalibrationRequest) -> Job:
    """Queue a recalibration. Raises `Invalid` if no version is named and none is active."""
    caller.require_role_at(station, "admin")
    with transaction() as db:
        found = stations.load(db, station, lock=True)
        if not (version := request.version or found.active_version):
            raise Invalid(f"Station {station!r} has no active model. Name a `version`.")
        models.load(db, station, version)
        request.seconds(found.timezone)
        _scope(db, found, request.sensors)
        queued = QueuedRecalibration(**dict(request) | {"version": version})
        return jobs.submit_in_turn(db, caller.actor, "recalibration", station, queued)


def submit_undo(caller: Caller, job: int, reason: str | None = None) -> Job:
    """Queue the undo of a recalibration or an import, even of one that ended halfway.

    Raises `Conflict` if it has not ended, has nothing to restore, or a later recalibration
    changed the same readings.
    """
    caller.require_role("admin")
    with transaction() as db:
        done = jobs.load(db, job)
        caller.require_role_at(done.station, "admin")
        if done.kind not in ("recalibration", "import") or not done.station:
            raise Invalid(
                f"Job {job} is a {done.kind}. Only a recalibration or an import can be undone."
            )
        if not done.finished_at:
            raise Conflict(f"Job {job} has not ended. Wait for it, or cancel it first.")
        stations.load(db, done.station, lock=True)
        if done.kind == "import":
            return import_undo.submit(db, caller, done, reason)
        if not queries.changed_rows(db, job):
            raise Conflict(f"Job {job} changed no reading, or is undone already.")
        _refuse_if_overlaid(db, job, done.station)
        request = _Undo(job=job, reason=reason)
        return jobs.submit_in_turn(db, caller.actor, "undo", done.station, request)


def _refuse_if_overlaid(db: Connection, job: int, station: str) -> None:
    if later := queries.overlaid_by(db, job, station):
        raise Conflict(f"Job {later} has since recalibrated some of that period. Undo it first.")


def _scope(db: Connection, station: Station, only: list[str]) -> Scope:
    members, wanted = sensors.ever_at_station(db, station.id), set(only)
    if strangers := wanted - {sensor.id for sensor in members}:
        raise NotFound(f"Station {station.id!r} has never had a sensor {min(strangers)!r}.")
    return Scope(station, [sensor for sensor in members if sensor.id in wanted or not wanted])


def run(attempt: Attempt) -> None:
    """Do a recalibration job: split its period into ranges, and rewrite them in parallel."""
    job, request = attempt.job, QueuedRecalibration.model_validate(attempt.job.request)
    with attempt.transaction() as db:
        station = stations.load(db, job.station or "")
        artifact = models.load_artifact(db, station.id, request.version)
        scope = _scope(db, station, request.sensors)
        if not (positions := job.checkpoint):
            start, end = np.clip(request.seconds(station.timezone), 0, LAST_TIME)
            start, end = readings.extent(db, scope, start, end) or (0, 0)
            edges = np.linspace(start, end, PARALLEL_RANGES + 1)
            positions = [_Progress(start=a, at=a, end=b).model_dump() for a, b in pairwise(edges)]
            attempt.save(db, 0, positions)

    work = _Recalibration(attempt, request, scope, artifact)
    ranges = [_Progress.model_validate(saved) for saved in positions]
    with ThreadPoolExecutor(PARALLEL_RANGES) as threads:
        list(threads.map(work.run_range, range(len(ranges)), ranges))

    with attempt.transaction() as db:
        rows = queries.changed_rows(db, job.id)
        details = request.model_dump(exclude={"reason", "after"}) | {"job": job.id, "rows": rows}
        audit.record(db, job.actor, "history.recalibrated", station.id, request.reason, **details)
        attempt.succeed(db, Recalibrated(model_version=request.version, rows=rows))


@dataclass(frozen=True, slots=True)
class _Recalibration:
    attempt: Attempt
    request: QueuedRecalibration
    scope: Scope
    artifact: Artifact

    def run_range(self, index: int, position: _Progress) -> None:
        """Rewrite one range. Going by time, not by sensor, visits each page of the table once."""
        channels, most = _channels(self.artifact), 2 * BATCH_ROWS + len(self.scope.sensors)
        version, other = (0, False) if self.request.only_no_model else (self.request.version, True)
        while position.at < position.end:
            start, end = span = position.next_span()
            with transaction() as db:
                batch = readings.lock_readings(
                    db, self.scope, span, channels, version, other=other, limit=most
                )
                if len(batch) < most:
                    if batch:
                        self._rewrite(db, span, batch)
                    position = position.advanced_to(end, len(batch))
                else:
                    position = position.model_copy(update={"step": (end - start) / 4})
                self._save(db, index, position)

    def _rewrite(self, db: Connection, span: TimeSpan, batch: LockedReadings) -> None:
        station = self.scope.station
        # Looked up for each batch, as a rebuild may be recorded meanwhile
        units = sensors.units_at(db, station.id)
        results = evaluate(self.artifact, units.name(batch.readings))
        owner, version = np.full((len(batch), 2), [station.number, self.request.version], float).T
        readings.rewrite(db, span, replace(batch, station=owner, version=version), results)
        queries.note(db, self.attempt.job.id, span, batch)

    def _save(self, db: Connection, index: int, position: _Progress) -> None:
        """Save a range's progress. The job is locked last, so no range waits for another's."""
        positions = [_Progress.model_validate(saved) for saved in self.attempt.hold(db).checkpoint]
        positions[index] = position
        done = sum(x.at - x.start for x in positions) / (positions[-1].end - positions[0].start)
        self.attempt.save(db, min(done, 1), [one.model_dump() for one in positions])


def _channels(*artifacts: Artifact) -> list[str]:
    """Return the channels that evaluating these artifacts reads."""
    read = {*LASERS, LIVE_LASER, *(name for artifact in artifacts for name in artifact.inputs)}
    return [name for name in CHANNELS if name in read]


def undo(attempt: Attempt) -> None:
    """Do an undo job: give each journalled reading its earlier version, and recompute its value."""
    job, request = attempt.job, _Undo.model_validate(attempt.job.request)
    with transaction() as db:
        station = stations.load(db, job.station or "")
        _refuse_if_overlaid(db, request.job, station.id)
        scope, left = _scope(db, station, []), queries.changed_rows(db, request.job)
        applied = jobs.load(db, request.job).request["version"]
    total, restored = job.checkpoint or (left, 0)
    artifacts: dict[int, Artifact] = {}

    while True:
        with attempt.transaction() as db:
            if not (entry := queries.take_entry(db, request.job)):
                result = Restored(job=request.job, rows=restored)
                reason, details = request.reason, result.model_dump()
                audit.record(db, job.actor, "history.restored", station.id, reason, **details)
                return attempt.succeed(db, result)
            for version in entry.versions() - artifacts.keys():
                artifacts[version] = models.load_artifact(db, station.id, version)
            # A reading with another version has gained a channel since, and been answered anew.
            batch = readings.lock_readings(
                db, scope, entry.span, _channels(*artifacts.values()), applied
            )
            rows, owner, earlier = entry.earlier(batch)
            if batch := replace(batch[rows], station=owner, version=earlier):
                results = results_of(db, batch.station, batch.version, batch.readings)
                readings.rewrite(db, entry.span, batch, results)
            left, restored = left - len(entry.replaced), restored + len(batch)
            attempt.save(db, 1 - left / total, [total, restored])
