from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.calibration.simulation import simulate
from app.core.readings import Readings
from app.features.health import examination, service as health
from tests.client import ok, refusal
from tests.stored import collocate, scaled, send, send_readings

PAIRS = simulate(24 * 44)
EARLY, RECENT = PAIRS[: 24 * 30], PAIRS[24 * 30 :]


@pytest.fixture(autouse=True)
def trained(admin, time_machine):
    time_machine.move_to(PAIRS.time[-1] + 3600)
    admin.station()
    admin.train(datasets=[admin.dataset(pairs=EARLY)], method="multiple")


def report(admin, path="stations/puli"):
    return ok(admin.get(f"/v1/{path}/health"))


def troubles(report):
    return {one["check"]: one["verdict"] for one in report["findings"] if one["verdict"] != "ok"}


def with_channels(**channels):
    return replace(RECENT.readings, channels={**RECENT.readings.channels, **channels})


def test_a_sound_station_is_ok_and_shows_its_figures(admin):
    collocate(admin)
    send(admin, RECENT)
    found = report(admin)
    assert (found["verdict"], found["accuracy"]["pairs"]) == ("ok", 24 * 14)
    assert found["accuracy"]["coverage"] > 0.75
    assert found["model_age_days"] == 14
    assert report(admin, "sensors/a1") == found["sensors"][0]


def test_drift_asks_for_a_retraining_which_clears_it(admin):
    collocate(admin)
    send(admin, scaled(RECENT, 0.5))
    found = report(admin)
    assert found["verdict"] == found["sensors"][0]["verdict"] == "retrain"
    assert "below the reference" in found["findings"][0]["evidence"]
    assert admin.finish(admin.post("/v1/stations/puli/retrainings"))["result"]["activated"]
    assert ok(admin.get("/v1/health"))["items"][0]["verdict"] == "ok"


def test_a_broken_collocated_sensor_is_not_blamed_on_the_model(admin):
    collocate(admin), collocate(admin, "a2")
    send(admin, RECENT)
    send_readings(admin, with_channels(pm2_5=np.full(len(RECENT), 70.0)), "a2")
    assert troubles(report(admin)) == {"sensors": "check sensor"}
    assert troubles(report(admin, "sensors/a2"))["stuck"] == "check sensor"


def test_each_sensors_fault_is_named(admin):
    mass = RECENT.readings.channels["pm2_5"]
    fleet = {
        "silent": RECENT.readings[:-30],
        "lasers": with_channels(pm2_5_a=mass * 1.3, pm2_5_b=mass * 0.7),
        "flags": Readings.unnamed(RECENT.time, {"pm2_5_atm": mass}),
        **dict.fromkeys(("b1", "b2", "b3"), RECENT.readings),
    }
    for sensor, readings in fleet.items():
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": "puli"}))
        send_readings(admin, readings, sensor)
    found = report(admin)
    assert {one["sensor"]: troubles(one) for one in found["sensors"]} == {
        name: {} if name[0] == "b" else {name: "check sensor"} for name in fleet
    }
    assert troubles(found) == {"sensors": "watch"}
    assert any("No sensor is marked as collocated" in x["evidence"] for x in found["findings"])
    ok(admin.put("/v1/sensors/lasers", json={"laser_off": "b"}))
    assert report(admin, "sensors/lasers")["lasers"] is None


def test_a_reference_that_has_stopped_is_noticed(admin):
    collocate(admin)
    send_readings(admin, RECENT.readings)
    assert troubles(report(admin)) == {"reference": "watch"}


def test_a_collocation_that_has_ended_matters_only_to_a_schedule(admin):
    collocate(admin, to=RECENT.time[48])
    send(admin, RECENT)
    assert troubles(report(admin)) == {}
    ok(admin.put("/v1/stations/puli/schedule", json={"every": "weekly"}))
    assert troubles(report(admin)) == {"reference": "watch"}


def test_an_overview_uses_the_reports_that_a_worker_renews(admin, time_machine, monkeypatch):
    monkeypatch.setattr(health, "BUDGET", 0)
    admin.station("new")

    def checked():
        return [one["checked_at"] for one in ok(admin.get("/v1/health"))["items"]]

    first = checked()
    health.renew_old()
    assert checked() == first
    time_machine.shift(health.RENEWAL)
    health.renew_old()
    assert min(checked()) > max(first)


def test_a_long_list_does_not_wait_for_stations_that_were_never_examined(admin, monkeypatch):
    monkeypatch.setattr(health, "BUDGET", 0)
    monkeypatch.setattr(health, "FEW", 0)
    (report,) = ok(admin.get("/v1/health"))["items"]
    assert (report["checked_at"], report["findings"][0]["check"]) == (None, "pending")
    assert admin.get("/metrics").is_success
    health.renew_old()
    assert ok(admin.get("/v1/health"))["items"][0]["checked_at"]


def test_keys_and_metrics_are_held_to_their_station(admin):
    admin.station("other")
    collocate(admin)
    send(admin, scaled(RECENT, 0.5))
    stranger = admin.with_key("read", "other")
    refusal(stranger.get("/v1/stations/puli/health"), 403)
    refusal(stranger.get("/v1/sensors/a1/health"), 403)
    assert [one["verdict"] for one in ok(stranger.get("/v1/health"))["items"]] == ["retrain"]

    def samples(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        every = (sample for family in families for sample in family.samples)
        return {(one.name, *sorted(one.labels.values())): one.value for one in every}

    health.renew_old()
    found = samples(admin)
    assert found["pmcal_station_verdict", "puli", "retrain"] == 1
    assert found["pmcal_sensor_bias_ugm3", "a1", "puli"] == report(admin)["accuracy"]["bias"]
    assert {"other" in key for key in samples(stranger)} == {True}


def test_a_scrape_and_one_sensors_health_examine_no_other_sensor(admin, monkeypatch):
    for sensor in ("a1", "a2"):
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": "puli"}))
    examined = []
    spy = [lambda evidence: examined.extend(one.id for one in evidence.sensors) or ()]
    monkeypatch.setattr(examination, "SENSOR_CHECKS", spy)
    assert admin.get("/metrics").is_success
    assert report(admin, "sensors/a2")["sensor"] == "a2"
    assert examined == ["a2"]


def test_a_list_examines_many_sensors_only_when_that_is_due(admin, monkeypatch, time_machine):
    monkeypatch.setattr(health, "QUICK", 1)
    ok(admin.post("/v1/sensors?station=puli", content="sensor\na1\na2"))

    def checked_after(seconds):
        time_machine.shift(seconds)
        return ok(admin.get("/v1/health"))["items"][0]["checked_at"]

    assert checked_after(0) == checked_after(60) < checked_after(600)


def test_a_large_station_is_examined_by_the_worker_in_batches(admin, monkeypatch, time_machine):
    monkeypatch.setattr(health, "BATCH", 2)
    for sensor in ("a1", "a2", "a3", "a4"):
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": "puli"}))
        send_readings(admin, RECENT.readings[-30:], sensor)
    assert (troubles(report(admin)), report(admin)["sensors"]) == ({"pending": "watch"}, [])
    health.renew_old()
    first = report(admin)
    assert (troubles(first), len(first["sensors"])) == ({}, 4)

    time_machine.shift(2 * 86_400)
    ok(admin.delete("/v1/sensors/a4"))
    (listed,) = ok(admin.get("/v1/health"))["items"]
    for found in (listed, report(admin)):
        assert (found["checked_at"], found["sensors"]) == (
            first["checked_at"],
            first["sensors"][:3],
        )
    assert report(admin, "sensors/a1")["verdict"] == "check sensor"
    health.renew_old()
    assert troubles(report(admin)) == {"sensors": "check sensor"}
