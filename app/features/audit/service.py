"""Listing the audit trail. Other features add to it with `record`, which is re-exported here."""

import json
from collections.abc import Iterator

import polars as pl

from app.core.caller import Caller
from app.database.engine import transaction
from app.database.paging import Page, Paging
from app.features.audit import queries
from app.features.audit.queries import Event as Event, record as record, record_each as record_each

_TABLE = pl.Schema(
    {"id": pl.Int64(), "time": pl.Datetime("us", "UTC")}
    | dict.fromkeys(("actor", "action", "station", "reason", "details"), pl.String())
)
_SLICE = 5000
# The beginnings of actions whose details only admins may see elsewhere, such as a broker's address
_FOR_ADMINS = ("key.", "source.")


def list_events(
    caller: Caller,
    paging: Paging,
    station: str | None = None,
    action: str | None = None,
    sensor: str | None = None,
) -> Page[Event]:
    """List the events, newest first. Only an admin gets those of keys and of sources."""
    station = caller.station_filter(station, "read")
    hidden = () if caller.role == "admin" else _FOR_ADMINS
    with transaction() as db:
        return queries.list_page(db, paging, station, action, sensor, hidden)


def all_events(
    caller: Caller, station: str | None, action: str | None, sensor: str | None
) -> Iterator[pl.DataFrame]:
    """The same list whole, as one frame or more, with `details` as JSON text."""
    cursor = None
    while True:
        found = list_events(caller, Paging(_SLICE, cursor), station, action, sensor)
        rows = [
            dict(one) | {"details": json.dumps(one.details, ensure_ascii=False)}
            for one in found.items
        ]
        yield pl.DataFrame(rows, _TABLE)
        if not (cursor := found.next):
            return
