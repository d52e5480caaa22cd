"""Arrow streams, a few record batches at a time. Polars reads and writes only whole streams.

Polars allocates whatever a stream claims to hold, so pyarrow checks the claims first. That costs
almost nothing for an uncompressed stream, as pyarrow only points into its bytes. A compressed one
may swell to any size, so it is first decompressed in the sandbox.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from io import BytesIO
from typing import IO

import polars as pl
import pyarrow as pa
from flatbuffers.table import Table

from app.formats import limits
from app.formats.containers.archives import Content, opened, size, unpacked_limit
from app.formats.containers.sandbox import sandboxed
from app.formats.containers.sheet import parsing
from app.formats.output.writer import Format, encode

MARKER = b"\xff\xff\xff\xff"
_END = MARKER + bytes(4)
_KIND = "Arrow stream"
_PART_BYTES = 16 * limits.MB
_PART_HOUR = re.compile(r"[+-]\d\d:(?!00)\d\d")
# Places in the tables of Arrow's Message.fbs, where field number n has the slot 4 + 2n
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_COMPRESSION = 8, 6, 10

# pyarrow's own allocator reserves 1 GB at once, which counts against a limit on the process.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
pa.set_memory_pool(pa.system_memory_pool())


def read_stream(content: Content) -> Iterator[pl.DataFrame]:
    """Yield the rows as one frame or more. Raises `Invalid` or `TooLarge`."""
    with _parsing():
        compressed = any(_may_be_compressed(message) for message, _ in _messages(content))
    if not compressed:
        yield from _read_plain(content)
        return
    most_bytes = size(content) + max(unpacked_limit(content), limits.WORKBOOK_BYTES)
    with sandboxed(content, _KIND) as (run, folder):
        largest = run("decompress_arrow", most_bytes)
        limits.require(largest, limits.WORKBOOK_BYTES, "bytes in one record batch")
        limits.require(size(folder / "plain"), most_bytes, "bytes when unpacked")
        yield from _read_plain(folder / "plain")


def write_stream(frames: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    """Write frames that have the same columns as one stream."""
    for index, frame in enumerate(frames):
        stream = encode(frame, Format.ARROW)
        source = pa.BufferReader(stream)
        if index:
            pa.ipc.read_message(source)  # skips the schema, which the first frame has written
        out.write(memoryview(stream)[source.tell() : -len(_END)])
    out.write(_END)


def _parsing() -> AbstractContextManager[None]:
    return parsing(_KIND, pa.ArrowException, OSError, ValueError)


def _open(content: Content) -> pa.NativeFile:
    return pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))


def _messages(content: Content) -> Iterator[tuple[pa.Message, range]]:
    """Each message, and the bytes that it takes."""
    with _open(content) as source:
        start = 0
        for message in pa.ipc.MessageReader.open_stream(source):
            yield message, range(start, start := source.tell())


def _may_be_compressed(message: pa.Message) -> bool:
    """pyarrow has verified the message, but does not tell this before it decompresses."""
    if message.type not in ("record batch", "dictionary"):
        return False
    metadata = message.metadata.to_pybytes()
    if b"ARROW:experimental_compression" in metadata:  # as Arrow 0.17 marked it
        return True
    table = Table(metadata, Table(metadata, 0).Indirect(0))
    for slot in [_MESSAGE_HEADER] + [_DICTIONARY_DATA] * (message.type == "dictionary"):
        if not table.Offset(slot):
            raise ValueError("a message is empty")
        table.Union(table, table.Offset(slot))
    return bool(table.Offset(_BATCH_COMPRESSION))


def _read_plain(content: Content) -> Iterator[pl.DataFrame]:
    with _parsing(), opened(content) as file:
        _check_batches(content)
        preamble: list[range] = []  # the schema and the dictionaries so far
        records: list[range] = []
        whole = content
        for message, span in _messages(content):
            is_records = message.type == "record batch"
            if records and (not is_records or span.start - records[0].start > _PART_BYTES):
                yield _frame(_join(file, preamble + records))
                records, whole = [], b""
            (records if is_records else preamble).append(span)
        # A stream of one part is read where it lies.
        yield _frame(whole or _join(file, preamble + records))


def _frame(stream: Content) -> pl.DataFrame:
    """Polars has no zone for an offset such as India's +05:30, so such times come in UTC."""
    with _open(stream) as source:
        reader = pa.ipc.open_stream(source)
        schema = reader.schema
        for at, field in enumerate(reader.schema):
            if pa.types.is_timestamp(field.type) and _PART_HOUR.fullmatch(field.type.tz or ""):
                schema = schema.set(at, field.with_type(pa.timestamp(field.type.unit, "UTC")))
        if schema == reader.schema and all(map(_is_number, schema.types)) and all(schema.names):
            # This copies nothing. Damaged text could crash Polars here, but any bytes are numbers.
            return pl.DataFrame(reader.read_all())
        if schema != reader.schema:
            (table := reader.read_all()).validate(full=True)
            with pa.ipc.new_stream(out := BytesIO(), schema) as writer:
                writer.write_table(table.cast(schema))
            stream = out.getvalue()
    return pl.read_ipc_stream(stream)


def _is_number(kind: pa.DataType) -> bool:
    return bool(kind == pa.float64() or pa.types.is_integer(kind) or pa.types.is_timestamp(kind))


def _join(file: IO[bytes], spans: list[range]) -> bytes:
    pieces = []
    for span in spans:
        file.seek(span.start)
        pieces.append(file.read(len(span)))
    return b"".join(pieces)


def _check_batches(content: Content) -> None:
    """Refuse a record batch whose lengths are false, or that would swell past the limits."""
    with _open(content) as source:
        start = 0
        for batch in pa.ipc.open_stream(source):
            stored, start = source.tell() - start, source.tell()
            batch.validate()
            # Nulls take no bytes in the stream, and several columns may point at the same bytes.
            columns = batch.columns
            cells = sum(map(_count_cells, columns))
            copied = sum(buffer.size for column in columns for buffer in column.buffers() if buffer)
            limits.require(cells, max(limits.WHOLE_CELLS, 8 * stored), "cells in one record batch")
            limits.require(copied, stored + limits.WORKBOOK_BYTES, "bytes in one record batch")


def _count_cells(array: pa.Array) -> int:
    """The array's length, with that of every array inside it."""
    if isinstance(array, pa.StructArray | pa.UnionArray):
        inner = [array.field(index) for index in range(array.type.num_fields)]
    else:
        names = ("values", "dictionary", "storage")
        inner = [getattr(array, name) for name in names if hasattr(array, name)]
    return len(array) + sum(map(_count_cells, inner))
