import numpy as np
import pandas as pd
import polars as pl
import pytest

import pmcal
from app.calibration.simulation import simulate
from app.client import frames
from app.core.results import HIGH, LOW, RESULT_FIELDS, VALUE
from app.formats.output.writer import json_rows, readings_frame
from tests.client import ok

LOG = readings_frame(simulate(48).readings)["time", "pm2_5", "humidity"]


@pytest.fixture
def both(client, admin):
    """Calibrates through the server and without it, and checks that the two agree."""
    admin.station(timezone="Asia/Taipei")
    client.train("puli", admin.upload(), "ctmlr", activate="always")
    model = client.model("puli")

    def calibrate(frame, **options):
        served = client.calibrate("puli", frame, **options)
        offline = model.calibrate(frame, **options)
        assert type(served) is type(offline) is type(frame)
        for name in RESULT_FIELDS:
            np.testing.assert_equal(*(pd.Series(x[name]).tolist() for x in (served, offline)))
        return served

    return calibrate


def test_each_kind_of_frame_gets_the_numbers_of_json(both, admin):
    truth = ok(admin.post("/v1/stations/puli/calibrate", json=json_rows(LOG)))
    table = LOG.to_pandas()
    timed = table.set_index("time")
    for frame in (
        LOG,
        table,
        timed,
        timed.rename_axis(None),
        timed.rename_axis("date"),
        timed.tz_convert("Asia/Taipei").tz_localize(None),
        timed.tz_convert("Asia/Taipei").tz_localize(None).to_period("h"),
        timed.tz_convert("America/Denver"),
        timed.tz_convert("+05:30"),
        table.set_index("time", drop=False),
        table.assign(sensor="a").set_index(["sensor", "time"]).droplevel("sensor"),
        table.convert_dtypes(dtype_backend="pyarrow"),
        {name: column.to_list() for name, column in LOG.to_dict().items()},
        dict(table.items()),
    ):
        answer = both(frame)
        for name in (VALUE, LOW, HIGH, "model_version"):
            assert list(answer[name]) == [row[name] for row in truth]
    assert both(LOG)["flags"].to_list() == [row["flags"] for row in truth]


def test_among_times_with_a_zone_one_without_is_still_the_stations(client, admin):
    admin.station(timezone="Asia/Taipei")
    simulated = simulate(48)
    pairs = readings_frame(simulated.readings, simulated.reference).to_pandas()
    local = pairs.time.dt.tz_convert("Asia/Taipei").dt.tz_localize(None)
    mixed = pairs.assign(time=pd.Series([*pairs.time[:24], *local[24:]], dtype=object))
    rows = [
        client.request("GET", f"/v1/datasets/{client.upload('puli', frame)['id']}/rows")
        for frame in (pairs, mixed)
    ]
    assert rows[0] == rows[1]


def test_columns_with_several_levels_keep_them(both):
    frame = pd.concat({"mean": LOG.to_pandas()[["pm2_5"]]}, axis=1).swaplevel(axis=1)
    answer = both(frame)
    pd.testing.assert_frame_equal(answer.iloc[:, :1], frame)
    assert answer[VALUE].count() == len(frame)


def test_a_pandas_frame_keeps_its_index_columns_and_odd_cells(both):
    frame = pd.DataFrame(
        {
            "pm2_5": [30, "n/a", None, 30.0],
            7: [{"a": 1}, None, None, "x"],
            "band": pd.cut([1, 2, np.nan, 3], 2),
            "flags": pd.Categorical(["mine", "mine", None, "mine"]),
        },
        index=[5, 5, 2, 9],
    )
    before, answer = frame.copy(), both(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(
        answer.iloc[:, :4], before.rename(columns={"flags": "input_flags"})
    )
    assert answer[VALUE].notna().tolist() == [True, False, False, True]
    assert answer["flags"].tolist()[1:3] == ["missing_input"] * 2
    pd.testing.assert_frame_equal(both(answer), answer)
    assert list(both(frame[:0]).columns) == list(answer.columns)


def test_options_and_levels_of_the_index_name_the_sensor_and_the_column(both):
    table = LOG.to_pandas()
    named = both(table.assign(sensor="roof").set_index(["sensor", "time"]))
    assert named["flags"].str.contains("unit_unknown").all()
    told = both(table.rename(columns={"pm2_5": "x"}), column="x", sensor="roof")
    assert told[HIGH].tolist() == named[HIGH].tolist()


def test_what_is_no_frame_of_readings_is_refused_by_name(both):
    for frame, cause in (
        ([1, 2], "not a list"),
        ({"pm2_5": 3}, "'pm2_5' must be an array"),
        ({"pm2_5": [1, 2], "humidity": [1]}, "humidity has 1"),
        (pd.DataFrame([[1, 2]], columns=["pm2_5", "pm2_5"]), "several columns"),
        (pl.DataFrame({"noise": [1.0]}), "PM2.5"),
    ):
        with pytest.raises(pmcal.Invalid, match=cause):
            both(frame)


def test_only_the_result_fields_come_back_from_the_server(both, monkeypatch):
    answered, join = [], frames.with_results

    def watched(frame, answer):
        answered.append(pl.read_ipc_stream(answer).columns)
        return join(frame, answer)

    monkeypatch.setattr(frames, "with_results", watched)
    assert both(LOG).columns == [*LOG.columns, *RESULT_FIELDS]
    assert answered == [list(RESULT_FIELDS)] * 2
