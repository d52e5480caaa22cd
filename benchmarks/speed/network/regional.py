"""`auto` on many monitors' hourly pairs, as a job."""

import numpy as np
import polars as pl

from app.calibration.simulation import simulate
from app.formats.output.writer import readings_frame
from benchmarks.speed.measure import line, stopwatch
from benchmarks.speed.service import serving
from tests.client import ok


def _site(number, hours):
    """A monitor with air of its own, and a unit with a gain of its own."""
    pairs, gain = simulate(hours, seed=100 + number), np.random.default_rng(number).normal(1, 0.1)
    return readings_frame(pairs.readings, pairs.reference).with_columns(
        (pl.col("pm1", "pm2_5", "pm10") * gain).round(2),
        sensor=pl.lit(f"unit{number}"),
        monitor=pl.lit(f"monitor{number}"),
    )


def _train(http, monitors, days):
    station = http.station(f"region-{monitors}-{days}")["id"]
    body = pl.concat(_site(number, 24 * days) for number in range(monitors)).write_csv()
    with stopwatch() as upload:
        dataset = ok(http.post(f"/v1/stations/{station}/datasets", content=body))["id"]
    with stopwatch() as training:
        http.train(station, datasets=[dataset])
    scores = ok(http.get(f"/v1/stations/{station}/active-model"))["scores"]
    assert len(scores["monitors"]) == monitors
    line(f"{monitors} monitors, {days:,} days", f"{upload.seconds:.1f} / {training.seconds:.1f} s")


def run(*, monitors=(3, 20), days=(90, 1095)):
    print("  A regional model: the upload / the training (target 60 s for 20 and three years)")
    with serving() as server:
        for size in zip(monitors, days, strict=True):
            _train(server.http, *size)
