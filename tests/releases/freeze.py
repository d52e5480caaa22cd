"""Freezes what this release stores, for later ones to open: python -m tests.releases.freeze"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import psycopg

from app import __version__
from app.calibration.methods import METHODS
from app.calibration.simulation import simulate
from app.core.readings import Pairs, Readings
from app.database.embedded.server import PrivatePostgres
from app.formats.output.writer import json_rows, readings_frame
from tests.client import ok
from tests.server.processes.service import Process, command, free_port, until

PARAMS = {"preset": {"name": "epa_fire_and_smoke"}, "xgboost": {"trials": 2}}
STATION = "/v1/stations/puli"
SHOWN = [
    *("/v1/stations", "/v1/sensors", "/v1/layouts/airqo", "/v1/jobs", "/v1/datasets/1"),
    *(f"{STATION}/{part}" for part in ("models", "schedule", "collocations", "reference")),
    *(f"{STATION}/models/1/report", "/v1/datasets/1/rows?limit=20", "/v1/places/school/sensors"),
    *(f"/v1/sensors/a/readings{query}" for query in ("", "?interval=day", "?as_published=true")),
    *("/v1/sensors/a/invalid-periods", "/v1/events", f"{STATION}/reference/changes"),
    *("/v1/sources", "/v1/rejections", "/v1/rejections/readings"),
    *("/v1/sensors/moved/assignments", "/v1/sensors/moved/readings?interval=hour"),
]


def two_units():
    week = simulate(24 * 7)

    def unit(name, gain):
        channels = {
            k: (x * gain).round(2) if "pm" in k else x for k, x in week.readings.channels.items()
        }
        channels["pm2_5_atm"] = channels["pm2_5"]
        return Pairs(
            Readings(week.time, np.full(len(week), name, object), channels), week.reference
        )

    return Pairs.join([unit("a", 1), unit("b", 0.7)])


def fill(http, pairs):
    """Something of each kind that users store, and a version of each method."""
    http.station("puli", "Asia/Taipei", name="埔里")
    ok(
        http.put(
            "/v1/sensors/a",
            json={"station": "puli", "place": "school", "channel_map": {"dust": "pm2_5"}},
        )
    )
    ok(http.put("/v1/layouts/airqo", json={"time": "created_at", "columns": {"field1": "pm2_5"}}))
    dataset = http.upload(pairs=pairs)
    for method in METHODS:
        http.train(
            datasets=[dataset], method=method, params=PARAMS.get(method, {}), activate="never"
        )
    ok(http.put(f"{STATION}/active-model", json={"version": 1}))
    ok(http.post("/v1/readings", json=json_rows(readings_frame(pairs.readings[:96:2]))))
    http.finish(http.post(f"{STATION}/recalibrations", json={"version": 2, "from": "2023-01-02"}))
    period = {"from": "2023-01-01T12:00", "to": "2023-01-01T14:00"}
    ok(http.post("/v1/sensors/a/invalid-periods", json=period | {"reason": "Blocked inlet"}))
    ok(http.post(f"{STATION}/collocations", json=period | {"sensor": "a"}))
    ok(http.post(f"{STATION}/reference", content="time,reference\n2023-01-01T12:00,18.5\n"))
    ok(http.put(f"{STATION}/schedule", json={"every": "yearly"}))
    ok(http.post(f"{STATION}/reference", json={"time": "2023-01-01T12:00", "reference": 19.5}))
    ok(http.post("/v1/readings", json=[{"sensor": "a", "time": 5000, "pm2_5": 9}]))  # is kept
    source = {"kind": "airnow", "station": "puli", "site": "080310013", "paused": True}
    ok(http.put("/v1/sources/monitor", json=source))

    http.station("taipei", "Asia/Taipei")
    ok(http.put("/v1/sensors/moved", json={"station": "puli", "aliases": ["formerly"]}))
    log = readings_frame(pairs.readings[1:96:2]).drop("sensor").write_csv()
    http.finish(http.post(f"{STATION}/imports?sensor=moved", content=log))
    history = {"station": "taipei", "station_since": "2023-01-02", "rebuilt_at": "2023-01-02"}
    ok(http.put("/v1/sensors/moved", json=history))
    until(lambda: all(job["finished_at"] for job in ok(http.get("/v1/jobs"))["items"]))


def main():
    (release := Path(__file__).with_name(__version__)).mkdir()
    pairs = two_units()
    probes = json_rows(readings_frame(pairs.readings[::41]))
    probes += [probes[0] | {"humidity": 255}, {"pm2_5": 900, "pm2_5_atm": 600}, {"pm10": 3}]
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o711)
        nowhere = f"http://127.0.0.1:{free_port()}"
        server = Process(
            "serve", folder / "log", data_dir=folder / "data", airnow_url=nowhere
        ).start()
        try:
            fill(http := server.ready().http, pairs)
            with psycopg.connect(PrivatePostgres(folder / "data").url, autocommit=True) as db:
                until(lambda: not db.execute("SELECT FROM stale_sums").rowcount)
            replies = {path: ok(http.get(path)) for path in SHOWN}
            answers = {}
            for version, method in enumerate(METHODS, 1):
                artifact = http.get(f"{STATION}/models/{version}/artifact").content
                (release / f"{method}.json.gz").write_bytes(gzip.compress(artifact, mtime=0))
                answers[method] = ok(
                    http.post(f"{STATION}/calibrate?version={version}", json=probes)
                )
            command("backup", release / "backup.zip", data_dir=folder / "data").check_returncode()
        finally:
            server.close()
    expected = {"replies": replies, "probes": probes, "answers": answers}
    (release / "expected.json.gz").write_bytes(
        gzip.compress(json.dumps(expected).encode(), mtime=0)
    )


if __name__ == "__main__":
    main()
