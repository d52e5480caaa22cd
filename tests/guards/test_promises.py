"""Attempts to break what pmcal promises of its values, its scores and its models."""

import ast
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import app
from app.calibration.methods import METHODS
from app.calibration.simulation import simulate
from app.calibration.training.recipe import Recipe
from app.calibration.training.train import train
from app.core.readings import Pairs, Readings
from app.core.results import HIGH, LOW, VALUE
from app.core.settings import Settings
from app.features.models.routes import ARTIFACT, FORM, STEP
from tests.client import Client, ok, refusal, run_jobs

AT = "/v1/stations/puli"
WHEN = {"sensor": "a", "time": "2024-05-01T10:00:00Z"}


def test_raw_channels_and_the_first_answer_outlast_all_that_an_admin_can_do(admin):
    admin.station()
    admin.preset()
    raw = {"pm2_5_cf1": 0.1 + 0.2, "humidity": 104.5, "pm2_5_a": 0.25, "pm2_5_b": 0.35}
    ok(admin.with_key("ingest", "puli").post("/v1/readings", json=WHEN | raw))
    (first,) = admin.readings("a")

    ok(
        admin.post(
            "/v1/readings", json=[WHEN | {"pm2_5_cf1": 9, "pm1": 1}, WHEN | {"humidity": None}]
        )
    )
    admin.post("/write?precision=s", content="air,sensor=a humidity=50 1714557600")
    table = "sensor,time,pm2_5_cf1,humidity\na,2024-05-01T10:00:00Z,9,50\n"
    admin.finish(admin.post(f"{AT}/imports", content=table))
    ok(admin.put("/v1/sensors/a", json={"laser_off": "a", "channel_map": {"pm2_5_cf1": "pm2_5"}}))
    own = {"coefficients": {"pm2_5_cf1": 20}}
    admin.train(method="preset", params=own, activate="always")
    admin.finish(admin.post(f"{AT}/recalibrations", json={}))
    ok(admin.post("/v1/sensors/a/invalid-periods", json={"from": WHEN["time"], "reason": "Smoke"}))
    ok(admin.delete("/v1/sensors/a"))
    ok(admin.delete(AT))
    run_jobs()

    (kept,), (published,) = admin.readings("a"), admin.readings("a", as_published=True)
    assert {name: kept[name] for name in raw} == raw
    assert kept.get("pm1") is None
    assert (kept["model_version"], kept["first_model_version"]) == (2, 1)
    assert (published[VALUE], published["flags"]) == (first[VALUE], first["flags"])


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.learns])
def test_no_fit_that_is_scored_has_seen_the_hours_that_score_it(method):
    air = simulate(24 * 14)
    sensors = np.resize(np.array(["a", "b"], object), len(air))
    pairs = Pairs(Readings(air.time, sensors, air.readings.channels), air.reference)
    recipe = Recipe.of(method, {"trials": 2} if method == "xgboost" else {}, "UTC")
    test_from = None if method == "auto" else pairs.time[-72]
    honest = train(recipe, pairs, test_from).validation

    later = pairs.time >= honest.folds[-1].test.time[0]
    other_air = np.where(later, 3 * pairs.reference[::-1], pairs.reference)
    misled = train(recipe, Pairs(pairs.readings, other_air), test_from).validation

    assert [fold.artifact for fold in misled.folds] == [fold.artifact for fold in honest.folds]
    assert all(fold.train.time.max() < fold.test.time.min() for fold in honest.folds)


@pytest.mark.parametrize(
    ("channels", "flag"),
    [
        ({"pm2_5_cf1": 40, "humidity": 50}, "no_model"),
        ({"pm2_5_atm": 40, "humidity": 50}, "missing_input"),
        ({"pm2_5_cf1": 65_535, "humidity": 50}, "missing_input"),
        ({"pm2_5_cf1": 40, "humidity": 50, "pm2_5_a": 2, "pm2_5_b": 78}, "lasers_disagree"),
    ],
)
def test_what_cannot_be_trusted_has_no_value_anywhere(admin, time_machine, channels, flag):
    start = 1_714_521_600
    time_machine.move_to(start + 86_400)
    admin.station()
    if flag != "no_model":
        admin.preset()
    day = [{"sensor": "a", "time": start + 900 * quarter, **channels} for quarter in range(96)]

    shown = ok(admin.with_key("ingest", "puli").post("/v1/readings", json=day))
    (latest,) = ok(admin.get("/v1/latest"))["items"]
    shown += [latest, *ok(admin.post(f"{AT}/calibrate", json=day))]
    for interval in ("raw", "hour", "day"):
        shown += admin.readings("a", interval=interval)

    assert {(row[VALUE], row[LOW], row[HIGH], *row["flags"]) for row in shown} == {
        (None, None, None, flag)
    }
    assert (latest["nowcast"], latest["aqi"], latest["category"]) == (None, None, None)


def test_nothing_that_is_uploaded_is_run(admin, tmp_path):
    trace = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(trace),)

    admin.station()
    code = f"__import__('os').mkdir({str(trace)!r})"
    for route in ("models", "datasets", "calibrate", "reference"):
        refusal(admin.post(f"{AT}/{route}", content=pickle.dumps(Payload())), 422)
    for change in ({"op": code}, {"op": "eval"}, {"args": [code]}, {"weights": [code]}):
        artifact = ARTIFACT | {"forms": [FORM | {"steps": [STEP | change]}]}
        refusal(admin.post(f"{AT}/models", json=artifact), 422)
    request = {"method": "preset", "params": {"coefficients": {code: 1}}}
    refusal(admin.post(f"{AT}/trainings", json=request), 422)
    assert not trace.exists()


def test_the_program_has_no_means_to_run_data():
    used = set()
    for file in Path(app.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Name(id=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
                    used.add(name)
                case ast.keyword(arg="allow_pickle" as name, value=ast.Constant(True)):
                    used.add(name)
    assert "numpy" in used
    assert not used & {"pickle", "allow_pickle", "joblib", "marshal", "shelve", "eval", "exec"}


def test_a_new_installation_is_closed(database, site):
    defaults = Settings.model_construct()
    assert (defaults.host, defaults.admin_key, defaults.cors_origins) == ("127.0.0.1", None, "")
    for guess in ("", "admin", "None", "pmcal_"):
        refusal(Client(site, guess).get("/v1/stations"), 401)
