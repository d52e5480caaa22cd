"""A reading belongs to the station, and was taken by the unit, that its sensor had at its time."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from app.calibration.simulation import simulate
from app.core.readings import Readings
from app.core.results import VALUE
from app.core.time_zones import moment
from app.database.engine import transaction
from app.features.datasets import service as datasets
from app.features.recalibration import correction
from tests.client import ok, refusal, run_jobs
from tests.stored import collocate, send_readings

OLD, NEW = 53.84, 80.65  # what each station's preset makes of the reading
JUNE = "2024-06-01T00:00:00Z"


@pytest.fixture(autouse=True)
def stations(admin):
    for name, preset in (("old", "epa_2021"), ("new", "nilson_2022")):
        admin.station(name)
        admin.preset(name, preset)
    ok(put(admin, station="old"))


def put(client, sensor="s1", **request):
    return client.put(f"/v1/sensors/{sensor}", json=request)


def send(client, time, sensor="s1", pm=100):
    reading = {"sensor": sensor, "time": time, "pm2_5_cf1": pm, "humidity": 50}
    return client.post("/v1/readings", json=reading)


def seen(client, path="sensors/s1/readings", **query):
    return [(x["station"], x[VALUE]) for x in ok(client.get(f"/v1/{path}", params=query))["items"]]


def in_view():
    with transaction() as db:
        query = f"SELECT station, {VALUE} FROM calibrated_readings ORDER BY time"
        return [*map(tuple, db.exec_driver_sql(query))]


def test_each_station_calibrates_and_sees_only_its_own_period(admin):
    ok(put(admin, place="Main School"))
    assert ok(put(admin, station="new", station_since=JUNE))["station_since"] == JUNE
    for day in ("2024-05-01", "2024-07-01"):
        ok(send(admin, day))
    both = [("old", OLD), ("new", NEW)]
    assert seen(admin) == seen(admin, "places/Main School/readings") == in_view() == both
    for own in both:
        key = admin.with_key("read", own[0])
        assert seen(key) == seen(key, "places/Main School/readings") == [own]
        assert seen(admin, "readings", station=own[0], order="time") == [own]
        assert [station for station, _ in seen(key, interval="day")] == [own[0]]


def test_a_move_without_a_date_is_from_now(admin):
    ok(send(admin, "2024-05-01"))
    ok(put(admin, station="new"))
    assert [ok(send(admin, time))[VALUE] for time in ("2024-05-02", None)] == [OLD, NEW]


def test_a_gateway_posts_only_its_own_stations_period(admin):
    ok(put(admin, station="new", station_since=JUNE))
    old, new = (admin.with_key("ingest", name) for name in ("old", "new"))
    ok(send(old, "2024-05-01"))
    refusal(send(old, "2024-07-01"), 403)
    assert "station_since" in refusal(send(new, "2024-05-20"), 403)
    ok(put(admin, station_since="2024-05-10"))
    admin.finish(admin.post("/v1/rejections/replays", json={"station": "new"}))
    assert seen(admin) == [("old", OLD), ("new", NEW)]


def test_a_late_local_time_is_on_the_clock_of_the_station_of_that_time(admin):
    admin.station("new", "Asia/Taipei")
    ok(put(admin, station="new", station_since=JUNE))
    assert ok(send(admin, "2024-05-01T12:00"))["time"] == "2024-05-01T12:00:00Z"


def test_a_backdated_move_and_its_correction_put_stored_readings_right(admin, monkeypatch):
    monkeypatch.setattr(correction, "BATCH_ROWS", 2)
    for day in range(1, 7):
        ok(send(admin, f"2024-06-0{day}"))
    for day in (3, 5, 2):
        ok(put(admin, station="new", station_since=f"2024-06-0{day}"))
        run_jobs()
        right = [("old", OLD)] * (day - 1) + [("new", NEW)] * (7 - day)
        assert seen(admin) == seen(admin, as_published=True) == in_view() == right


def test_saving_the_sensor_again_resumes_a_cancelled_correction(admin):
    ok(send(admin, "2024-07-01"))
    ok(put(admin, station="new", station_since=JUNE))
    (job,) = ok(admin.get("/v1/jobs", params={"status": "queued"}))["items"]
    ok(admin.post(f"/v1/jobs/{job['id']}/cancel"))
    ok(put(admin))
    run_jobs()
    assert seen(admin) == [("new", NEW)]


def test_a_mean_across_a_move_names_no_station_or_version(admin):
    ok(put(admin, station="new", station_since="2024-06-01T01:30Z"))
    for minutes in range(0, 180, 10):
        ok(send(admin, 1717200000 + 60 * minutes))
    hours = admin.readings("s1", interval="hour")
    named = [(hour["station"], hour["model_version"]) for hour in hours]
    assert named == [("old", 1), (None, None), ("new", 1)]


def test_latest_shows_nothing_from_the_former_station(admin):
    ok(send(admin, (datetime.now(UTC) - timedelta(minutes=5)).isoformat()))
    ok(put(admin, station="new"))
    (row,) = ok(admin.with_key("read", "new").get("/v1/latest"))["items"]
    assert (row["time"], row[VALUE], row.get("pm2_5_cf1")) == (None, None, None)


def test_a_stations_admin_cannot_touch_the_time_before_the_move(admin):
    ok(put(admin, station="new", station_since=JUNE))
    key, early = admin.with_key("admin", "new"), "2024-05-01"
    for field in ("station_since", "rebuilt_at"):
        refusal(put(key, **{field: early}), 403)
    refusal(key.post("/v1/sensors/s1/invalid-periods", json={"from": early, "reason": "x"}), 403)
    ok(put(key, station_since=JUNE, rebuilt_at="2024-07-01"))


def test_an_import_stores_the_stations_own_period_also_under_an_alias(admin):
    ok(put(admin, station="new", station_since=JUNE, aliases=["card"]))
    table = "time,sensor,pm2_5_cf1,humidity\n"
    table += "".join(f"2024-{month}-01T00:00Z,card,100,50\n" for month in ("05", "07"))
    result = admin.finish(admin.post("/v1/stations/old/imports", content=table))["result"]
    assert (result["sensors"], [*result["left_out"]]) == (["s1"], ["at_another_station"])
    assert seen(admin) == [("old", OLD)]


def test_an_alias_joins_posts_until_it_is_taken_off(admin):
    ok(put(admin, aliases=["aa:bb"]))
    assert ok(send(admin, JUNE, "aa:bb"))["sensor"] == "s1"
    assert "alias" in refusal(put(admin, "s2", aliases=["aa:bb"]), 409)
    assert "alias" in refusal(put(admin, "aa:bb"), 409)
    ok(put(admin, aliases=[]))
    assert ok(send(admin, JUNE, "aa:bb"))["sensor"] == "aa:bb"


def test_a_sensor_with_readings_becomes_an_alias_only_once_it_is_retired(admin):
    ok(send(admin, "2024-05-01"))
    ok(send(admin, "2024-05-01T00:00Z", "mac", pm=7))
    ok(send(admin, "2024-05-02T00:00Z", "mac"))
    assert "retire it" in refusal(put(admin, aliases=["mac"]), 409)
    ok(admin.delete("/v1/sensors/mac"))
    ok(put(admin, aliases=["mac"]))
    ok(send(admin, "2024-05-03", "mac"))
    run_jobs()
    assert seen(admin) == [("old", OLD)] * 3
    assert [row["pm2_5_cf1"] for row in admin.readings("mac")] == [7]


def test_a_rebuild_is_a_new_unit_on_every_path_until_it_is_trained_on(admin):
    pairs = simulate(24 * 30)
    pairs = replace(
        pairs, readings=replace(pairs.readings, sensor=np.full(len(pairs), "file", object))
    )
    ok(put(admin, aliases=["file"]))
    dataset = admin.upload("old", pairs)

    def units():
        version = admin.train("old", datasets=[dataset], method="linear", activate="always")[
            "model_version"
        ]
        return ok(admin.get(f"/v1/stations/old/models/{version}/artifact"))["units"][1:]  # after ""

    def unknown(rows):
        return ["unit_unknown" in row["flags"] for row in rows]

    assert units() == ["s1"]
    rebuilt = pairs.time[len(pairs) // 2] + 600
    rows = [
        {"sensor": "file", "time": rebuilt + x, **pairs.readings.by_row()[0]} for x in (-1, 0, 1)
    ]
    ok(admin.post("/v1/readings", json=rows[:2]))
    unit = ok(put(admin, rebuilt_at=rebuilt))["unit"]
    assert unit == f"s1@{moment(rebuilt):%F}"
    run_jobs()
    ok(admin.post("/v1/readings", json=rows[2]))
    answered = ok(admin.post("/v1/stations/old/calibrate", json=rows))
    assert unknown(admin.readings("s1")) == unknown(answered) == [False, True, True]
    table = "\n".join(",".join(map(str, x)) for x in (rows[0], *(row.values() for row in rows)))
    lines = admin.post("/v1/stations/old/calibrate", content=table).text.splitlines()
    assert ["unit_unknown" in line for line in lines[1:]] == [False, True, True]

    assert units() == ["s1", unit]
    admin.finish(admin.post("/v1/stations/old/recalibrations", json={}))
    assert unknown(admin.readings("s1")) == [False] * 3
    artifact = admin.get("/v1/stations/old/models/3/artifact").content
    ok(admin.post("/v1/stations/new/models", content=artifact))


def test_a_rebuild_is_added_corrected_and_taken_back(admin):
    def rebuilds(at):
        return [time[:10] for time in ok(put(admin, rebuilt_at=at))["rebuilds"]]

    assert rebuilds("2024-03-05") == ["2024-03-05"]
    assert rebuilds("2024-03-01") == ["2024-03-01"]
    assert rebuilds("2025-01-01") == rebuilds("2024-03-01") == ["2024-03-01", "2025-01-01"]
    refusal(put(admin, rebuilt_at="2023-01-01"), 409)
    assert rebuilds(None) == ["2024-03-01"]


def test_a_list_sent_again_revives_and_moves_nobody(admin):
    table = f"sensor,station,station_since,aliases,Serial no\ns1,new,{JUNE},a b,77\n"
    assert ok(admin.post("/v1/sensors", content=table))["ignored_columns"] == ["serial_no"]
    ok(put(admin, station="old", station_since="2024-08-01"))
    before = ok(admin.delete("/v1/sensors/s1"))
    assert ok(admin.post("/v1/sensors", content=table))["unchanged"] == 1
    assert ok(admin.get("/v1/sensors/s1")) == before
    assert before["aliases"] == ["a", "b"]


@pytest.mark.parametrize("name", [".", ".."])
def test_dots_are_no_ids(admin, name):
    refusal(send(admin, JUNE, name), 422)
    for request in ({"aliases": [name]}, {"place": name}):
        assert ". or .." in refusal(put(admin, **request), 422)


def test_what_was_kept_under_an_alias_is_the_sensors_and_its_stations(admin):
    refusal(send(admin, "2024-05-01", "mac"), 422)  # no station gives it a zone yet
    ok(put(admin, aliases=["mac"]))
    admin.finish(admin.post("/v1/rejections/replays", json={"station": "old", "sensor": "s1"}))
    assert seen(admin) == [("old", OLD)]


def test_a_date_for_the_only_station_takes_no_readings_away(admin):
    ok(send(admin, "2024-05-01"))
    assert "1970-01-01" in refusal(put(admin, station_since=JUNE), 409)
    ok(put(admin, station="new", station_since="1970-01-01"))
    ok(put(admin, station="old", station_since=JUNE))
    run_jobs()
    assert seen(admin) == [("new", NEW)]
    ok(put(admin.with_key("admin", "old"), "s2", station_since=JUNE))


def test_a_replacement_from_another_station_needs_one_date(admin):
    ok(put(admin, "s0", station="new", place="roof"))
    for day in ("2024-05-01", "2024-07-01"):
        ok(send(admin, day))
    ok(put(admin, station="new", place="roof", place_since=JUNE))
    run_jobs()
    assert seen(admin) == [("old", OLD), ("new", NEW)]
    assert seen(admin, "places/roof/readings") == [("new", NEW)]


def test_training_gives_the_old_and_the_new_lasers_each_their_own_gain(admin):
    pairs = simulate(24 * 20)
    rebuilt = pairs.time[len(pairs) // 2]
    dataset = admin.upload("old", at_unit(pairs, "s1", np.where(pairs.time < rebuilt, 1, 0.6)))
    unit = ok(put(admin, rebuilt_at=rebuilt))["unit"]
    admin.train("old", datasets=[dataset], activate="always")
    gains = ok(admin.get("/v1/stations/old/models/2/artifact"))["gains"]
    assert gains["s1"] / gains[unit] == pytest.approx(0.6, rel=0.15)


def test_a_sensors_assignments_are_listed_as_far_as_the_key_reaches(admin):
    def stays(client):
        items = ok(client.get("/v1/sensors/s1/assignments"))["items"]
        return [(one["station"], one["until"]) for one in items]

    ok(put(admin, station="new", station_since=JUNE))
    admin.station("third")
    assert stays(admin) == [("old", JUNE), ("new", None)]
    assert stays(admin.with_key("read", "old")) == [("old", JUNE)]
    refusal(admin.with_key("read", "third").get("/v1/sensors/s1/assignments"), 403)


def test_health_knows_no_reading_from_the_former_station(admin):
    ok(send(admin, "2024-05-01"))
    ok(put(admin, station="new", station_since=JUNE))
    assert ok(admin.with_key("read", "new").get("/v1/sensors/s1/health"))["last_reading"] is None


@pytest.mark.parametrize(
    ("own", "taken"),
    [
        (None, [(None, None)]),
        ({"from": JUNE, "to": "2024-07-01"}, [(None, JUNE)]),
        ({"to": JUNE}, [(JUNE, None)]),
        ({}, []),
    ],
)
def test_collocations_follow_an_alias_where_the_sensor_has_none(admin, own, taken):
    mine = own is not None and collocate(admin, "s1", "old", **own)
    collocate(admin, "mac", "old", monitor="new")
    ok(put(admin, aliases=["mac"]))
    run_jobs()
    marks = [x for x in ok(admin.get("/v1/stations/old/collocations"))["items"] if x != mine]
    assert [(x["from"], x["to"]) for x in marks] == taken
    assert all((x["sensor"], x["monitor"]) == ("s1", "new") for x in marks)


def test_a_mark_under_an_alias_is_the_sensors(admin):
    ok(put(admin, aliases=["mac"]))
    assert ok(admin.post("/v1/stations/old/collocations", json={"sensor": "mac"}))["sensor"] == "s1"


def test_pooled_datasets_follow_a_late_alias_and_rebuild_and_keep_their_monitors(admin):
    pairs = simulate(24 * 10)
    ids = [
        admin.upload("old", at_unit(replace(pairs, reference=pairs.reference * 1.3), "s2")),
        admin.upload("new", at_unit(pairs, "mac")),
    ]
    unit = ok(put(admin, aliases=["mac"], rebuilt_at=pairs.time[120]))["unit"]
    with transaction() as db:
        pooled = datasets.pooled_pairs(db, "old", ids)
    named = {("s2", "old"), ("s1", "new"), (unit, "new")}
    assert set(zip(pooled.readings.sensor, pooled.monitor, strict=True)) == named


def at_unit(pairs, sensor, factor=1):
    raw = {"pm2_5": pairs.readings.channel("pm2_5") * factor}
    return replace(pairs, readings=Readings(pairs.time, np.full(len(pairs), sensor, object), raw))


def test_a_retraining_learns_a_rebuild_though_no_pair_is_new(admin):
    pairs = simulate(24 * 10)
    values = [{"time": t, "reference": x} for t, x in zip(pairs.time, pairs.reference, strict=True)]
    ok(admin.post("/v1/stations/old/reference", json=values))
    send_readings(admin, pairs.readings, "s1")
    collocate(admin, "s1", "old")

    def retrain():
        asked = {"from": pairs.time[0], "to": pairs.time[-1], "method": "linear"}
        job = admin.post("/v1/stations/old/retrainings", json=asked | {"activate": "always"})
        return admin.finish(job)["result"]["model_version"]

    assert retrain() == 2
    ok(put(admin, rebuilt_at=pairs.time[120]))
    assert [retrain(), retrain()] == [3, None]


def test_a_stations_key_sees_only_the_invalid_periods_that_touch_its_time(admin):
    path = "/v1/sensors/s1/invalid-periods"
    for reason, end in (("earlier", JUNE), ("going on", None)):
        ok(admin.post(path, json={"from": "2024-05-01", "to": end, "reason": reason}))
    ok(put(admin, station="new", station_since=JUNE))
    assert len(ok(admin.get(path))["items"]) == 2
    assert [x["reason"] for x in ok(admin.with_key("read", "new").get(path))["items"]] == [
        "going on"
    ]


def collocation_ends(admin):
    return [x["to"] for x in ok(admin.get("/v1/stations/old/collocations"))["items"]]


def test_a_move_ends_the_open_collocation_and_a_corrected_date_corrects_it(admin):
    collocate(admin, "s1", "old", to="2024-01-01T00:00:00Z")
    collocate(admin, "s1", "old", **{"from": "2024-02-01"})
    collocate(admin, "s2", "old")
    for date in (JUNE, "2024-07-01T00:00:00Z", "2024-05-01T00:00:00Z"):
        ok(put(admin, station="new", station_since=date))
        assert collocation_ends(admin) == ["2024-01-01T00:00:00Z", date, None]
    ok(put(admin, station="old", station_since="2024-09-01"))  # back, but not beside the monitor
    assert collocation_ends(admin)[1] == date
    events = ok(admin.get("/v1/events?action=collocation.changed"))["items"]
    assert [x["details"]["to"] for x in events][::2] == [date, JUNE]


def test_a_collocation_that_began_after_the_move_ends_now(admin):
    collocate(admin, "s1", "old", **{"from": "2024-07-01"})
    ok(put(admin, station="new", station_since=JUNE))
    assert collocation_ends(admin)[0] > "2024-07-02"


def test_an_open_invalid_period_is_ended_once(admin):
    for day in ("2024-05-02", "2024-07-01"):
        ok(send(admin, day))
    marks, asked = "/v1/sensors/s1/invalid-periods", {"from": "2024-05-01", "reason": "Wasps"}
    path = f"{marks}/{ok(admin.post(marks, json=asked))['id']}"
    assert "after it begins" in refusal(admin.put(path, json={"to": "2024-04-01"}), 422)
    ended = ok(admin.put(path, json={"to": JUNE}))
    assert ended["to"] == JUNE
    assert [row["invalid"] for row in admin.readings("s1")] == ["Wasps", None]
    assert ok(admin.put(path, json={"to": JUNE})) == ok(admin.put(path)) == ended
    refusal(admin.put(path, json={"to": "2024-08-01"}), 409)
    refusal(admin.put(f"{marks}/999"), 404)
    assert ok(admin.put(f"{marks}/{ok(admin.post(marks, json=asked))['id']}"))["to"] > JUNE
