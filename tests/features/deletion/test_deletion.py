import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.core.caller import SYSTEM
from app.core.periods import Period
from app.database.engine import transaction
from app.features.deletion.service import delete_readings
from app.features.ingest import replay
from app.features.readings import service as readings
from tests.client import ok, refusal

START, ROUTE = 1_714_557_600, "/v1/sensors/s1/readings"
RANGE = {"from": START + 600, "to": START + 1800, "reason": "Its clock ran fast"}


def post(admin, value, sensor="s1"):
    sent = [{"sensor": sensor, "time": START + 600 * n, "pm2_5": value} for n in range(6)]
    ok(admin.post("/v1/readings", json=sent))


@pytest.fixture(autouse=True)
def wrong_values(admin):
    admin.station("puli")
    for sensor in ("s1", "s2"):
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": "puli"}))
        post(admin, 10, sensor)


def test_deleting_a_range_makes_way_for_the_true_values(admin):
    post(admin, 40)
    assert ok(admin.delete(ROUTE, params=RANGE)) == {"rows": 2}
    assert admin.readings("s1", interval="hour")[0]["count"] == 4
    admin.finish(admin.post("/v1/rejections/replays", json={}))
    assert [row["pm2_5"] for row in admin.readings("s1")] == [10, 40, 40, 10, 10, 10]
    assert len(admin.readings("s2")) == 6
    (event,) = ok(admin.get("/v1/events?action=readings.deleted"))["items"]
    assert (event["reason"], event["details"]["rows"]) == (RANGE["reason"], 2)


@pytest.mark.parametrize("left_out", RANGE)
def test_it_needs_both_ends_and_a_reason(admin, left_out):
    assert left_out in refusal(admin.delete(ROUTE, params=RANGE | {left_out: ""}), 422)
    assert len(admin.readings("s1")) == 6


def test_a_stations_key_deletes_nothing_that_was_read_at_another(admin):
    admin.station("other")
    ok(admin.put("/v1/sensors/s1", json={"station": "other"}))
    for station in ("puli", "other"):
        refusal(admin.with_key("admin", station).delete(ROUTE, params=RANGE), 403)
    assert len(admin.readings("s1")) == 6


def test_a_replay_does_not_bring_deleted_readings_back(admin):
    for fields in ({"pm2_5": 10, "dust": 1}, {"pm2_5": 40}):
        sent = [{"sensor": "s1", "time": START + 600 * n} | fields for n in (1, 3)]
        ok(admin.post("/v1/readings", json=sent))
    ok(admin.delete(ROUTE, params=RANGE))
    job = admin.finish(admin.post("/v1/rejections/replays", json={}))
    assert [row["pm2_5"] for row in admin.readings("s1")] == [10, 40, 10, 10, 10]
    assert job["result"]["still_kept"] == 2  # both of the time that was not deleted


def test_a_batch_that_was_read_before_a_deletion_is_not_stored_after_it(admin, monkeypatch):
    def someone_waits():
        with transaction() as db:
            return db.exec_driver_sql(
                "SELECT count(*) FROM pg_stat_activity"
                " WHERE datname = current_database() AND wait_event_type = 'Lock'"
            ).scalar()

    def delete_and_ingest(deliveries):
        period = Period.model_validate({"from": START, "to": START + 1})
        deletions.append(pool.submit(delete_readings, SYSTEM, "s1", period, "A fast clock"))
        while not (deletions[0].done() or someone_waits()):
            time.sleep(0.01)
        return ingest(deliveries)

    ok(admin.post("/v1/readings", json={"sensor": "s1", "time": START, "pm2_5": 10, "dust": 1}))
    ingest, deletions = replay.ingest, []
    monkeypatch.setattr(replay, "ingest", delete_and_ingest)
    with ThreadPoolExecutor() as pool:
        job = admin.finish(admin.post("/v1/rejections/replays", json={}))
    assert (job["status"], deletions[0].result().rows) == ("succeeded", 1)
    assert len(admin.readings("s1")) == 5
    assert ok(admin.get("/v1/rejections/readings"))["items"] == []


def test_a_resent_reading_whose_twin_is_deleted_meanwhile_is_stored(admin, monkeypatch):
    insert = readings.insert_new

    def insert_and_delete(*arguments):
        added = insert(*arguments)
        monkeypatch.setattr(readings, "insert_new", insert)
        period = Period.model_validate({"from": START, "to": START + 1})
        delete_readings(SYSTEM, "s1", period, "A fast clock")
        return added

    monkeypatch.setattr(readings, "insert_new", insert_and_delete)
    sent = [{"sensor": "s1", "time": START + 60 * n, "pm2_5": 40} for n in range(2)]
    assert [row["status"] for row in ok(admin.post("/v1/readings", json=sent))] == ["stored"] * 2
    assert [row["pm2_5"] for row in admin.readings("s1")[:3]] == [40, 40, 10]
