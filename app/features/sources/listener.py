"""Listening to brokers. Each source has one listener, in whichever worker holds its lease."""

import hashlib
import logging
import secrets
import threading
import time
import zlib
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta

from app.core.errors import Unavailable
from app.core.times import now
from app.database.engine import transaction
from app.features.sources import queries, storing
from app.features.sources.providers.contract import Batch
from app.features.sources.providers.mqtt import Mqtt, Subscription
from app.features.sources.queries import StoredSource
from app.formats.payloads.topics import Published, Translator

ROUND_SECONDS = 2.0
LEASE = timedelta(seconds=20)
# After a longer absence, the time at which a queued message arrives says nothing of its own.
SHORT_ABSENCE = timedelta(minutes=5)
_RECONNECT = timedelta(seconds=1)
# A broker's queue has run dry after this much silence, or at the latest after this long.
_QUIET_SECONDS, _BACKLOG_SECONDS = 1.0, 60.0
# Brokers repeat only what was in flight, which is some tens of messages unless they are told more.
_ARRIVALS_KEPT = 200

log = logging.getLogger(__name__)


def listen(stopping: threading.Event) -> None:
    """Keep a listener for each source whose lease this process can get, until `stopping` is set."""
    holder, running = secrets.token_hex(8), dict[str, _Listener]()
    while not stopping.is_set():
        try:
            _review(holder, running)
        except Unavailable:
            pass
        except Exception:  # nothing would start this thread again
            log.exception("The brokers' listeners cannot be reviewed")
        stopping.wait(ROUND_SECONDS)
    for listener in running.values():
        listener.stopping.set()
    for listener in running.values():
        listener.join(2)
        with suppress(Unavailable), transaction() as db:
            queries.release(db, listener.source, holder)


def _review(holder: str, running: dict[str, "_Listener"]) -> None:
    with transaction() as db:
        brokers = {one.name: one for one in queries.in_use(db) if one.kind == "mqtt"}
    for name in brokers.keys() | running.keys():
        source, listener, held = brokers.get(name), running.get(name), False
        if source:
            with transaction() as db:
                held = queries.claim(db, source, now() + LEASE, holder)
        if listener and listener.is_alive():
            if not (source and held and source.saved_at == listener.source.saved_at):
                listener.keeps = source.settings["topics"] if source else []
                listener.stopping.set()
        elif source and held:
            running[name] = _Listener(source)
            running[name].start()
        else:
            running.pop(name, None)


class _Listener(threading.Thread):
    """One connection to a broker. It ends when that is lost."""

    def __init__(self, source: StoredSource) -> None:
        super().__init__(name=f"source {source.name}", daemon=True)
        self.source, self.stopping = source, threading.Event()
        self.keeps: list[str] = source.settings["topics"]  # for the broker to queue after the end
        self.arrivals: dict[str, float] = dict(source.memory.get("arrivals", {}))

    def run(self) -> None:
        try:
            self._listen()
        except Unavailable:
            pass  # what was not acknowledged comes again
        except Exception as error:
            with suppress(Unavailable):
                storing.note_failure(self.source, error, _RECONNECT)

    def _listen(self) -> None:
        source, broker = self.source, storing.provider_of(self.source)
        assert isinstance(broker, Mqtt)
        # No other installation has this name, and every broker takes one of 23 letters and digits.
        digest = hashlib.sha256(f"{source.name} {source.created_at}".encode()).hexdigest()
        with closing(Subscription(broker, f"pmcal{digest[:18]}")) as subscription:
            subscription.open()
            storing.note_success(source)
            self.source = source.model_copy(update={"failures": 0, "error": None})
            self._follow(subscription)
            if dropped := [topic for topic in broker.topics if topic not in self.keeps]:
                subscription.client.unsubscribe(dropped)

    def _follow(self, subscription: Subscription) -> None:
        translator, unacknowledged = Translator(), deque[tuple[Published, int]]()
        absence = now() - (self.source.reached or now())
        backlog = subscription.resumed and absence > SHORT_ABSENCE
        began = last_queued = time.monotonic()
        noted = 0.0
        while True:
            ending = self.stopping.is_set()
            arrived = [] if ending else subscription.receive()
            if any(number for _, number in arrived):
                last_queued = time.monotonic()
            elif time.monotonic() > last_queued + _QUIET_SECONDS:
                backlog = False
            backlog &= time.monotonic() < began + _BACKLOG_SECONDS
            if arrived:
                self.arrivals = dict([*self.arrivals.items()][-_ARRIVALS_KEPT:])
            arrived = [(self._dated(one, n, backlog) if n else one, n) for one, n in arrived]
            published = [one for one, _ in arrived]
            if readings := translator.readings(published, float("inf") if ending else time.time()):
                self._store(Batch(readings))
            unacknowledged.extend(one for one in arrived if one[1])
            held_since = translator.holding_since()
            while unacknowledged and unacknowledged[0][0].arrived < held_since:
                subscription.client.ack(unacknowledged.popleft()[1], 1)
            if ending:
                return
            if not backlog and time.monotonic() > noted:
                noted = time.monotonic() + 60
                with suppress(Unavailable), transaction() as db:
                    queries.note(db, self.source, reached=now())

    def _dated(self, message: Published, number: int, backlog: bool) -> Published:
        """Give a repeated message the time of its first arrival, so that it is stored once."""
        key = f"{number} {zlib.crc32(message.topic.encode() + message.payload)}"
        first = self.arrivals.pop(key, None)
        if first and message.repeated:
            message, backlog = replace(message, arrived=first), False
        if not backlog:
            self.arrivals[key] = message.arrived
        return replace(message, delayed=backlog)

    def _store(self, batch: Batch) -> None:
        """Wait for the database, since a broker does not repeat what was published at QoS 0."""
        while True:
            try:
                if self.arrivals:
                    with transaction() as db:
                        queries.note(db, self.source, memory={"arrivals": self.arrivals})
                storing.store(self.source, batch)
                return
            except Unavailable:
                if self.stopping.wait(1):
                    raise
