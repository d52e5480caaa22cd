"""Upgrading a database of release 0.1.0, in which a tenth of the sensors have changed station.

Usage: python -m benchmarks.speed.upgrade [--sensors 1000] [--readings 20000000]
"""

import argparse
import time

import numpy as np

from app.database import engine, migrate, partitions
from app.database.embedded.server import PrivatePostgres
from benchmarks.speed.measure import line, stopwatch
from benchmarks.speed.service import scratch
from tests.client import ok
from tests.server.processes.service import Process

STEP = 600  # seconds between a sensor's readings
STATIONS = """
    INSERT INTO stations (id, timezone, channel_map, created_at)
    VALUES ('old', 'UTC', '{}', now()), ('new', 'UTC', '{}', now())
"""
SENSORS = """
    INSERT INTO sensors (id, station, channel_map, created_at)
    SELECT 's' || n, 'old', '{}', now() FROM generate_series(1, %s::int) AS n
"""
# In the order of arrival, so that one sensor's rows lie far apart, as they really do
FILL = f"""
    INSERT INTO {{table}} (time, sensor, station, pm1, pm2_5, pm10, temperature, humidity,
        value, low, high, flags, version, first_version)
    SELECT to_timestamp(t), number, CASE WHEN number %% 10 = 0 AND t > %(moved)s THEN 2 ELSE 1 END,
        x * 0.7, x, x * 1.2, x / 4, 20 + x, x * 60, x * 45, x * 80, 0, 1, 1
    FROM generate_series(%(start)s::bigint, %(end)s - 1, {STEP}) AS t,
        LATERAL (SELECT number, (5 + (t + number) %% 67)::float8 AS x FROM sensors OFFSET 0) AS sent
"""


def _fill(db, sensors, readings):
    """Each month is indexed only once it is full, which is several times as quick."""
    migrate.upgrade(db, "0001")
    run, end = db.exec_driver_sql, int(time.time()) // STEP * STEP
    start = end - readings // sensors * STEP
    run(STATIONS)
    run(SENSORS, (sensors,))
    run("UPDATE sensors SET station = 'new' WHERE mod(number, 10) = 0")
    run("SET LOCAL maintenance_work_mem = '512MB'")
    first, last = np.array([start, end], "datetime64[s]").astype("datetime64[M]")
    for month in np.arange(first, last + 1):
        table, edges = partitions.name(month), month + np.arange(2)
        since, until = edges.astype("datetime64[s]").astype(int).clip(start, end).tolist()
        run(f"CREATE TABLE {table} (LIKE readings)")
        run(FILL.format(table=table), {"start": since, "end": until, "moved": (start + end) // 2})
        bounds = "FROM ('{}-01T00:00Z') TO ('{}-01T00:00Z')".format(*edges)
        run(f"ALTER TABLE readings ATTACH PARTITION {table} FOR VALUES {bounds}")


def _old_data_dir(path, sensors, readings):
    path.mkdir()
    postgres = PrivatePostgres(path)
    try:
        engine.connect(postgres.start(), engine.BACKGROUND)
        with engine.transaction() as db:
            _fill(db, sensors, readings)
        with engine.autocommit() as db:
            db.exec_driver_sql("VACUUM ANALYZE")  # as autovacuum would have, long ago
    finally:
        engine.disconnect()
        postgres.stop()


def _start(server):
    """The seconds from the command to the first stored reading."""
    reading = {"sensor": "s10", "pm2_5": 20}
    with stopwatch() as start:
        assert (
            ok(server.start().ready().http.post("/v1/readings", json=reading))["status"] == "stored"
        )
    return start.seconds


def run(sensors=1000, readings=20_000_000):
    with scratch() as folder:
        _old_data_dir(folder / "data", sensors, readings)
        line("Sensors and readings", f"{sensors:,} and {readings // sensors * sensors:,}")
        server = Process("serve", folder / "log", data_dir=folder / "data")
        try:
            line("Start to the first stored reading, migrating", f"{_start(server):.1f} s")
            assert ok(server.http.get("/v1/sensors/s10"))["station_since"]
            for name, path in {
                "`latest` for all": "/v1/latest?limit=100000",
                "One sensor's hours": "/v1/sensors/s1/readings?interval=hour&limit=10000",
            }.items():
                with stopwatch() as reply:
                    assert ok(server.http.get(path))["items"]
                line(f"{name}, before the hours are summed", f"{1000 * reply.seconds:,.0f} ms")
            server.popen.terminate()
            server.popen.wait()
            line("The next start, with nothing to migrate", f"{_start(server):.1f} s")
        finally:
            server.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensors", type=int, default=1000, help="At least 10.")
    parser.add_argument("--readings", type=int, default=20_000_000)
    run(**vars(parser.parse_args()))
