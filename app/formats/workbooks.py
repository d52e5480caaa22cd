"""xlsx and xls, with every cell as text."""

import re
from collections.abc import Iterator
from functools import partial
from zipfile import ZipFile

import fastexcel
import numpy as np
import polars as pl

from app.errors import Ambiguous
from app.formats import limits
from app.formats.archives import ZIP, Content, beginning, opened, size, unpacked_limit, unpacking
from app.formats.sheet import HEAD_ROWS, Batch, Sheet, parsing
from app.formats.writer import Format

XLS = b"\xd0\xcf\x11\xe0"

_COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]+)\d""")
_ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*(\d{4,12})""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]{0,200}>\s*<(?:\w+:)?v>(\d{1,9})<""")


def workbook_sheets(content: Content, wanted: str | None) -> Iterator[tuple[str, Sheet]]:
    limits.require(size(content), limits.WORKBOOK_BYTES, "bytes in one workbook")
    data = beginning(content, limits.WORKBOOK_BYTES)
    if data.startswith(ZIP):
        _check_size(data)
    with parsing("workbook", fastexcel.FastExcelError):
        book = fastexcel.read_excel(data)
    if wanted is not None and wanted not in book.sheet_names:
        names = ", ".join(book.sheet_names)
        message = f"There is no sheet {wanted!r}. Set `sheet` to one of: {names}."
        raise Ambiguous(message, "sheet", book.sheet_names)
    count = 0
    for name in book.sheet_names if wanted is None else [wanted]:
        with parsing("workbook", fastexcel.FastExcelError):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            count += sheet.width * sheet.height
            limits.require(count, limits.WHOLE_CELLS, "cells in one workbook")
            if not sheet.width or (wanted is None and sheet.visible != "visible"):
                continue
            cells = sheet.to_polars()
        head = cells.head(HEAD_ROWS).fill_null("").rows()
        yield name, Sheet(Format.CSV, head, partial(_below, cells), needs_bom=True)


def _below(cells: pl.DataFrame, header: int) -> Iterator[Batch]:
    yield Batch(cells[header + 1 :], np.arange(header + 1, len(cells)) + 1)


def _check_size(data: bytes) -> None:
    """The parser fills the whole rectangle around a sheet's cells, and copies each shared text."""
    with opened(data) as file, unpacking():
        archive = ZipFile(file)
        limit = min(unpacked_limit(data), limits.WORKBOOK_BYTES)
        limits.require(sum(m.file_size for m in archive.infolist()), limit, "bytes when unpacked")
        longest: list[int] = [0]
        uses: list[int] = []
        for member in archive.infolist():
            with archive.open(member) as packed:
                part = packed.read(member.file_size + 1)
            if member.filename.lower().endswith("sharedstrings.xml"):
                longest = [len(text) for text in re.split(rb"<(?:\w+:)?si\b", part)[1:]] or [0]
            elif b"sheetData" in part:
                columns = max(map(_column_number, set(_COLUMN.findall(part))), default=1)
                rows = max(map(int, set(_ROW.findall(part))), default=1000)
                limits.require(columns, limits.COLUMNS, "columns")
                limits.require(columns * rows, limits.WHOLE_CELLS, "cells in one workbook")
                uses += map(int, _SHARED_TEXT.findall(part))
    text = np.take(longest, np.array(uses, np.int64), mode="clip").sum()
    limits.require(text, limits.WORKBOOK_BYTES, "bytes when unpacked")


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[:8].upper()[::-1]))
