"""Input past each stated limit, sent to a real process with little memory."""

import json
import resource
from gzip import compress

import polars as pl
import psutil
import pytest

from app.calibration.artifact.schema import MAX_FORMS, MAX_STEPS
from app.features.models.routes import ARTIFACT, FORM, STEP
from app.features.training.compare_job import MAX_METHODS
from app.formats import limits
from app.formats.limits import JSON_BYTES, MB
from app.formats.payloads.json_reading import MAX_READINGS
from app.formats.tables.sensor_list import MAX_SENSORS
from app.web.routing import MAX_REQUEST_BYTES
from tests.client import Client, ok, refusal
from tests.guards.oversized import HEADER, ROW, array, gzipped, padded, table, workbook, zipped
from tests.server.processes.service import Process

PREVIEW, READINGS, LINES = "/v1/files/preview", "/v1/readings", "/write"
CALIBRATE, COMPARISONS, DATASETS, MODELS, REFERENCE, TRAININGS = (
    f"/v1/stations/puli/{name}"
    for name in ("calibrate", "comparisons", "datasets", "models", "reference", "trainings")
)
# Beyond what the process has once it is warm
ROOM = 1024 * MB
LONG_NAME = pl.lit("x" * MB).cast(pl.Categorical)


def training(method, **params):
    return {"datasets": [1], "method": method, "params": params}


def artifact(**form):
    return ARTIFACT | {"forms": [FORM | form]}


# What is sent, where to, and words of its refusal
CASES = {
    "a long body": (lambda: b" " * (JSON_BYTES + 1), [READINGS, LINES, MODELS], "32 MB"),
    "a long request": (lambda: iter([b" " * MAX_REQUEST_BYTES, b"{}"]), [TRAININGS], "1 MB"),
    "a gzip bomb as a body": (lambda: gzipped(b"[", b" ", 3000), [READINGS, LINES], "32 MB"),
    "a gzip bomb": (lambda: gzipped(HEADER, ROW, 33), [CALIBRATE, DATASETS], "when unpacked"),
    "a zip bomb": (lambda: zipped({"a.csv": ROW * 3 * MB}), [PREVIEW], "when unpacked"),
    "many members": (
        lambda: zipped({f"{n}.csv": "" for n in range(limits.MEMBERS + 1)}),
        [PREVIEW],
        "5,000 files",
    ),
    "deep packing": (lambda: compress(compress(compress(HEADER))), [PREVIEW], "2 levels"),
    "an xlsx bomb": (lambda: padded(workbook({"A1": "time"}), 33), [PREVIEW], "when unpacked"),
    "a far cell": (lambda: workbook({"A1": "time", "XFD1048576": 1}), [PREVIEW], "too large"),
    "many empty cells": (
        lambda: workbook({"A1": "time", "B1": "pm2_5", "AD1048576": 1}),
        [CALIBRATE],
        "too large",
    ),
    "a long line": (lambda: HEADER + ROW + b"1," * 20 * MB, [PREVIEW, CALIBRATE], "in one line"),
    "many columns": (lambda: b"time,pm2_5" + b",x" * (limits.COLUMNS - 1), [PREVIEW], "columns"),
    "many rows": (lambda: HEADER + b"1,1,1\n" * (limits.ROWS + 999), [REFERENCE], "5,000,000 rows"),
    "many Parquet rows": (lambda: table("parquet", limits.ROWS + 1), [PREVIEW], "5,000,000 rows"),
    "a Parquet list": (
        lambda: table("parquet", 1, x=pl.repeat(0, 21_000_000, dtype=pl.Int8).implode()),
        [CALIBRATE],
        "values in lists",
    ),
    "a Parquet dictionary": (lambda: table("parquet", 5000, sensor=LONG_NAME), [CALIBRATE], "text"),
    "an Arrow dictionary": (lambda: table("arrow", 5000, sensor=LONG_NAME), [CALIBRATE], "text"),
    "an Arrow batch": (
        lambda: table("arrow", 1, x=pl.repeat(None, 21_000_000).implode()),
        [CALIBRATE],
        "record batch",
    ),
    "deep JSON": (lambda: b'{"a":' * 100_000, [READINGS, CALIBRATE, MODELS, TRAININGS], "limit"),
    "many JSON arrays": (lambda: b'{"a":%b}' % array([], 8_000_000), [REFERENCE], "arrays"),
    "many readings": (lambda: array({}, MAX_READINGS + 1), [READINGS, CALIBRATE], "100,000"),
    "many lines": (lambda: b"a b=1\n" * (MAX_READINGS + 1), [LINES], "100,000 lines"),
    "many fields": (lambda: dict.fromkeys(range(1001), 1) | {"sensor": "a"}, [READINGS], "1,000"),
    "many sensors": (lambda: b"sensor\n" + b"a\n" * (MAX_SENSORS + 1), ["/v1/sensors"], "2,000"),
    "many trials": (lambda: training("xgboost", trials=1001), [TRAININGS], "1000"),
    "many neurons": (lambda: training("neural_net", hidden=51), [TRAININGS], "50"),
    "many datasets": (lambda: {"datasets": [1] * 201}, [TRAININGS], "200"),
    "many methods": (lambda: {"methods": ["linear"] * (MAX_METHODS + 1)}, [COMPARISONS], "100"),
    "many forms": (lambda: ARTIFACT | {"forms": [FORM] * (MAX_FORMS + 1)}, [MODELS], "32"),
    "many steps": (lambda: artifact(steps=[STEP] * (MAX_STEPS + 1)), [MODELS], "200"),
    "many faults": (lambda: artifact(inputs=[0] * 4_000_000), [MODELS], "damaged"),
}


@pytest.fixture(scope="module")
def capped(migrated, postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    api = Process("api", folder / "log", database_url=postgres, data_dir=folder).start()
    try:
        ok(api.ready().http.post(PREVIEW, content=table("parquet", 100_000)))
        if hasattr(process := psutil.Process(api.popen.pid), "rlimit"):
            process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2)
        yield api
    finally:
        api.close()


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_and_the_process_lives(capped, admin, case):
    admin.station()
    make, paths, words = CASES[case]
    body = json.dumps(made) if isinstance(made := make(), dict) else made
    for path in paths:
        reply = capped.http.post(path, content=body, headers=admin.headers)
        assert words in refusal(reply, 413 if reply.status_code == 413 else 422), path
        assert len(reply.content) < 1000
    ok(capped.http.get("/readyz"))


def test_an_upload_that_announces_too_much_is_refused_unread(admin):
    admin.station()
    announced = {"content-length": str(limits.UNPACKED_BYTES + 1)}
    assert "2,048 MB" in refusal(admin.post(DATASETS, headers=announced), 413)


def test_a_strangers_body_is_not_parsed(database, site):
    refusal(Client(site).post(TRAININGS, content=b"{"), 401)
