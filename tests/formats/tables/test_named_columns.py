import pytest

from app.core.errors import Ambiguous, Invalid
from app.formats.options import ReadOptions
from app.formats.tables.reader import read_together
from tests.formats.files import rows_of, table_of, workbook

LOG = b"time,f1,f2,f3,f4\n2024-01-01T00:00Z,10,50,12,41\n2024-01-01T01:00Z,20,60,24,50\n"


def channels(**named):
    options = ReadOptions(role="sensor", column="f1", **named)
    (table,) = read_together([(LOG, "log.csv", options)], [])
    return table.readings.by_row()[0]


def test_columns_of_unknown_names_are_read_as_the_user_says():
    read = channels(second_column="f3", humidity_column="f2", temperature_column="f4", units="F")
    assert read == {"pm2_5": 11, "pm2_5_a": 10, "pm2_5_b": 12, "humidity": 50, "temperature": 5}


def test_a_named_column_must_exist_and_the_lasers_must_differ():
    with pytest.raises(Ambiguous, match="humidity_column"):
        channels(humidity_column="rh")
    with pytest.raises(Invalid, match="first laser"):
        channels(second_column="f1")


def test_the_units_apply_to_a_named_column_of_pm2_5():
    assert channels(units="mg/m3") == {"pm2_5": 10_000}


@pytest.mark.parametrize(
    ("role", "other", "wanted"),
    [("sensor", "f1", {"pm2_5": 10}), ("reference", "f3", {"reference": 12})],
)
def test_of_two_options_a_file_takes_the_one_for_its_role(role, other, wanted):
    options = ReadOptions(role=role, column="f1", reference_column=other)
    (table,) = read_together([(LOG, "log.csv", options)], [])
    values = table.readings.channels if role == "sensor" else {"reference": table.reference}
    assert {name: x[0] for name, x in values.items()} == wanted


def test_one_column_cannot_be_both_sides_of_a_paired_table():
    with pytest.raises(Invalid, match="sensor's and the monitor's"):
        table_of(LOG, column="f1", reference_column="f1")


def test_another_column_never_stands_in_for_the_site_that_was_asked_for():
    rows = [["Kod stacji", "A", "B"], ["Wskaźnik", "PM2.5", "PM2.5"], ["2024-01-01 01:00", 1, 2]]
    assert rows_of(workbook(a=rows), site="A")[0]["reference"] == 1
    with pytest.raises(Invalid, match="`column` has no effect"):
        table_of(workbook(a=rows), site="A", column="B")
