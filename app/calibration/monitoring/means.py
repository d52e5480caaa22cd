"""Hourly and daily means of calibrated readings, from the sums that the database makes.

Each row of the frame of sums covers one sensor's readings in an hour, or in the part of an hour up
to a replacement or an invalid period. Its columns are:

- `series` and `hour`: which mean the row belongs to; `valid`: whether its readings count
- `sent`: the number of its readings; `first` and `last`: their times
- `quarters`: a bit for each quarter of the hour that has a calibrated value
- `<name>_sum` and `<name>_count`: of each of `AVERAGED` that is there and plausible
- `flags`; `lowest_version` and `highest_version`, where 0 stands for no model

Of the last two lines, only the value's sum and count are needed for `hours`. A count of none may be
null.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from app.calibration.completeness import complete, day_completeness, hour_completeness
from app.core.channels import PLAUSIBLE
from app.core.readings import Floats, Ints, Labels, Readings
from app.core.results import Results

RESULTS = ("value", "low", "high")  # summed in 0.01 µg/m³
AVERAGED = (*RESULTS, *PLAUSIBLE)


@dataclass(frozen=True, slots=True)
class CalibratedMeans:
    """A row for each interval that has readings. Channels are means of raw, plausible values."""

    readings: Readings
    results: Results  # NaN unless complete
    version: Floats  # NaN if there is none, or several
    count: Ints  # readings outside invalid periods
    invalid_count: Ints
    completeness: Floats  # of the calibrated value
    station: Labels  # None if there is none, or several

    @classmethod
    def join(cls, parts: Sequence["CalibratedMeans"]) -> "CalibratedMeans":
        return cls(
            Readings.join([part.readings for part in parts]),
            Results.join([part.results for part in parts]),
            np.concatenate([part.version for part in parts]),
            np.concatenate([part.count for part in parts]),
            np.concatenate([part.invalid_count for part in parts]),
            np.concatenate([part.completeness for part in parts]),
            np.concatenate([part.station for part in parts]),
        )

    @classmethod
    def of(
        cls, means: pl.DataFrame, names: Labels, results: Results, station: Labels
    ) -> "CalibratedMeans":
        """From the frame of `hours` or `days`, each series' name, and each row's results in µg/m³
        and station.
        """
        column = {series.name: series.to_numpy() for series in means}
        sent = [name for name in PLAUSIBLE if name in column and means[name].count()]
        channels = {name: column[name].round(3) for name in sent}
        version = column["highest_version"].astype(np.float64)
        one_model = (version == column["lowest_version"]) & (version > 0)
        return cls(
            Readings(column["time"], names[column["series"]], channels),
            results,
            np.where(one_model, version, np.nan),
            column["count"],
            column["sent"] - column["count"],
            column["completeness"],
            station,
        )

    def __len__(self) -> int:
        return len(self.count)


_MERGED = (
    cs.by_name("flags", "quarters", require_all=False).bitwise_or(),
    cs.by_name("lowest_version", require_all=False).min(),
    cs.by_name("highest_version", require_all=False).max(),
    pl.col("sent", "count").sum(),
)


def hours(sums: pl.DataFrame) -> pl.DataFrame:
    """Turn sums into hourly means, sorted by series and time.

    The value, low and high are in 0.01 µg/m³, and null where the hour is incomplete.
    """
    unsent = [x for x in PLAUSIBLE if f"{x}_sum" in sums and not sums[f"{x}_sum"].count()]
    sums = sums.drop(f"{channel}_{total}" for channel in unsent for total in ("sum", "count"))
    summed = cs.ends_with("_sum", "_count")
    judged = summed | cs.ends_with("_version", "flags", "quarters")
    whole = cs.ends_with("_count", "flags", "quarters", "sent")
    merged = (
        sums.rename({"hour": "time"})
        .with_columns(whole.cast(pl.Int64))
        .with_columns(
            pl.when("valid").then(judged).name.keep(), count=pl.col("sent") * pl.col("valid")
        )
        .sort("series", "time")
    )
    totals = *_MERGED, summed.sum(), pl.min("first"), pl.max("last")
    if ((merged["series"].diff() == 0) & (merged["time"].diff() == 0)).any():
        merged = merged.group_by("series", "time", maintain_order=True).agg(totals)
    else:  # as a rule each hour is one row already, and grouping takes the longest
        kept = (total.meta.pop()[0] for total in totals)
        merged = merged.select("series", "time", *kept).with_columns(summed.fill_null(0))
    valued, quarters = merged["value_count"], merged["quarters"].bitwise_count_ones().fill_null(0)
    share = hour_completeness(merged, valued.to_numpy(), quarters.to_numpy())

    def mean(name: str) -> pl.Expr:
        count = pl.col(f"{name}_count")
        average = pl.col(f"{name}_sum") / count
        if name in RESULTS:
            # An interval that some of the values lack says nothing of their mean.
            whole = pl.lit(pl.Series(complete(share))) & (count == pl.col("value_count"))
            return pl.when(whole).then(average.round()).alias(name)
        return pl.when(count > 0).then(average).alias(name)

    means = (mean(name) for name in AVERAGED if f"{name}_sum" in merged)
    return merged.with_columns(*means, completeness=share).drop(summed, "first", "last")


def days(hours: pl.DataFrame) -> pl.DataFrame:
    """Turn the result of `hours` into daily means, in which all complete hours weigh alike.

    Each hour needs its day's `start` and `end` as further columns, in epoch seconds. The value, low
    and high are null where the day is incomplete.
    """
    value = pl.col("value")
    merged = (
        hours.group_by("series", "end", time="start")
        .agg(
            *_MERGED,
            cs.by_name(*PLAUSIBLE, require_all=False).mean(),
            *(
                pl.when(pl.col(name).count() == value.count()).then(pl.mean(name).round())
                for name in RESULTS
            ),
            hours=value.count().cast(pl.Int64),
        )
        .sort("series", "time")
    )
    edges = merged.select("time", "end").to_numpy()
    share = day_completeness(merged["hours"].to_numpy()[:, None], edges).ravel()
    results = pl.when(pl.Series(complete(share))).then(pl.col(*RESULTS)).name.keep()
    return merged.with_columns(results, completeness=share)
