"""A `pmcal serve` with default settings, and simulated data to put in it."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psycopg

from app.calibration.simulation import simulate
from app.core.time_zones import HOUR
from app.database import engine, partitions
from app.database.embedded.server import PrivatePostgres
from app.features.sums import service as sums
from app.formats.output.writer import readings_frame
from tests.client import ok
from tests.server.processes.service import Process

STATION = "bench"
YEAR = simulate(8760, seed=1)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="pmcal-bench-") as name:
        Path(name).chmod(0o711)
        yield Path(name).resolve()


@contextmanager
def serving():
    """The service, with one station whose active model is `auto`, trained on a year."""
    with scratch() as folder:
        server = Process("serve", folder / "log", data_dir=folder / "data").start()
        try:
            server.ready().http.station(STATION, "America/Denver")
            server.dataset = server.http.upload(STATION, YEAR)
            server.http.train(STATION, datasets=[server.dataset])
            server.folder = folder
            yield server
        finally:
            server.close()


def database(server):
    return psycopg.connect(PrivatePostgres(server.folder / "data").url, autocommit=True)


@contextmanager
def connected(server):
    """Lets pmcal's own functions, called in this process, use the server's database."""
    engine.connect(PrivatePostgres(server.folder / "data").url, engine.BACKGROUND)
    try:
        yield
    finally:
        engine.disconnect()
        partitions.forget()


def sum_hours():
    """Sum readings that were loaded by SQL. The service's own worker takes turns with us."""
    started = time.time()
    with engine.transaction() as db:
        sums.mark_all(db)
    while True:
        sums.catch_up()
        with engine.transaction() as db:
            if sums.is_summed(db, 0, started - 2 * HOUR):
                return
        time.sleep(0.05)


def ingest_key(server, station=STATION):
    return ok(server.http.post("/v1/keys", json={"role": "ingest", "station": station}))["key"]


def table(rows, start=1_600_000_000, step=60):
    """Readings with a time and five channels, which no model was trained on."""
    readings = simulate(rows, seed=7).readings
    readings.time[:] = start + step * np.arange(rows)
    return readings_frame(readings)
