"""What Prometheus scrapes: this process's own counts, and what the database knows of the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily

from app.db import jobs
from app.db.engine import transaction
from app.db.tables import now
from app.services import health_metrics
from app.services.access import Caller


@dataclass(frozen=True, slots=True)
class _Visible:
    caller: Caller

    def collect(self) -> Iterator[Metric]:
        if self.caller.station is None:
            yield from REGISTRY.collect()
            yield from _job_metrics()
        yield from health_metrics.families(self.caller)


def exposition(caller: Caller) -> bytes:
    caller.needs("read")
    return generate_latest(_Visible(caller))


def _job_metrics() -> Iterator[Metric]:
    labels = ["kind", "status"]
    depth = GaugeMetricFamily("pmcal_jobs", "Jobs that are queued or running.", labels=labels)
    seconds = SummaryMetricFamily(
        "pmcal_job_seconds", "Ended jobs, and their times.", labels=labels
    )
    longest_wait = 0.0
    with transaction() as db:
        tallies = jobs.tally(db)
    for tally in tallies:
        if tally.status in ("queued", "running"):
            depth.add_metric([tally.kind, tally.status], tally.count)
        else:
            seconds.add_metric([tally.kind, tally.status], tally.count, tally.seconds)
        if tally.status == "queued":
            longest_wait = max(longest_wait, (now() - tally.oldest).total_seconds())
    yield from (depth, seconds)
    yield GaugeMetricFamily(
        "pmcal_queue_wait_seconds", "The oldest queued job's age.", longest_wait
    )
