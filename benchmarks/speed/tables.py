"""`calibrate` on tables. Both sides return one column; a full reply has the input and five more."""

import io
import json
import threading

import httpx
import numpy as np
import orjson
import polars as pl
import psutil

from app.core.results import VALUE
from app.formats.output.writer import Format, encode, json_rows
from benchmarks.speed import peers
from benchmarks.speed.measure import against, line, seconds, timed
from benchmarks.speed.service import STATION, serving, table

ROWS = 100_000
PATH = f"/v1/stations/{STATION}/calibrate"
ONLY = {"fields": VALUE}


def _poster(http, url, **request):
    """Encodes the request once, so that only the server and the wire are timed."""
    built = http.build_request("POST", url, **request)
    body = built.read()
    return lambda: http.post(built.url, content=body, headers=built.headers).raise_for_status()


def _beside_peers(server):
    frame = table(ROWS)
    arrow, csv = encode(frame, Format.ARROW), encode(frame, Format.CSV)
    inputs = frame.drop("time")
    np.save(array := io.BytesIO(), inputs.to_numpy())
    with (
        peers.bentoml() as bentoml,
        peers.mlflow("curve") as mlflow,
        httpx.Client(timeout=60) as http,
    ):
        calls = {
            "Arrow": _poster(server.http, PATH, content=arrow, params=ONLY),
            "Arrow, full reply": _poster(server.http, PATH, content=arrow),
            "BentoML": _poster(
                http, f"{bentoml}/many", files={"file": ("table.npy", array.getvalue())}
            ),
            "CSV": _poster(server.http, PATH, content=csv, params=ONLY),
            "CSV, full reply": _poster(server.http, PATH, content=csv),
            "MLflow": _poster(
                http,
                f"{mlflow}/invocations",
                content=inputs.write_csv(),
                headers={"content-type": "text/csv"},
            ),
        }
        sums = inputs.sum_horizontal()
        assert np.allclose(np.load(io.BytesIO(calls["BentoML"]().content)), sums)
        assert np.allclose(calls["MLflow"]().json()["predictions"], sums)
        values = pl.read_ipc_stream(calls["Arrow"]().content)
        assert values.columns == [VALUE]
        assert values[VALUE].count() == ROWS
        assert values.equals(pl.read_ipc_stream(calls["Arrow, full reply"]().content)[[VALUE]])
        assert values.equals(pl.read_csv(calls["CSV"]().content))
        assert values.equals(pl.read_csv(calls["CSV, full reply"]().content)[[VALUE]])
        rates = {name: ROWS / taken for name, taken in timed(calls, 21).items()}
    for reply in ("", ", full reply"):
        for ours, peer in ((f"Arrow{reply}", "BentoML"), (f"CSV{reply}", "MLflow")):
            against(f"{ROWS:,} rows, {ours}", {"pmcal": rates[ours], peer: rates[peer]}, "rows/s")


def _json(server):
    body = orjson.dumps(json_rows(table(ROWS)))
    post = _poster(server.http, PATH, content=body)
    assert sum(row[VALUE] is not None for row in post().json()) == ROWS
    taken = timed({"pmcal": post, "json": lambda: json.dumps(json.loads(body))}, 7)
    line(
        f"A JSON array of {ROWS:,}",
        f"{taken['pmcal'] / taken['json']:.2f} times as long as json.loads and json.dumps",
    )


def _streamed(server, millions):
    """The time that so many million rows of CSV take, and the API's peak memory meanwhile."""
    head, rows = encode(table(1_000_000), Format.CSV).split(b"\n", 1)
    process, peak, done, lines = psutil.Process(server.popen.pid), [0], threading.Event(), []

    def watch():
        while not done.wait(0.02):
            peak.append(process.memory_info().rss)

    def send():
        with server.http.stream(
            "POST", PATH, content=iter([head + b"\n", *[rows] * millions])
        ) as reply:
            lines.extend(chunk.count(b"\n") for chunk in reply.iter_raw())

    threading.Thread(target=watch).start()
    try:
        taken = seconds(send)
    finally:
        done.set()
    assert sum(lines) == millions * 1_000_000 + 1
    line(f"{millions}M rows of CSV", f"{taken:.1f} s, {max(peak) / 1e6:.0f} MB at most")


def run():
    with serving() as server:
        _beside_peers(server)
        _json(server)
        for millions in (1, 10):
            _streamed(server, millions)
