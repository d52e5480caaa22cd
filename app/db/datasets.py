"""Immutable pairs of sensor means and reference values."""

import io

import polars as pl
from sqlalchemy import (
    Column,
    Connection,
    ForeignKey,
    Identity,
    Integer,
    LargeBinary,
    Table,
    select,
)

from app.calibration.readings import Pairs, Readings
from app.db.tables import Identifier, created_at, metadata
from app.errors import NotFound

datasets = Table(
    "datasets",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("station", Identifier, ForeignKey("stations.id"), nullable=False),
    Column("pairs", LargeBinary, nullable=False),  # Parquet
    created_at(),
)


def add(db: Connection, station: str, pairs: Pairs) -> int:
    columns = {
        "time": pairs.time,
        "sensor": list(pairs.readings.sensor),
        "reference": pairs.reference,
    }
    pl.DataFrame({**columns, **pairs.readings.channels}).write_parquet(file := io.BytesIO())
    query = datasets.insert().values(station=station, pairs=file.getvalue())
    dataset: int = db.execute(query.returning(datasets.c.id)).scalar_one()
    return dataset


def check_owned(db: Connection, station: str, ids: list[int]) -> None:
    """Refuses ids that name no dataset of this station."""
    query = select(datasets.c.id).where(datasets.c.station == station, datasets.c.id.in_(ids))
    if missing := set(ids) - set(db.scalars(query)):
        raise NotFound(f"Station {station!r} has no dataset {min(missing)}.")


def pairs(db: Connection, dataset: int) -> Pairs:
    stored = db.scalar(select(datasets.c.pairs).where(datasets.c.id == dataset))
    if stored is None:
        raise NotFound(f"There is no dataset {dataset}.")
    columns = {column.name: column.to_numpy() for column in pl.read_parquet(stored)}
    time, sensor, reference = map(columns.pop, ("time", "sensor", "reference"))
    return Pairs(Readings(time, sensor, columns), reference)
