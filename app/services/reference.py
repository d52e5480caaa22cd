"""The reference feed: a monitor's values, as they are reported and revised."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AliasChoices, Field, TypeAdapter, ValidationError

from app.calibration.quality import REFERENCE, screen_reference
from app.calibration.zones import DAY, moment
from app.db import events, reference, stations
from app.db.engine import transaction
from app.db.paging import Page, Paging
from app.db.reference import Values
from app.db.stations import Station
from app.db.tables import Record, Request, Utc, now
from app.errors import Invalid
from app.formats.archives import Content
from app.formats.messages import epoch, parse_json, rows_of
from app.formats.options import ReadOptions
from app.formats.reader import read
from app.services import layouts
from app.services.access import Caller
from app.services.files import FileSummary, Upload
from app.services.ingest import EARLIEST
from app.services.periods import Period, When

# `hour` also holds values that are closer than an hour.
Interval = Literal["hour", "day"]


class Reported(Request):
    time: When
    reference: Annotated[float | None, Field(strict=True)] = Field(
        validation_alias=AliasChoices("reference", "value"),
        description="µg/m³. Null, or a code such as -999, withdraws the stored value.",
    )


class ReferenceValue(Record):
    time: Utc
    reference: float


class Fed(Record):
    added: int
    revised: int
    withdrawn: int
    files: list[FileSummary] = []


_REPORTED = TypeAdapter(list[Reported])


def station_for(caller: Caller, station: str) -> Station:
    """The station, if the caller may feed it. Ask before receiving a large body."""
    caller.needs_at(station, "ingest")
    with transaction() as db:
        return stations.get(db, station)


def feed(
    caller: Caller,
    station: str,
    uploads: Sequence[Upload],
    options: ReadOptions,
    interval: Interval = "hour",
) -> Fed:
    """Stores all or nothing. Each upload is JSON values or a file, and later ones win."""
    found, daily = station_for(caller, station), interval == "day"
    given = {"timezone": options.timezone or found.timezone, "role": "reference"}
    options = options.model_copy(update=given)
    if not uploads:
        raise Invalid('Send a file, or JSON like {"time": "2024-05-01T10:00Z", "reference": 12.3}.')
    sent, files = [], []
    for upload in uploads:
        if (rows := _reported(upload.content)) is not None:
            time = np.array([epoch(row.time, options.timezone) for row in rows], float)
            sent.append(Values(time, np.array([row.reference for row in rows], float), daily))
            continue
        for table in read(upload.content, upload.name, options, layouts.saved()):
            if table.reference is None:
                raise Invalid(f"{table.name or 'The file'} holds no values of a reference monitor.")
            time = np.concatenate([table.withdrawn, table.readings.time])
            value = np.concatenate([table.withdrawn * np.nan, table.reference])
            sent.append(Values(time, value, daily or table.interval == DAY))
            files.append(FileSummary.of(table))
    return _store(caller, found, sent, files)


def _reported(content: Content) -> list[Reported] | None:
    """None unless it is `{time, reference}` or an array of those: an agency's JSON is a file."""
    if not (isinstance(content, bytes) and content[:99].lstrip().startswith((b"{", b"["))):
        return None
    try:
        rows = rows_of(parse_json(content))
    except Invalid:
        return None
    if rows and not (
        isinstance(rows[0], dict) and rows[0].keys() <= {"time", "reference", "value"}
    ):
        return None
    try:
        return _REPORTED.validate_python(rows)
    except ValidationError as error:
        raise Invalid.because(error, "Each value needs a `time` and a `reference`") from None


def _store(caller: Caller, station: Station, sent: list[Values], files: list[FileSummary]) -> Fed:
    for values in sent:
        odd = (values.time < EARLIEST) | (values.time > now().timestamp() + DAY)
        if (odd := odd & ~np.isnan(values.value)).any():
            raise Invalid(
                f"The time {moment(values.time[odd][0]):%Y-%m-%dT%H:%MZ} is before 2010 or over a"
                " day ahead, so nothing was stored. Check the times and their format."
            )
    counts = np.zeros(3, int)
    with transaction() as db:
        stations.get(db, station.id, lock=True)
        for values in sent:
            usable = screen_reference(values.value).channels[REFERENCE]
            counts += reference.put(db, station.number, Values(values.time, usable, values.daily))
        added, revised, withdrawn = counts.tolist()
        # New values come every hour, and would drown the audit trail.
        if revised or withdrawn:
            details = {"revised": revised, "withdrawn": withdrawn}
            events.record(db, caller.actor, "reference.revised", station.id, None, **details)
    return Fed(added=added, revised=revised, withdrawn=withdrawn, files=files)


def withdraw(caller: Caller, station: str, period: Period, interval: Interval = "hour") -> Fed:
    caller.needs_at(station, "admin")
    if period.start is None or period.end is None:
        raise Invalid("Give both `from` and `to` of the values to withdraw.")
    with transaction() as db:
        found = stations.get(db, station, lock=True)
        start, end = map(moment, period.seconds(found.timezone))
        span = start.timestamp(), end.timestamp()
        if count := reference.withdraw(db, found.number, interval == "day", *span):
            details = {"from": start, "to": end, "withdrawn": count}
            events.record(db, caller.actor, "reference.withdrawn", station, None, **details)
    return Fed(added=0, revised=0, withdrawn=count)


def browse(
    caller: Caller, station: str, period: Period, paging: Paging, interval: Interval = "hour"
) -> Page[ReferenceValue]:
    """Oldest first."""
    caller.needs_at(station, "read")
    with transaction() as db:
        found = stations.get(db, station)
        start, end = (moment(time).timestamp() for time in period.seconds(found.timezone))
        start = max(start, paging.position() / 1e6) if paging.cursor else start
        held = reference.between(db, found.number, interval == "day", start, end, paging.limit + 1)
    rows = zip(held.time.tolist(), held.value[: paging.limit].tolist(), strict=False)
    items = [ReferenceValue(time=moment(time), reference=value) for time, value in rows]
    return Page(
        items=items, next=str(round(held.time[-1] * 1e6)) if len(held.time) > len(items) else None
    )
