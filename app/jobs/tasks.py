"""The queue's tasks."""

import asyncio
import time

import numpy as np
from procrastinate import Blueprint, JobContext, RetryStrategy

from app.calibration.zones import DAY
from app.db import partitions
from app.db.queue import JOB_QUEUE, JOB_TASK
from app.jobs.isolation import supervise
from app.services import health, latest, retention, schedules
from app.services.attempts import Attempt

# Short periodic tasks have a queue of their own, so that none waits behind a training.
UPKEEP_QUEUE = "upkeep"
# Seconds without a heartbeat after which a worker counts as dead
SILENCE = 10

tasks = Blueprint()


# The queue retries without end; `Attempt.begin` counts the attempts and gives up.
@tasks.task(name=JOB_TASK, queue=JOB_QUEUE, pass_context=True, retry=RetryStrategy(wait=1))
async def run_job(context: JobContext, job: int) -> None:
    if attempt := await asyncio.to_thread(Attempt.begin, job):
        given = context.additional_context
        await supervise(attempt, given["url"], given["settings"].job_seconds)


@tasks.periodic(cron="* * * * * */5")
@tasks.task(name="rescue", queue=UPKEEP_QUEUE, pass_context=True)
async def rescue(context: JobContext, timestamp: int) -> None:
    """Puts the jobs of dead workers back in the queue."""
    manager = context.app.job_manager
    for job in await manager.get_stalled_jobs(seconds_since_heartbeat=SILENCE):
        await manager.retry_job(job)


@tasks.periodic(cron="7 * * * *")
@tasks.task(name="prepare_partitions", queue=UPKEEP_QUEUE)
def prepare_partitions(timestamp: int) -> None:
    partitions.prepare(time.time() + DAY * np.array([0.0, 20.0, 40.0]))


@tasks.periodic(cron="* * * * *")
@tasks.task(name="run_schedules", queue=UPKEEP_QUEUE)
def run_schedules(timestamp: int) -> None:
    schedules.queue_due()


@tasks.periodic(cron="* * * * *")
@tasks.task(name="renew_health", queue=UPKEEP_QUEUE)
def renew_health(timestamp: int) -> None:
    health.renew_old()


@tasks.periodic(cron="1 * * * *")
@tasks.task(name="tidy_latest", queue=UPKEEP_QUEUE)
def tidy_latest(timestamp: int) -> None:
    latest.tidy()


@tasks.periodic(cron="27 3 * * *")
@tasks.task(name="expire_readings", queue=UPKEEP_QUEUE, pass_context=True)
def expire_readings(context: JobContext, timestamp: int) -> None:
    if days := context.additional_context["settings"].retention_days:
        retention.expire(days)
