"""The sums of hour parts: the stored ones where those hold, and otherwise from the readings."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.core.readings import Ints, Mask
from app.core.results import Flag
from app.database.engine import transaction
from app.features.sums import queries, stale_queries

_PERIOD = ["sensor", "start", "end"]
_HOUR = ["series", "hour"]


def of_parts(parts: pl.DataFrame, totals: Collection[str]) -> pl.DataFrame:
    """Return each hour part that has readings, with these totals, as of one moment.

    Parts have `series`, `valid`, and the columns that `queries` describes. The further column
    `sealed` marks the sums whose readings have expired. A channel that none has may be left out.
    """
    new_run = (pl.col("sensor") != pl.col("sensor").shift()) | (
        pl.col("start") != pl.col("end").shift()
    )
    runs = parts.group_by(run=new_run.fill_null(True).cum_sum()).agg(
        pl.first("sensor"), pl.min("start"), pl.max("end")
    )
    with transaction() as db:
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        stale = stale_queries.overlapping(db, runs)
        stored = queries.stored(db, runs, totals)
        found = []
        if stored["sealed"].any():
            found.append(_place_sealed(parts, stored.filter("sealed")))
            parts, stored = parts.join(found[0], _HOUR, "anti"), stored.filter(~pl.col("sealed"))

        # A stored hour is of no use where the series cuts it, or follows another clock.
        part = _same_part(parts, stored)
        anew = _overlap(parts, pl.concat([stale, stored.select(_PERIOD).filter(part.is_null())]))
        fit = pl.Series(~anew).gather(part).fill_null(False)
        found.append(parts[part.filter(fit)].hstack(stored.drop(_PERIOD).filter(fit)))
        if anew.any():
            fresh = queries.of_readings(db, parts.filter(anew), totals)
            found.append(fresh.with_columns(sealed=False))
    return pl.concat(found, how="diagonal")


def _same_part(parts: pl.DataFrame, hours: pl.DataFrame) -> pl.Series:
    """For each stored hour, the row of the part that is that whole hour, or null."""
    whole = parts.with_row_index("part").filter(pl.col("start") == pl.col("hour"))
    keys = (
        frame.select(*names, at=pl.Series(_on_one_axis(frame)[0]))
        for frame, names in ((hours, ["end"]), (whole, ["end", "part"]))
    )
    pairs = next(keys).join(next(keys), "at", "left", maintain_order="left")
    return pairs.select(pl.when(pl.col("end") == pl.col("end_right")).then("part")).to_series()


def _place_sealed(parts: pl.DataFrame, sealed: pl.DataFrame) -> pl.DataFrame:
    """Give each sealed hour, which cannot be cut, to the part that holds its middle.

    It is invalid if any part of that hour is.
    """
    middle = (pl.col("start") + pl.col("end")) / 2
    hours = sealed.unique(_PERIOD).with_columns(middle=middle).drop("start", "end").sort("middle")
    parts = parts.with_columns(pl.col("valid").all().over(_HOUR)).sort("start")
    placed = hours.join_asof(
        parts, left_on="middle", right_on="start", by="sensor", check_sortedness=False
    )
    return placed.filter(pl.col("middle") < pl.col("end")).drop("middle")


def _overlap(parts: pl.DataFrame, periods: pl.DataFrame) -> Mask:
    """Mark the parts that overlap one of their sensor's periods, which are in whole seconds."""
    (part_start, part_end), (start, end) = _on_one_axis(parts), _on_one_axis(periods)
    order = start.argsort()
    reached = np.maximum.accumulate(np.append(-1, end[order]))
    overlap: Mask = reached[start[order].searchsorted(part_end)] > part_start
    return overlap


def _on_one_axis(periods: pl.DataFrame) -> tuple[Ints, Ints]:
    """Starts and ends as whole seconds, with each sensor's time laid after that of the last."""
    columns: NDArray[np.int64] = (
        periods.select("sensor", pl.col("start").floor(), pl.col("end").ceil())
        .cast(pl.Int64)
        .to_numpy()
    )
    sensor, start, end = columns.T
    return (sensor << 33) + start, (sensor << 33) + end


def count_flags(parts: pl.DataFrame) -> defaultdict[int, Counter[Flag]]:
    """Return, by sensor number, how many of the parts' readings have each combination of flags."""
    found = of_parts(parts, ("sent", "flags", "shared_flags"))
    alike = pl.col("flags") == pl.col("shared_flags")
    rows = found.filter(alike).group_by("sensor", "flags").agg(pl.sum("sent")).cast(pl.Int64).rows()
    with transaction() as db:
        rows += queries.count_flags(db, found.filter(~alike))
    counts: defaultdict[int, Counter[Flag]] = defaultdict(Counter)
    for sensor, flags, count in rows:
        counts[sensor][Flag(flags)] += count
    return counts
