"""Keeping and listing what was sent and not stored, since devices show nobody their replies.

A rejection sums up one kind of trouble. Each reading behind it that may hold a PM2.5 is kept
whole, for `replay`.
"""

import logging
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import pydantic_core
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import PmcalError, Unavailable
from app.core.time_zones import moment
from app.core.times import CLOCK_SLACK, epoch, now
from app.database.engine import REFUSALS, transaction
from app.database.paging import Page, Paging
from app.features.ingest import clock_queries, kept_queries, rejection_queries
from app.features.ingest.kept_queries import Choice, KeptReading as KeptReading, NewReading
from app.features.ingest.rejection_queries import Rejection as Rejection, RejectionNote
from app.features.ingest.service import Delivery, Receipt, ingest
from app.features.sensors import service as sensors
from app.formats.payloads.field_names import PLAIN
from app.formats.payloads.json_reading import Dialect, Message, truncate_names
from app.web.keys import digest

# The most distinct notes that one request adds. Its readings are kept all the same.
MOST = 200
# A harmless field or a fast clock comes with every reading, so it is noted only this often.
QUIET_SECONDS = 300
# Of a body that could not be taken apart, and whose sender was told so
UNREADABLE_BYTES = 64 * 1024
_LINE_CHARACTERS = 300
_ID_CHARACTERS = 200
_MOST_REMEMBERED = 50_000
_KEY = re.compile(r"pmcal_[0-9a-f]{8,}")
# The text of a field that is named like a secret. Replacing it in JSON leaves valid JSON.
_SECRET = re.compile(
    r"""(?ix) ( (?:key|token|secret|password|authorization) (?: \\?":\ ?\\?" | =(?:\\?")? ) )
    (?:bearer\ |basic\ |token\ )? [^"\\,&:}\]\s]+"""
)
_NUMBERS = re.compile(r"[\d.-]+")

_quiet_until: dict[int, float] = {}

log = logging.getLogger(__name__)

Answered = tuple[Message, Receipt]


class Sender(NamedTuple):
    """Who sent readings, and by which route. Each `caller.actor` has a budget of its own."""

    caller: Caller
    route: str

    def deliver(
        self, messages: Sequence[Message], dialect: Dialect, arrived: float | None = None
    ) -> list[Receipt]:
        """Store the messages, keep those that could not be, and return a receipt for each.

        Once it returns, the sender may forget them. Raises `Unavailable` if they must come again.
        """
        self.caller.require_role("ingest")
        (receipts,) = ingest([Delivery(self.caller, messages, dialect, arrived or time.time())])
        if noteworthy := self.noteworthy(messages, receipts):
            self.record(noteworthy, dialect)
        return receipts

    def keep_unreadable(self, body: bytes, error: PmcalError) -> None:
        """Keep the start of a body that gave no messages. Raises `Unavailable`."""
        text = body[:UNREADABLE_BYTES].decode(errors="replace")
        message = Message(None, None, {}, str(error), text or None)
        self.record([(message, Receipt(time.time(), error=error))], PLAIN)

    def noteworthy(
        self, messages: Sequence[Message], receipts: Sequence[Receipt]
    ) -> list[Answered]:
        """Return the readings to pass to `record`. It does no I/O, so async code may call it."""
        return [
            (message, one)
            for message, one in zip(messages, receipts, strict=True)
            if one.must_be_kept
            or (one.ignored and self._is_news(one.sensor, *one.ignored))
            or (
                one.seconds_ahead > CLOCK_SLACK  # it takes two stamps to show a fast clock
                and (self._is_news(one.sensor, 1) or self._is_news(one.sensor, 2))
            )
        ]

    def _is_news(self, *about: object) -> bool:
        key = hash((self, about))
        if time.monotonic() < _quiet_until.get(key, 0):
            return False
        if len(_quiet_until) >= _MOST_REMEMBERED:
            _quiet_until.clear()
        _quiet_until[key] = time.monotonic() + QUIET_SECONDS
        return True

    def record(self, answered: Sequence[Answered], dialect: Dialect) -> None:
        """Commit these readings' rejections and fast clocks, and keep those that must be kept.

        Raises `Unavailable` if one of the last could not be. Any other failure is only logged,
        or the sender would repeat readings that are stored.
        """
        notes, kept = self._notes_and_readings(answered)
        ahead: defaultdict[str, dict[float, float]] = defaultdict(dict)
        for _, one in answered:
            if one.sensor and one.seconds_ahead > CLOCK_SLACK:
                ahead[one.sensor][one.arrived + one.seconds_ahead] = one.arrived
        try:
            with transaction() as db:
                if kept:
                    actor, reach = self.caller.actor, self.caller.station
                    kept_queries.add(db, actor, reach, self.route, dialect.name, kept)
                if notes:
                    rejection_queries.add(db, notes)
                if known := sensors.get_many(db, list(ahead)) if ahead else None:
                    clock_queries.put(db, {one.id: ahead[one.id] for one in known})
        except (PmcalError, *REFUSALS) as error:
            log.warning("Rejections could not be recorded: %s", error)
            if kept:
                raise Unavailable("Some readings could not be kept. Send them again.") from error

    def _notes_and_readings(
        self, answered: Sequence[Answered]
    ) -> tuple[dict[bytes, RejectionNote], list[NewReading]]:
        notes: dict[bytes, RejectionNote] = {}
        counts: Counter[bytes] = Counter()
        kept: list[NewReading] = []
        sender = repr(self)
        for message, receipt in answered:
            if not (receipt.error or receipt.ignored):
                continue
            note = self._note_for(message, receipt)
            # Notes that differ only in their numbers count as one.
            shape = _NUMBERS.sub("0", f"{note.reason} {note.line}")
            key = digest(repr((sender, note.station, note.sensor, note.loss, shape)))
            if key in notes or len(notes) < MOST:
                notes[key] = note
                counts[key] += 1
            if receipt.must_be_kept:
                kept.append(_whole(message, receipt, note, key))
        counted = {key: one.model_copy(update={"count": counts[key]}) for key, one in notes.items()}
        return counted, kept

    def _note_for(self, message: Message, receipt: Receipt) -> RejectionNote:
        failed = "conflict" if receipt.status == "conflict" else "rejected"
        return RejectionNote(
            station=self.caller.station or receipt.station,
            sensor=receipt.sensor and _shown(receipt.sensor),
            route=self.route,
            actor=self.caller.actor,
            status=failed if receipt.error else "ignored",
            loss=receipt.must_be_kept and not receipt.is_empty,
            reason=reason_of(receipt),
            line=message.line and _shown(message.line[:_LINE_CHARACTERS]),
            count=1,
        )


def reason_of(receipt: Receipt) -> str:
    """Why a reading, or some of it, was not stored, in words that are safe to store."""
    reason = (receipt.error or receipt.bad_value) or (
        f"Not understood: {', '.join(truncate_names(receipt.ignored))}. In the"
        " channel map, give each its channel, or null to pass it over."
    )
    return _shown(str(reason))


def place_of(receipt: Receipt) -> tuple[datetime | None, str | None]:
    """The time that a replay must not read anew, and the sensor that holds part of the reading."""
    # What is added to a stored reading must find it again, whatever the station's zone is by then.
    is_settled = not receipt.error or receipt.is_repeated_hour
    time = moment(receipt.time) if is_settled and receipt.time else None
    return time, None if receipt.error else receipt.sensor


def _whole(message: Message, receipt: Receipt, note: RejectionNote, key: bytes) -> NewReading:
    return NewReading(
        moment(epoch(receipt.arrived, None)),
        *place_of(receipt),
        station=note.station,
        sensor=None if message.sensor is None else _shown(str(message.sensor)[:_ID_CHARACTERS]),
        fingerprint=key,
        reason=note.reason,
        message=_redacted(
            pydantic_core.to_json(message, inf_nan_mode="strings", fallback=str).decode()
        ),
    )


def _redacted(text: str) -> str:
    return _KEY.sub("[key]", _SECRET.sub(r"\1[key]", text))


def _shown(text: str) -> str:
    text = _redacted(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else "�" for c in text)


def list_rejections(
    caller: Caller,
    paging: Paging,
    station: str | None = None,
    sensor: str | None = None,
    search: str | None = None,
    loss: bool | None = None,
) -> Page[Rejection]:
    """Return a page of rejections, newest first.

    `search` is text in any case from the sensor, sender, route, reason or line. `loss` chooses
    either real losses or harmless notes.
    """
    station = caller.station_filter(station, "admin")
    with transaction() as db:
        return rejection_queries.list_page(db, paging, station, sensor, search, loss)


def list_kept(
    caller: Caller,
    paging: Paging,
    station: str | None = None,
    sensor: str | None = None,
    fingerprint: str | None = None,
) -> Page[KeptReading]:
    """Return a page of the readings that are kept whole, newest first."""
    choice = Choice(caller.station_filter(station, "admin"), sensor, fingerprint)
    with transaction() as db:
        return kept_queries.list_page(db, paging, choice, newest_first=True)


def forget_deleted(db: Connection, sensor: str, since: datetime, until: datetime) -> None:
    """Drop the whole copies of readings that are being deleted, or a replay would bring them back.

    Those that were not stored, such as conflicts, stay. It waits for a batch that is being
    replayed, so call it before deleting, and while holding no other lock.
    """
    kept_queries.lock_replays(db, shared=True)
    rejection_queries.remove_settled(db, kept_queries.remove_stored(db, sensor, since, until))


def expire() -> None:
    """Delete the kept readings that arrived over `kept_queries.DAYS` days ago."""
    oldest = now() - timedelta(kept_queries.DAYS)
    with transaction() as db:
        clock_queries.remove_older(db, oldest)
        actors = kept_queries.actors(db)
    for actor in actors:
        with transaction() as db:
            kept_queries.remove_older(db, actor, oldest)
