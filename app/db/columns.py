"""Numbers to and from a query as whole columns, with no Python object for each cell."""

from collections.abc import Collection, Mapping

import numpy as np
import orjson
from sqlalchemy import Connection

from app.calibration.readings import Floats, Ints
from app.calibration.results import Flags

# A two-dimensional array in PostgreSQL's binary form: a header, then each cell behind its length
_HEADER_BYTES = 28
_CELL = np.dtype([("length", ">i4"), ("number", ">f8")])


def array(values: Floats | Ints | Flags) -> str:
    """An array literal in which every float comes back exactly, and NaN is NULL."""
    numbers = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return f"{{{numbers[1:-1].decode()}}}"


def unnest(names: Collection[str]) -> str:
    """A table `sent` with these columns, each from a parameter that `array` made."""
    return f"unnest({', '.join(['%s::float8[]'] * len(names))}) AS sent ({', '.join(names)})"


def fetch(
    db: Connection, selected: Mapping[str, str], rest: str, *parameters: object
) -> dict[str, Floats]:
    """The named expressions of `SELECT ... rest`, in no particular order of rows. NULL is NaN."""
    row = ", ".join(f"coalesce(({value})::float8, 'NaN')" for value in selected.values())
    query = f"SELECT array_send(array_agg(row)) FROM (SELECT ARRAY[{row}] AS row {rest}) AS found"
    packed = db.exec_driver_sql(query, parameters).scalar() or b""
    cells = np.frombuffer(memoryview(packed)[_HEADER_BYTES:], _CELL)["number"]
    table = cells.reshape(-1, len(selected)).T.astype(np.float64, order="C")
    return dict(zip(selected, table, strict=True))
