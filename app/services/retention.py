"""Deleting old readings, where an operator has asked for that."""

from datetime import timedelta

import numpy as np

from app.db import events, partitions
from app.db.engine import transaction
from app.db.tables import now
from app.services.access import SYSTEM


def expire(days: int) -> None:
    """Deletes the readings of each month that ended over `days` ago."""
    kept_from = np.datetime64((now() - timedelta(days)).date(), "M")
    with transaction() as db:
        expired = [month for month in partitions.months(db) if month < kept_from]
    for month in expired:
        with transaction() as db:
            if partitions.empty(db, month):
                reason = f"PMCAL_RETENTION_DAYS is {days}."
                events.record(db, SYSTEM.actor, "readings.expired", None, reason, month=str(month))
