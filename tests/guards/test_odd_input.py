"""Whatever is sent, the answer is no 5xx, and a refusal is a problem document.

`PMCAL_FUZZ=50 pytest tests/guards/test_odd_input.py` tries fifty times as much.
"""

import os
import random
from urllib.parse import quote

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.guards.network import DOCUMENT, JSON, ROUTES

EFFORT = int(os.environ.get("PMCAL_FUZZ", "1"))
QUICK = settings(
    max_examples=2 * EFFORT, phases=[Phase.generate], suppress_health_check=HealthCheck
)

TEXTS = [
    *("", " ", "\x00", "a\x00b", "a\n", "é😀", "²", "٣", "'", "%s{0}", "../..", "x" * 5000),
    *("0", "-1", "1.5", "32768", "2147483648", "9" * 19, "9" * 5000, "1e400", "nan", "-inf"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0001-01-01", "9999-12-31"),
    *("1969-12-31T23:59:59Z", "2024-02-30", "a1/1e400", "g7-014/nan", "+99:99", "Etc", "(" * 300),
]
VALUES = [
    *TEXTS,
    *("\ud800", None, True, 0, -1, 2**15, 2**31, 2**63, 10**400, 5e-324, 1e18, 1e308, -1e308),
    *(float("nan"), float("inf"), [], [None], [[]], ["\x00"], [2**63], {}, {"\x00": "\x00"}),
    {"a": 2**64},
]


def spoilt(value):
    """The JSON value, with each of its parts in turn replaced by each odd one."""
    yield from VALUES
    if isinstance(value, dict):
        yield from (value | {name: x} for name in value for x in spoilt(value[name]))
    elif isinstance(value, list) and value:
        yield from ([x, *value[1:]] for x in spoilt(value[0]))


def fields_of(route):
    """Of its JSON body, whether the example has them or not."""
    content = route.described.get("requestBody", {}).get("content", {})
    schema = content.get(JSON, {}).get("schema", {})
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        schema = DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return schema.get("properties", {})


def variations(network, route):
    """Changes that each make one thing odd in a request that works."""
    call, names = network.call(route), network.parameters(route)
    for parameter in route.described.get("parameters", ()):
        for text in TEXTS:
            if parameter["in"] == "query":
                yield {"query": call.query | {parameter["name"]: text}}
            elif parameter["in"] == "path" and text and "/" not in text:
                yield {"path": route.path.format(**names | {parameter["name"]: quote(text)})}
    if call.media_type == JSON:
        yield from ({"body": body} for body in spoilt(call.body))
        for name in sorted(fields_of(route).keys() - set(map(str, call.body))):
            yield from ({"body": call.body | {name: value}} for value in VALUES)
    elif call.media_type:
        for word in sorted(set(call.body[:90].replace("=", ",").replace(",", " ").split())):
            yield from ({"body": call.body.replace(word, text, 1)} for text in TEXTS)


def tried(send, *arguments, **more):
    """The fault in its reply, if there is one."""
    try:
        reply = send(*arguments, **more)
    except Exception as error:  # the test client passes on what would be a 500
        return repr(error)
    is_problem = reply.headers.get("content-type") == "application/problem+json"
    if reply.is_server_error or (reply.is_error and not (is_problem and reply.json()["detail"])):
        return f"{reply.status_code} {reply.text}"
    return None


def test_one_odd_value_in_a_sound_request_breaks_nothing(network):
    chance, faults = random.Random(0), {}
    # Reads follow writes, since an odd value that was accepted must not spoil them.
    for route in sorted(ROUTES, key=lambda r: ["POST", "PUT", "GET", "DELETE"].index(r.method)):
        call, changes = network.call(route), list(variations(network, route))
        for change in [{}, *chance.sample(changes, min(len(changes), 6 * EFFORT))]:
            if fault := tried(call.send, network.admin, **change):
                faults.setdefault((str(route), fault[:200]), ascii(change)[:400])
    assert faults == {}


@pytest.mark.parametrize("mode", GenerationMode)
def test_schemathesis_finds_no_fault(network, mode):
    schema, faults = schemathesis.openapi.from_dict(DOCUMENT), {}

    def send(route, case):
        described = case.as_transport_kwargs(base_url=str(network.admin.base_url))
        described["params"].pop("wait", None)  # which would only hold the reply
        sent = requests.Request(**described).prepare()
        label = {"content-type": sent.headers.get("content-type", "")}
        request = network.admin.request
        if fault := tried(request, sent.method, sent.url, content=sent.body, headers=label):
            faults.setdefault((str(route), fault[:200]), ascii((sent.url, sent.body))[:400])

    for route in ROUTES:
        operation = schema[route.path][route.method]
        if operation.query or operation.body:
            cases = operation.as_strategy(mode, path_parameters=network.parameters(route) or None)
            QUICK(given(cases)(lambda case: send(route, case)))()  # noqa: B023
    assert faults == {}
