from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import pytest

from app.calibration.simulation import simulate
from app.database.engine import transaction
from app.features.retraining.service import queue_due
from tests.client import ok, refusal, run_jobs
from tests.stored import collocate, events_of, jobs_of, send

SCHEDULE = "/v1/stations/puli/schedule"


@pytest.fixture
def at(admin, time_machine):
    """Moves the clock, and does what a worker would then do."""

    def move(time):
        time_machine.move_to(datetime.fromisoformat(time))
        queue_due()
        run_jobs()
        return jobs_of(admin, "retraining")

    move("2023-02-15T12:00Z")
    admin.station(timezone="America/Denver")
    return move


@pytest.mark.parametrize(
    ("every", "next_run", "start", "horizon"),
    [
        ("yearly", "2024-01-08T07:00:00Z", "2023-01-01T00:00:00-07:00", 365),
        ("monthly", "2023-03-03T07:00:00Z", "2022-03-01T00:00:00-07:00", 30),
        ("weekly", "2023-02-20T13:00:00Z", "2022-02-01T00:00:00-07:00", 7),
        ("daily", "2023-02-16T10:00:00Z", "2022-02-01T00:00:00-07:00", 1),
    ],
)
def test_a_run_follows_its_period_in_local_time(admin, at, every, next_run, start, horizon):
    assert ok(admin.put(SCHEDULE, json={"every": every}))["next_run"] == next_run
    assert at(next_run.replace(":00Z", ":00+00:01")) == []
    (job,) = at(next_run)
    assert (job["request"]["from"], job["request"]["activate"]) == (start, "if_better")
    assert job["request"]["params"] == {"horizon_days": horizon}


def test_a_run_happens_once_however_many_workers_look(admin, at, time_machine):
    ok(admin.put(SCHEDULE, json={"every": "daily"}))
    time_machine.shift(86_400)
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda _: (queue_due(), run_jobs()), range(8)))
    assert len(jobs_of(admin, "retraining")) == 1


def test_downtime_is_made_up_by_one_run_on_the_newest_data(admin, at):
    ok(admin.put(SCHEDULE, json={"every": "daily", "delay_hours": 0}))
    (job,) = at("2023-03-20T12:00Z")
    assert job["request"]["to"] == "2023-03-20T00:00:00-06:00"
    assert ok(admin.get(SCHEDULE))["next_run"] == "2023-03-21T06:00:00Z"


def test_setting_a_schedule_again_does_not_lose_a_run_that_is_due(admin, at, time_machine):
    ok(admin.put(SCHEDULE, json={"every": "weekly"}))
    time_machine.shift(7 * 86_400)
    ok(admin.put(SCHEDULE, json={"every": "weekly", "method": "linear"}))
    (job,) = at("2023-02-22T13:00Z")
    assert (job["request"]["method"], job["request"]["params"]) == ("linear", {})


def test_a_deleted_schedule_and_a_retired_station_do_not_run(admin, at):
    admin.station("old")
    for station in ("puli", "old"):
        ok(admin.put(f"/v1/stations/{station}/schedule", json={"every": "daily"}))
    assert len(ok(admin.get("/v1/schedules"))["items"]) == 2
    admin.delete(SCHEDULE), admin.delete("/v1/stations/old")
    assert at("2023-03-01T00:00Z") == []
    assert "has no schedule" in refusal(admin.get(SCHEDULE), 404)


def test_a_run_with_too_little_data_says_why(admin, at):
    ok(admin.put(SCHEDULE, json={"every": "daily"}))
    assert "No sensor is marked as collocated" in at("2023-02-16T12:00Z")[-1]["result"]["reason"]
    collocate(admin)
    send(admin, simulate(79)[7:])
    result = at("2023-02-17T12:00Z")[-1]["result"]
    assert (result["model_version"], result["activated"]) == (None, False)
    assert result["reason"] == "Too little data: 3 days have pairs, and a retraining needs 7."
    assert events_of(admin, "retraining.skipped")[0]["reason"] == result["reason"]
    findings = ok(admin.get("/v1/stations/puli/health"))["findings"]
    assert any(result["reason"] in finding["evidence"] for finding in findings)


def test_a_run_whose_data_is_late_is_tried_daily_until_it_has_come(admin, at):
    ok(admin.put(SCHEDULE, json={"every": "yearly", "method": "linear"}))
    collocate(admin)
    (first,) = at("2024-01-08T12:00Z")
    assert first["result"]["model_version"] is None
    assert ok(admin.get(SCHEDULE))["next_run"].startswith("2024-01-09T12:00")
    assert len(at("2024-01-09T11:00Z")) == 1
    send(admin, simulate(24 * 40))
    _, second = at("2024-01-09T13:00Z")
    assert (second["request"], second["result"]["activated"]) == (first["request"], True)
    assert ok(admin.get(SCHEDULE))["next_run"] == "2025-01-08T07:00:00Z"


def test_a_schedule_that_cannot_run_holds_up_no_other(admin, at):
    admin.station("a")
    for station in ("a", "puli"):
        ok(admin.put(f"/v1/stations/{station}/schedule", json={"every": "daily"}))
    with transaction() as db:
        db.exec_driver_sql("UPDATE schedules SET method = 'gone' WHERE station = 'a'")
    assert [job["station"] for job in at("2023-02-16T12:00Z")] == ["puli"]


def test_daily_runs_store_only_the_month_that_has_grown(admin, at):
    ok(admin.put(SCHEDULE, json={"every": "daily", "method": "linear"}))
    collocate(admin)
    pairs = simulate(24 * 46)
    send(admin, pairs[:-24])
    assert at("2023-02-16T12:00Z")[-1]["result"]["activated"]
    assert at("2023-02-17T12:00Z")[-1]["result"]["reason"].startswith("No new data")
    send(admin, pairs[-24:])
    at("2023-02-18T12:00Z")
    first, second = (x["datasets"] for x in ok(admin.get("/v1/stations/puli/models"))["items"])
    assert first[:-1] == second[:-1] != []
    assert first[-1] != second[-1]


def test_a_clock_that_is_off_stops_a_run_until_the_schedule_shifts_it(admin, at):
    ok(admin.put(SCHEDULE, json={"every": "daily", "method": "linear"}))
    collocate(admin)
    pairs = simulate(24 * 30)[12:]
    send(admin, replace(pairs[3:], reference=pairs.reference[:-3]))
    assert "a clock shift of 3" in at("2023-02-16T12:00Z")[-1]["result"]["reason"]
    ok(admin.put(SCHEDULE, json={"every": "daily", "method": "linear", "clock_shift": 3}))
    assert at("2023-02-17T12:00Z")[-1]["result"]["activated"]


def test_one_request_retrains_every_station_within_reach(admin, at):
    admin.station("only-a-monitor")
    admin.station("other")
    ok(admin.put("/v1/sensors/b1", json={"station": "other"}))
    collocate(admin)
    send(admin, simulate(24 * 20))
    own = ok(admin.with_key("admin", "other").post("/v1/retrainings"))["items"]
    assert [job["station"] for job in own] == ["other"]
    ok(admin.post("/v1/retrainings"))
    run_jobs()
    made = {job["station"]: job["result"]["model_version"] for job in jobs_of(admin, "retraining")}
    assert made == {"other": None, "puli": 1}
    refusal(admin.with_key("read").post("/v1/retrainings"), 403)


def test_a_recipe_that_could_never_run_is_refused(admin, at):
    for recipe in ({"method": "magic"}, {"params": {"depth": 3}}, {"method": "preset"}):
        refusal(admin.put(SCHEDULE, json={"every": "yearly", **recipe}), 422)
        refusal(admin.post("/v1/stations/puli/retrainings", json=recipe), 422)
    assert "in the past" in refusal(admin.post("/v1/retrainings", json={"from": "2030-01-01"}), 422)


def test_a_month_too_large_to_pair_is_halved_and_one_without_pairs_is_named(admin, at, monkeypatch):
    monkeypatch.setattr("app.formats.limits.ROWS", 500)
    collocate(admin)
    send(admin, simulate(24 * 30)[7:])
    job = admin.finish(admin.post("/v1/stations/puli/retrainings", json={"method": "linear"}))
    assert job["result"]["warnings"][0].startswith("2023-02-01 to 2023-02-15 gave no pairs. No ref")
    rows = [one["rows"] for one in ok(admin.get("/v1/stations/puli/datasets"))["items"]]
    assert (len(rows), sum(rows)) == (2, 24 * 30 - 7)
