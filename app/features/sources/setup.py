"""From coordinates and a sensor's id to the nearest monitor, a model and a schedule."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.core.cadence import Cadence
from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.fixes import AssignSensor, GiveStationZone
from app.core.periods import Period, When
from app.core.schemas import Id, Record, Request
from app.core.time_zones import DAY, ZoneName
from app.core.times import now
from app.database.engine import transaction
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.reference import collocations, service as reference
from app.features.reference.collocations import CollocationRequest
from app.features.reference.service import MonitorAnswer
from app.features.retraining import job as retraining_job, service as retraining
from app.features.retraining.job import RetrainingRequest
from app.features.retraining.service import ScheduleRequest
from app.features.sensors import service as sensors
from app.features.sensors.service import SensorRequest
from app.features.sources import pull_job, queries, service, storing
from app.features.sources.providers import PROVIDERS
from app.features.sources.providers.contract import (
    MonitorNetwork,
    Provider,
    ProviderKey,
    ProviderSite,
    SensorCloud,
    secret,
)
from app.features.sources.pull_job import Estimate, PullRequest
from app.features.sources.queries import StoredSource
from app.features.stations import service as stations
from app.features.stations.service import StationRequest

BACKFILL_DAYS = 90
# Inlets should stand within some tens of metres. The rest allows for imprecise coordinates.
COLLOCATED_METRES = 100
LISTED = 10


class MonitorSearch(Request):
    latitude: float | None = Field(None, ge=-90, le=90, description="By default, the station's.")
    longitude: float | None = Field(None, ge=-180, le=180)
    network: Literal["airnow", "openaq"] | None = Field(
        None, description="By default `openaq` if its key is given, and otherwise `airnow`."
    )
    openaq_key: ProviderKey | None = secret("An API key of OpenAQ.")

    @property
    def network_kind(self) -> str:
        return self.network or ("openaq" if self.openaq_key else "airnow")


class SetupRequest(MonitorSearch):
    kind: Literal["purpleair", "airgradient", "sensor_community"] = "purpleair"
    sensor: Id = Field(description="The provider's id of the sensor beside the monitor.")
    sensor_as: Id | None = Field(
        None, description="The id that it posts with. Its other becomes an alias."
    )
    key: ProviderKey | None = secret("The key of the sensor's provider.")
    read_key: ProviderKey | None = secret("A private PurpleAir's own key.")
    site: Id | None = Field(
        None, description="The monitor. By default its current one, or the nearest."
    )
    monitor: MonitorAnswer | None = Field(
        None, description="Whether it is the station's monitor so far."
    )
    timezone: ZoneName | None = Field(None, description="A new station needs one.")
    start: When | None = Field(
        None, alias="from", description=f"Since when it stands there: {BACKFILL_DAYS} days ago."
    )
    every: Cadence | None = Field(None, description="By default as it is, or else monthly.")


class NearbyMonitor(ProviderSite):
    metres: int


class Plan(Record):
    sensor: str = Field(description="Its id here.")
    alias: str | None = Field(None, description="Its id at the provider, if that is another.")
    network: str
    monitor: NearbyMonitor = Field(description="With its distance from the sensor.")
    others: list[NearbyMonitor]
    backfill: Estimate
    warnings: list[str]


class SetupJob(Request):
    sensor: str
    pulls: list[PullRequest]
    every: Cadence | None
    dated: bool = Field(False, description="Whether the admin said since when it stands there.")
    warnings: list[str]


class SetupResult(BaseModel):
    counts: dict[str, dict[str, int]] = Field(description="What each source gave.")
    training_job: int
    warnings: list[str]


def nearest_monitors(caller: Caller, station: str, search: MonitorSearch) -> list[NearbyMonitor]:
    """Return the nearest working monitors, nearest first. The station need not exist."""
    caller.require_role_at(None, "admin")
    return _monitors(station, search, _position(station, search))[:LISTED]


def _position(station: str, search: MonitorSearch) -> tuple[float, float]:
    with transaction() as db:
        given = search if search.latitude is not None else stations.find(db, station)
    if not given or given.latitude is None or given.longitude is None:
        raise Invalid("Give the station's `latitude` and `longitude`.")
    return given.latitude, given.longitude


def _monitors(
    station: str, search: MonitorSearch, near: tuple[float, float]
) -> list[NearbyMonitor]:
    _, network = _network(station, search, site="1")  # which the search does not use
    with storing.fetcher_for(network, None, service.PATIENCE) as fetcher:
        sites = network.monitors(fetcher, *near)
    found = [
        NearbyMonitor(**dict(site), metres=round(metres))
        for site in sites
        if (metres := site.metres_from(*near)) is not None
    ]
    return sorted(found, key=lambda monitor: monitor.metres)


def _with_current_monitor(station: str, request: SetupRequest) -> SetupRequest:
    """Keep the monitor that the station already fetches, unless the request asks for another."""
    with transaction() as db:
        current = service.reference_source(db, station)
    asks_network = request.network or request.openaq_key
    if not current or (asks_network and request.network_kind != current.kind):
        return request
    site = request.site or current.settings["site"]
    return request.model_copy(update={"network": current.kind, "site": site})


def _network(station: str, search: MonitorSearch, site: str) -> tuple[str, MonitorNetwork]:
    """The monitor's source to be, and its name. It replaces the station's present one."""
    with transaction() as db:
        before = service.reference_source(db, station)
        name, before = (before.name, before) if before else _named(db, station, search.network_kind)
        settings = {"site": site, "key": search.openaq_key}
        network = _provider(db, name, before, kind=search.network_kind, station=station, **settings)
    assert isinstance(network, MonitorNetwork)
    return name, network


def _cloud(station: str, request: SetupRequest) -> tuple[str, SensorCloud]:
    """The sensor's source to be, and its name. One that is there keeps its other sensors."""
    kind, sensor = request.kind, request.sensor
    listed, keys = [sensor], {sensor: request.read_key} if request.read_key else {}
    with transaction() as db:
        alike = (one for one in queries.in_use(db, station) if one.kind == kind)
        before = next((x for x in alike if sensor in (x.settings["sensors"] or [sensor])), None)
        name, before = (before.name, before) if before else _named(db, station, kind)
        if before:
            had = before.settings["sensors"]  # none means all
            listed, keys = had and [*had, sensor], before.secrets.get("read_keys", {}) | keys
        settings = {"sensors": listed, "key": request.key, "read_keys": keys}
        cloud = _provider(db, name, before, kind=kind, station=station, **settings)
    assert isinstance(cloud, SensorCloud)
    return name, cloud


def _named(db: Connection, station: str, kind: str) -> tuple[str, StoredSource | None]:
    """The name that a set-up gives a source, and the source that an earlier one left under it."""
    before = queries.find(db, name := f"{station[: 63 - len(kind)]}-{kind}")
    if before and (before.station, before.kind) != (station, kind):
        raise Conflict(f"The name {name!r} is taken by another source.")
    return name, before


def _provider(db: Connection, name: str, before: StoredSource | None, **settings: Any) -> Provider:
    provider = service.parse({field: value for field, value in settings.items() if value})
    service.require_own_feed(db, name, provider)
    return service.with_secrets(provider, before)


def plan(caller: Caller, station: str, request: SetupRequest) -> Plan:
    """Ask the providers, and return what `submit` would do and cost. Nothing is stored."""
    caller.require_role_at(None, "admin")
    request = _with_current_monitor(station, request)
    here, (_, cloud) = _position(station, request), _cloud(station, request)
    with transaction() as db:
        existing = stations.find(db, station)
    if not (timezone := request.timezone or (existing.timezone if existing else None)):
        raise Invalid("A new station needs a time zone.", GiveStationZone())
    start = request.start or (now().timestamp() // DAY - BACKFILL_DAYS) * DAY
    alone = cloud.model_copy(update={"sensors": [request.sensor]})
    backfill = pull_job.estimated(alone, Period(start=start), timezone, 0)
    with storing.fetcher_for(alone, None, service.PATIENCE) as fetcher:
        device = next(iter(alone.devices(fetcher)), None)
    if not device:
        raise Invalid(f"{cloud.title} has no sensor {request.sensor}, or it is private.")
    name = request.sensor_as or device.id
    with transaction() as db:
        known = sensors.by_name(db, [name]).get(name)
    sensor = known.id if known else name
    if known and known.station not in (None, station):
        raise Conflict(
            f"The sensor {sensor!r} is at another station.", AssignSensor(sensor, station)
        )
    found = _monitors(station, request, here)
    network = PROVIDERS[request.network_kind].title
    if not (chosen := next((one for one in found if request.site in (None, one.id)), None)):
        raise Invalid(f"{network} has no working monitor {request.site or 'of PM2.5'} near there.")
    apart = device.metres_from(chosen.latitude or 0, chosen.longitude or 0)
    monitor = chosen if apart is None else chosen.model_copy(update={"metres": round(apart)})
    warnings = []
    if monitor.metres > COLLOCATED_METRES:
        warnings.append(
            f"The sensor is {monitor.metres:,} m from the monitor {monitor.name or monitor.id}:"
            f" too far to count as collocated, which is within {COLLOCATED_METRES} m. A model would"
            " take the difference between the two places' air for the sensor's error."
        )
    return Plan(
        sensor=sensor,
        alias=None if device.id == sensor else device.id,
        network=request.network_kind,
        monitor=monitor,
        others=[one for one in found[:LISTED] if one is not chosen],
        backfill=backfill,
        warnings=warnings,
    )


def submit(caller: Caller, station: str, request: SetupRequest) -> Job:
    """Save the station, its sensor and both sources, and queue the job that does the rest."""
    planned, request = plan(caller, station, request), _with_current_monitor(station, request)
    with transaction() as db:  # A question about the monitor must come before anything is saved.
        if existing := stations.find(db, station, lock=True):
            reference.remember_monitor(db, existing, [planned.monitor.id], request.monitor)
            db.rollback()
    described = request.model_dump(include={"latitude", "longitude", "timezone"}, exclude_none=True)
    stations.put(caller, station, StationRequest(**described))
    assigned = SensorRequest(station=station)
    if planned.alias:
        with transaction() as db:
            had = [x for one in sensors.get_many(db, [planned.sensor]) for x in one.aliases]
        assigned = SensorRequest(station=station, aliases=sorted({*had, planned.alias}))
    sensors.put(caller, planned.sensor, assigned)
    # The monitor comes first, so that no points are spent if its history cannot be had.
    sources = _network(station, request, planned.monitor.id), _cloud(station, request)
    period, pulls = Period(start=planned.backfill.start.timestamp()), []
    for (name, provider), sensor in zip(sources, (None, request.sensor), strict=True):
        covered = pull_job.estimated(provider, period, "UTC", 0)
        pulls.append(PullRequest(source=name, start=covered.start, end=covered.end, sensor=sensor))
    asked = SetupJob(
        sensor=planned.sensor,
        pulls=pulls,
        every=request.every,
        dated=request.start is not None,
        warnings=planned.warnings,
    )
    with transaction() as db:
        for name, provider in sources:
            service.save(db, caller, name, provider, request.monitor)
        return jobs.submit(db, caller.actor, "setup", station, asked)


def run(attempt: Attempt) -> None:
    """Backfill both sources, mark the collocation, set the schedule and queue a training."""
    request, station = SetupJob.model_validate(attempt.job.request), str(attempt.job.station)
    caller, start = Caller(attempt.job.actor, "admin"), request.pulls[-1].start
    counts = pull_job.pull(attempt, request.pulls)
    with attempt.transaction() as db:
        marks = reference.collocations_at(db, station, request.sensor)
    since = max([start, *(mark.end for mark in marks if mark.end)]).isoformat()
    if not (current := next((mark for mark in marks if not mark.end), None)):
        collocations.mark(caller, station, CollocationRequest(sensor=request.sensor, start=since))
    elif request.dated:
        collocations.change(caller, current.id, Period(start=since))
    before = retraining.find(caller, station)
    if not before or request.every not in (None, before.every):
        kept = before.model_dump(include=set(ScheduleRequest.model_fields)) if before else {}
        cadence = {"every": request.every or "monthly", "delay_hours": None}
        retraining.put(caller, station, ScheduleRequest.model_validate(kept | cadence))
    (training,) = retraining_job.submit(caller, station, RetrainingRequest())
    with attempt.transaction() as db:
        result = SetupResult(counts=counts, training_job=training.id, warnings=request.warnings)
        attempt.succeed(db, result)
