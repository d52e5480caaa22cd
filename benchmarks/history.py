"""Times a recalibration, its undo, and health, on a private PostgreSQL.

Usage: python benchmarks/history.py
"""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from methods import show

from app.calibration.recipe import Recipe
from app.calibration.report import Report
from app.calibration.simulation import simulate
from app.calibration.training import train
from app.calibration.zones import DAY, HOUR
from app.db import engine, partitions, reference, schema, versions
from app.db import sensors as sensor_table
from app.db import stations as station_table
from app.db.paging import Paging
from app.db.private import PrivatePostgres
from app.jobs.handlers import execute
from app.services import collocations, health, recalibration, stations
from app.services.access import SYSTEM
from app.services.attempts import Attempt

DAYS = 14
END = time.time() // HOUR * HOUR
PAIRS = simulate(24 * DAYS, start=END - DAYS * DAY)
LINEAGE = versions.Lineage(
    method="auto", params={}, seed=0, datasets=[], first_pair=None, last_pair=None, code_version=""
)


def finish(job):
    execute(Attempt.begin(job.id))
    return job


def make_station(station, sensors, spacing, trained):
    """With a model, a reference, and readings that are interleaved as they would have arrived."""
    stations.put(SYSTEM, station, stations.StationRequest(timezone="UTC"))
    partitions.prepare(PAIRS.time)
    channels = PAIRS.readings.channels
    with engine.transaction() as db:
        sensor_table.add(db, {f"{station}-{n}": station for n in range(sensors)})
        version = versions.add(db, station, LINEAGE, trained.artifact, Report())
        number = station_table.change(db, station, active_version=version).number
        reference.put(db, number, reference.Values(PAIRS.time, PAIRS.reference))
        db.exec_driver_sql(
            f"""INSERT INTO readings (time, sensor, station, flags, {", ".join(channels)})
            SELECT to_timestamp(hour + second), number, %s, 1, {", ".join(channels)}
            FROM unnest({", ".join(["%s::float8[]"] * (1 + len(channels)))})
                AS hours (hour, {", ".join(channels)}),
                generate_series(0, 3599, %s::int) AS second, sensors
            WHERE sensors.station = %s ORDER BY 1, 2""",
            (number, *(x.tolist() for x in (PAIRS.time, *channels.values())), spacing, station),
        )
    collocations.mark(SYSTEM, station, collocations.CollocationRequest(sensor=f"{station}-0"))


def cpu_seconds(server):
    return time.process_time() + sum(sum(x.cpu_times()[:2]) for x in server)


@contextmanager
def timed(rows, label, count):
    with engine.transaction() as db:
        backends = "SELECT pid FROM pg_stat_activity"
        server = [psutil.Process(pid) for pid in db.exec_driver_sql(backends).scalars()]
    before = np.array([time.perf_counter(), cpu_seconds(server)])
    yield
    wall, cpu = np.array([time.perf_counter(), cpu_seconds(server)]) - before
    rows.append([label, wall, cpu, f"{count / wall:,.0f}", f"{count / cpu:,.0f}"])


def main():
    rows, count = [], 50 * DAYS * 1440
    trained = train(Recipe.of("auto", {}, "UTC"), PAIRS)
    make_station("large", 50, 60, trained)
    with timed(rows, f"Recalibrate {count:,} readings", count):
        job = finish(recalibration.submit(SYSTEM, "large", recalibration.RecalibrationRequest()))
    with timed(rows, "Undo that", count):
        finish(recalibration.submit_undo(SYSTEM, job.id))
    with timed(rows, "Health of that station's 50 sensors", 50):
        health.get(SYSTEM, "large")
    stations.retire(SYSTEM, "large")
    for n in range(200):
        make_station(f"s{n}", 1, 600, trained)
    for label in ("Health of 200 stations, the first time", "The same, from then on"):
        with timed(rows, label, 200):
            health.browse(SYSTEM, Paging())
    show(["Work", "Seconds", "CPU seconds", "A second", "A CPU second"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)
        postgres = PrivatePostgres(Path(folder).resolve())
        try:
            engine.connect(postgres.start())
            schema.migrate()
            main()
        finally:
            postgres.stop()
