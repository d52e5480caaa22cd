"""Means that are served from the hourly sums equal those worked out from the readings."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import psycopg
import pytest

from app.database.engine import transaction
from app.features.sums import lookup, queries, refresh, service as sums, stale_queries
from tests.client import ok
from tests.features.series.samples import VALUE, fields, send

# Lord Howe's clocks go back by half an hour at 15:00 UTC on this day.
START = datetime(2024, 4, 6, 6, tzinfo=UTC).timestamp()
HOURS = 16
ZONES = ["UTC", "Asia/Kolkata", "Asia/Kathmandu", "America/Denver", "Australia/Lord_Howe"]
NOON = "2024-05-01T12:00:00Z"


@pytest.fixture(autouse=True)
def station(admin):
    admin.station()
    admin.preset()
    for sensor in "ab":
        ok(admin.put(f"/v1/sensors/{sensor}", json={"station": "puli"}))


def count(table):
    with transaction() as db:
        return db.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar_one()


def from_readings(parts, totals):
    """`of_parts` as if there were no table of sums."""
    with transaction() as db:
        return queries.of_readings(db, parts, totals).with_columns(sealed=False)


def assert_as_from_readings(admin, *paths):
    served = [ok(admin.get(path)) for path in paths]
    with pytest.MonkeyPatch.context() as plain:
        plain.setattr(sums, "of_parts", from_readings)
        plain.setattr(lookup, "of_parts", from_readings)
        assert served == [ok(admin.get(path)) for path in paths]


class Operations:
    """Whatever can happen to two sensors' readings, drawn at random."""

    def __init__(self, admin, seed):
        self.admin, self.random, self.jobs = admin, random.Random(seed), []

    def _span(self):
        start = START + 300 * self.random.randrange(12 * HOURS)
        return self.random.choice("ab"), start, start + 300 * self.random.randint(1, 60)

    def post(self):
        """Late readings, repeats, and merges of a channel that others lack. Some go by COPY."""
        sensor, start, end = self._span()
        step = self.random.choice([60, 300, 1800])
        channels = self.random.choice([("pm2_5_cf1",), ("humidity", "pm2_5_cf1")])
        rows = [
            {"sensor": sensor, "time": time} | dict.fromkeys(channels, 20 + time // 60 % 47)
            for time in range(int(start), int(end), step)
        ]
        self.admin.post("/v1/readings", json=rows)

    def recalibrate(self):
        self.admin.preset(name=self.random.choice(["epa_2021", "nilson_2022"]))
        request = {"sensors": [self._span()[0]]}
        self.jobs.append(
            self.admin.finish(self.admin.post("/v1/stations/puli/recalibrations", json=request))
        )

    def import_file(self):
        sensor, start, end = self._span()
        lines = [f"{t},{20 + t // 60 % 47},15" for t in range(int(start), int(end), 600)]
        table = "\n".join(["time,pm2_5_cf1,temperature", *lines])
        reply = self.admin.post(f"/v1/stations/puli/imports?sensor={sensor}", content=table)
        self.jobs.append(self.admin.finish(reply))

    def undo(self):
        if self.jobs:
            reply = self.admin.post(f"/v1/jobs/{self.jobs.pop()['id']}/undo")
            assert reply.status_code == 409 or self.admin.finish(reply)["status"] == "succeeded"

    def delete(self):
        sensor, start, end = self._span()
        asked = {"from": start, "to": end, "reason": "A fast clock"}
        ok(self.admin.delete(f"/v1/sensors/{sensor}/readings", params=asked))

    def mark_invalid(self):
        sensor, start, end = self._span()
        mark = {"from": start + 17, "to": end, "reason": "Smoker"}
        ok(self.admin.post(f"/v1/sensors/{sensor}/invalid-periods", json=mark))

    def change_zone(self):
        self.admin.station("puli", self.random.choice(ZONES))

    def each_once(self):
        """Do every operation in a random order, but for an undo after each job. Yields between."""
        turns = [
            (self.recalibrate, self.post, self.undo),
            (self.import_file, self.post, self.undo),
            (self.delete, self.post),
            (self.mark_invalid, self.change_zone, self.recalibrate),
        ]
        for turn in self.random.sample(turns, len(turns)):
            for operation in turn:
                self.random.choice([refresh.step, refresh.step, sums.catch_up, lambda: None])()
                operation()
            yield


@pytest.mark.parametrize("seed", range(2))
def test_means_from_sums_equal_means_from_readings(admin, seed, monkeypatch, time_machine):
    time_machine.move_to(START + (HOURS - 1.4) * 3600, tick=False)
    monkeypatch.setattr(refresh, "HOURS", 8)
    operations = Operations(admin, seed)
    for _ in range(4):
        operations.post()
    sums.catch_up()
    series = "/v1/readings?sensor=a,b&interval="
    for _ in operations.each_once():
        assert_as_from_readings(admin, f"{series}hour", f"{series}hour&as_published=true")
    # These are made from the hours. Health comes first, since `latest` shows its verdicts.
    assert_as_from_readings(admin, f"{series}day", "/v1/stations/puli/health", "/v1/latest")
    sums.catch_up()
    assert count("hourly_sums") > 5


@pytest.mark.parametrize("zone", ZONES)
def test_summed_hours_are_served_without_reading_the_readings(admin, zone, monkeypatch):
    send(admin, "a", "2024-04-06T10:00:00Z", [10] * 120, minutes=5)
    sums.catch_up()
    admin.station("puli", zone)
    hours = admin.readings("a", interval="hour")
    sums.catch_up()
    assert count("hourly_sums") == len(hours)
    monkeypatch.delattr(queries, "of_readings")
    assert admin.readings("a", interval="hour") == hours


def test_the_hour_under_way_is_summed_once_it_has_ended(admin, time_machine):
    time_machine.move_to(datetime.fromisoformat("2024-05-01T12:50:00Z"), tick=False)
    for minute in ("00", "15", "30"):
        send(admin, "a", f"2024-05-01T12:{minute}:00Z", [10])
    sums.catch_up()
    assert (count("hourly_sums"), count("stale_sums")) == (0, 1)
    time_machine.shift(600)
    sums.catch_up()
    assert (count("hourly_sums"), count("stale_sums")) == (1, 0)


def test_a_write_that_commits_after_its_hour_was_summed_is_not_missed(admin, postgres):
    send(admin, "a", NOON, [10] * 6)
    with psycopg.connect(postgres) as writer:
        rows = writer.execute(
            "UPDATE readings SET value = 700 RETURNING sensor, date_part('epoch', time)"
        ).fetchall()
        writer.execute(stale_queries.NOTE, stale_queries.note_of(*np.array(rows).T))
        sums.catch_up()
        assert fields(admin.readings("a", interval="hour"), VALUE) == [10]
    assert fields(admin.readings("a", interval="hour"), VALUE) == [7]
    sums.catch_up()
    assert fields(admin.readings("a", interval="hour"), VALUE) == [7]


def test_writers_and_readers_do_not_wait_for_the_summing(admin):
    send(admin, "a", NOON, [10] * 3)
    with transaction() as db:
        assert queries.lock(db)
        assert len(stale_queries.take(db)) == 1
        send(admin, "a", "2024-05-01T12:30:00Z", [20] * 3)
        assert fields(admin.readings("a", interval="hour"), VALUE) == [15]
        assert not refresh.step()


def test_writers_and_summers_at_once_lose_nothing(admin):
    def write(minute):
        send(admin, "a", f"2024-05-01T12:{minute:02}:00Z", [10 + minute] * 3, minutes=60)
        refresh.step()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(60)))
    sums.catch_up()
    assert count("stale_sums") == 0
    assert fields(admin.readings("a", interval="hour"), VALUE, "count") == [(39.5, 60)] * 3


def test_deleting_a_gap_keeps_the_days_mean(admin):
    send(admin, "a", NOON, [10] * 18)
    sums.catch_up()
    gap = {"from": "2024-05-01T02:00:00Z", "to": "2024-05-01T03:00:00Z", "reason": "A fast clock"}
    assert ok(admin.delete("/v1/sensors/a/readings", params=gap)) == {"rows": 0}
    sums.catch_up()
    assert count("raw_days") == 1


def test_a_place_takes_each_sensors_share_of_the_hour_in_which_they_changed(admin):
    for sensor, value, since in (("a", 10, NOON), ("b", 40, "2024-05-01T13:20:00Z")):
        send(admin, sensor, NOON, [value] * 18)
        ok(admin.put(f"/v1/sensors/{sensor}", json={"place": "school", "place_since": since}))
    sums.catch_up()
    hours = ok(admin.get("/v1/places/school/readings?interval=hour"))["items"]
    assert fields(hours, VALUE) == [10, 30, 40]
