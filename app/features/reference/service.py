"""The reference feed: a monitor's values, as they are reported and revised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated, Literal

import numpy as np
from pydantic import AliasChoices, Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from app.calibration.pairing.quality import REFERENCE, screen_reference
from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.periods import Period, When
from app.core.schemas import Record, Request, Utc
from app.core.time_zones import DAY, LAST_TIME, moment
from app.core.times import epoch, now, time_faults
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import service as audit
from app.features.files import layouts
from app.features.files.service import FileSummary
from app.features.reference import change_queries, guards, queries
from app.features.reference.collocation_queries import (
    Collocation as Collocation,
    collocations_at as collocations_at,
    take_over as take_over,
)
from app.features.reference.guards import (
    FeedAnswers as FeedAnswers,
    MonitorAnswer as MonitorAnswer,
    logged_often as logged_often,
    remember_monitor as remember_monitor,
    require_one_monitor as require_one_monitor,
    sign_of_a_sensor as sign_of_a_sensor,
)
from app.features.reference.queries import (
    ReferenceValues as ReferenceValues,
    Revisions,
    monitor_names as monitor_names,
    values_between as values_between,
)
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.formats.containers.archives import Content, Upload
from app.formats.containers.detect import is_json
from app.formats.options import ReadOptions
from app.formats.payloads.json_reading import parse_json, rows_of
from app.formats.tables.reader import read_all
from app.formats.tables.table import Table

# `hour` also holds values that are closer than an hour.
ReferenceInterval = Literal["hour", "day"]


class Reported(Request):
    time: When
    reference: Annotated[float | None, Field(strict=True)] = Field(
        validation_alias=AliasChoices("reference", "value"),
        description="µg/m³. Null, or a code such as -999, withdraws the stored value.",
    )


class ReferenceValue(Record):
    time: Utc
    reference: float


class ReferenceChanges(Record):
    added: int
    revised: int
    withdrawn: int
    files: list[FileSummary] = []
    change: int | None = Field(None, description="The id by which this can be undone.")


@dataclass(frozen=True, slots=True)
class FeedUpload:
    """Uploads as they were read, and not yet stored."""

    station: Station
    sent: Sequence[ReferenceValues]
    tables: Sequence[Table]
    answers: FeedAnswers


_REPORTED = TypeAdapter(list[Reported])


def read_uploads(
    caller: Caller,
    station: str,
    uploads: Sequence[Upload],
    options: ReadOptions,
    interval: ReferenceInterval = "hour",
    answers: FeedAnswers | None = None,
) -> FeedUpload:
    """Read JSON values or files for `store`. Files that follow each other are read as one zip."""
    answers = answers or FeedAnswers()
    found, daily = stations.get(caller, station, "ingest"), interval == "day"
    if options.role == "sensor":
        raise Invalid("The feed takes a monitor's values, so `role` cannot be sensor.")
    given = {"timezone": options.timezone or found.timezone, "role": "reference"}
    options = options.model_copy(update=given)
    if not uploads:
        raise Invalid('Send a file, or JSON like {"time": "2024-05-01T10:00Z", "reference": 12.3}.')
    sent, tables = [], []
    for rows, alike in groupby(uploads, lambda upload: _reported(upload.content)):
        if rows is not None:
            time = np.array([epoch(row.time, options.timezone) for row in rows], float)
            sent.append(
                ReferenceValues(time, np.array([row.reference for row in rows], float), daily)
            )
            continue
        for table in read_all(alike, options, layouts.saved()):
            if table.reference is None:
                raise Invalid(f"{table.name or 'The file'} holds no values of a reference monitor.")
            time = np.concatenate([table.withdrawn, table.readings.time])
            value = np.concatenate([table.withdrawn * np.nan, table.reference])
            sent.append(ReferenceValues(time, value, daily or table.interval == DAY))
            tables.append(table)
    if answers.monitor != "same":
        guards.require_one_monitor(tables)
    return FeedUpload(found, sent, tables, answers)


def feed_from_source(
    db: Connection, actor: str, station: str, values: ReferenceValues, monitor: str
) -> dict[str, int]:
    """Store what a provider now reports of this monitor, however much it revises or withdraws.

    Takes the station's lock, and returns how many values were `added`, `revised` and `withdrawn`.
    Raises `Ambiguous` if the feed is another monitor's, and `Invalid` for times that cannot be.
    """
    found = stations.load(db, station, lock=True)
    guards.remember_monitor(db, found, [monitor])
    return queries.count(_write(db, actor, found, [values]))


def _reported(content: Content) -> list[Reported] | None:
    """Parse `{time, reference}` or an array of those. Returns None for any other file or JSON."""
    if not (isinstance(content, bytes) and is_json(content)):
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


def store(actor: str, upload: FeedUpload, *, trial: bool = False) -> ReferenceChanges:
    """Store the values, all or none, and return how many changed. A `trial` keeps nothing.

    Of several values for one time, the last counts. Raises `Ambiguous` for a sensor's log, another
    monitor's file, or a file that would change many stored values, unless its answers settle that.
    """
    station, sent, tables, answers = upload.station, upload.sent, upload.tables, upload.answers
    with transaction() as db:
        stations.load(db, station.id, lock=True)
        for table in () if answers.roles else tables:
            guards.refuse_sensor_log(db, station, table)
        named = queries.monitor_names(db, station.number)
        guards.remember_monitor(db, station, [table.site for table in tables], answers.monitor)
        made = _write(db, actor, station, sent)
        if tables and not answers.confirm:
            guards.refuse_large_change(made)  # which rolls the write back
        counts, change = queries.count(made), None
        names = named, queries.monitor_names(db, station.number)
        added_by_file = tables and counts["added"]
        if added_by_file or counts["revised"] or counts["withdrawn"] or names[0] != names[1]:
            files = [table.name for table in tables]
            change = change_queries.add(db, station.id, actor, files, made, names)
        if trial:
            db.rollback()
            change = None
    return ReferenceChanges(**counts, files=list(map(FileSummary.of, tables)), change=change)


def _write(
    db: Connection, actor: str, station: Station, sent: Sequence[ReferenceValues]
) -> list[Revisions]:
    for values in sent:
        times = values.time[~np.isnan(values.value)]
        for fault, rows in time_faults(times, now().timestamp()).items():
            if rows.any():
                raise Invalid(
                    f"The time {moment(times[rows][0]):%Y-%m-%dT%H:%MZ} is"
                    f" {fault.replace('_', ' ')}, so nothing was stored. Check the times and their"
                    " format."
                )
    made = []
    for daily in {values.daily for values in sent}:
        time, value = np.hstack([(x.time, x.value) for x in sent if x.daily == daily])
        usable = screen_reference(value).channels[REFERENCE]
        made.append(queries.put(db, station.number, ReferenceValues(time, usable, daily)))
    details = {kind: n for kind, n in queries.count(made).items() if kind != "added"}
    # New values come every hour, and would drown the audit trail.
    if any(details.values()):
        audit.record(db, actor, "reference.revised", station.id, None, **details)
    return made


def withdraw(
    caller: Caller, station: str, period: Period, interval: ReferenceInterval = "hour"
) -> ReferenceChanges:
    caller.require_role_at(station, "admin")
    if period.start is None or period.end is None:
        raise Invalid("Give both `from` and `to` of the values to withdraw.")
    with transaction() as db:
        found = stations.load(db, station, lock=True)
        start, end = map(moment, period.seconds(found.timezone))
        held = queries.values_between(
            db, found.number, interval == "day", start.timestamp(), end.timestamp()
        )
        count, change = len(held.time), None
        if count:
            made = queries.put(db, found.number, replace(held, value=held.value * np.nan))
            names = queries.monitor_names(db, found.number)
            change = change_queries.add(db, station, caller.actor, [], [made], (names, names))
            details = {"from": start, "to": end, "withdrawn": count}
            audit.record(db, caller.actor, "reference.withdrawn", station, None, **details)
    return ReferenceChanges(added=0, revised=0, withdrawn=count, change=change)


def list_values(
    caller: Caller,
    station: str,
    period: Period,
    paging: Paging,
    interval: ReferenceInterval = "hour",
) -> Page[ReferenceValue]:
    """Oldest first."""
    caller.require_role_at(station, "read")
    with transaction() as db:
        found = stations.load(db, station)
        start, end = (moment(time).timestamp() for time in period.seconds(found.timezone))
        start = max(start, paging.position() / 1e6) if paging.cursor else start
        held = queries.values_between(
            db, found.number, interval == "day", start, end, paging.limit + 1
        )
    rows = zip(held.time.tolist(), held.value[: paging.limit].tolist(), strict=False)
    items = [ReferenceValue(time=moment(time), reference=value) for time, value in rows]
    return Page(
        items=items, next=str(round(held.time[-1] * 1e6)) if len(held.time) > len(items) else None
    )


def holdings(caller: Caller, station: str) -> tuple[list[str], list[ReferenceValues]]:
    """Return the monitor's names, and the hourly and the daily values, where there are any."""
    caller.require_role_at(station, "read")
    with transaction() as db:
        number = stations.load(db, station).number
        both = [queries.values_between(db, number, daily, 0, LAST_TIME) for daily in (False, True)]
        return queries.monitor_names(db, number), [x for x in both if len(x.time)]
