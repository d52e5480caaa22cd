"""Everything else that users call, small and large: medians in ms."""

import gzip
import io
import re
import zipfile
from functools import partial

import httpx
import orjson
import polars as pl

from app.calibration.methods import METHODS
from app.formats.output.writer import Format, encode, json_rows, readings_frame
from app.formats.payloads.devices import DEVICES
from benchmarks.speed.measure import line, timed
from benchmarks.speed.service import STATION, YEAR, ingest_key, serving, table
from tests.client import ok
from tests.server.processes.service import KEY, Remote, command

AT = f"/v1/stations/{STATION}"


def _report(name, *works, rounds=5):
    taken = timed(dict(enumerate(works)), rounds).values()
    line(name, " / ".join(f"{1000 * seconds:,.1f}" for seconds in taken))


def _post(http, path, content):
    return lambda: http.post(path, content=content).raise_for_status()


def _methods(http, dataset):
    print("  Each method: training on a year / one reading / 100,000 rows of Arrow")
    one, many = orjson.dumps(json_rows(table(1))[0]), encode(table(100_000), Format.ARROW)
    for name in (name for name, method in METHODS.items() if method.learns):
        train = partial(http.train, STATION, datasets=[dataset], method=name, activate="never")
        path = f"{AT}/calibrate?version={train()['model_version']}"
        _report(name, train, _post(http, path, one), _post(http, path, many), rounds=1)


def _workbook(frame):
    frame.with_columns(pl.col("time").dt.replace_time_zone(None)).write_excel(file := io.BytesIO())
    return file.getvalue()


def _zipped(frame):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", encode(frame, Format.CSV))
    return file.getvalue()


def _files(http):
    print("  Each format: `calibrate` on 10 / 100,000 rows, then a preview of the same")
    writers = {kind.name: partial(encode, kind=kind) for kind in Format} | {
        "gzip": lambda frame: gzip.compress(encode(frame, Format.CSV)),
        "zip": _zipped,
        "xlsx": _workbook,
    }
    for name, write in writers.items():
        bodies = [write(table(rows)) for rows in (10, 100_000)]
        paths = f"{AT}/calibrate", "/v1/files/preview?timezone=UTC"
        _report(name, *(_post(http, path, body) for path in paths for body in bodies), rounds=3)


def _devices(server):
    print("  Each device's payload, stored; line protocol with 1 / 5,000 lines")
    with Remote(server.port, ingest_key(server)) as gateway:
        for name, device in DEVICES.items():
            body = orjson.dumps(device.example)
            _report(name, _post(gateway, f"/v1/ingest/{name}", body), rounds=50)
        seconds = iter(range(1_700_000_000, 2**31))

        def write(count):
            lines = (f"air,sensor=t pm2_5=30,humidity=60 {next(seconds)}" for _ in range(count))
            gateway.post("/write?precision=s", content="\n".join(lines)).raise_for_status()

        _report("line protocol", partial(write, 1), partial(write, 5000))


def _pages(server):
    print("  Each console page, with 200 stations and 1,000 sensors")
    for number in range(200):
        server.http.station(f"station{number}")
    rows = "".join(f"s{number},station{number % 200}\n" for number in range(1000))
    ok(server.http.post("/v1/sensors", content=f"sensor,station\n{rows}"))
    station = f"/stations/{STATION}"
    paths = ["/", "/upload", "/correct", "/sensors", "/sensors/t", "/keys", "/schedules", "/jobs"]
    paths += ["/activity", f"/datasets/{server.dataset}", station, f"{station}/train"]
    paths += ["/map", "/sources", "/rejections", f"{station}/reference"]
    paths += [f"{station}/models/1", f"{station}/models/1/report"]
    with httpx.Client(base_url=server.http.base_url, timeout=60) as browser:
        token = re.search(r'name="csrf" value="(\w+)"', browser.get("/sign-in").text)[1]
        browser.post("/sign-in", data={"key": KEY, "csrf": token})
        for path in paths:
            _report(path, lambda path=path: browser.get(path).raise_for_status())


def _commands(server):
    print("  Each command")
    files = {name: server.folder / name for name in ("pairs.csv", "log.csv", "out.csv", "model")}
    files["pairs.csv"].write_bytes(
        encode(readings_frame(YEAR.readings, YEAR.reference), Format.CSV)
    )
    files["log.csv"].write_bytes(encode(table(100_000), Format.CSV))

    def run(text):
        words = [files.get(word, word) for word in text.split()]
        command(*words, url=server.http.base_url, key=KEY).check_returncode()

    for text in (
        "stations",
        "sensors",
        "keys",
        "jobs",
        f"upload {STATION} pairs.csv",
        f"train {STATION} pairs.csv --activate=always",
        f"compare {STATION} --method=auto --method=linear",
        f"models {STATION} --save model",
        f"activate {STATION} 1",
        f"calibrate --station {STATION} log.csv out.csv",
        "calibrate --model model log.csv out.csv",
    ):
        _report(f"pmcal {text}", partial(run, text), rounds=1)


def run():
    with serving() as server:
        _methods(server.http, server.dataset)
        _files(server.http)
        _devices(server)
        _pages(server)
        _commands(server)
