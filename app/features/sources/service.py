"""Adding, trying and removing sources, and how each is doing."""

from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from app.calibration.monitoring.health_rules import Finding
from app.core.caller import Caller
from app.core.errors import Conflict, Invalid
from app.core.readings import Readings
from app.core.schemas import Record, Utc
from app.core.time_zones import moment
from app.core.times import epoch, now
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.reference import service as reference
from app.features.reference.service import MonitorAnswer
from app.features.sensors import service as sensors
from app.features.serving.sensor_config_cache import channel_maps
from app.features.sources import queries, storing
from app.features.sources.providers import PROVIDERS, AnyProvider
from app.features.sources.providers.contract import (
    Batch,
    MonitorNetwork,
    Polled,
    Provider,
    SensorCloud,
)
from app.features.sources.queries import StoredSource
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.formats.payloads.columns import read_messages

PREVIEW_ROWS = 10
PATIENCE = 10.0  # seconds that a user's request waits for its turn at a provider

State = Literal["waiting", "working", "silent", "failing", "stopped", "paused"]
Given = TypeVar("Given", bound=Provider)

_ANY = TypeAdapter[Provider](AnyProvider)


class Source(Record):
    """A source's state, and beside it the settings of its kind, but for secrets."""

    model_config = ConfigDict(extra="allow")

    name: str
    kind: str
    station: str
    state: State
    error: str | None = Field(description="Why it is failing or stopped.")
    secrets: list[str] = Field(description="The names of those that are set.")
    credit: str | None = Field(description="To be shown with its data.")
    newest: Utc | None = Field(description="The time of its newest reading or value.")
    reached: Utc | None = Field(description="Up to when it has fetched or listened.")
    succeeded_at: Utc | None
    missed: tuple[Utc, Utc] | None = Field(
        None, description="A period that costs too much to catch up on unasked. Pull it."
    )


class SourcePreview(Record):
    rows: list[dict[str, Any]] = Field(description="The first few, as they would be stored.")
    credit: str | None
    warnings: list[str]


def _shown(source: StoredSource) -> Source:
    state = source.model_dump(include={"name", "error", "newest", "reached", "succeeded_at"})
    credit = source.memory.get("credit") or PROVIDERS[source.kind].credit or None
    state |= {"secrets": sorted(source.secrets), "credit": credit}
    if missed := source.memory.get("missed"):
        state["missed"] = tuple(map(moment, missed))
    return Source(**source.settings, **state, state=_state(source))


def _state(source: StoredSource) -> State:
    if source.settings["paused"]:
        return "paused"
    if source.error:
        return "failing" if source.due_at else "stopped"
    quiet = now() - (source.newest or source.saved_at)
    if quiet.total_seconds() > PROVIDERS[source.kind].silent_after:
        return "silent"
    connected = source.kind == "mqtt" and source.succeeded_at
    return "working" if connected or source.newest else "waiting"


def parse(settings: dict[str, Any]) -> Provider:
    """Return the provider that a form's or another request's fields describe. Raises `Invalid`."""
    try:
        return _ANY.validate_python(settings)
    except ValidationError as error:
        raise Invalid.because(error, "The source cannot be used") from None


def same_origin(one: Provider, other: Provider) -> bool:
    """Whether both get the same data for the same station, so that one continues the other."""
    origin = {"kind", "station", "site", "url"}
    return one.model_dump(include=origin) == other.model_dump(include=origin)


def with_secrets(request: Given, before: StoredSource | None) -> Given:
    """Add the stored secrets that the request leaves out, if they go where they went before.

    Raises `Invalid` if a key is needed and there is none.
    """
    recipient = {"kind", "url", "ca"}
    if before and request.model_dump(include=recipient).items() <= before.settings.items():
        kept = {n: x for n, x in before.secrets.items() if n not in request.model_fields_set}
        request = request.model_copy(update=kept)
    if request.needs_key and "key" not in request.secrets():
        raise Invalid(f"{request.title} needs a `key`.")
    return request


def put(
    caller: Caller, name: str, request: Provider, monitor: MonitorAnswer | None = None
) -> Source:
    """Add or replace a source, and start it again if it was stopped."""
    caller.require_role_at(None, "admin")
    with transaction() as db:
        return _shown(save(db, caller, name, request, monitor))


def save(
    db: Connection, caller: Caller, name: str, request: Provider, monitor: MonitorAnswer | None
) -> StoredSource:
    """Raises `Ambiguous` if the station's reference is another monitor's, unless told which."""
    station, before = stations.load(db, request.station, lock=True), queries.find(db, name)
    request = with_secrets(request, before)
    require_own_feed(db, name, request)
    if isinstance(request, MonitorNetwork):
        if (other := reference_source(db, station.id)) and other.name != name:
            raise Conflict(
                f"Station {station.id!r} gets its reference from the source {other.name!r}."
                " Change or delete that one."
            )
        reference.remember_monitor(db, station, [request.site], monitor)
    state: dict[str, Any] = {"failures": 0, "error": None, "listener": None, "revised_at": None}
    if not (before and same_origin(request, storing.provider_of(before))):
        start = request.horizon(now().timestamp()) if isinstance(request, Polled) else None
        state |= {"reached": start and moment(start), "newest": None, "succeeded_at": None}
        state["memory"] = {}
        queries.forget_values(db, name)
    settings = request.model_dump(mode="json")
    action = "source.changed" if before else "source.added"
    audit.record(db, caller.actor, action, station.id, source=name, settings=settings)
    return queries.put(
        db,
        name,
        kind=request.kind,
        station=station.id,
        settings=settings,
        secrets=request.secrets(),
        saved_at=now(),
        due_at=None if request.paused else now(),
        **state,
    )


def require_own_feed(db: Connection, name: str, request: Provider) -> None:
    """Raises `Conflict` if another source fetches any of the same sensors or topics."""
    for other in queries.in_use(db):
        alike = other.kind == request.kind and other.name != name
        if alike and (shared := request.shared_with(storing.provider_of(other))):
            raise Conflict(
                f"The source {other.name!r} already fetches {shared[0]!r}. Change that one instead."
            )


def reference_source(db: Connection, station: str) -> StoredSource | None:
    """Return the source that the station's reference comes from, if there is one."""
    own = queries.in_use(db, station)
    return next((one for one in own if issubclass(PROVIDERS[one.kind], MonitorNetwork)), None)


def authorised(caller: Caller, name: str) -> StoredSource:
    """Return the source to an admin of the whole installation, since using it may cost money."""
    caller.require_role_at(None, "admin")
    with transaction() as db:
        return queries.load(db, name)


def get(caller: Caller, name: str) -> Source:
    caller.require_role("admin")
    with transaction() as db:
        found = queries.load(db, name)
    caller.require_role_at(found.station, "admin")
    return _shown(found)


def list_sources(caller: Caller, paging: Paging, station: str | None = None) -> Page[Source]:
    station = caller.station_filter(station, "admin")
    with transaction() as db:
        found = queries.list_page(db, paging, station)
    return Page(items=list(map(_shown, found.items)), next=found.next)


def delete(caller: Caller, name: str) -> None:
    """Remove a source and its secrets. What it has fetched stays."""
    found = authorised(caller, name)
    with transaction() as db:
        queries.delete(db, name)
        audit.record(db, caller.actor, "source.deleted", found.station, source=name)


def preview(caller: Caller, name: str, request: Provider | None) -> SourcePreview:
    """Fetch a little with these settings, or else the stored ones, and store nothing of it."""
    caller.require_role_at(None, "admin")
    with transaction() as db:
        if request:
            provider = with_secrets(request, queries.find(db, name))
        else:
            provider = storing.provider_of(queries.load(db, name))
        station = stations.load(db, provider.station)
    with storing.fetcher_for(provider, None, PATIENCE) as fetcher:
        batch = provider.sample(fetcher, now().timestamp())
    rows, warnings = _reading_rows(station, batch)
    rows += [{"time": moment(t), "reference": x} for t, x in sorted(batch.reference.items())]
    heard = sorted({str(message.sensor) for message, _ in batch.readings})
    if isinstance(provider, SensorCloud) and 0 < len(heard) < len(provider.sensors):
        warnings.append(
            f"Of {len(provider.sensors)} sensors, only these gave data: {', '.join(heard)}."
            " Check the others' ids."
        )
    if not (rows or warnings):
        warnings = [f"{provider.title} answers, but has no recent data. Check the ids or topics."]
    credit = batch.credit or provider.credit or None
    return SourcePreview(rows=rows[:PREVIEW_ROWS], credit=credit, warnings=warnings)


def _reading_rows(station: Station, batch: Batch) -> tuple[list[dict[str, Any]], list[str]]:
    """The first readings as stored channels, and what is wrong with them."""
    first = batch.readings[:PREVIEW_ROWS]
    maps = channel_maps(station, {str(message.sensor) for message, _ in first})
    found = read_messages([(m.fields, dialect, maps[str(m.sensor)]) for m, dialect in first])
    channels = Readings.unnamed(np.zeros(len(first)), found.channels).by_row()
    with transaction() as db:
        known = sensors.by_name(db, [name for name in maps if name.isprintable()])
    rows, warnings = [], []
    for row, (message, _) in enumerate(first):
        if fault := message.fault or found.faults.get(row):
            warnings.append(str(fault))
            continue
        time = moment(epoch(message.time, station.timezone))
        sensor = known[name].id if (name := str(message.sensor)) in known else name
        rows.append({"time": time, "sensor": sensor, **channels[row]})
        if names := found.ignored.get(row):
            warnings.append(f"Not understood: {', '.join(names)[:500]}.")
    return rows, list(dict.fromkeys(warnings))


def watched(db: Connection, station: str | None = None) -> list[Source]:
    """Return the sources that ought to be working, of one station or of all."""
    return [_shown(one) for one in queries.in_use(db, station) if not one.settings["paused"]]


def findings(db: Connection, station: str) -> list[Finding]:
    """Return a health finding for each of the station's sources that is in trouble."""
    found = []
    for one in watched(db, station):
        since = f"since {one.newest:%Y-%m-%d %H:%M} UTC" if one.newest else "yet"
        if evidence := {
            "stopped": f"is stopped. {one.error} Mend that, and save the source again.",
            "failing": f"is failing. {one.error}",
            "silent": f"has given no data {since}.",
        }.get(one.state):
            text = f"The source {one.name} {evidence}"
            found.append(Finding(check="source", verdict="watch", evidence=text))
    return found
