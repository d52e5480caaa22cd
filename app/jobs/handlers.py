"""Which service does each kind of job, and what becomes of its errors."""

import logging
import time

from app.errors import PmcalError, Unavailable
from app.services import comparison, imports, recalibration, retraining, training, transfer
from app.services.attempts import Attempt, Superseded

HANDLERS = {
    "training": training.run,
    "comparison": comparison.run,
    "transfer": transfer.run,
    "import": imports.run,
    "recalibration": recalibration.run,
    "undo": recalibration.undo,
    "retraining": retraining.run,
}

log = logging.getLogger(__name__)


def execute(attempt: Attempt) -> None:
    """Ends the job one way or another, unless the database is away: then it is tried again."""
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
