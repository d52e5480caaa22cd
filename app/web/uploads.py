"""Receiving uploaded files and sending generated ones. Large ones are kept on disk."""

import asyncio
import io
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO, Any, TypeGuard, cast

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.types import Message, Send

from app.core.errors import Invalid
from app.formats import limits
from app.formats.containers.archives import GZIP, ZIP, Content, Upload, beginning, size
from app.formats.containers.detect import is_json
from app.formats.options import ReadOptions
from app.formats.output.writer import Format
from app.web import admission
from app.web.multipart import FormParts

# An upload route's `max_body_size`
MAX_UPLOAD_BYTES = limits.UNPACKED_BYTES
_IN_MEMORY = 16 * limits.MB
_TABLE_MEMORY = 256 * limits.MB
# JSON under this size is answered at once, and any buffer this small counts against no budget.
SMALL_BYTES = 10_000
# Seconds in which a client must take each megabyte of a reply
SEND_SECONDS = 120


def read_options(given: dict[str, object]) -> ReadOptions:
    try:
        return ReadOptions.model_validate({k: v for k, v in given.items() if v not in (None, "")})
    except ValidationError as error:
        raise Invalid.because(error, "An option for reading the file is wrong") from None


@dataclass(slots=True)
class Received:
    files: list[Upload] = field(default_factory=list)  # a raw body is one, with no part or name
    fields: dict[str, str] = field(default_factory=dict)  # other parts; repeats are a line each

    def options(self, query: ReadOptions) -> ReadOptions:
        """Return the query's read options, overridden by those that came as form parts."""
        sent = {k: text for k, text in self.fields.items() if k in ReadOptions.model_fields}
        return read_options(query.model_dump() | sent) if sent else query

    def only(self) -> Upload:
        """Return the one file that was sent. Raises `Invalid` if there are more or none."""
        if len(self.files) != 1:
            raise Invalid(f"Send one file, as the body or as one part; {len(self.files)} came.")
        return self.files[0]


class _Download(StreamingResponse):
    """Gives up on a client that has stopped reading, which would keep its file for ever."""

    async def stream_response(self, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(SEND_SECONDS):
                await send(message)

        async with aclosing(cast(AsyncGenerator[bytes, None], self.body_iterator)):
            with suppress(TimeoutError):
                await super().stream_response(send_in_time)


class Spool(io.RawIOBase, IO[bytes]):
    """A write-only buffer that stays in memory while it is small, and then moves to disk.

    Writing raises `Overloaded` once the disk's budget is spent, or the client has left.
    """

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.size = 0
        self.file: IO[bytes] | None = None
        self._usage = admission.usage.get()  # now, since Polars writes from threads of its own

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._usage.check()
        self.chunks.append(chunk := bytes(data))
        self.size += len(chunk)
        if self.file or not self._fits_in_memory(len(chunk)):
            self._usage.require(admission.DISK, sum(map(len, self.chunks)))
            self.file = self.file or NamedTemporaryFile(prefix="pmcal-")  # noqa: SIM115
            self.file.writelines(self.chunks)
            self.file.flush()
            self.chunks.clear()
        return len(chunk)

    def _fits_in_memory(self, more: int) -> bool:
        small = self.size < SMALL_BYTES
        return small or (self.size <= _IN_MEMORY and self._usage.take(admission.BUFFERS, more))

    def close(self) -> None:
        if self.file:
            self.file.close()
        super().close()

    async def discard(self) -> None:
        if self.file:
            await run_in_threadpool(self.file.close)
        self.close()

    def content(self) -> Content:
        return Path(self.file.name) if self.file else b"".join(self.chunks)

    def response(self, kind: Format) -> Response:
        """Sends it all, and closes."""
        if not self.file and self.size <= limits.MB:  # streaming has a price
            with closing(self):
                return Response(b"".join(self.chunks), media_type=kind)

        async def chunks() -> AsyncIterator[bytes]:
            with closing(self):
                for chunk in self.chunks:
                    yield chunk
                if self.file:
                    self.file.seek(0)
                    while chunk := await run_in_threadpool(self.file.read, limits.MB):
                        yield chunk
                await self.discard()

        return _Download(chunks(), 200, {"content-length": str(self.size)}, kind)


@asynccontextmanager
async def receive(request: Request) -> AsyncIterator[Received]:
    """The body's files, which last until the block ends. Authorise the caller first.

    The block waits for its turn, unless the body is small JSON. Raises `Overloaded`.
    """
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    # Deleting many files, or a large one, would stall the other requests.
    async with AsyncExitStack() as stack:
        if kind.lower() == b"multipart/form-data":
            folder = TemporaryDirectory(prefix="pmcal-")
            stack.push_async_callback(run_in_threadpool, folder.cleanup)
            parts = stack.enter_context(closing(FormParts(Path(folder.name))))
            received = Received(*await parts.read(request, parameters.get(b"boundary", b"")))
        else:
            spool = Spool()
            stack.push_async_callback(spool.discard)
            async for chunk in request.stream():
                if spool.file:
                    await run_in_threadpool(spool.write, chunk)
                else:
                    spool.write(chunk)
            received = Received([Upload("", "", spool.content())])
        if not (len(received.files) == 1 and is_small_json(received.files[0].content)):
            memory = _memory_for(received.files)
            await stack.enter_async_context(admission.turn(request, admission.MEMORY, memory))
        yield received


def is_small_json(content: Content) -> TypeGuard[bytes]:
    return isinstance(content, bytes) and len(content) < SMALL_BYTES and is_json(content)


def _memory_for(uploads: list[Upload]) -> int:
    """Roughly the bytes that working on them takes. Tables are read in parts, but JSON whole."""
    if len(uploads) != 1:
        return _TABLE_MEMORY
    # Twice what JSON takes: it holds the GIL, so more at once would only slow ingest.
    start, parsed = beginning(uploads[0].content, 1024), 40 * size(uploads[0].content)
    if start.startswith((GZIP, ZIP, b"PAR1")):
        parsed *= 10
    most = admission.MEMORY.share if is_json(start) else _TABLE_MEMORY
    return max(admission.LEAST_MEMORY, min(parsed, most))
