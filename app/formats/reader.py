"""The one reader: a file of any known format and layout, as readings."""

from pathlib import Path

import numpy as np
import polars as pl

from app.calibration.channels import CHANNELS
from app.calibration.readings import Readings
from app.errors import Invalid
from app.formats.options import ReadOptions
from app.formats.table import Table


def read(source: Path | bytes, name: str, options: ReadOptions) -> list[Table]:
    """One table, or one for each file of a zip."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    try:
        if data.startswith(b"PAR1"):
            frame = pl.read_parquet(data)
        else:
            frame = (
                pl.read_json(data)
                if data.startswith(b"[")
                else pl.read_csv(data, infer_schema=False)
            )
        if frame["time"].dtype == pl.String:
            frame = frame.with_columns(pl.col("time").str.to_datetime(time_zone="UTC"))
        time = frame["time"].dt.epoch("ms").to_numpy() / 1000
        names = [name for name in frame.columns if name in (*CHANNELS, "reference")]
        values = {name: frame[name].cast(pl.Float64, strict=False).to_numpy() for name in names}
    except pl.exceptions.PolarsError as error:
        raise Invalid(f"{name} cannot be read: {error}") from None
    reference = values.pop("reference", None)
    if options.role == "reference":
        reference, values = values["pm2_5"] if reference is None else reference, {}
    sensor = np.full(len(time), options.sensor or "", object)
    if "sensor" in frame.columns and not options.sensor:
        sensor = frame["sensor"].cast(pl.String).fill_null("").to_numpy()
    readings, lines = Readings(time, sensor, values), np.arange(len(time)) + 2
    return [Table(name, "table", readings, reference, lines, None, {}, [], {}, [])]
