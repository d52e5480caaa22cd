import pytest

from app.database.engine import transaction
from app.features.reference import service
from app.features.reference.monitor_names import same_monitor
from app.features.reference.service import ReferenceValues
from tests.calibration.pairing.samples import air, hours
from tests.client import ok, refusal

FEED = "/v1/stations/puli/reference"


@pytest.fixture(autouse=True)
def station(admin):
    admin.station()


def file(values, site="Puli", heading="reference"):
    rows = (f"{time:.0f},{site},{x}\n" for time, x in zip(hours(len(values)), values, strict=True))
    return f"time,site,{heading}\n" + "".join(rows)


def held(admin):
    return [row["reference"] for row in ok(admin.get(FEED))["items"]]


def question(reply):
    assert reply.status_code == 422, reply.text
    return reply.json()["option"], reply.json()["choices"]


def test_a_sensors_log_is_refused(admin):
    log = file(air(5), heading="pm2_5_cf_1")
    assert question(admin.post(FEED, content=log)) == ("roles", ["as_given"])
    assert held(admin) == []
    assert ok(admin.post(FEED, content=log, params={"roles": "as_given"}))["added"] == 5


def test_a_plain_log_by_the_minute_does_not_get_into_an_hourly_feed(admin):
    ok(admin.post(FEED, content=file([1, 2, 3])))
    log = "time,pm2_5\n" + "".join(f"2023-01-02T00:{minute:02}Z,9\n" for minute in range(60))
    assert question(admin.post(FEED, content=log)) == ("roles", ["as_given"])


@pytest.mark.parametrize(("answer", "old_name"), [("same", 200), ("new", 422)])
def test_a_feed_remembers_its_monitor(admin, answer, old_name):
    ok(admin.post(FEED, content=file([1, 2])))
    other = file([3, 4], "Nantou")
    assert question(admin.post(FEED, content=other)) == ("monitor", ["same", "new"])
    assert held(admin) == [1, 2]
    ok(admin.post(FEED, files={"file": ("a.csv", other)}, data={"monitor": answer}))
    ok(admin.post(FEED, content=other))
    assert admin.post(FEED, content=file([1, 2])).status_code == old_name


def test_a_large_change_is_confirmed_and_can_be_undone(admin):
    first = list(air(40))
    ok(admin.post(FEED, content=file(first)))
    wrong = file([-999, *(air(41)[1:] + 100)], "Nantou")
    reply = admin.post(FEED, content=wrong, params={"monitor": "new"})
    assert question(reply) == ("confirm", ["true"])
    assert "revise 39 stored values" in reply.json()["detail"]
    assert held(admin) == first

    change = ok(admin.post(FEED, content=wrong, params={"monitor": "new", "confirm": True}))
    ok(admin.post(FEED, json={"time": hours(40)[-1], "reference": 7}))
    undo = f"{FEED}/changes/{change['change']}/undo"
    refusal(admin.with_key("ingest", "puli").post(undo), 403)
    undone = ok(admin.post(undo))
    assert (undone["added"], undone["revised"], undone["withdrawn"]) == (1, 38, 1)
    assert held(admin) == [*first[:-1], 7]
    assert "undone already" in refusal(admin.post(undo), 409)
    assert ok(admin.get(f"{FEED}/changes"))["items"][1]["undone_at"]
    ok(admin.post(FEED, content=file(first)))


def test_a_withdrawn_range_can_be_undone(admin):
    ok(admin.post(FEED, content=file([1, 2])))
    change = ok(admin.delete(FEED, params={"from": "2020-01-01", "to": "2024-01-01"}))["change"]
    ok(admin.post(f"{FEED}/changes/{change}/undo"))
    assert held(admin) == [1, 2]


def test_gateways_and_sources_revise_without_a_question(admin):
    ok(admin.post(FEED, content=file(air(40))))
    rows = [{"time": time, "reference": 500} for time in hours(40)]
    assert ok(admin.with_key("ingest", "puli").post(FEED, json=rows))["revised"] == 40
    with transaction() as db:
        values = ReferenceValues(hours(40), air(40))
        assert service.feed_from_source(db, "source", "puli", values, "PULI")["revised"] == 40


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Oak Park / 840061230007", "6 / 123 / 7 / 3 / 88101", True),
        ("Oak Park / 840061230007", "OAK PARK", True),
        ("061230007", "Oak Park School / 061230007 / 1", True),
        ("Oak Park / 061230007 / 1", "Oak Park / 061230007 / 3", False),
        ("Oak Park / 061230007", "Oak Park / 171230001", False),
        ("06 / 123 / 0007 / 1 / 88101 / 24 HOUR", "06 / 123 / 0008 / 1 / 88101 / 24 HOUR", False),
        ("AT0001A / SPO.1 / hour", "AT0001A / SPO.1 / day", True),
        ("AT0001A / SPO.1 / hour", "AT0002A / SPO.2 / hour", False),
    ],
)
def test_a_monitor_is_known_under_the_names_that_agencies_give_it(one, other, same):
    assert same_monitor(one, other) is same
