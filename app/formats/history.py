"""Files of past readings, as each sensor's own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.calibration.readings import Ints, Readings
from app.errors import Ambiguous
from app.formats.archives import Content, files
from app.formats.header import find_header
from app.formats.layout import GENERIC, Layout, built_in
from app.formats.mapping import FieldMap
from app.formats.options import ReadOptions
from app.formats.reader import read
from app.formats.sheet import NoData
from app.formats.table import Table


@dataclass(frozen=True, slots=True)
class History:
    """One sensor's rows of one file, in the file's order."""

    sensor: str
    readings: Readings
    lines: Ints


def read_mapped(
    content: Content, name: str, options: ReadOptions, saved: Sequence[Layout], fields: FieldMap
) -> list[Table]:
    """In a file of no particular layout, a channel map's `fields` name columns too."""
    if fields and options.layout is None and _is_plain(content, options, saved):
        plain = built_in()[GENERIC]
        columns = {**fields, **{k: to for k, to in plain.columns.items() if k not in fields}}
        layout = plain.model_copy(update={"columns": columns}).model_dump_json(exclude_none=True)
        options = options.model_copy(update={"layout": layout})
    return read(content, name, options, saved)


def _is_plain(content: Content, options: ReadOptions, saved: Sequence[Layout]) -> bool:
    for _, data in files(content, ""):
        with suppress(NoData, Ambiguous):
            return find_header(data, options, saved).layout.name == GENERIC
    return True


def by_sensor(table: Table) -> list[History]:
    readings = table.readings
    if (readings.sensor == readings.sensor[0]).all():
        return [History(readings.sensor[0], readings, table.lines)]
    names = pl.DataFrame({"sensor": pl.Series(readings.sensor.tolist(), dtype=pl.String)})
    groups = names.with_row_index().group_by("sensor", maintain_order=True).agg("index")
    rows = (index.to_numpy().astype(np.int64) for index in groups["index"])
    return [
        History(sensor, readings[some], table.lines[some])
        for sensor, some in zip(groups["sensor"], rows, strict=True)
    ]
