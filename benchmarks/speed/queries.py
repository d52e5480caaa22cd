"""Reading, from one station whose sensors have each reported every minute up to now.

Usage: python -m benchmarks.speed.queries [--sensors 5000] [--readings 20000000]
"""

import argparse
import time

import numpy as np

from app.database import partitions
from app.features.health import service as health
from benchmarks.speed.measure import line, seconds, timed
from benchmarks.speed.service import STATION, connected, database, serving, sum_hours
from tests.client import ok

YEAR = 525_600  # minutes
REGISTER = """
    INSERT INTO sensors (id, station, channel_map, created_at)
    SELECT 's' || n, %s, '{}', now() FROM generate_series(0, %s::int - 1) AS n
"""
# In the order of arrival, so that one sensor's rows lie far apart, as they really do
FILL = """
    INSERT INTO readings (time, sensor, station, pm1, pm2_5, pm10, temperature, humidity,
        value, low, high, flags, version, first_version)
    SELECT to_timestamp(%(now)s - 60 * ago), number, 1, x * 0.7, x, x * 1.2, x / 4, 20 + x,
        x * 60, x * 45, x * 80, 0, 1, 1
    FROM generate_series(%(oldest)s::int, %(newest)s, -1) AS ago,
        LATERAL (SELECT number, (5 + (ago + number) %% 67)::float8 AS x FROM sensors
                 WHERE id LIKE %(sensors)s) AS sent
"""


def _fill(db, sensors, minutes, history):
    """Every sensor gets `minutes` of readings, and the first one `history`."""
    now = time.time()
    partitions.prepare(np.linspace(now - 60 * max(minutes, history), now, 100))
    db.execute(REGISTER, [STATION, sensors])
    db.execute(FILL, {"now": now, "newest": minutes, "oldest": history - 1, "sensors": "s0"})
    db.execute(FILL, {"now": now, "newest": 0, "oldest": minutes - 1, "sensors": "s%"})
    db.execute("VACUUM ANALYZE")


def _examine_all(server, sensors):
    while len(ok(server.http.get("/v1/health"))["items"][0]["sensors"]) < sensors:
        health.renew_old()


def run(sensors=5000, readings=20_000_000, history=YEAR):
    with serving() as server, database(server) as db, connected(server):
        _fill(db, sensors, readings // sensors, history)
        (stored,) = db.execute("SELECT count(*) FROM readings").fetchone()
        line("Sensors and readings", f"{sensors:,} and {stored:,}")
        line("Summing them all by the hour", f"{seconds(sum_hours):.1f} s")
        db.execute("VACUUM ANALYZE")
        db.execute("TRUNCATE health, sensor_health")  # what the worker saw during the load
        taken = seconds(lambda: _examine_all(server, sensors))
        line("Examining every sensor's health", f"{taken:.1f} s")

        size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('readings')"
        taken = db.execute(size).fetchone()[0] / stored
        line("Bytes for a reading of five channels, index included", f"{taken:.0f}")
        size = "SELECT pg_total_relation_size('hourly_sums') / count(*) FROM hourly_sums"
        line("Bytes for an hour of them", db.execute(size).fetchone()[0])

        latest, hours = (
            "/v1/latest?limit=100000",
            "/v1/sensors/s0/readings?interval=hour&limit=10000",
        )
        assert all(row["nowcast"] for row in ok(server.http.get(latest))["items"])
        assert len(ok(server.http.get(hours))["items"]) >= history // 60
        assert server.http.get("/metrics").text.count("pmcal_sensor_verdict{") == 4 * sensors
        paths = {
            "A scrape (target 1,000 ms)": "/metrics",
            "One sensor's health (200 ms)": "/v1/sensors/s1/health",
            "`latest` for all (300 ms)": latest,
            f"{history // 60:,} hours of one sensor (a year: 100 ms)": hours,
            "The station's health": f"/v1/stations/{STATION}/health",
            "A page of 10,000 raw readings": "/v1/sensors/s0/readings?limit=10000",
        }
        gets = {
            name: lambda x=path: server.http.get(x).raise_for_status()
            for name, path in paths.items()
        }
        for name, taken in timed(gets, 7).items():
            line(name, f"{1000 * taken:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=5000)
    parser.add_argument("--readings", type=int, default=20_000_000, help="At least 180 a sensor.")
    parser.add_argument("--history", type=int, default=YEAR, help="Minutes of the first sensor.")
    run(**vars(parser.parse_args()))
