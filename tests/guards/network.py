"""One of every resource, and for each route of the OpenAPI document a request that works."""

import json
import re
import time
from dataclasses import dataclass, replace

from sqlalchemy import text

from app.calibration.simulation import simulate
from app.core.time_zones import DAY
from app.database.base import metadata
from app.database.engine import transaction
from app.features.files.routes import ASKED as LAYOUT
from app.features.sources.routes import ASKED as SOURCE
from app.formats.output.writer import json_rows, readings_frame
from app.server.application import build_api
from tests.client import Client, ok, run_jobs

DOCUMENT = build_api().openapi()
JSON = "application/json"
JANUARY_2024 = 1_704_067_200.0
# The names that the examples use
STATION, SENSOR, PLACE = "puli", "g7-014", "school"


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def described(self):
        return DOCUMENT["paths"][self.path][self.method.lower()]

    @property
    def example(self):
        """The media type and the value of its request's example."""
        content = self.described.get("requestBody", {}).get("content", {})
        shown = ((kind, body["example"]) for kind, body in content.items() if "example" in body)
        return next(shown, (None, None))


def _turn(route):
    """What reads comes first and what removes last, parts before their wholes."""
    return (
        ["GET", "POST", "PUT", "DELETE"].index(route.method),
        -len(route.path.split("/")),
        (route.path.startswith("/v1/stations")),
    )


ROUTES = sorted(
    (Route(method.upper(), path) for path, item in DOCUMENT["paths"].items() for method in item),
    key=_turn,
)


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: dict
    media_type: str | None
    body: object

    def send(self, client, **changes):
        call = replace(self, **changes)
        content = call.body
        if content is not None and not isinstance(content, bytes):
            content = json.dumps(content) if call.media_type == JSON else str(content)
        headers = {"content-type": call.media_type} if call.media_type else {}
        return client.request(
            call.method, call.path, params=call.query or None, content=content, headers=headers
        )


def _shifted_readings():
    """Of two steady sensors, and of one for each remedy that has moved against them."""
    factors = {"acceptance": 10, "invalidation": 0.1, "steady-1": 1, "steady-2": 1}
    return [
        {"sensor": name, "time": time.time() - days * DAY, "pm2_5": 20 * factor ** (days < 4)}
        for name, factor in factors.items()
        for days in range(1, 14)
    ]


class Network:
    """The station of the examples, and another one that has nothing."""

    def __init__(self, admin):
        self.admin, at = admin, f"/v1/stations/{STATION}"
        admin.station("elsewhere")
        admin.station(STATION, "Asia/Taipei")
        ok(admin.put(f"/v1/sensors/{SENSOR}", json={"station": STATION, "place": PLACE}))
        for other in ("a1", "g7-old"):
            ok(admin.put(f"/v1/sensors/{other}", json={"station": STATION}))
        ok(admin.put("/v1/layouts/airqo", json=LAYOUT))
        ok(admin.put(f"{at}/schedule", json={"every": "monthly"}))
        ok(admin.put("/v1/sources/monitor", json=SOURCE))
        pairs = simulate(24 * 5, start=JANUARY_2024)
        self.dataset, spare = (admin.upload(STATION, some) for some in (pairs, pairs[24:]))
        for _ in range(2):
            admin.train(STATION, datasets=[self.dataset], method="linear", activate="always")

        rows = json_rows(readings_frame(pairs.readings))
        gateway = admin.with_key("ingest", STATION)
        ok(gateway.post("/v1/readings", json=[row | {"sensor": SENSOR} for row in rows]))
        gateway.post("/write", content=f"air,sensor={SENSOR} pm2_5=1 1")  # leaves a rejection
        ok(gateway.post("/v1/readings", json=_shifted_readings()))
        values = zip(pairs.time, pairs.reference, strict=True)
        ok(admin.post(f"{at}/reference", json=[{"time": t, "reference": x} for t, x in values]))
        revised = {"time": pairs.time[-1], "reference": pairs.reference[-1] + 1}
        change = ok(admin.post(f"{at}/reference", json=revised))["change"]
        ok(admin.put(f"{at}/active-model", json={"version": 1}))
        run_jobs()
        recalibration = admin.finish(admin.post(f"{at}/recalibrations", json={"version": 1}))

        def made(path, **body):
            return ok(admin.post(path, json=body))["id"]

        spoilt = {"from": "2024-01-02T00:00Z", "to": "2024-01-02T02:00Z", "reason": "A spider"}
        made(f"/v1/sensors/{SENSOR}/invalid-periods", **spoilt)
        unended = {"from": "2099-01-01T00:00Z", "reason": "A wasp"}
        self._names = {
            "stations": STATION,
            "sensors": SENSOR,
            "places": PLACE,
            "layouts": "airqo",
            "sources": "monitor",
            "changes": change,
            "models": 1,
            "datasets": spare,
            "keys": made("/v1/keys", role="read", station=STATION),
            "collocations": made(f"{at}/collocations", sensor=SENSOR),
            "invalid-periods": made(f"/v1/sensors/{SENSOR}/invalid-periods", **unended),
            "jobs": made(f"{at}/trainings", datasets=[self.dataset], method="quadratic"),
        }
        self._recalibration = recalibration["id"]

    def parameters(self, route):
        names = self._names | ({"jobs": self._recalibration} if "/undo" in route.path else {})
        if "/neighbours/" in route.path:
            names["sensors"] = route.path.split("/")[-1]
        return {name: names[kind] for kind, name in re.findall(r"([^/]+)/\{(\w+)\}", route.path)}

    def call(self, route):
        media_type, body = route.example
        if isinstance(body, dict) and "datasets" in body:
            body = body | {"datasets": [self.dataset]}
        if route.path == "/v1/sensors/retirements":  # the example is a dry run, and matches more
            body = body | {"prefix": "g7-old", "dry_run": False}
        if route.path == "/v1/retrainings":  # or it repeats the station's own, which is queued
            body = body | {"method": "linear"}
        if route.method == "PUT" and "/invalid-periods/" in route.path:
            body = {"to": "2099-01-02T00:00Z"}
        query = {
            "DELETE /v1/sensors/{sensor}/readings": {"from": 0, "to": 1, "reason": "A fast clock"},
            "GET /v1/readings": {"station": STATION},
            "DELETE /v1/stations/{station}/reference": {"from": "2024-01-01", "to": "2024-01-02"},
        }.get(str(route), {})
        path = route.path.format(**self.parameters(route))
        return Call(route.method, path, query, media_type, body)

    def clients(self):
        """By role and by the station that their key is held to."""
        return {
            (role, station): self.admin.with_key(role, station)
            for role in ("public", "ingest", "read", "admin")
            for station in (STATION, None, "elsewhere")
        } | {(None, None): Client(self.admin.app)}


def stored():
    """Every table's rows, as text."""
    with transaction() as db:
        return {
            name: sorted(db.scalars(text(f'SELECT whole::text FROM "{name}" whole')))
            for name in metadata.tables
        }
