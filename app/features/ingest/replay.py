"""The job that sends kept readings through ingest again, once their cause is mended."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, get_args

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.schemas import Id, Label, Request
from app.database.engine import transaction
from app.database.paging import Paging
from app.features.audit import service as audit
from app.features.ingest import kept_queries, rejection_queries
from app.features.ingest.kept_queries import Choice, KeptReading, Verdict
from app.features.ingest.rejections import place_of, reason_of
from app.features.ingest.service import Delivery, Receipt, ingest
from app.features.jobs import service as jobs
from app.features.jobs.attempts import Attempt
from app.features.jobs.service import Job
from app.features.readings.schemas import ReadingStatus
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from app.formats.payloads.field_names import DIALECTS
from app.formats.payloads.json_reading import Message
from app.formats.payloads.line_protocol import NO_SENSOR

BATCH = 2000  # readings in one commit
FINGERPRINT_PATTERN = r"^[0-9a-f]{64}$"
_REASONS = 10


class ReplayRequest(Request):
    station: Id | None = None
    sensor: Label | None = Field(None, description="As it was sent, even if that is no valid id.")
    fingerprint: Annotated[str, StringConstraints(pattern=FINGERPRINT_PATTERN)] | None = Field(
        None, description="Only the readings of this rejection."
    )
    as_sensor: Id | None = Field(None, description="The id to store them under.")
    at_arrival: bool = Field(False, description="Give each its time of arrival, not its own.")

    def choice(self) -> Choice:
        return Choice(self.station, self.sensor, self.fingerprint)


class _QueuedReplay(ReplayRequest):
    reach: str | None  # the only station that the admin who asked may write to
    vouched: bool = False  # `as_sensor` is a known sensor, so the readings' own keys set no limit


class Replayed(BaseModel):
    counts: dict[ReadingStatus, int] = dict.fromkeys(get_args(ReadingStatus), 0)
    still_kept: int = 0
    reasons: list[str] = Field([], description="Some of the reasons why they still are.")


def submit(caller: Caller, request: ReplayRequest) -> Job:
    """Queue a replay. Raises `Invalid` if `as_sensor` would mix several sensors' readings."""
    station = caller.station_filter(request.station, "admin")
    queued = _QueuedReplay(**dict(request) | {"station": station}, reach=caller.station)
    with transaction() as db:
        if station:
            stations.load(db, station)
        _count(db, queued)
        if request.as_sensor and sensors.by_name(db, [request.as_sensor]):
            queued = queued.model_copy(update={"vouched": True})
        return jobs.submit(db, caller.actor, "replay", station, queued, lock="replays")


def _count(db: Connection, request: ReplayRequest) -> int:
    count, ids = kept_queries.summary(db, request.choice())
    if request.as_sensor and ids > 1:
        raise Invalid(f"These readings came under {ids} ids. Name the `sensor` that is meant.")
    return count


def run(attempt: Attempt) -> None:
    """Do a replay job. A reading that is now stored is no longer kept.

    The oldest go first. But of one body's readings, it is the last that gets the time of arrival.
    """
    job, request = attempt.job, _QueuedReplay.model_validate(attempt.job.request)
    saved = job.checkpoint or {"cursor": None, "totals": {}}
    cursor, totals = saved["cursor"], Replayed(**saved["totals"])
    with transaction() as db:
        left, done = _count(db, request), 0
    while True:
        # The job's row stays locked while a batch is stored, so none is once it is cancelled.
        with attempt.transaction() as db:
            kept_queries.lock_replays(db, shared=False)
            batch = kept_queries.list_page(
                db, Paging(BATCH, cursor), request.choice(), newest_first=request.at_arrival
            )
            receipts = [one for some in ingest(_deliveries(batch.items, request)) for one in some]
            _settle(db, list(zip(batch.items, receipts, strict=True)), totals)
            cursor, done = batch.next, done + len(receipts)
            if not cursor or done >= left:
                details = request.model_dump(exclude={"station", "reach", "vouched"}) | {
                    "job": job.id
                }
                details |= totals.model_dump(exclude={"reasons"})
                audit.record(db, job.actor, "rejections.replayed", job.station, None, **details)
                return attempt.succeed(db, totals)
            attempt.save(db, done / left, {"cursor": cursor, "totals": totals.model_dump()})


def _deliveries(kept: Sequence[KeptReading], request: _QueuedReplay) -> list[Delivery]:
    """The readings as they first came. Unless vouched for, none reaches further than its key."""
    return [
        Delivery(
            Caller(actor, "ingest", request.reach if request.vouched else reach or request.reach),
            [_message(one, request) for one in alike],
            DIALECTS[dialect],
            arrived.timestamp(),
        )
        for (actor, reach, dialect, arrived), alike in groupby(
            kept, lambda one: (one.actor, one.reach, one.dialect, one.arrived)
        )
    ]


def _message(kept: KeptReading, request: ReplayRequest) -> Message:
    message = Message(**kept.message)
    if sensor := request.as_sensor or kept.stored_as:
        message.sensor = sensor
        message.fault = None if message.fault == NO_SENSOR else message.fault
    if kept.settled_time:
        message.time = kept.settled_time.timestamp()
    elif request.at_arrival:
        message.time = None
    return message


def _settle(db: Connection, tried: Sequence[tuple[KeptReading, Receipt]], totals: Replayed) -> None:
    """Let go of the readings that are stored, give the others their new reason, and count both."""
    for actor in sorted({kept.actor for kept, _ in tried}):
        theirs = [(kept, receipt) for kept, receipt in tried if kept.actor == actor]
        staying = {kept.id: _verdict(kept, one) for kept, one in theirs if one.must_be_kept}
        kept_queries.remove(db, actor, [kept.id for kept, _ in theirs if kept.id not in staying])
        if changed := staying.items() - {(kept.id, kept.verdict) for kept, _ in theirs}:
            kept_queries.set_verdicts(db, actor, dict(changed))
        totals.still_kept += len(staying)
        reasons = [*totals.reasons, *(one.reason for one in staying.values())]
        totals.reasons = list(dict.fromkeys(reasons))[:_REASONS]
    rejection_queries.remove_settled(
        db, {bytes.fromhex(x.fingerprint): x.station for x, _ in tried}
    )
    for status, count in Counter(receipt.status for _, receipt in tried).items():
        totals.counts[status] += count


def _verdict(kept: KeptReading, receipt: Receipt) -> Verdict:
    if not receipt.error:
        return Verdict(*place_of(receipt), reason_of(receipt))
    # After a conflict it is another reading than the stored one, and may take that one's place.
    stored_as = None if receipt.status == "conflict" else kept.stored_as
    return Verdict(kept.settled_time, stored_as, reason_of(receipt))
