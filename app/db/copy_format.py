"""Columns of numbers in COPY's binary format, which PostgreSQL loads without parsing any text.

See https://www.postgresql.org/docs/current/sql-copy.html: after a header, each row is its number
of cells, and each cell its length and its bytes. A NULL has the length −1 and no bytes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import DateTime, Double, Integer, SmallInteger, Table

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_KINDS: dict[type, str] = {Double: ">f8", Integer: ">i4", SmallInteger: ">i2", DateTime: ">i8"}
_YEAR_2000 = 946_684_800  # timestamps count microseconds from here


def packed(table: Table, columns: Mapping[str, NDArray[Any]]) -> bytes:
    """NaN is NULL, and times are epoch seconds."""
    kinds = {name: type(table.c[name].type) for name in columns}
    cells = [(name, [("length", ">i4"), ("bytes", _KINDS[kind])]) for name, kind in kinds.items()]
    rows = np.empty(len(next(iter(columns.values()))), [("#", ">i2"), *cells])
    rows["#"] = len(cells)
    written = None  # for each byte, once there is a NULL to leave out
    for name, values in columns.items():
        cell, absent = rows[name], np.isnan(values)
        cell["length"] = size = cell["bytes"].itemsize
        if absent.any():
            written = np.ones((len(rows), rows.itemsize), np.bool_) if written is None else written
            start = cell["bytes"].ctypes.data - rows.ctypes.data
            written[absent, start : start + size] = False
            cell["length"][absent], values = -1, np.where(absent, 0, values)
        if kinds[name] is DateTime:
            values = np.rint(values * 1e6) - _YEAR_2000 * 1e6
        with np.errstate(invalid="raise"):  # rather than wrap a number that does not fit
            cell["bytes"] = values
    body = rows.view(np.uint8)
    return b"".join((_HEADER, (body if written is None else body[written.ravel()]).data, _TRAILER))
