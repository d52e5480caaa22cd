"""What other features may do with the hourly sums. Times are epoch seconds."""

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.core.readings import Floats, Ints
from app.core.time_zones import DAY, HOUR, LAST_TIME
from app.database.engine import transaction
from app.features.sums import day_queries, queries, stale_queries
from app.features.sums.lookup import count_flags as count_flags, of_parts as of_parts
from app.features.sums.queries import (
    OF_VALUE as OF_VALUE,
    extents as extents,
    of_given as of_given,
    totals_for as totals_for,
)
from app.features.sums.refresh import catch_up as catch_up
from app.features.sums.stale_queries import mark_changed as mark_changed

_SENSORS = 100  # that one transaction seals


def mark_all(db: Connection) -> None:
    """Note all of every sensor's time, after readings were written by other means than ours."""
    stale_queries.mark_periods(db, _of_all(db, 0, LAST_TIME))


def mark_deleted(db: Connection, sensor: int, start: float, end: float) -> None:
    """Note that this transaction deletes a sensor's readings from `start` to before `end`.

    Hours in the range that have outlived their readings are deleted too, each as a whole.
    """
    period = pl.DataFrame({"sensor": sensor, "start": start, "end": end}).cast(pl.Float64)
    stale_queries.mark_periods(db, period)
    queries.delete_sealed(db, period)
    day_queries.average_again(db, period)


def raw_days(sensors: Ints, start: float, end: float, days: int) -> tuple[Floats, Floats, Floats]:
    """Return the stored raw PM2.5 of these sensors (by number) for `days` of UTC from `start`.

    The first two results have a row for each sensor and a column for each day: the mean in µg/m³,
    and its number of hours, which is 0 without a mean. The third has the time before `end` from
    which each sensor's days may be out of date, or infinity. Invalid periods are not left out.
    """
    first, order = int(start // DAY), sensors.argsort()
    periods = pl.DataFrame({"sensor": sensors, "start": start, "end": end})
    with transaction() as db:
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        stale = stale_queries.overlapping(db, periods)
        found = day_queries.stored(db, sensors, first, first + days - 1)

    def rows(numbers: Floats) -> Ints:
        return order[sensors[order].searchsorted(numbers)]

    mean, hours = np.zeros((2, len(sensors), days))
    cells = rows(found["sensor"]), found["day"].astype(np.int64) - first
    mean[cells], hours[cells] = found["pm2_5"], found["hours"]
    stale_from = np.full(len(sensors), np.inf)
    since = stale["start"].to_numpy().clip(start)
    np.minimum.at(stale_from, rows(stale["sensor"].to_numpy()), since)
    return mean, hours, stale_from


def is_summed(db: Connection, start: float, end: float) -> bool:
    """Tell if the stored hours of this range hold all of its readings."""
    return stale_queries.overlapping(db, _of_all(db, start - HOUR, end + HOUR)).is_empty()


def seal(start: float, end: float) -> bool:
    """Make the range's hours outlive their readings. False if some have yet to be summed."""
    with transaction() as db:
        if not is_summed(db, start, end):
            return False
        periods = _of_all(db, start, end)
    for some in periods.iter_slices(_SENSORS):
        with transaction() as db:
            queries.lock(db)
            queries.seal(db, some)
    return True


def mark_expired(db: Connection, start: float, end: float) -> None:
    """Note that this transaction deletes all readings of the range, and their hours go too."""
    stale_queries.mark_periods(db, _of_all(db, start, end))


def delete_sealed_before(db: Connection, end: float) -> int:
    """Delete the sealed hours that have ended by this time, and return their number."""
    periods = _of_all(db, 0, end - HOUR + 1)
    day_queries.delete(db, periods)
    return queries.delete_sealed(db, periods)


def _of_all(db: Connection, start: float, end: float) -> pl.DataFrame:
    sensors = pl.DataFrame({"sensor": queries.sensor_numbers(db)}, {"sensor": pl.Float64})
    return sensors.with_columns(start=float(start), end=float(end))
