"""The function that does each kind of job, and what becomes of its errors."""

import logging
import time

from app.core.errors import PmcalError, Unavailable
from app.features.imports import job as imports, undo as import_undo
from app.features.ingest import replay
from app.features.jobs.attempts import Attempt, Superseded
from app.features.recalibration import correction, job as recalibration
from app.features.retraining import job as retraining
from app.features.sources import pull_job, setup
from app.features.training import compare_job, train_job

HANDLERS = {
    "training": train_job.run,
    "comparison": compare_job.run,
    "transfer": compare_job.run,
    "import": imports.run,
    "import_undo": import_undo.run,
    "replay": replay.run,
    "recalibration": recalibration.run,
    "correction": correction.run,
    "undo": recalibration.undo,
    "retraining": retraining.run,
    "pull": pull_job.run,
    "setup": setup.run,
}

log = logging.getLogger(__name__)


def execute(attempt: Attempt) -> None:
    """Run the attempt, and fail the job if that raises. `Unavailable` passes, for a retry."""
    job, started = attempt.job, time.monotonic()
    try:
        HANDLERS[job.kind](attempt)
    except Superseded:
        pass
    except Unavailable:
        raise
    except PmcalError as error:
        attempt.fail(str(error))
    except Exception as error:
        log.exception("Job %s failed", job.id)
        attempt.fail(f"pmcal failed ({type(error).__name__}). The worker's log has the details.")
    fields = {"job": job.id, "kind": job.kind, "seconds": round(time.monotonic() - started, 2)}
    log.info("Job %s (%s) has ended", job.id, job.kind, extra={"fields": fields})
