"""The job that trains on stored readings and reference values, by schedule or on request."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sqlalchemy import Connection

from app.calibration.methods.contract import MIN_ROWS
from app.calibration.pairing.answers import Answers
from app.calibration.training.promotion import Activate
from app.calibration.training.recipe import Recipe
from app.core.cadence import HORIZON_DAYS, by_month, local_day, midnight, months_before
from app.core.caller import Caller
from app.core.errors import Ambiguous, Invalid, TooLarge
from app.core.periods import Period
from app.core.readings import Pairs
from app.core.time_zones import DAY, HOUR, local_time, moment, zone
from app.core.times import now
from app.database.engine import transaction
from app.database.paging import Paging
from app.features.audit import service as audit
from app.features.datasets import from_stored
from app.features.datasets.from_stored import StoredDatasetRequest
from app.features.datasets.schemas import PairingOptions
from app.features.datasets.service import Dataset
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.models import service as models
from app.features.retraining import queries
from app.features.retraining.queries import Schedule
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.features.training import train_job
from app.features.training.train_job import TrainingRequest, TrainingResult

MONTHS = 12
MOST_MONTHS = 121
# Days with pairs that a model needs, and that one needs which is to serve for a year
MIN_DAYS, MIN_DAYS_YEARLY = 7, 30
# A scheduled run that lacked data is repeated this often, as agencies publish late.
RETRY = timedelta(days=1)
# A doubt about what the feed's values are concerns every month, also those too calm to show it.
_ABOUT_THE_FEED = ("reference_mean", "reference_scale")

ClockShift = Annotated[float | None, PairingOptions.model_fields["clock_shift"]]


class RetrainingRequest(Period, Answers):
    """What is left out comes from the station's schedule, or else from its active model."""

    method: str | None = Field(None, description="One of GET /v1/methods.")
    params: dict[str, Any] = {}
    clock_shift: ClockShift = None
    activate: Activate | None = Field(None, description="Without a schedule, `if_better`.")


def submit(caller: Caller, station: str | None, request: RetrainingRequest) -> list[Job]:
    """Queue and return a job for this station, or if None for each that the caller is admin of.

    The latter passes over those that have never had a sensor, and only hold a monitor's feed.
    """
    only = caller.station_filter(station, "admin")
    with transaction() as db:
        if only:
            found = [stations.load(db, only)]
        else:
            found = stations.list_page(db, Paging(limit=2**31), None, retired=False).items
        checked = {one.id: _with_defaults(db, one, request) for one in found}
        return [
            jobs.submit(db, caller.actor, "retraining", name, whole)
            for name, whole in checked.items()
            if station or sensors.ever_at_station(db, name)
        ]


def planned(schedule: Schedule, end: float) -> RetrainingRequest:
    """Return the request of a schedule's run on the data before `end`, in epoch seconds."""
    asked = RetrainingRequest(method=schedule.method, params=schedule.params)
    return _with_period(_with_schedule(asked, schedule), end, schedule.months, schedule.timezone)


def check_recipe(method: str, params: dict[str, Any], timezone: str) -> None:
    """Raise `Invalid` unless the method exists, takes these params and learns from data."""
    if not Recipe.of(method, params, timezone).method.learns:
        raise Invalid(f"The method {method} learns nothing from new data. Choose another.")


def _with_defaults(
    db: Connection, station: Station, request: RetrainingRequest
) -> RetrainingRequest:
    schedule = queries.load_schedule(db, station.id)
    if request.method is None:
        method, params = (schedule.method, schedule.params) if schedule else _recipe(db, station)
        request = request.model_copy(update={"method": method, "params": params | request.params})
    check_recipe(request.method or "", request.params, station.timezone)
    from_stored.check_answers(request)
    this_hour = now().timestamp() // HOUR * HOUR
    start, end = request.seconds(station.timezone)
    end = moment(min(end, this_hour)).timestamp()
    if request.start is None:
        months = schedule.months if schedule else MONTHS
        request = _with_period(request, end, months, station.timezone)
    elif not 0 < end - start < MOST_MONTHS * 31 * DAY:
        raise Invalid("`from` must lie in the past, before `to` and within ten years of it.")
    else:
        request = request.model_copy(update={"end": _local_iso(end, station.timezone)})
    if schedule:
        return _with_schedule(request, schedule)
    return request.model_copy(update={"activate": request.activate or "if_better"})


def _recipe(db: Connection, station: Station) -> tuple[str, dict[str, Any]]:
    """The active model's method and params, if it was fitted to data."""
    if station.active_version:
        active = models.load(db, station.id, station.active_version)
        with suppress(Invalid):
            check_recipe(active.method, active.params, station.timezone)
            return active.method, active.params
    return "auto", {}


def _with_schedule(request: RetrainingRequest, schedule: Schedule) -> RetrainingRequest:
    """With the schedule's horizon, clock shift, answers and `activate`, where it has none."""
    settings = Recipe.of(request.method or "", request.params, schedule.timezone).method.settings
    horizon = {"horizon_days": HORIZON_DAYS[schedule.every]}
    params = (horizon if "horizon_days" in settings.model_fields else {}) | request.params
    shift = schedule.clock_shift if request.clock_shift is None else request.clock_shift
    activate = request.activate or schedule.activate
    own = {"params": params, "clock_shift": shift, "activate": activate}
    return request.model_copy(update=schedule.answered() | request.answered() | own)


def _with_period(
    request: RetrainingRequest, end: float, months: int, timezone: str
) -> RetrainingRequest:
    start = midnight(months_before(local_day(end, timezone), months), timezone)
    written = {"start": _local_iso(start, timezone), "end": _local_iso(end, timezone)}
    return request.model_copy(update=written)


def _local_iso(time: float, timezone: str) -> str:
    return datetime.fromtimestamp(time, zone(timezone)).isoformat()


def run(attempt: Attempt) -> None:
    """Do a retraining job. With too little new data it succeeds without making a version."""
    job, request = attempt.job, RetrainingRequest.model_validate(attempt.job.request)
    with transaction() as db:
        station = stations.load(db, job.station or "")
    doubts: list[str] = []
    try:
        datasets, gaps, doubts = _monthly_datasets(attempt, station, request)
        recipe = request.model_dump(include={"method", "params", "activate"})
        asked = TrainingRequest(**recipe).model_copy(update={"datasets": datasets})
        _require_new_data(station, asked)
    except Invalid as lack:
        reason = " ".join([str(lack), *doubts])
        with attempt.transaction() as db:
            audit.record(db, job.actor, "retraining.skipped", station.id, reason, job=job.id)
            if job.actor == queries.ACTOR and not _up_to_date(db, station, request):
                queries.retry(db, station.id, now() + RETRY)
            result = TrainingResult(model_version=None, activated=False, reason=reason, warnings=[])
            attempt.succeed(db, result)
    else:
        train_job.perform(attempt, asked, doubts + gaps)


def _up_to_date(db: Connection, station: Station, request: RetrainingRequest) -> bool:
    """Whether the active model has seen the last day of the request's period."""
    version, (_, end) = station.active_version, request.seconds(station.timezone)
    last_pair = models.load(db, station.id, version).last_pair if version else None
    return last_pair is not None and last_pair.timestamp() >= end - DAY


def _monthly_datasets(
    attempt: Attempt, station: Station, request: RetrainingRequest
) -> tuple[list[int], list[str], list[str]]:
    """A dataset for each month, why any since the first has none, and those that are in doubt.

    A month that has not been revised gives the dataset that it gave before, so that a daily
    schedule stores the current month anew, and not the whole year. A month that is asked about is
    left out and named, but a question about the feed raises `Ambiguous`.
    """
    start, end = request.seconds(station.timezone)
    create = partial(_create_datasets, attempt.job.actor, station, request)
    months = by_month(start, end, station.timezone)
    if months[1:] and end - months[-1][0] < MIN_DAYS * DAY:
        months[-2:] = [(months[-2][0], end)]  # by itself it may be too short for a dataset
    made: list[Dataset] = []
    gaps, doubts = [], []
    for month in months:
        attempt.report(0)
        try:
            made += create(*month)
        except Ambiguous as doubt:
            if doubt.option in _ABOUT_THE_FEED:
                doubt.blame(_days(station, *month))
                raise
            doubts.append(f"{_days(station, *month)} is left out. {doubt}")
        except Invalid as fault:
            gaps += [f"{_days(station, *month)} gave no pairs. {fault}"] if made else []
    if doubts and not made:
        raise Invalid(doubts[-1])
    # Where no month has any, the attempt at the whole period tells why.
    made = made or create(start, end)
    gaps += [
        f"{dataset.name} leaves out the monitor {one.monitor}. {one.reason}"
        for dataset in made
        for one in dataset.monitors
        if one.reason
    ]
    return [dataset.id for dataset in made], gaps, doubts


def _create_datasets(
    actor: str, station: Station, asked: RetrainingRequest, start: float, end: float
) -> list[Dataset]:
    """Return this period's datasets: one, or more if it is too large for one."""
    name = f"Stored data, {_days(station, start, end)}"
    options = asked.answered() | {"clock_shift": asked.clock_shift}
    request = StoredDatasetRequest(start=start, end=end, name=name, **options)
    try:
        return [from_stored.create_from_stored(actor, station, request).dataset]
    except TooLarge:
        if end - start < 4 * DAY:
            raise
    middle = start + (end - start) // (2 * DAY) * DAY
    create = partial(_create_datasets, actor, station, asked)
    return create(start, middle) + create(middle, end)


def _days(station: Station, start: float, end: float) -> str:
    return f"{local_day(start, station.timezone)} to {local_day(end - 1, station.timezone)}"


def _require_new_data(station: Station, request: TrainingRequest) -> None:
    """Refuses pairs that are too few, or that would only give the active model again."""
    with transaction() as db:
        pairs = request.pairs(db, station)
        active = models.load(db, station.id, v) if (v := station.active_version) else None
    days = len(np.unique(local_time(pairs.time, station.timezone) // DAY))
    needed = MIN_DAYS_YEARLY if (request.params.get("horizon_days") or 0) >= 365 else MIN_DAYS
    if days < needed:
        raise Invalid(f"Too little data: {days} days have pairs, and a retraining needs {needed}.")
    recipe = request.recipe(station.timezone)
    same = recipe.name, recipe.settings.model_dump(mode="json")
    if (
        active
        and (active.method, active.params) == same
        and set(request.datasets) <= set(active.datasets)
        and not _has_renamed_unit(station, active.version, pairs)
    ):
        raise Invalid(f"No new data: version {active.version} was trained on all these pairs.")


def _has_renamed_unit(station: Station, version: int, pairs: Pairs) -> bool:
    """Whether an alias or a rebuild has given the pairs a unit that the version does not know."""
    with transaction() as db:
        renamed = sensors.ever_at_station(db, station.id, only_renamed=True)
    known = models.artifact_of(station, version).known_units or set()
    unknown = {unit for one in renamed for unit in one.units} - known
    return any((pairs.readings.sensor == unit).sum() >= MIN_ROWS for unit in unknown)
