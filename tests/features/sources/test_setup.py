import pytest

from app.features.retraining import service as retraining
from tests.client import ok, refusal, run_jobs
from tests.features.sources.samples import add, poll, readings, state
from tests.guards.network import stored
from tests.stand_ins import DAY, KEY, LATITUDE, LONGITUDE, air, seconds_of

HERE = {"latitude": LATITUDE, "longitude": LONGITUDE}
ASKED = HERE | {"timezone": "America/Denver", "sensor": "246700", "key": KEY}
AT = "/v1/stations/puli"


def test_from_no_file_to_an_active_model_and_its_first_scheduled_retraining(
    admin, providers, time_machine
):
    time_machine.move_to(seconds_of("2026-03-18T12:00"))
    asked = ASKED | {"openaq_key": KEY, "from": "2026-03-02", "every": "weekly"}
    result = admin.finish(admin.post(f"{AT}/setups", json=asked))["result"]
    assert (result["warnings"], result["counts"]["puli-openaq"]) == ([], {"added": 16 * 24 + 5})
    assert ok(admin.get(f"/v1/jobs/{result['training_job']}"))["result"]["activated"]
    (mark,) = ok(admin.get(f"{AT}/collocations"))["items"]
    assert (mark["sensor"], mark["from"]) == ("246700", "2026-03-02T07:00:00Z")

    time_machine.shift(6 * DAY)
    poll()
    last = readings(admin)[-1]
    assert last["pm2_5_calibrated"] == pytest.approx(air(seconds_of(last["time"])), abs=1.5)
    retraining.queue_due()
    run_jobs()
    job = ok(admin.get("/v1/jobs"))["items"][0]
    assert (job["actor"], job["result"]["model_version"]) == ("schedule", 2)
    assert KEY not in str(stored() | {"sources": None})


@pytest.mark.parametrize(("key", "sites"), [(None, ["080310013", "080310002"]), (KEY, ["7", "5"])])
def test_monitors_are_listed_nearest_first(admin, key, sites):
    admin.station(**HERE)
    found = ok(admin.post(f"{AT}/monitors/preview", json={"openaq_key": key}))["items"]
    assert [(one["id"], one["metres"]) for one in found] == list(
        zip(sites, (11, 3336), strict=True)
    )


def test_a_set_up_keeps_the_stations_monitor_and_other_sensors(admin):
    add(admin, "openaq", site="5")
    ok(admin.post(f"{AT}/setups", json=ASKED))
    ok(admin.post(f"{AT}/setups", json={"sensor": "9", "sensor_as": "roof"}))
    monitor, cloud = ok(admin.get("/v1/sources"))["items"]
    assert (monitor["site"], cloud["sensors"]) == ("5", ["246700", "9"])
    assert ok(admin.get("/v1/sensors/roof"))["aliases"] == ["9"]


def test_a_set_up_does_not_narrow_a_source_of_all_an_accounts_sensors(admin):
    add(admin, "airgradient")
    ok(admin.post(f"{AT}/setups", json=ASKED | {"kind": "airgradient", "sensor": "12"}))
    names = [one["name"] for one in ok(admin.get("/v1/sources"))["items"]]
    assert (names, state(admin)["sensors"]) == (["it", "puli-airnow"], [])


def test_a_set_up_does_not_replace_another_source_that_has_its_monitors_name(admin):
    add(admin, "airgradient", "puli-airnow")
    assert "taken by another source" in refusal(admin.post(f"{AT}/setups", json=ASKED), 409)
    assert state(admin, "puli-airnow")["kind"] == "airgradient"


def test_a_set_up_asks_about_another_monitor_before_it_saves_anything(admin):
    add(admin, "airnow")
    before, asked = stored(), ASKED | {"site": "080310002"}
    assert "Nothing was stored" in refusal(admin.post(f"{AT}/setups", json=asked), 422)
    assert stored() | {"provider_turns": None} == before | {"provider_turns": None}
    ok(admin.post(f"{AT}/setups", json=asked | {"monitor": "new"}))
    assert state(admin)["site"] == "080310002"


def test_a_second_set_up_pays_for_its_own_sensor_and_corrects_the_date(
    admin, providers, time_machine
):
    time_machine.move_to(seconds_of("2026-03-18T12:00"))
    add(admin, "purpleair", "mine", sensors=["9", "246700"])
    for day in ("17", "16"):
        asked = ASKED | {"openaq_key": KEY, "from": f"2026-03-{day}"}
        assert "mine" in admin.finish(admin.post(f"{AT}/setups", json=asked))["result"]["counts"]
    (mark,) = ok(admin.get(f"{AT}/collocations"))["items"]
    assert (mark["from"], providers.count("/9/history")) == ("2026-03-16T06:00:00Z", 0)


def test_a_plan_warns_of_a_distant_monitor_and_stores_nothing(admin):
    before = stored()
    # The station's coordinates are the other monitor's, but the sensor's own count.
    plan = ok(admin.post(f"{AT}/setups/preview", json=ASKED | {"latitude": LATITUDE + 0.03}))
    assert "3,336 m from the monitor CAMP: too far" in plan["warnings"][0]
    assert plan["backfill"]["points"] > 90 * 144 * 8
    assert stored() | {"provider_turns": None} == before | {"provider_turns": None}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"key": "wrong"}, "PurpleAir refuses the key"),
        ({"site": "1"}, "AirNow has no working monitor 1"),
        ({"latitude": None}, "`latitude`"),
        ({"timezone": None}, "time zone"),
        ({"from": "2001-01-01"}, "not before 2010"),
        ({"kind": "sensor_community", "sensor": "102", "key": None}, "does not measure PM2.5"),
    ],
)
def test_a_set_up_that_cannot_work_leaves_nothing_behind(admin, given, cause):
    assert cause in refusal(admin.post(f"{AT}/setups", json=ASKED | given), 422)
    assert ok(admin.get("/v1/stations"))["items"] == []
