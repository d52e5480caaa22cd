"""Recomputing stored readings with a chosen version, and undoing that."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from app.calibration.artifact import Artifact
from app.calibration.cadence import by_month
from app.calibration.channels import CHANNELS, LASERS, LIVE_LASER
from app.calibration.evaluate import evaluate
from app.calibration.results import Flag, Results
from app.calibration.zones import HOUR, LAST_TIME
from app.db import events, memberships, recalibrations, station_readings, stations, versions
from app.db import jobs as job_table
from app.db.engine import transaction
from app.db.jobs import Job
from app.db.station_readings import Range, Scope, Slab
from app.db.stations import Station
from app.db.tables import Label, Record, Request
from app.errors import Conflict, Invalid, NotFound
from app.services import jobs
from app.services.access import Caller
from app.services.attempts import Attempt
from app.services.periods import Period
from app.services.stations import Id

# Readings in one transaction, and so the most that a retried reading waits behind
SLAB = 20_000
# Parts of the range that are done side by side, since PostgreSQL gives a connection one core
LANES = 2


class RecalibrationRequest(Period):
    version: int | None = Field(None, ge=1, lt=2**15, description="The active one, if absent.")
    sensors: list[Id] = Field([], max_length=10_000, description="All, if empty.")
    only_no_model: bool = Field(False, description="Leave alone what a model has answered.")
    reason: Label | None = None


class _InTurn(Request):
    after: int | None = None  # the unfinished job that it was queued behind


class _Recalibration(_InTurn, RecalibrationRequest):
    version: int


class _Undo(_InTurn):
    job: int
    reason: Label | None = None


class Recalibrated(Record):
    model_version: int
    rows: int = Field(description="The readings that changed.")


class Restored(Record):
    job: int
    rows: int


class _Position(Record):
    """A lane's checkpoint. It has done the readings from `start` to before `at`."""

    start: float
    at: float
    end: float
    step: float = HOUR  # seconds that are expected to hold a slab

    def next_span(self) -> Range:
        return by_month(self.at, min(self.at + self.step, self.end), "UTC")[0]

    def past(self, end: float, rows: int) -> "_Position":
        filling = (end - self.at) * SLAB / rows if rows else np.inf
        step = min(filling, 8 * self.step, self.end - self.start)
        return self.model_copy(update={"at": end, "step": step})


def submit(caller: Caller, station: str, request: RecalibrationRequest) -> Job:
    caller.needs_at(station, "admin")
    with transaction() as db:
        found = stations.get(db, station, lock=True)
        if not (version := request.version or found.active_version):
            raise Invalid(f"Station {station!r} has no active model. Name a `version`.")
        versions.get(db, station, version)
        request.seconds(found.timezone)
        _scope(db, found, request.sensors)
        return _queue(
            db, caller.actor, station, _Recalibration(**dict(request) | {"version": version})
        )


def backfill(db: Connection, actor: str, station: Station, sensor: str | None = None) -> Job | None:
    """Has the active model answer the readings, of one sensor or all, that came without a model."""
    sensors = [sensor] if sensor else []
    if station.active_version and station_readings.extent(
        db, _scope(db, station, sensors), 0, LAST_TIME
    ):
        request = _Recalibration(
            version=station.active_version,
            sensors=sensors,
            only_no_model=True,
            reason="These readings came before they had a model.",
        )
        return _queue(db, actor, station.id, request)
    return None


def submit_undo(caller: Caller, job: int, reason: str | None = None) -> Job:
    """Also a recalibration that was cancelled or failed halfway can be undone."""
    caller.needs("admin")
    with transaction() as db:
        done = job_table.get(db, job)
        caller.needs_at(done.station, "admin")
        if done.kind != "recalibration" or not done.station:
            raise Invalid(f"Job {job} is a {done.kind}. Only a recalibration can be undone.")
        if not done.finished_at:
            raise Conflict(f"Job {job} has not ended. Wait for it, or cancel it first.")
        stations.get(db, done.station, lock=True)
        if not recalibrations.changed_rows(db, job):
            raise Conflict(f"Job {job} changed no reading, or is undone already.")
        _require_latest(db, job, done.station)
        return _queue(db, caller.actor, done.station, _Undo(job=job, reason=reason))


def _queue(db: Connection, actor: str, station: str, request: _InTurn) -> Job:
    """A station's jobs take turns, so each one's journal holds what the one before it left.

    Only the last in the queue can be repeated: asking for v2, v3 and v2 must end at v2.
    """
    kind, lock = "undo" if isinstance(request, _Undo) else "recalibration", f"history of {station}"
    if last := recalibrations.last_in_turn(db, lock):
        if last.request | {"after": None} == request.model_dump(mode="json"):
            return last
        request = request.model_copy(update={"after": last.id})
    return jobs.submit(db, actor, kind, station, request, lock)


def _require_latest(db: Connection, job: int, station: str) -> None:
    if later := recalibrations.overlaid_by(db, job, station):
        raise Conflict(f"Job {later} has since recalibrated some of that period. Undo it first.")


def _scope(db: Connection, station: Station, only: list[str]) -> Scope:
    members, wanted = memberships.ever_at(db, station.id), set(only)
    if strangers := wanted - {sensor.id for sensor in members}:
        raise NotFound(f"Station {station.id!r} has never had a sensor {min(strangers)!r}.")
    return Scope(station, [sensor for sensor in members if sensor.id in wanted or not wanted])


def run(attempt: Attempt) -> None:
    job, request = attempt.job, _Recalibration.model_validate(attempt.job.request)
    with attempt.transaction() as db:
        station = stations.get(db, job.station or "")
        artifact = versions.artifact(db, station.id, request.version)
        scope = _scope(db, station, request.sensors)
        if not (lanes := job.checkpoint):
            start, end = np.clip(request.seconds(station.timezone), 0, LAST_TIME)
            start, end = station_readings.extent(db, scope, start, end) or (0, 0)
            edges = np.linspace(start, end, LANES + 1)
            lanes = [_Position(start=a, at=a, end=b).model_dump() for a, b in pairwise(edges)]
            attempt.save(db, 0, lanes)

    work = _Work(attempt, request, scope, artifact)
    with ThreadPoolExecutor(LANES) as threads:
        list(threads.map(work.walk, range(len(lanes)), map(_Position.model_validate, lanes)))

    with attempt.transaction() as db:
        rows = recalibrations.changed_rows(db, job.id)
        details = request.model_dump(exclude={"reason", "after"}) | {"job": job.id, "rows": rows}
        events.record(db, job.actor, "history.recalibrated", station.id, request.reason, **details)
        attempt.succeed(db, Recalibrated(model_version=request.version, rows=rows))


@dataclass(frozen=True, slots=True)
class _Work:
    attempt: Attempt
    request: _Recalibration
    scope: Scope
    artifact: Artifact

    def walk(self, lane: int, position: _Position) -> None:
        """Going through time, and not sensor by sensor, visits each page of the table once."""
        channels, most = _channels(self.artifact), 2 * SLAB + len(self.scope.sensors)
        version, other = (0, False) if self.request.only_no_model else (self.request.version, True)
        while position.at < position.end:
            start, end = span = position.next_span()
            with transaction() as db:
                slab = station_readings.lock(
                    db, self.scope, span, channels, version, other=other, limit=most
                )
                if len(slab) < most:
                    self._rewrite(db, span, slab)
                    position = position.past(end, len(slab))
                else:
                    position = position.model_copy(update={"step": (end - start) / 4})
                self._save(db, lane, position)

    def _rewrite(self, db: Connection, span: Range, slab: Slab) -> None:
        if slab:
            fresh = np.full(
                (len(slab), 2), [self.scope.station.number, self.request.version], float
            )
            results = evaluate(self.artifact, slab.readings)
            station_readings.rewrite(
                db, span, replace(slab, station=fresh[:, 0], version=fresh[:, 1]), results
            )
            recalibrations.note(db, self.attempt.job.id, span, slab)

    def _save(self, db: Connection, lane: int, position: _Position) -> None:
        """The job is locked last, so that no lane waits for another's slab."""
        lanes = [_Position.model_validate(saved) for saved in self.attempt.hold(db).checkpoint]
        lanes[lane] = position
        done = sum(one.at - one.start for one in lanes) / (lanes[-1].end - lanes[0].start)
        self.attempt.save(db, min(done, 1), [one.model_dump() for one in lanes])


def _channels(*artifacts: Artifact) -> list[str]:
    """What evaluating them reads."""
    read = {*LASERS, LIVE_LASER, *(name for artifact in artifacts for name in artifact.inputs)}
    return [name for name in CHANNELS if name in read]


def undo(attempt: Attempt) -> None:
    job, request = attempt.job, _Undo.model_validate(attempt.job.request)
    with transaction() as db:
        station = stations.get(db, job.station or "")
        _require_latest(db, request.job, station.id)
        scope, left = _scope(db, station, []), recalibrations.changed_rows(db, request.job)
        applied = job_table.get(db, request.job).request["version"]
    total, restored = job.checkpoint or (left, 0)
    artifacts: dict[int, Artifact] = {}

    while True:
        with attempt.transaction() as db:
            if not (entry := recalibrations.take_entry(db, request.job)):
                result = Restored(job=request.job, rows=restored)
                details = result.model_dump()
                events.record(
                    db, job.actor, "history.restored", station.id, request.reason, **details
                )
                return attempt.succeed(db, result)
            for version in entry.versions() - artifacts.keys():
                artifacts[version] = versions.artifact(db, station.id, version)
            # A reading with another version has gained a channel since, and been answered anew.
            slab = station_readings.lock(
                db, scope, entry.span, _channels(*artifacts.values()), applied
            )
            rows, owner, earlier = entry.earlier(slab)
            if slab := replace(slab[rows], station=owner, version=earlier):
                station_readings.rewrite(db, entry.span, slab, _results(slab, artifacts))
            left, restored = left - len(entry.replaced), restored + len(slab)
            attempt.save(db, 1 - left / total, [total, restored])


def _results(slab: Slab, artifacts: dict[int, Artifact]) -> Results:
    """What each reading's own version makes of it."""
    results = Results.blank(len(slab), Flag.NO_MODEL)
    for version in np.unique(slab.version[slab.version > 0]).tolist():
        rows = slab.version == version
        results[rows] = evaluate(artifacts[int(version)], slab.readings[rows])
    return results
