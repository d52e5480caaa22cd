import asyncio
import threading
from types import SimpleNamespace

import procrastinate
import pytest

from app.features.sources import polling
from app.features.sources.providers import openaq
from app.server import queue_tasks
from tests.client import ok, refusal, run_jobs
from tests.features.sources.samples import (
    NOW,
    add,
    poll,
    pull,
    readings,
    reference,
    settings,
    state,
)
from tests.guards.network import stored
from tests.stand_ins import DAY, HOUR, KEY, air

pytestmark = pytest.mark.usefixtures("providers", "clock")
NOON = NOW // HOUR * HOUR


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(NOW)
    return time_machine


def findings(admin):
    report = ok(admin.get("/v1/stations/puli/health"))
    return [one["evidence"] for one in report["findings"] if one["check"] == "source"]


@pytest.mark.parametrize("kind", ["airnow", "openaq"])
def test_revisions_are_followed_but_only_its_own_values_are_withdrawn(
    admin, providers, clock, kind
):
    add(admin, kind)
    recent, older, gone, uploaded, corrected = (NOON - n * HOUR for n in (1, 20, 2, 5, 6))
    providers.revised = {uploaded: None}
    poll()
    own = [{"time": time, "reference": 7} for time in (uploaded, corrected)]
    ok(admin.post("/v1/stations/puli/reference", json=own))
    before = reference(admin)
    providers.revised |= {recent: 55, older: 66, gone: None}
    clock.shift(6.1 * HOUR)
    poll()
    del before[gone]
    now = {time: value for time, value in reference(admin).items() if time < NOON}
    assert now == before | {recent: 55, older: 66}


@pytest.mark.parametrize("kind", ["airnow", "openaq"])
def test_an_empty_or_failed_reply_withdraws_nothing(admin, providers, kind):
    add(admin, kind)
    pull(admin, NOON - 5 * HOUR)
    before = reference(admin)
    providers.empty = True
    assert "nothing new" in pull(admin, NOON - 5 * HOUR)["result"]["warnings"][0]
    providers.broken = "hours|Hourly"
    assert "answers 500" in pull(admin, NOON - 5 * HOUR)["error"]
    assert (reference(admin), len(before)) == (before, 5)


def test_openaq_is_paged_and_half_a_list_withdraws_nothing(admin, providers, monkeypatch):
    monkeypatch.setattr(openaq, "PAGE", 10)
    add(admin, "openaq")
    pull(admin, NOON - 25 * HOUR)
    assert (len(reference(admin)), providers.count("/hours")) == (25, 3)
    providers.faults = [None, (404, {}, b"")]
    assert pull(admin, NOON - 25 * HOUR)["status"] == "failed"
    assert len(reference(admin)) == 25


def test_a_pull_lists_an_accounts_monitors_once(admin, providers):
    add(admin, "airgradient")
    pull(admin, NOON - 15 * DAY)
    assert (providers.count("current"), providers.count("past")) == (1, 3)
    pull(admin, NOON - DAY)
    assert providers.count("current") == 2


def test_a_file_is_fetched_once_for_all_stations_and_workers(admin, providers):
    add(admin, "airnow")
    add(admin, "airnow", "other", station="camp", site="080310002")
    poll()
    assert providers.count("Hourly") == len(reference(admin)) == 48
    assert set(reference(admin, "camp").values()) == {99}

    add(admin, "purpleair", "cloud")
    workers = [threading.Thread(target=polling.poll_due, args=["purpleair"]) for _ in range(4)]
    for step in ("start", "join"):
        [getattr(worker, step)() for worker in workers]
    assert providers.count("/v1/sensors") == 1


def test_polls_wait_on_the_queue_once(admin, postgres):
    add(admin, "purpleair")
    queue = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=postgres))

    async def work():
        async with queue.open_async():
            for _ in range(2):
                await queue_tasks.queue_polls(SimpleNamespace(app=queue), 0)
            (job,) = await queue.job_manager.list_jobs_async(queue=queue_tasks.POLL_QUEUE)
            await queue_tasks.tasks.tasks[job.task_name](**job.task_kwargs)

    asyncio.run(work())
    assert len(readings(admin)) == 1


def test_an_old_file_that_keeps_failing_holds_up_no_newer_hour(admin, providers, clock):
    add(admin, "airnow")
    poll()
    providers.broken = "2026010214"
    clock.shift(DAY)
    poll()
    assert reference(admin)[NOON + 23 * HOUR] == air(NOON + 23 * HOUR)
    providers.broken = "^$"
    clock.shift(HOUR)
    poll()
    assert len(reference(admin)) == 48 + 25


def test_a_long_catch_up_goes_on_at_the_next_poll(admin, clock, monkeypatch):
    monkeypatch.setattr(polling, "CATCH_UP_SECONDS", 0)
    add(admin, "purpleair")
    clock.shift(4 * DAY)
    poll()
    assert state(admin)["reached"] == "2026-01-05T12:00:00Z"
    poll()
    assert state(admin)["reached"] == "2026-01-06T12:00:00Z"


def test_purpleair_is_asked_once_for_all_sensors_and_only_what_is_needed(admin, providers, clock):
    add(admin, "purpleair", sensors=["1", "2"])
    ok(admin.put("/v1/sensors/2:0:0:0:0:1", json={"station": "puli", "aliases": ["2"]}))
    for _ in range(3):
        poll()
        clock.shift(600)
    assert [path for path, _ in providers.asked] == ["/v1/sensors"] * 3
    query = providers.asked[-1][1]
    assert query["fields"] == "last_seen,humidity,temperature,pm2.5_cf_1_a,pm2.5_cf_1_b"
    assert "modified_since" in query
    admin.preset(name="epa_fire_and_smoke")
    poll()
    last = readings(admin)[-1]
    assert (last["sensor"], last["flags"]) == ("2:0:0:0:0:1", [])


def test_a_device_that_also_posts_is_one_sensor_with_the_same_numbers(admin):
    add(admin, "airgradient")
    pull(admin, NOON - 300)
    (row,) = readings(admin)
    posted = {"serialno": "020000000002", "time": row["time"], "pm02": row["pm2_5_atm"], "atmp": 20}
    assert ok(admin.post("/v1/ingest/airgradient", json=posted))["status"] == "duplicate"


def test_a_backfill_has_a_price_and_a_spent_budget_stops_the_source(admin, providers):
    add(admin, "purpleair")
    estimate = ok(admin.get("/v1/sources/it/estimate", params={"from": NOON - 6 * DAY}))
    assert (estimate["points"], providers.asked) == (2 * 5 + 6 * 144 * 4 * 2, [])
    providers.faults = [None, (402, {}, b"")]
    job = pull(admin, NOON - 6 * DAY)
    assert (job["progress"], job["error"]) == (0.5, "The key's budget at PurpleAir is spent.")
    assert (state(admin)["state"], len(readings(admin))) == ("stopped", 3 * 144)


def test_a_cancelled_backfill_stores_no_more(admin, providers):
    class CancelAtSecond(list):
        def append(self, request):
            super().append(request)
            if len(self) == 2:
                ok(admin.post(f"/v1/jobs/{job['id']}/cancel"))

    add(admin, "purpleair")
    job = ok(admin.post("/v1/sources/it/pulls", json={"from": NOON - 9 * DAY}))
    providers.asked = CancelAtSecond()
    run_jobs()
    assert (len(providers.asked), len(readings(admin))) == (2, 3 * 144)


def test_requests_keep_their_distance_and_heed_a_spent_quota(admin, providers, monkeypatch):
    add(admin, "openaq")
    providers.faults = [(404, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 50}, b"")]
    assert "no location 7" in refusal(admin.post("/v1/sources/it/preview"), 422)
    assert "no requests until" in refusal(admin.post("/v1/sources/it/preview"), 422)
    add(admin, "purpleair", "cloud")
    monkeypatch.setattr("app.features.sources.providers.PurpleAir.gap", 3600)
    ok(admin.post("/v1/sources/cloud/preview"))
    assert "no requests until" in refusal(admin.post("/v1/sources/cloud/preview"), 422)
    assert len(providers.asked) == 2


def test_trouble_is_a_finding_and_a_metric(admin, providers, clock):
    add(admin, "purpleair")
    poll()
    assert findings(admin) == []
    assert (
        'pmcal_source_up{kind="purpleair",source="it",station="puli"} 1'
        in admin.get("/metrics").text
    )
    providers.empty = True
    clock.shift(4 * HOUR)
    poll()
    assert findings(admin) == ["The source it has given no data since 2026-01-02 12:04 UTC."]
    providers.broken = ""
    clock.shift(HOUR)
    poll()
    assert "is failing. PurpleAir answers 500" in findings(admin)[0]
    assert 'source="it",station="puli"} 0' in admin.get("/metrics").text


def test_nothing_is_asked_for_a_paused_source_or_a_retired_station(admin, providers):
    add(admin, "airnow", paused=True)
    add(admin, "purpleair", "cloud", station="gone")
    ok(admin.delete("/v1/stations/gone"))
    poll()
    assert (providers.asked, state(admin)["state"]) == ([], "paused")


def test_credit_is_exported_also_after_the_source_is_gone(admin):
    add(admin, "purpleair")
    poll()
    assert admin.delete("/v1/sources/it").is_success
    assert KEY not in str(stored())
    for path in (
        "latest?format=geojson",
        "latest?format=csv",
        "sensors/246700/readings?format=csv",
    ):
        assert "PurpleAir" in admin.get(f"/v1/{path}").text


def test_a_secret_is_kept_only_for_the_same_recipient(admin):
    add(admin, "mqtt", url="mqtt://127.0.0.1:1")
    again = settings("mqtt", url="mqtt://127.0.0.1:1")
    del again["password"]
    assert ok(admin.put("/v1/sources/it", json=again))["secrets"] == ["password"]
    moved = again | {"url": "mqtt://127.0.0.1:2"}
    assert ok(admin.put("/v1/sources/it", json=moved))["secrets"] == []


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        ("airnow", {"url": "http://127.0.0.1:1"}, "url` is not known"),
        ("openaq", {"site": "../7"}, "site` has characters"),
        ("openaq", {"key": None}, "needs a `key`"),
        ("purpleair", {"key": "two\nhunter2"}, "key` has characters"),
        ("purpleair", {"read_keys": {"hunter2": ""}}, "after its sensor's index"),
        ("purpleair", {"sensors": []}, "1 or more"),
        ("mqtt", {"url": "mqtt://me:hunter2@127.0.0.1"}, "not in the address"),
        ("mqtt", {"url": "http://127.0.0.1"}, "like mqtt://"),
        ("mqtt", {"url": "mqtt://127.0.0.1", "topics": ["a/#/b"]}, "topics.0` has characters"),
        ("mqtt", {"url": "mqtt://127.0.0.1", "ca": "none"}, "certificate in PEM"),
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(admin, kind, given, cause):
    admin.station()
    reply = admin.put("/v1/sources/it", json=settings(kind, **given))
    assert cause in refusal(reply, 422)
    assert "hunter2" not in reply.text


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [("purpleair", "246700"), ("airgradient", "020000000002"), ("sensor_community", "55")],
)
def test_a_source_follows_a_sensor_by_its_alias_and_to_its_next_station(admin, clock, kind, theirs):
    add(admin, kind)
    admin.station("camp")
    ok(admin.put("/v1/sensors/roof", json={"station": "puli", "aliases": [theirs]}))
    assert ok(admin.post("/v1/sources/it/preview"))["rows"][0]["sensor"] == "roof"
    poll()
    assert {row["sensor"] for row in readings(admin)} == {"roof"}
    ok(admin.put("/v1/sensors/roof", json={"station": "camp"}))
    clock.shift(HOUR)
    poll()
    moved = ok(admin.get("/v1/readings", params={"station": "camp"}))["items"]
    assert {row["sensor"] for row in moved} == {"roof"}
    assert ok(admin.get("/v1/rejections"))["items"] == []


def test_purpleair_is_asked_for_what_a_moved_sensors_model_reads(admin, providers):
    admin.station()
    add(admin, "purpleair", station="camp")
    poll()
    admin.preset(name="epa_fire_and_smoke")
    ok(admin.put("/v1/sensors/246700", json={"station": "puli"}))
    ok(admin.post("/v1/sources/it/preview"))
    assert "pm2.5_atm_a" in providers.asked[-1][1]["fields"]


def test_a_source_does_not_reach_another_stations_sensor(admin):
    add(admin, "purpleair")
    admin.station("camp")
    ok(admin.put("/v1/sensors/246700", json={"station": "camp"}))
    assert "6 readings were not stored" in pull(admin, NOON - HOUR)["result"]["warnings"][0]


def test_after_a_long_pause_only_a_week_is_bought_unasked(admin, providers, clock):
    add(admin, "purpleair")
    clock.shift(9 * DAY)
    poll()
    starts = [int(query["start_timestamp"]) for path, query in providers.asked if "hist" in path]
    assert min(starts) == NOON + 2 * DAY
    start, end = state(admin)["missed"]
    assert (start, end) == ("2026-01-02T12:00:00Z", "2026-01-04T12:00:00Z")
    admin.finish(admin.post("/v1/sources/it/pulls", json={"from": start, "to": end}))
    assert state(admin)["missed"] is None


def test_pausing_ends_a_backfill_but_a_paused_source_can_be_pulled(admin, providers):
    add(admin, "purpleair")
    queued = admin.post("/v1/sources/it/pulls", json={"from": NOON - HOUR})
    add(admin, "purpleair", paused=True)
    assert "was paused" in admin.finish(queued)["error"]
    assert providers.asked == []
    assert pull(admin, NOON - HOUR)["result"]["counts"] == {"stored": 6}


def test_a_wrong_id_does_not_pass_for_working(admin):
    add(admin, "airnow", site="123")
    poll()
    assert state(admin)["state"] == "waiting"
    partly = settings("sensor_community", sensors=["101", "999"])
    (warning,) = ok(admin.post("/v1/sources/b/preview", json=partly))["warnings"]
    assert "Of 2 sensors, only these gave data: 55." in warning


@pytest.mark.parametrize(
    ("kind", "second", "status"),
    [
        ("purpleair", {"sensors": [9, 246700]}, 409),
        ("purpleair", {"sensors": [9]}, 200),
        ("mqtt", {"topics": ["+/roof/#"]}, 409),
        ("mqtt", {"topics": ["tele/+", "air/#"]}, 200),
        ("mqtt", {"username": "other"}, 200),
    ],
)
def test_two_sources_cannot_fetch_the_same(admin, kind, second, status):
    first = {"url": "mqtt://127.0.0.1:1", "topics": ["tele/+/SENSOR"]} if kind == "mqtt" else {}
    add(admin, kind, **first)
    assert admin.put("/v1/sources/b", json=settings(kind, **first | second)).status_code == status


def test_a_station_has_one_monitor(admin):
    add(admin, "airnow")
    assert "source 'it'" in refusal(admin.put("/v1/sources/b", json=settings("openaq")), 409)
    other = settings("airnow", site="080310002")
    assert admin.put("/v1/sources/it", json=other).json()["option"] == "monitor"
    ok(admin.put("/v1/sources/it?monitor=new", json=other))
