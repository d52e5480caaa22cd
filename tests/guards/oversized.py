"""Bodies that are past a limit, or that would be once they are opened."""

import gzip
import io
import json
import zipfile

import polars as pl
import xlsxwriter

from app.formats.limits import MB

HEADER, ROW = b"time,pm2_5,reference\n", b"1714557600,1,1\n"


def gzipped(start, piece, megabytes):
    """Members of a gzip are read as one file, so one is packed and then repeated."""
    return gzip.compress(start) + gzip.compress(piece * (MB // len(piece))) * megabytes


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(cells):
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, value in cells.items():
            sheet.write(place, value)
    return out.getvalue()


def padded(book, megabytes):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/worksheets/sheet1.xml"] += b" " * (megabytes * MB)
    return zipped(members)


def table(kind, rows, **columns):
    """The same reading again and again, which packs to almost nothing."""
    frame = pl.select(time=pl.repeat(1714557600, rows), pm2_5=1.0, **columns)
    if kind == "parquet":
        frame.write_parquet(out := io.BytesIO(), statistics=False)
    else:
        frame.write_ipc_stream(out := io.BytesIO(), compression="zstd")
    return out.getvalue()


def array(item, count):
    return b"[%b]" % b",".join([json.dumps(item).encode()] * count)
