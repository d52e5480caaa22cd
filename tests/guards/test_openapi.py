import re

import jsonschema_rs

from tests.client import Client, ok
from tests.guards.network import DOCUMENT, ROUTES, stored

# They take measurements or store nothing, and so are no admin's action.
UNRECORDED = re.compile(
    r"GET .*|POST (.*/(calibrate|preview|reference|write)|/v1/readings|/v1/ingest/.*)"
)


def contents(route):
    """The request's and each successful reply's, by media type."""
    parts = {k: x for k, x in route.described["responses"].items() if k.startswith("2")}
    parts["request"] = route.described.get("requestBody", {})
    return {name: part["content"] for name, part in parts.items() if "content" in part}


def faults(value, schema):
    validator = jsonschema_rs.Draft202012Validator(schema | {"components": DOCUMENT["components"]})
    return [f"{fault.instance_path}: {fault.message}" for fault in validator.iter_errors(value)]


def test_every_route_shows_an_example_of_what_it_takes_and_gives():
    lacking = []
    for route in ROUTES:
        shown = {
            k: any("example" in x for x in kinds.values()) for k, kinds in contents(route).items()
        }
        if not shown.pop("request", True) or (shown and not any(shown.values())):
            lacking.append(str(route))
    assert lacking == []


def test_every_example_fits_its_schema():
    unfit = {
        f"{route} {name}": found
        for route in ROUTES
        for name, kinds in contents(route).items()
        for content in kinds.values()
        if "example" in content and (found := faults(content["example"], content.get("schema", {})))
    }
    assert unfit == {}


def test_every_example_works_is_answered_as_described_and_leaves_an_event(network):
    for route in ROUTES:
        events = stored()["events"] if not UNRECORDED.fullmatch(str(route)) else None
        reply = network.call(route).send(network.admin)
        assert reply.is_success, f"{route}: {reply.text}"
        described = route.described["responses"][str(reply.status_code)]
        if content := described.get("content", {}).get("application/json"):
            assert faults(reply.json(), content["schema"]) == [], str(route)
        if events is not None:
            assert len(stored()["events"]) > len(events), f"{route} left no event"


def test_the_docs_need_no_key_and_load_nothing_from_another_host(site):
    nobody = Client(site)
    page = nobody.get("/docs").text
    loaded = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(loaded) >= 3
    assert "//" not in "".join(loaded)
    assert all(nobody.get(address).is_success for address in loaded)
    assert '"validatorUrl": null' in page
    assert ok(nobody.get("/openapi.json")) == DOCUMENT
