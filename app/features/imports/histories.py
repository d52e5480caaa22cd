"""Splitting the tables of an import into each sensor's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.core.errors import Ambiguous, Invalid
from app.core.fixes import SetOption, listing
from app.core.readings import Ints, Readings
from app.formats.tables.table import Table


@dataclass(frozen=True, slots=True)
class History:
    """One sensor's rows of one file, in the file's order."""

    sensor: str
    readings: Readings  # which carry that name
    lines: Ints

    @classmethod
    def of(cls, sensor: str, readings: Readings, lines: Ints) -> "History":
        name = np.broadcast_to(np.array(sensor, object), len(lines))
        return cls(sensor, replace(readings, sensor=name), lines)


def by_sensor(tables: Sequence[Table], only: str | None) -> list[History]:
    """`only` is the sensor that the user says all rows are from, whatever the file calls it."""
    found = [history for table in tables for history in _split(table)]
    names = sorted({history.sensor for history in found} - {""})
    if only and len(names) > 1:
        raise Invalid(
            f"The file has rows of several sensors: {listing(names)}. Do not name one for it."
        )
    if only:
        return [History.of(only, history.readings, history.lines) for history in found]
    for history in found:
        if not history.sensor:
            where = f"{tables[0].name}: line" if len(tables) == 1 and tables[0].name else "Line"
            raise Ambiguous(f"{where} {history.lines[0]} names no sensor.", SetOption("sensor"))
    return found


def _split(table: Table) -> list[History]:
    readings = table.readings
    if (readings.sensor == readings.sensor[0]).all():
        return [History.of(readings.sensor[0], readings, table.lines)]
    names = pl.DataFrame({"sensor": pl.Series(readings.sensor.tolist(), dtype=pl.String)})
    groups = names.with_row_index().group_by("sensor", maintain_order=True).agg("index")
    rows = (index.to_numpy().astype(np.int64) for index in groups["index"])
    return [
        History.of(sensor, readings[some], table.lines[some])
        for sensor, some in zip(groups["sensor"], rows, strict=True)
    ]
