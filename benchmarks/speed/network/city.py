"""The check `neighbours`, the map and the overview, for a city of sensors.

Each station has 250 sensors, which stand among the other stations'. One in a hundred has read a
tenth for the last six days. Only the days that health reads by the hour are loaded as readings;
the rest of the season goes straight into the daily means.
"""

import shutil
import statistics
import time

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from app.calibration.monitoring.health_rules import STUCK_DAYS
from app.calibration.monitoring.neighbours import HISTORY_DAYS
from app.calibration.simulation import simulate
from app.core.time_zones import DAY, HOUR
from app.database import engine, partitions
from app.features.health import neighbours
from app.features.health.evidence import SensorEvidence
from app.features.health.service import BATCH, EVERYTHING
from app.features.health.surroundings import Surroundings
from app.features.sensors import service as sensors
from app.features.stations import service as stations
from benchmarks.speed.measure import line, stopwatch, timed
from benchmarks.speed.service import connected, database, serving, sum_hours
from tests.client import ok
from tests.console.conftest import FLAGS
from tests.server.processes.service import KEY

FAILING_EVERY, FAILING_DAYS = 100, 6
# What the sensor `number` reads at the time `t`: the city's air, its own gain, and noise
PM2_5 = f"""(20 + 8 * sin(t / 250000.0::float8)) * (0.7 + number %% 61 / 100.0::float8)
    * (0.9 + random() / 5) * CASE WHEN number %% {FAILING_EVERY} = 0
    AND t > %(now)s - {FAILING_DAYS * DAY} THEN 0.1 ELSE 1 END"""
DAYS = f"""
    INSERT INTO raw_days (sensor, day, hours, pm2_5) SELECT number, t / {DAY}, 24, {PM2_5}
    FROM sensors, generate_series(%(first)s::bigint - {HISTORY_DAYS * DAY}, %(first)s - 1, {DAY}) t
"""
HOURS = f"""
    INSERT INTO readings (time, sensor, station, pm1, pm2_5, pm10, temperature, humidity,
        value, low, high, flags, version, first_version)
    SELECT to_timestamp(t), number, station, x * 0.7, x, x * 1.2, x / 4, 40 + x,
        x * 60, x * 45, x * 80, 0, 1, 1
    FROM (
        SELECT t, number, (SELECT number FROM stations WHERE id = station) AS station, {PM2_5} AS x
        FROM sensors, generate_series(%(first)s::bigint, %(now)s, {HOUR}) AS t
    ) AS sent
"""
# Resolves with the milliseconds from the start of navigation to the end of the next frame.
DRAWN = """() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => {
    document.querySelector("canvas")?.getContext("2d").getImageData(0, 0, 1, 1);
    done(performance.now());
})))"""


def load(server, count):
    """Register and fill a city of so many sensors, and return its stations."""
    names, pairs = [f"kind{n}" for n in range(-(-count // BATCH))], simulate(24 * 30)
    for name in names:
        server.http.station(name)
        server.http.train(name, datasets=[server.http.upload(name, pairs)])
    north, east = np.random.default_rng(0).uniform(0, count**0.5 / 150, (2, count)).round(4)
    listed = {
        "sensor": [f"s{number}" for number in range(count)],
        "station": np.resize(names, count),
        "latitude": 50 + north,
        "longitude": 10 + east,
    }
    for part in pl.DataFrame(listed).iter_slices(2000):
        ok(server.http.post("/v1/sensors", content=part.write_csv()))
    now = int(time.time())
    times = {"now": now, "first": (now // DAY - STUCK_DAYS) * DAY}
    partitions.prepare(np.array([*times.values()], float))
    with database(server) as db:
        db.execute(DAYS, times)
        db.execute(HOURS, times)
        db.execute("ANALYZE")
        sum_hours()
        db.execute("VACUUM ANALYZE")
    return names


def check_alone(names):
    """Run only `neighbours`, as a worker does, and return how many sensors it names."""
    named, around = 0, Surroundings()
    for name in names:
        with engine.transaction() as db:
            station = stations.load(db, name)
            members = sensors.list_page(db, EVERYTHING, name, retired=False).items
        ids = [one.id for one in members]
        findings = neighbours.check(SensorEvidence(station, time.time(), ids, members, around))
        named += sum(bool(finding.shift) for _, finding in findings)
    return named


def _health(http, names, count):
    with stopwatch() as whole:
        reports = [ok(http.get(f"/v1/stations/{name}/health")) for name in names]
    findings = [x for report in reports for one in report["sensors"] for x in one["findings"]]
    assert sum(bool(one.get("shift")) for one in findings) == count // FAILING_EVERY
    with stopwatch() as alone:
        assert check_alone(names) == count // FAILING_EVERY
    line("`neighbours` alone, in process (target 10 s for 5,000)", f"{alone.seconds:.2f} s")
    line("Every check, by asking for each station's health", f"{whole.seconds:.2f} s")
    path = "/v1/sensors/s1/neighbours"
    taken = timed({path: lambda: ok(http.get(path))}, 5)[path]
    line("One sensor beside its neighbours", f"{1000 * taken:.0f} ms")


def _console(url, count):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = chromium.new_page(base_url=url)
        page.goto("/sign-in")
        page.get_by_label("Key").fill(KEY)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("/")
        for name, path in (("The overview", "/"), ("The sensors", "/sensors"), ("The map", "/map")):
            visits = []
            for _ in range(6):
                reply = page.goto(path)
                assert reply.ok
                drawn = page.evaluate(DRAWN)
                visits.append((reply.request.timing["responseEnd"], drawn))
            replied, drawn = map(statistics.median, zip(*visits[1:], strict=True))
            line(f"{name}: replied / drawn in Chromium", f"{replied:,.0f} / {drawn:,.0f} ms")
        assert f"{count:,} places" in page.locator("canvas").get_attribute("aria-label")


def run(*, sensors=(500, 5000)):
    for count in sensors:
        print(f"  A city of {count:,} sensors", flush=True)
        with serving() as server, connected(server):
            _health(server.http, load(server, count), count)
            _console(str(server.http.base_url), count)
