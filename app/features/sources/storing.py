"""Storing what a source gave, by the paths that posts take, and noting how it is doing."""

import logging
from collections import Counter, defaultdict
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from math import nan

import numpy as np
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import PmcalError
from app.core.time_zones import DAY, moment
from app.core.times import now
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.credits import service as credits
from app.features.ingest import rejections
from app.features.ingest.service import Receipt
from app.features.models import service as models
from app.features.reference import service as reference
from app.features.reference.service import ReferenceValues
from app.features.sensors import service as sensors
from app.features.sources import queries
from app.features.sources.fetcher import Fetcher, ProviderRefused
from app.features.sources.providers import PROVIDERS
from app.features.sources.providers.contract import Batch, MonitorNetwork, Provider, SensorCloud
from app.features.sources.queries import StoredSource
from app.features.stations import service as stations
from app.formats.payloads.json_reading import Dialect, Message

# Readings in one commit. A change of model waits for it, and all ingest waits behind that.
_CHUNK = 5000
_RETRY = timedelta(minutes=1)
_DOUBLINGS = 5  # of the pause after a failure

log = logging.getLogger(__name__)


def provider_of(source: StoredSource) -> Provider:
    return PROVIDERS[source.kind].model_validate(source.settings | source.secrets)


def model_inputs(provider: Provider) -> set[str]:
    """Return the channels that the active models read, at its station and where its sensors are."""
    with transaction() as db:
        listed = sensors.by_name(db, provider.sensors if isinstance(provider, SensorCloud) else [])
        names = {provider.station, *(one.station for one in listed.values() if one.station)}
        return {
            channel
            for name in names
            if (found := stations.find(db, name)) and found.active_version
            for channel in models.load(db, name, found.active_version).inputs
        }


def fetcher_for(
    provider: Provider, source: StoredSource | None, patience: float, since: datetime | None = None
) -> AbstractContextManager[Fetcher]:
    """Open a fetcher that waits up to `patience` seconds for a turn. It may change `memory`."""
    memory, inputs = source.memory if source else {}, model_inputs(provider)
    keyed = provider.needs_key
    return Fetcher(
        provider.title, provider.gap, keyed, patience, since or now(), memory, inputs
    ).opened()


def store(source: StoredSource, batch: Batch, *, overwrite: bool = False) -> Counter[str]:
    """Commit a batch, and count its readings by status, or its values by what they changed.

    A reference value that the source gave before is passed over, so that an admin's correction
    stands, unless `overwrite` is set.
    """
    provider = provider_of(source)
    receipts = _store_readings(source, batch)
    counts: Counter[str] = Counter(one.status for one in receipts)
    held = [one for one in receipts if one.status != "rejected"]
    fed: dict[str, set[str]] = defaultdict(set)
    for one in held:
        fed[one.station or source.station].add(str(one.sensor))
    with transaction() as db:
        if isinstance(provider, MonitorNetwork):
            counts = _store_reference(db, source, provider, batch, overwrite)
            fed[source.station].add(credits.REFERENCE)
        if newest := max([*batch.reference, *(one.time or 0 for one in held)], default=0):
            queries.note(db, source, newest=min(moment(newest), now()))
            if credit := batch.credit or provider.credit:
                for station in sorted(fed):
                    credits.add(db, station, fed[station], credit[:500])
    return counts


def _store_readings(source: StoredSource, batch: Batch) -> list[Receipt]:
    """A source reaches its station's sensors, and follows those that have moved on from there."""
    if not batch.readings:
        return []
    moved = _moved_away(source.station, {str(message.sensor) for message, _ in batch.readings})
    alike: dict[tuple[str | None, Dialect], list[Message]] = defaultdict(list)
    for message, dialect in batch.readings:
        alike[None if str(message.sensor) in moved else source.station, dialect].append(message)
    receipts = []
    for (reach, dialect), messages in alike.items():
        sender = rejections.Sender(Caller(_actor(source), "ingest", reach), source.kind)
        for first in range(0, len(messages), _CHUNK):
            receipts += sender.deliver(messages[first : first + _CHUNK], dialect)
    return receipts


def _moved_away(station: str, names: set[str]) -> set[str]:
    """Return those of the ids and aliases whose sensors were once at the station, and have left."""
    with transaction() as db:
        known = sensors.by_name(db, [name for name in names if name.isprintable()])
        away = {name: one.id for name, one in known.items() if one.station != station}
        once = {one.id for one in sensors.ever_at_station(db, station)} if away else set()
    return {name for name, sensor in away.items() if sensor in once}


def _store_reference(
    db: Connection, source: StoredSource, provider: MonitorNetwork, batch: Batch, overwrite: bool
) -> Counter[str]:
    if not (times := [*batch.reference, *(end for period in batch.complete for end in period)]):
        return Counter()
    stations.load(db, source.station, lock=True)
    if not queries.note(db, source, kind=source.kind):  # it may be another monitor's by now
        return Counter()
    before = queries.given_values(db, source.name, min(times), max(times) + DAY)
    gone = (t for t in before if any(start <= t < end for start, end in batch.complete))
    values = dict.fromkeys(gone, nan) | batch.reference
    if not (values := {t: x for t, x in values.items() if overwrite or before.get(t) != x}):
        return Counter()
    queries.note_values(db, source.name, values)
    sent = ReferenceValues(np.array(list(values), float), np.array(list(values.values()), float))
    counts = reference.feed_from_source(db, _actor(source), source.station, sent, provider.site)
    return Counter(counts)


def note_success(source: StoredSource, **state: object) -> None:
    with transaction() as db:
        fine = {"succeeded_at": now(), "failures": 0, "error": None, "memory": source.memory}
        queries.note(db, source, **fine, **state)


def note_failure(source: StoredSource, error: Exception, first_pause: timedelta = _RETRY) -> None:
    """Stop the source if it was refused, or else put it off for longer with each failure."""
    if not isinstance(error, PmcalError):  # its words may hold a secret
        log.error("Source %s failed", source.name, exc_info=error)
        kind = type(error).__name__
        error = PmcalError(f"pmcal failed ({kind}). The worker's log has the details.")
    pause = first_pause * 2 ** min(source.failures, _DOUBLINGS)
    due = max(now() + pause, getattr(error, "retry_at", None) or now())
    refused = isinstance(error, ProviderRefused)
    with transaction() as db:
        noted = queries.note_failure(db, source, str(error), None if refused else due)
        if noted and refused:
            actor, station = _actor(source), source.station
            audit.record(db, actor, "source.stopped", station, str(error), source=source.name)
    if noted and str(error) != source.error:
        log.warning("Source %s %s. %s", source.name, "is stopped" if refused else "fails", error)


def _actor(source: StoredSource) -> str:
    return f"source {source.name}"
