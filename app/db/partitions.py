"""The readings table's monthly partitions, each made before its first write."""

import numpy as np
from sqlalchemy import func, inspect, select

from app.calibration.readings import Floats
from app.db.engine import transaction

_ready: set[int] = set()  # months since 1970 that this process knows to exist


def prepare(time: Floats) -> None:
    """Makes sure that each of these times has its partition."""
    months = time.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]")
    for month in sorted(set(months.astype(np.int64).tolist()) - _ready):
        _create(np.datetime64(month, "M"))
        _ready.add(month)


def _create(month: np.datetime64) -> None:
    name = f"readings_{month}".replace("-", "_")
    bounds = f"FROM ('{month}-01T00:00Z') TO ('{month + 1}-01T00:00Z')"
    with transaction() as db:
        db.execute(select(func.pg_advisory_xact_lock(func.hashtext(name))))
        if not inspect(db).has_table(name):
            # CREATE ... PARTITION OF would make all ingest wait behind any long reader.
            db.exec_driver_sql(f"CREATE TABLE {name} (LIKE readings INCLUDING ALL)")
            db.exec_driver_sql(f"ALTER TABLE readings ATTACH PARTITION {name} FOR VALUES {bounds}")
