"""The job that fetches a period now: a backfill, or the newest data without waiting for a poll."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, Field

from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.periods import Period
from app.core.schemas import Record, Request, Utc
from app.core.time_zones import HOUR, moment
from app.core.times import now, time_faults
from app.database.engine import transaction
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.sources import queries, service, storing
from app.features.sources.fetcher import ProviderRefused
from app.features.sources.providers.contract import Polled, Provider
from app.features.sources.queries import StoredSource
from app.features.stations import service as stations

_PATIENCE = HOUR + 60  # quotas are renewed by the hour


class Estimate(Record):
    start: Utc = Field(serialization_alias="from")
    end: Utc = Field(serialization_alias="to")
    points: int = Field(description="About the most that it costs at PurpleAir; otherwise 0.")


class PullRequest(Request):
    source: str
    start: Utc = Field(alias="from")
    end: Utc = Field(alias="to")
    sensor: str | None = Field(None, description="The provider's id, if it is for one alone.")


class PullResult(BaseModel):
    counts: dict[str, int] = Field(
        description="Readings by status, or values by what they changed."
    )
    warnings: list[str]


def estimated(provider: Provider, period: Period, timezone: str, since: float) -> Estimate:
    """Return what a pull would cover and cost. Without `from` it begins at `since`."""
    if not isinstance(provider, Polled):
        raise Invalid("A broker keeps no history, so there is nothing to pull.")
    start, end = period.seconds(timezone)
    end = min(end, provider.horizon(now().timestamp()))
    if period.start is None:
        start = min(since, end - max(provider.revised_for, HOUR))
    elif any(time_faults(start, now().timestamp()).values()) or start >= now().timestamp():
        raise Invalid("`from` must lie in the past, and not before 2010.")
    start, end = moment(min(start, end)).timestamp(), moment(end).timestamp()
    points = provider.points(storing.model_inputs(provider), start, end)
    return Estimate(start=moment(start), end=moment(end), points=points)


def estimate(caller: Caller, name: str, period: Period) -> Estimate:
    source = service.authorised(caller, name)
    with transaction() as db:
        timezone = stations.load(db, source.station).timezone
    since = (source.reached or now()).timestamp()
    return estimated(storing.provider_of(source), period, timezone, since)


def submit(caller: Caller, name: str, period: Period) -> Job:
    """Queue a pull. Those of one provider run one after another, as they share its rate limit."""
    plan, source = estimate(caller, name, period), service.authorised(caller, name)
    request = PullRequest(source=name, start=plan.start, end=plan.end)
    with transaction() as db:
        lock = f"pulls from {source.kind}"
        return jobs.submit(db, caller.actor, "pull", source.station, request, lock)


def run(attempt: Attempt) -> None:
    request = PullRequest.model_validate(attempt.job.request)
    counts = pull(attempt, [request])[request.source]
    with attempt.transaction() as db:
        warnings = [] if counts else ["The provider has nothing new for this period."]
        if rejected := counts.get("rejected"):
            warnings.append(f"{rejected:,} readings were not stored. The rejections say why.")
        attempt.succeed(db, PullResult(counts=counts, warnings=warnings))


def pull(attempt: Attempt, requests: Sequence[PullRequest]) -> dict[str, dict[str, int]]:
    """Fetch and store these periods, resuming an earlier attempt. Returns counts by source."""
    job = attempt.job
    saved = job.checkpoint or {"done": 0, "counts": {one.source: {} for one in requests}}
    parts = []
    for request in requests:
        source, provider = _load(job, request)
        periods = provider.periods(request.start.timestamp(), request.end.timestamp())
        parts += [(request, source, period) for period in periods]
    for request, first, (start, end) in parts[saved["done"] :]:
        source, provider = _load(job, request, first)
        try:
            with storing.fetcher_for(provider, source, _PATIENCE, job.created_at) as fetcher:
                batch = provider.history(fetcher, start, end)
        except ProviderRefused as refusal:
            storing.note_failure(source, refusal)
            raise
        # The job's row stays locked while a part is stored, so none is once it is cancelled.
        with attempt.transaction() as db:
            counts = storing.store(source, batch, overwrite=True)
            saved["counts"][source.name] = dict(counts + Counter(saved["counts"][source.name]))
            saved["done"] += 1
            attempt.save(db, saved["done"] / len(parts), saved)
            if not request.sensor:
                queries.advance(db, source, moment(start), moment(end))
                since, until = source.memory.pop("missed", (0, 0))
                if (since := end if start <= since < end else since) < until:
                    source.memory["missed"] = [since, until]
            queries.note(db, source, memory=source.memory)
    counted: dict[str, dict[str, int]] = saved["counts"]
    return counted


def _load(
    job: Job, request: PullRequest, first: StoredSource | None = None
) -> tuple[StoredSource, Polled]:
    """The source as it is now, since its key may have been replaced since the job began."""
    name = request.source
    with transaction() as db:
        source = queries.find(db, name)
    if not source or (source.settings["paused"] and source.saved_at > job.created_at):
        done = "paused" if source else "deleted"
        raise Conflict(f"The source {name!r} was {done} meanwhile. What it has fetched stays.")
    provider = storing.provider_of(source)
    if request.sensor:
        provider = provider.model_copy(update={"sensors": [request.sensor]})
    changed = first and not service.same_origin(provider, storing.provider_of(first))
    if changed or not isinstance(provider, Polled):
        raise Conflict(f"The source {name!r} was changed meanwhile. Pull again.")
    return source, provider
