"""Each reading that gets 2xx is stored or kept whole, and can be replayed."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest
from sqlalchemy import func, select

from app.core.caller import Caller
from app.core.errors import Invalid, Unavailable
from app.core.times import epoch, now
from app.database.engine import transaction
from app.features.ingest import kept_queries, rejection_queries, rejections, replay, service
from app.features.jobs.attempts import Attempt
from app.formats.payloads.field_names import PLAIN
from app.formats.payloads.json_reading import Message
from app.server.job_kinds import execute
from tests.client import ok, refusal

THEN, SECONDS, VALUE = "2024-05-01T10:00:00Z", 1_714_557_600, "pm2_5_calibrated"
DENVER = ZoneInfo("America/Denver")
# Local midnight. The clocks go back two hours later.
AUTUMN = datetime(2024, 11, 3, 6, tzinfo=UTC)


@pytest.fixture
def gateway(admin):
    admin.station("puli", "America/Denver")
    admin.preset()
    return admin.with_key("ingest", "puli")


def post(client, body):
    return client.post("/v1/readings", content=json.dumps(body))


def listed(client, path="", **query):
    return ok(client.get(f"/v1/rejections{path}", params=query))["items"]


def kept(client, **query):
    return listed(client, "/readings", **query)[::-1]


def replayed(client, **request):
    job = client.finish(client.post("/v1/rejections/replays", json=request))
    assert job["status"] == "succeeded", job["error"]
    counts = {status: count for status, count in job["result"]["counts"].items() if count}
    return counts, job["result"]["still_kept"]


def mend(admin, sensor="s1"):
    mended = {"station": "puli", "channel_map": {"dust": "pm2_5_cf1"}}
    ok(admin.put(f"/v1/sensors/{sensor}", json=mended))


def dusty(count, sensor="s1"):
    return [{"sensor": sensor, "time": SECONDS + n, "dust": n} for n in range(count)]


def findings(admin, path, check):
    found = ok(admin.get(f"/v1/{path}/health"))["findings"]
    return [one["evidence"] for one in found if one["check"] == check]


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_a_stamp_without_a_precision_is_read_in_the_one_possible_unit(admin, gateway, scale):
    gateway.post("/write", content=f"air,sensor=s1 pm2_5=9 {SECONDS * scale}")
    assert [row["time"] for row in admin.readings("s1")] == [THEN]


def local(minutes):
    """Readings in Denver's wall time, whose PM2.5 is their minute since midnight."""
    times = {n: (AUTUMN + timedelta(minutes=n)).astimezone(DENVER) for n in minutes}
    return [{"sensor": "s1", "time": f"{t:%F %T}", "pm2_5": n} for n, t in times.items()]


def minutes_stored(admin):
    rows = admin.readings("s1")
    return {(epoch(row["time"], None) - AUTUMN.timestamp()) / 60: row["pm2_5"] for row in rows}


@pytest.mark.parametrize(
    "bodies",
    [
        [range(240)],
        [range(239, -1, -1)],
        [range(0, 300, 60)],
        [range(90, 150)],
        [range(90), range(90, 160), range(160, 240)],
        [range(130, 200)],
        [[n] for n in range(0, 240, 20)],
        [[(n * 7) % 24 * 10 for n in range(24)]],
    ],
)
def test_the_repeated_hour_is_told_apart_by_order(admin, gateway, bodies):
    for minutes in bodies * 2:  # a retry adds nothing
        assert not any("error" in one for one in ok(post(gateway, local(minutes))))
    stored = minutes_stored(admin)
    assert sorted(stored) == sorted(n for minutes in bodies for n in minutes)
    shuffled = len(bodies[0]) == 24
    assert shuffled or list(stored) == list(stored.values())


def test_the_repeated_hour_is_told_apart_by_the_time_of_arrival(admin, gateway):
    sender = rejections.Sender(Caller("source", "ingest", "puli"), "mqtt")
    bodies = [[61], range(62, 120, 7), [121], [150, 151], [179]]
    for minutes in bodies:
        arrived = AUTUMN.timestamp() + 60 * max(minutes) + 5
        sender.deliver([Message.of(row) for row in local(minutes)], PLAIN, arrived)
    assert minutes_stored(admin) == {n: n for minutes in bodies for n in minutes}


def test_readings_that_share_a_time_of_arrival_are_kept_even_if_equal(admin, gateway):
    replies = ok(post(gateway, [{"sensor": "s1", "pm2_5": n % 3} for n in range(60)]))
    assert [one["status"] for one in replies] == ["stored"] + ["rejected"] * 59
    (trouble,) = listed(admin)
    assert (trouble["kept"], trouble["loss"]) == (59, True)
    assert "without a time" in trouble["reason"]
    assert replayed(admin) == ({"rejected": 59}, 59)
    assert [one["message"]["fields"]["pm2_5"] for one in kept(admin)][:4] == [1, 2, 0, 1]


@pytest.mark.parametrize("bad", [float("nan"), "err", -2147483648, 1e30, [1], True, -1])
@pytest.mark.parametrize("route", ["readings", "stations/puli/calibrate"])
def test_a_bad_channel_costs_only_itself(admin, gateway, route, bad):
    reading = {"sensor": "s1", "pm2_5_cf1": 100, "humidity": bad}
    reply = ok(gateway.post(f"/v1/{route}", content=json.dumps(reading)))
    assert (reply[VALUE], reply["flags"]) == (53.84, ["fallback"])
    assert kept(admin) == listed(admin, loss=True) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"pm25": 80, "rh": 50}, {"pm2_5": 80, "humidity": 50}),
        ({"pm25": 80, "pm2_5": 7}, {"pm2_5": 7}),
        ({"pm02Standard": 80, "pm10": 90}, {"pm2_5_cf1": 80, "pm10": 90}),
        ({"SDS_P2": "80"}, {"pm2_5": 80}),
        ({"pm2_5_atm": 78, "pm2_5_atm_b": 82}, {"pm2_5_atm": 80, "pm2_5_a": 78}),
    ],
)
def test_the_names_that_devices_use_are_known_in_plain_readings(admin, gateway, fields, expected):
    ok(post(gateway, {"sensor": "s1", **fields}))
    assert expected.items() <= admin.readings("s1")[0].items()


@pytest.mark.parametrize("text", ["20250106", "202501060000", "20250106000000"])
def test_a_date_without_dashes_is_that_date(text):
    assert epoch(text, "+08:00") == epoch("2025-01-05T16:00Z", None)


@pytest.mark.parametrize("value", [20250106, 202501060000, "20251306", "06012025", "2025", 250106])
def test_a_number_that_looks_like_a_date_is_no_epoch(value):
    with pytest.raises(Invalid, match="no time"):
        epoch(value, "UTC")


@pytest.mark.parametrize(
    "body", [b"{broken", b"7", b'{"sensor": "a b", "pm2_5": 1}', b'[{"sensor": "s1", "time": 1}]']
)
def test_every_refusal_of_a_plain_reading_is_listed_and_kept(admin, gateway, body):
    gateway.post("/v1/readings", content=body)
    (trouble,) = listed(admin)
    assert (trouble["route"], trouble["kept"]) == ("/v1/readings", 1)
    assert replayed(admin) == ({"rejected": 1}, 1)


def test_a_replay_stores_what_a_mended_map_explains(admin, gateway):
    ok(post(gateway, [*dusty(2), *dusty(1, "s2")]))
    arrived = ok(post(gateway, {"sensor": "s1", "dust": 100, "humidity": 50}))["time"]
    assert kept(admin)[-1]["arrived"] == arrived
    assert replayed(admin, sensor="s1") == ({"rejected": 2, "duplicate": 1}, 3)
    mend(admin)
    assert replayed(admin, sensor="s1") == ({"stored": 2, "merged": 1}, 0)
    rows = admin.readings("s1")
    assert [row["pm2_5_cf1"] for row in rows] == [0, 1, 100]
    assert (rows[-1]["time"], rows[-1][VALUE]) == (arrived, 53.84)
    assert [one["sensor"] for one in listed(admin) + kept(admin)] == ["s2", "s2"]
    assert ok(admin.get("/v1/events?action=rejections.replayed"))["items"]


def test_a_replay_stores_what_came_for_a_sensor_at_the_wrong_station(admin, gateway):
    admin.station("other")
    ok(admin.put("/v1/sensors/s1", json={"station": "other"}))
    ok(post(gateway, [{"sensor": "s1", "pm2_5": 1}]))
    assert kept(admin.with_key("admin", "other")) == []
    assert replayed(admin) == ({"rejected": 1}, 1)
    mend(admin)
    assert replayed(admin.with_key("admin", "puli")) == ({"stored": 1}, 0)


def test_a_stations_admin_replays_nothing_into_another_station(admin, gateway):
    admin.station("other")
    ok(admin.put("/v1/sensors/theirs", json={"station": "other"}))
    ok(admin.put("/v1/sensors/s1", json={"station": "puli"}))
    ok(post(admin.with_key("ingest"), [{"sensor": "s1", "time": 1, "pm2_5": 1}]))
    own = admin.with_key("admin", "puli")
    refusal(own.post("/v1/rejections/replays", json={"station": "other"}), 403)
    assert replayed(own, as_sensor="theirs", at_arrival=True) == ({"rejected": 1}, 1)
    assert replayed(admin.with_key("admin", "other")) == ({}, 0)
    assert replayed(own, at_arrival=True) == ({"stored": 1}, 0)


def test_a_replay_can_give_readings_a_valid_id(admin, gateway):
    ok(post(gateway, [{"sensor": "roof 1", "pm2_5": 1}, {"sensor": "roof 2", "pm2_5": 2}]))
    gateway.post("/write", content="air pm2_5=3")
    assert "3 ids" in refusal(admin.post("/v1/rejections/replays", json={"as_sensor": "a"}), 422)
    assert replayed(admin, sensor="roof 1", as_sensor="a") == ({"stored": 1}, 0)
    unnamed = listed(admin, search="tag it")[0]["fingerprint"]
    assert replayed(admin, fingerprint=unnamed, as_sensor="a") == ({"stored": 1}, 0)
    assert [row["pm2_5"] for row in admin.readings("a")] == [1, 3]


def test_a_replay_that_is_cut_off_resumes_and_loses_nothing(admin, gateway, monkeypatch):
    ok(post(gateway, dusty(5)))
    mend(admin)
    monkeypatch.setattr(replay, "BATCH", 2)
    settle, calls = replay._settle, iter([True, False, True, True])

    def failing(*arguments):
        if not next(calls):
            raise Unavailable("The database has gone.")
        settle(*arguments)

    monkeypatch.setattr(replay, "_settle", failing)
    job = ok(admin.post("/v1/rejections/replays", json={}))["id"]
    with pytest.raises(Unavailable):
        execute(Attempt.begin(job))
    assert len(kept(admin)) == 3
    execute(Attempt.begin(job))
    assert (kept(admin), len(admin.readings("s1"))) == ([], 5)


def test_past_a_keys_budget_its_oldest_go_and_health_says_so(admin, gateway, monkeypatch):
    monkeypatch.setattr(kept_queries, "BUDGET", 5 * 600)
    admin.station("other")
    ok(post(admin.with_key("ingest", "puli"), dusty(2, "s2")))
    assert findings(admin, "stations/puli", "rejections") == []
    replies = ok(post(gateway, [*dusty(20), {"sensor": "s1", "pm2_5": 1}]))
    assert replies[-1]["status"] == "stored"
    left = [one["message"]["fields"]["dust"] for one in kept(admin)]
    assert left == [0, 1, *range(15, 20)]
    (said,) = findings(admin, "stations/puli", "rejections")
    assert said.startswith("15 rejected readings")
    assert findings(admin, "stations/other", "rejections") == []


def test_readings_are_kept_for_30_days(admin, gateway):
    sender = rejections.Sender(Caller("source", "ingest", "puli"), "mqtt")
    for days in (31, 29):
        arrived = (now() - timedelta(days)).timestamp()
        sender.deliver([Message("s1", None, {"dust": days})], PLAIN, arrived)
    rejections.expire()
    assert [one["message"]["fields"] for one in kept(admin)] == [{"dust": 29}]
    mend(admin)
    replayed(admin)
    with transaction() as db:
        assert db.scalar(select(func.sum(kept_queries.kept_totals.c.bytes))) == 0


def test_what_cannot_be_kept_gets_no_2xx(gateway, monkeypatch):
    def fail(*_):
        raise psycopg.errors.InternalError

    monkeypatch.setattr(rejection_queries, "add", fail)
    refusal(gateway.post("/write", content="air,sensor=s1 dust=1"), 503)
    ok(post(gateway, {"sensor": "s1", "pm2_5_cf1": 1, "lux": 1}))


def test_only_an_error_in_its_data_is_blamed_on_a_reading(admin, gateway, monkeypatch):
    store, statement = service.store, "SELECT no_such_function()"

    def faulty(cache, sensor, station, sent):
        if 13 in sent.channel("pm2_5"):
            with transaction() as db:
                db.exec_driver_sql(statement)
        return store(cache, sensor, station, sent)

    monkeypatch.setattr(service, "store", faulty)
    sent = [{"sensor": "s1", "time": SECONDS + n, "pm2_5": n} for n in (12, 13, 14)]
    refusal(post(gateway, sent), 503)
    statement = "SELECT 1 / 0"
    assert [one["status"] for one in ok(post(gateway, sent))] == ["stored", "rejected", "stored"]
    assert [one["sensor"] for one in kept(admin)] == ["s1"]


def test_nothing_kept_holds_a_secret(admin, gateway):
    secrets = {"note": gateway.key, "auth": {"api_key": "hunter2", "Authorization": "Bearer xyzzy"}}
    ok(post(gateway, [{"sensor": "s1", "dust": 1, "odd": "key=", "nul": "\0", **secrets}]))
    gateway.post("/write", content='air,token=hunter2 password="xyzzy",dust=1')
    gateway.post("/v1/readings", content='{"token": "hunter2", broken')
    shown = json.dumps(listed(admin) + kept(admin))
    assert not any(secret in shown for secret in (gateway.key, "hunter2", "xyzzy"))
    mend(admin)
    assert replayed(admin, sensor="s1")[0] == {"stored": 1}


def test_the_list_is_searched_and_paged_and_noise_hides_no_loss(admin, gateway, monkeypatch):
    monkeypatch.setattr(rejection_queries, "KEPT", 3)
    ok(post(gateway, dusty(1)))
    ok(post(gateway, [{"sensor": name, "pm2_5_cf1": 1, "lux": 1} for name in "abcde"]))
    assert [one["sensor"] for one in listed(admin, loss=True)] == ["s1"]
    assert [(x["sensor"], x["kept"]) for x in listed(admin, loss=False, limit=1)] == [("e", 0)]
    first = ok(admin.get("/v1/rejections?search=LUX&limit=2"))
    assert [one["sensor"] for one in listed(admin, search="LUX", cursor=first["next"])] == ["c"]
    assert listed(admin, search="%") == []


def test_an_uplink_without_pm_is_no_failure_and_a_test_is_not_stored(admin, gateway):
    def send(decoded, **more):
        uplink = {
            "end_device_ids": {"device_id": "s1"},
            "uplink_message": {"decoded_payload": decoded},
        }
        return gateway.post("/v1/ingest/the-things-stack", json=uplink | more)

    assert ok(send({"battery": 3.6}))["status"] == ok(send({"dust": 3}))["status"] == "rejected"
    assert [one["loss"] for one in listed(admin)] == [True, False]
    assert send({"pm2_5": 9}, simulated=True).status_code == 204
    assert ok(admin.get("/v1/sensors"))["items"] == []


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("ahead", "said"), [(60, ""), (3600, "60 minutes .* delete"), (3 * 86400, "3 days .* replay")]
)
def test_a_fast_clock_is_a_finding(admin, gateway, monkeypatch, ahead, said, at_once):
    monkeypatch.setattr(rejections, "_quiet_until", {})
    mend(admin)
    sent = [{"sensor": "s1", "time": time.time() + ahead + n, "pm2_5": 1} for n in (0, 1)]
    for body in [sent] if at_once else sent:
        post(gateway, body)
    post(gateway, {"sensor": "s1", "time": "2099-01-01", "pm2_5": 1})
    found = findings(admin, "sensors/s1", "clock")
    assert [bool(re.search(said, one)) for one in found] == ([True] if said else [])


def test_garbled_stamps_among_sound_ones_are_no_fast_clock(admin, gateway, monkeypatch):
    monkeypatch.setattr(rejections, "_quiet_until", {})
    mend(admin)
    for stamp in (None, "2099-01-01", "2099-01-01", None, "2085-06-01", time.time() + 3600):
        post(gateway, {"sensor": "s1", "time": stamp, "pm2_5": 1})
        assert findings(admin, "sensors/s1", "clock") == []
    assert (len(admin.readings("s1")), len(kept(admin))) == (3, 3)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/v1/readings", '[{"sensor": "s1", "time": %d, "humidity": nan, "pm2_5": 9}]'),
        ("/v1/readings", '{"sensor":"s1","time":%d,"pm2_5":9,"humidity":ovf}'),
        *(
            ("/write", f'air,sensor=s1 note="a=b,",humidity={failed},pm2_5=9 %d')
            for failed in ("err", "", "-nan", "inf")
        ),
        ("/write", "air,sensor=s1 pm2_5=9,humidity= %d"),
    ],
)
def test_a_word_that_firmware_prints_costs_only_its_channel(admin, gateway, route, body):
    assert gateway.post(route, content=body % SECONDS).is_success
    (row,) = admin.readings("s1")
    assert (row["time"], row["pm2_5"], row.get("humidity")) == (THEN, 9, None)


@pytest.mark.parametrize("field", [{"timestamp": THEN}, {"Time": THEN}, {"ts": SECONDS * 1000}])
def test_a_time_by_another_name_is_not_replaced_by_the_arrival(gateway, field):
    reply = ok(post(gateway, {"sensor": "s1", "pm2_5": 9} | field))
    assert (reply["time"], reply.get("ignored")) == (THEN, None)


def test_an_uptime_is_not_taken_for_the_time(gateway):
    reply = ok(post(gateway, {"sensor": "s1", "pm2_5": 9, "timestamp": 86}))
    assert (reply["status"], reply["ignored"]) == ("stored", ["timestamp"])


def test_of_a_backlog_it_is_the_last_that_gets_the_time_of_arrival(admin, gateway):
    post(gateway, [{"sensor": "s1", "time": 60 * n, "pm2_5": n} for n in range(4)])
    assert replayed(admin, at_arrival=True) == ({"stored": 1, "rejected": 3}, 3)
    assert [row["pm2_5"] for row in admin.readings("s1")] == [3]


def test_a_second_replay_finds_what_the_first_stored_in_part(admin, gateway):
    post(gateway, {"sensor": "s 1", "time": time.time() + 7200, "humidity": 50, "dust": 9})
    assert replayed(admin, as_sensor="s1", at_arrival=True) == ({"stored": 1}, 1)
    mend(admin)
    assert replayed(admin) == ({"merged": 1}, 0)
    assert len(admin.readings("s1")) == 1


def test_what_came_with_the_wrong_stations_key_is_stored_once_an_admin_names_the_sensor(
    admin, gateway
):
    admin.station("other")
    ok(admin.put("/v1/sensors/s1", json={"station": "other"}))
    refusal(post(gateway, {"sensor": "s1", "time": THEN, "pm2_5": 9}), 403)
    assert replayed(admin) == ({"rejected": 1}, 1)
    assert replayed(admin.with_key("admin", "puli"), as_sensor="s1") == ({"rejected": 1}, 1)
    assert replayed(admin, as_sensor="s1") == ({"stored": 1}, 0)
