"""Calibrating readings that come as JSON, with one evaluation for all who ask the same model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import nan
from typing import IO, Any, NamedTuple

import numpy as np
import orjson
import pydantic_core

from app.calibration.artifact.evaluate import evaluate
from app.core.errors import Invalid, NotFound, PmcalError
from app.core.readings import Readings
from app.core.results import RESULT_FIELDS, require_fields
from app.core.times import epochs
from app.database import config_revision
from app.features.models import service as models
from app.features.serving.sensor_config_cache import SensorConfigCache, retry_if_config_changed
from app.formats.payloads.columns import read_messages
from app.formats.payloads.field_names import PLAIN
from app.formats.payloads.json_reading import Message, parse_json, parse_slices, rows_of

# So few that their objects start no garbage collection, which would take as long as the work
_SLICE_ROWS = 2500
_ANY_ANSWER_MAY_HAVE = frozenset({*RESULT_FIELDS, "error", "sensor", "time"})


@dataclass(frozen=True, slots=True)
class CalibrateRequest:
    """One request's reading or array, from a caller who may ask this station."""

    station: str
    version: int | None
    document: object
    fields: Sequence[str] = ()  # the only ones to answer with, if any


class _Outcome(NamedTuple):
    results: list[dict[str, Any]]  # each reading's result fields
    faults: dict[int, Invalid]  # by row


def answer(requests: Sequence[CalibrateRequest]) -> list[bytes | PmcalError]:
    """Return for each request its JSON with the result fields added, or its error.

    A bad reading in an array gets an `error` field. Only a lone one fails its request.
    """
    alike = defaultdict(list)
    for index, request in enumerate(requests):
        alike[request.station, request.version].append(index)
    sent = [[*map(Message.of, rows_of(request.document))] for request in requests]

    def work(cache: SensorConfigCache) -> list[_Outcome | NotFound]:
        outcomes: list[_Outcome | NotFound] = []
        for (station, version), indexes in alike.items():
            messages = [*chain(*(sent[index] for index in indexes))]
            try:
                outcomes.append(_calibrated(cache, station, version, messages))
            except NotFound as error:
                outcomes.append(error)
        config_revision.check(cache.revision)
        return outcomes

    answers: dict[int, bytes | PmcalError] = {}
    for indexes, outcome in zip(alike.values(), retry_if_config_changed(work), strict=True):
        start = 0
        for index in indexes:
            answers[index] = (
                outcome
                if isinstance(outcome, NotFound)
                else _answer(requests[index], sent[index], outcome, start)
            )
            start += len(sent[index])
    return [answers[index] for index in range(len(requests))]


def small_request(
    station: str, version: int | None, body: bytes, fields: Sequence[str]
) -> CalibrateRequest:
    """Raises `Invalid` if the body is no JSON, or a field is one that no answer would have."""
    document = parse_json(body)
    if fields:
        require_fields(fields, sorted(_ANY_ANSWER_MAY_HAVE | _names_in(rows_of(document))))
    return CalibrateRequest(station, version, document, fields)


def write_answer(
    station: str, version: int | None, body: bytes, fields: Sequence[str], out: IO[bytes]
) -> None:
    """Write the answer to a body of any length, a slice at a time, to spare memory and the GIL.

    After a refusal `out` may hold a part of it.
    """
    names = set(_ANY_ANSWER_MAY_HAVE)

    def answered(document: object) -> bytes:
        if not names.issuperset(fields):
            names.update(_names_in(rows_of(document)))
        (reply,) = answer([CalibrateRequest(station, version, document, fields)])
        if isinstance(reply, PmcalError):
            raise reply
        return reply

    slices = parse_slices(body)
    if isinstance(first := next(slices), list):
        rows, count = chain(rows_of(first), chain.from_iterable(slices)), 0
        out.write(b"[")
        while some := rows_of([*islice(rows, _SLICE_ROWS)], before=count):
            out.write(b"," * bool(count))
            out.write(memoryview(answered(some))[1:-1])
            count += len(some)
        out.write(b"]")
    else:
        out.write(answered(first))
    require_fields(fields, sorted(names))


def _names_in(rows: Sequence[object]) -> set[str]:
    return set[str]().union(*(row for row in rows if isinstance(row, dict)))


def _answer(
    request: CalibrateRequest, messages: Sequence[Message], outcome: _Outcome, start: int
) -> bytes | Invalid:
    """Adds the results from `start` on to the readings themselves, which spares copying them."""
    rows, fields = outcome.results[start : start + len(messages)], request.fields
    if not (fields and set(fields).issubset(RESULT_FIELDS)):
        for message, result in zip(messages, rows, strict=True):
            message.fields.update(result)
        rows = [message.fields for message in messages]
    if fields:
        rows = [{name: row.get(name) for name in fields} for row in rows]
    if isinstance(request.document, list):
        return _encoded(rows)
    return outcome.faults.get(start) or _encoded(rows[0])


def _encoded(answer: object) -> bytes:
    try:
        return orjson.dumps(answer)
    except orjson.JSONEncodeError:  # it is thrice as fast, but knows no integer past 64 bits
        return pydantic_core.to_json(answer, inf_nan_mode="null")


def _calibrated(
    cache: SensorConfigCache, station: str, version: int | None, messages: Sequence[Message]
) -> _Outcome:
    home = cache.station(station)
    version, artifact = models.chosen(home, version)
    names = ["" if message.sensor is None else str(message.sensor) for message in messages]
    maps = cache.maps(home, set(names))
    found = read_messages(
        [(one.fields, PLAIN, maps[name]) for one, name in zip(messages, names, strict=True)]
    )
    times, faults, timezone = [nan] * len(messages), found.faults, home.timezone
    for row, message in enumerate(messages):
        if message.fault:
            faults[row] = Invalid(message.fault)
        elif message.time is not None:
            try:
                times[row] = epochs(message.time, timezone)[0]
            except Invalid as error:
                faults.setdefault(row, error)
    for values in found.channels.values() if faults else ():
        values[list(faults)] = nan
    sent = Readings(np.array(times), np.array(names, object), found.channels)
    results = evaluate(artifact, cache.as_units(sent, station))
    fields = results.by_row(np.full(len(messages), version or nan))
    for row, fault in found.bad_values.items():
        if "missing_input" in fields[row]["flags"]:  # it may be why there is no value
            faults.setdefault(row, fault)
    for row, fault in faults.items():
        fields[row]["error"] = str(fault)
    return _Outcome(fields, faults)
