"""A pull of past data from a provider's stand-in, on loopback.

pmcal keeps each provider's pause between requests even so, which sets a least time. AirNow has
none, but its real files hold a thousand monitors and the stand-in's two.
"""

import os
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from app.features.sources.providers import PROVIDERS
from benchmarks.speed.measure import line, stopwatch
from benchmarks.speed.service import serving
from tests.client import ok
from tests.features.sources.samples import settings
from tests.stand_ins import StandIns


def _pull(http, asked, kind, days):
    name, start = f"{kind}-{days}", datetime.now(UTC) - timedelta(days)
    path = f"/v1/sources/{name}"
    http.station(name)
    http.preset(name)
    ok(http.put(path, json=settings(kind, station=name, paused=True)))  # so that no poll joins in
    asked.clear()
    with stopwatch() as pull:
        job = http.finish(http.post(f"{path}/pulls", json={"from": start.isoformat()}))
        while not job["finished_at"]:
            job = ok(http.get(f"/v1/jobs/{job['id']}?wait=60"))
    assert job["status"] == "succeeded", job["error"]
    counts = job["result"]["counts"]
    rows = counts.get("stored", 0) + counts.get("added", 0)
    assert rows >= 24 * (days - 2), counts
    assert not counts.get("rejected"), counts
    pauses = (len(asked) - 1) * PROVIDERS[kind].gap
    line(
        f"{PROVIDERS[kind].title}, {days} days: {rows:,} rows in {len(asked):,} requests",
        f"{pull.seconds:.1f} / {pauses:.1f} s",
    )


def run(*, kinds=("openaq", "airgradient"), days=(7, 365)):
    print("  A backfill: the job / the least that the provider's rate limit allows")
    with StandIns() as providers, patch.dict(os.environ, providers.environment):
        for length in days:
            with serving() as server:  # a new one, to which all the rows are new
                for kind in kinds:
                    _pull(server.http, providers.state.asked, kind, length)
        providers.shutdown()
