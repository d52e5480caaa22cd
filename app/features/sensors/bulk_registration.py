"""Registering many sensors from one table: all of them, or none."""

import re
from collections import Counter

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from app.core.caller import Caller
from app.core.errors import Conflict, Forbidden, Invalid, NotFound
from app.database.engine import transaction
from app.features.audit import service as audit
from app.features.sensors import assignment_queries, assignments, queries
from app.features.sensors.service import SensorRequest, apply, finish_changes
from app.features.stations import service as stations
from app.formats.containers.archives import Upload
from app.formats.payloads.json_reading import parse_json, sensor_id
from app.formats.tables import sensor_list

_FAULTS_SHOWN = 10
_PLAIN = {"station", "name", "latitude", "longitude", "place", "channel_map", "laser_off"}


class Registration(BaseModel):
    registered: int
    changed: int
    unchanged: int
    ignored_columns: list[str] = Field(
        [], exclude_if=lambda names: not names, description="Those that are no field of a sensor."
    )


def register(caller: Caller, upload: Upload, station: str | None = None) -> Registration:
    """Apply each row of a table as a PUT, in one transaction, and return the counts.

    Empty cells change nothing, and `station` is for rows without one. An error names its line.
    Unlike a PUT, a row leaves a retired sensor retired.
    """
    station = caller.station_filter(station, "admin")
    rows, ignored = sensor_list.rows(upload.content, SensorRequest.model_fields)
    requests = _requests(rows, station)
    changes = []
    with transaction() as db:
        assignment_queries.lock(db)
        added, same = _settle_plain_rows(db, caller, {x: one for x, (_, one) in requests.items()})
        rest = {x: row for x, row in requests.items() if x not in added and x not in same}
        new = queries.add_missing(db, dict.fromkeys(rest, caller.station)) if rest else set()
        for sensor, (line, request) in rest.items():
            try:
                current = request if sensor in new else _without_former_place(db, sensor, request)
                changes.append(apply(db, caller, sensor, current, new=sensor in new, revive=False))
            except (Conflict, Forbidden, Invalid, NotFound) as error:
                kind = Invalid if isinstance(error, NotFound) else type(error)
                raise kind(f"Nothing was saved. Line {line}: {error.cause}", error.fix) from None
        finish_changes(db, caller, changes)
    changed = sum(change.changed for change in changes)
    counts = {"changed": changed - len(new), "unchanged": len(same) + len(rest) - changed}
    return Registration(registered=len(added | new), **counts, ignored_columns=ignored)


def _settle_plain_rows(
    db: Connection, caller: Caller, requests: dict[str, SensorRequest]
) -> tuple[set[str], set[str]]:
    """Deal at once with the rows that touch no history, as `apply` takes ten queries for each.

    Returns the sensors that were registered so, and those that are already as their rows say.
    """
    known, used = queries.by_name(db, requests), assignment_queries.places(db)
    aliases = {name for request in requests.values() for name in request.aliases}
    claims = Counter(request.place for request in requests.values() if request.place)
    existing = {None, *stations.timezones(db, {request.station for request in requests.values()})}
    new, same = {}, set()
    for sensor, request in requests.items():
        asked, found = request.model_dump(exclude_unset=True), known.get(sensor)
        entangled = sensor in aliases or claims[request.place or ""] > 1
        if entangled or asked.keys() - _PLAIN or caller.station not in (None, request.station):
            continue
        if not found:
            if request.station in existing and request.place not in used:
                new[sensor] = asked
        elif (
            found.id == sensor
            and not found.correct_from
            and found == found.model_copy(update=asked)
        ):
            same.add(sensor)
    if not new:
        return set(), same
    blank = SensorRequest().model_dump(include=_PLAIN)
    if added := queries.add_described(db, {x: blank | asked for x, asked in new.items()}):
        assignment_queries.place_new(db, added)
        events = [(requests[x].station, {"sensor": x, **new[x]}) for x in new if x in added]
        audit.record_each(db, caller.actor, "sensor.registered", events)
    return added, same


def _without_former_place(db: Connection, sensor: str, request: SensorRequest) -> SensorRequest:
    """Drop a place that the sensor has left, so that resending an old list moves nothing."""
    stays = (
        assignments.stays_of(db, sensor) if request.place and request.place_since is None else []
    )
    if any(stay.until and stay.place == request.place for stay in stays):
        return SensorRequest(**request.model_dump(exclude_unset=True, exclude={"place"}))
    return request


def _requests(
    rows: dict[int, sensor_list.SensorCells], station: str | None
) -> dict[str, tuple[int, SensorRequest]]:
    requests: dict[str, tuple[int, SensorRequest]] = {}
    taken: dict[str, int] = {}
    faults = []
    for line, row in rows.items():
        try:
            sensor = sensor_id(row.pop("sensor", None) or "")
            request = _request(({"station": station} if station else {}) | row)
            if sensor in requests:
                raise Invalid(f"The sensor {sensor!r} is on line {requests[sensor][0]} too.")
            if request.place in taken and request.place_since is None:
                raise Invalid(
                    f"The place {request.place!r} is on line {taken[request.place]} too. Give a"
                    " replacement its `place_since`."
                )
        except Invalid as error:
            faults.append(f"Line {line}: {error}")
            continue
        requests[sensor] = line, request
        if request.place:
            taken[request.place] = line
    if faults:
        more = f" And {len(faults) - _FAULTS_SHOWN} more." if faults[_FAULTS_SHOWN:] else ""
        raise Invalid(f"Nothing was saved. {' '.join(faults[:_FAULTS_SHOWN])}{more}")
    return requests


def split_aliases(text: str) -> list[str]:
    """Return the ids in a cell or box, where spaces, commas or semicolons part them."""
    return re.findall(r"[^\s,;]+", text)


def _request(row: sensor_list.SensorCells) -> SensorRequest:
    if "" in row:
        raise Invalid("A cell stands under no column name.")
    given: dict[str, object] = dict(row)
    for name in row.keys() & {"latitude", "longitude"}:
        given[name] = row[name].replace(",", ".")
    if "aliases" in row:
        given["aliases"] = split_aliases(row["aliases"])
    if "channel_map" in row:
        given["channel_map"] = parse_json(row["channel_map"].encode(), "The channel_map")
    try:
        return SensorRequest.model_validate(given)
    except ValidationError as error:
        raise Invalid.because(error, "A cell is wrong") from None
