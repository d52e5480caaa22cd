import os
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pmcal
from app.calibration.simulation import simulate
from app.formats.output.writer import readings_frame

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def pairs():
    simulated = simulate(24 * 20)
    return readings_frame(simulated.readings, simulated.reference)


def python(program, folder):
    settings = os.environ | {"PYTHONPATH": str(ROOT / "app/python")}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)


def test_the_pages_examples_go_from_two_files_to_a_plot(
    admin, address, worker, pairs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, value in {"PMCAL_URL": address, "PMCAL_KEY": admin.key, "MPLBACKEND": "agg"}.items():
        monkeypatch.setenv(name, value)
    pairs.select("time", "pm2_5", "humidity").write_csv("sensor.csv")
    pairs.select("time", "reference").write_csv("reference.csv")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), names := {})
    assert Path("week.png").read_bytes().startswith(b"\x89PNG")
    assert names["week"].pm2_5_calibrated.count() == 7 * 24
    assert len(names["client"].request("GET", "/v1/stations/puli/datasets")["items"]) == 2


def test_importing_loads_nothing_heavy_and_is_not_misled_by_a_users_app(tmp_path):
    (tmp_path / "app.py").write_text("")
    loaded = set(python("import sys, pmcal; print(*sys.modules)", tmp_path).stdout.split())
    assert "app.client.client" in loaded
    assert not loaded & {"httpx", "numpy", "pandas", "polars", "pyarrow", "pydantic"}
    assert "Rename <module 'app'" in python("import app, pmcal", tmp_path).stderr


def test_a_series_is_uploaded_and_the_reply_names_the_dataset(client, pairs):
    client.set_station("puli", timezone="UTC")
    table = pairs.to_pandas().set_index("time")
    dataset = client.upload("puli", sensor=table.pm2_5, reference=table.reference)
    assert dataset["rows"] == len(table)
    assert client.train("puli", dataset, "linear")["model_version"] == 1
    assert len(client.compare("puli", [dataset], "linear"))


def test_frames_are_uploaded_by_sensor_compared_and_trained_on(client, admin, address, pairs):
    client.set_station("puli", timezone="UTC")
    log = pairs.drop("reference")
    sensors = {"a": [log[:200], log[200:]], "b": log.to_pandas().set_index("time")}
    dataset = client.upload("puli", sensor=sensors, reference=pairs["time", "reference"])
    assert ([unit["sensor"] for unit in dataset["units"]], dataset["rows"]) == (["a", "b"], 960)
    in_polars = pmcal.Client(address, admin.key, frames="polars")
    scores = in_polars.compare("puli", np.int64(dataset["id"]), "linear")
    assert scores.sort("rmse")["method"].to_list() == ["linear", "raw"]
    end = pairs["time"][400]
    trained = client.train("puli", [dataset["id"]], "linear", end=end, activate="never")
    assert (trained["activated"], trained["model"]["method"]) == (False, "linear")
    assert datetime.fromisoformat(trained["model"]["last_pair"]) <= end


def test_series_come_whole_as_frames(client, admin):
    admin.station()
    client.train("puli", method="preset", params={"name": "epa_2021"})
    gateway = admin.with_key("ingest", "puli")
    start = datetime(2025, 1, 6, tzinfo=UTC).timestamp()
    rows = [{"sensor": s, "time": start + 60 * n} for s in "ab" for n in range(1200)]
    gateway.post("/v1/readings", json=[row | {"pm2_5_cf1": 100, "humidity": 50} for row in rows])
    assert len(client.readings(station="puli")) == 2400
    hours = client.readings("b", interval="hour", start=date(2025, 1, 6), end=start + 7200)
    assert hours["pm2_5_calibrated"].tolist() == [53.84, 53.84]
    assert hours["time"][0] == datetime(2025, 1, 6, tzinfo=UTC)
    assert client.readings(["a", "b"], start="2026-01-01").empty
    with pytest.raises(pmcal.Invalid, match="Name one of"):
        client.readings("a", station="puli")


def test_refusals_are_typed(client, admin, address, pairs):
    with pytest.raises(pmcal.NotFound, match="no station 'puli'"):
        client.upload("puli", pairs)
    admin.station()
    with pytest.raises(pmcal.NotFound, match="no file or folder"):
        client.upload("puli", "absent.csv")
    with pytest.raises(pmcal.NotFound, match="no active model"):
        client.calibrate("puli", pairs)
    with pytest.raises(pmcal.JobFailed) as failed:
        client.train("puli", client.upload("puli", pairs)["id"], start=pairs["time"][-2])
    assert failed.value.job["status"] == "failed"
    with pytest.raises(pmcal.Unauthenticated):
        pmcal.Client(address, "wrong").model("puli")
    with pytest.raises(pmcal.Forbidden):
        pmcal.Client(address, admin.with_key("read").key).set_station("puli")
    with pytest.raises(pmcal.Unauthenticated, match="key is missing"):
        pmcal.Client(address, None)
    for wrong in ("localhost:8000", None):
        with pytest.raises(pmcal.Invalid, match="no address"):
            pmcal.Client(wrong, admin.key)
    with pytest.raises(pmcal.Invalid, match="no path"):
        client.request("GET", f"{address}/v1/stations")


def test_without_pandas_frames_are_polars(client, admin, monkeypatch):
    admin.station()
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert isinstance(client.readings(station="puli"), pl.DataFrame)
