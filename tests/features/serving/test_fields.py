import json
from io import BytesIO

import pandas as pd
import polars as pl
import pytest

from app.core.results import HIGH, RESULT_FIELDS, VALUE
from app.formats.output.writer import Format, encode
from tests.client import ok, refusal

PATH = "/v1/stations/puli/calibrate"
READERS = {
    Format.CSV: lambda file: pl.from_pandas(pd.read_csv(file)),
    Format.PARQUET: pl.read_parquet,
    Format.ARROW: pl.read_ipc_stream,
    Format.JSON: pl.read_json,
}
TABLE = pl.DataFrame({"note": ["a", "b", "c"], "pm2_5": [30.0, None, 900.0], "humidity": 50.0})


@pytest.fixture
def trained(admin):
    admin.station()
    admin.train(datasets=[admin.upload()], method="linear")
    return admin


@pytest.mark.parametrize("kind", READERS)
def test_only_the_fields_come_back_in_their_order_with_the_same_values(trained, kind):
    def answer(**query):
        reply = trained.post(PATH, params=query, content=encode(TABLE, kind))
        assert reply.is_success, reply.text
        return READERS[kind](BytesIO(reply.content))

    whole = answer()
    for fields in (["flags", "note", VALUE], [HIGH], *([name] for name in RESULT_FIELDS)):
        assert answer(fields=",".join(fields)).rows(named=True) == whole[fields].rows(named=True)
    wrong = trained.post(f"{PATH}?fields=pm25_calibrated", content=encode(TABLE, kind))
    assert "no field 'pm25_calibrated'" in refusal(wrong, 422)


def test_a_lone_column_of_csv_has_no_blank_line_for_a_reader_to_skip(trained):
    reply = trained.post(f"{PATH}?fields={VALUE}", content=encode(TABLE, Format.CSV))
    assert reply.text.splitlines()[2] == '""'


def test_one_reading_and_a_long_array_are_narrowed_too(trained):
    one = ok(trained.post(f"{PATH}?fields=time,model_version", json={"pm2_5": 30}))
    assert one == {"time": None, "model_version": 1}
    rows = [{"pm2_5": 30}] * 4001 + [{"pm2_5": "high"}]
    many = ok(trained.post(f"{PATH}?fields=error", json=rows))
    assert many[:-1] == [{"error": None}] * 4001
    assert "pm2_5" in many[-1]["error"]
    refusal(trained.post(f"{PATH}?fields=", json={"pm2_5": 30}), 422)


def test_a_long_array_is_judged_whole_though_it_is_read_in_slices(trained):
    rows = [{"pm2_5": n % 90, "note": "},{"} if n > 9000 else {"pm2_5": 1} for n in range(12_000)]
    rows[-1] |= {"late": 2**70}
    answers = ok(trained.post(PATH, json=rows))
    assert [
        {name: row[name] for name in sent} for sent, row in zip(rows, answers, strict=True)
    ] == rows
    assert ok(trained.post(f"{PATH}?fields=late", json=rows))[-1] == {"late": 2**70}
    assert "no field 'never'" in refusal(trained.post(f"{PATH}?fields=never", json=rows), 422)
    assert "not JSON" in refusal(trained.post(PATH, content=json.dumps(rows)[:-1]), 422)
    assert "at most 100,000" in refusal(trained.post(PATH, json=[{"pm2_5": 1}] * 100_001), 413)
