"""Files in and out. A large one waits on disk, so that it is whole before any reply starts."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO, Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from app.errors import Invalid, TooLarge
from app.formats import limits
from app.formats.archives import GZIP, ZIP, Content, beginning, size
from app.formats.options import ReadOptions
from app.formats.writer import Format
from app.services.files import Upload

# An upload route's `max_body_size`
MAX_UPLOAD_BYTES = limits.UNPACKED_BYTES
_IN_MEMORY = 16 * limits.MB
_FIELD_BYTES = 64 * 1024
_FEW_FILES = 50
# Large uploads wait on disk for their turn, so that memory does not grow with their number.
_large_uploads = asyncio.Semaphore(2)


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
        """The query's options, under those that came as parts."""
        sent = {k: text for k, text in self.fields.items() if k in ReadOptions.model_fields}
        return read_options(query.model_dump() | sent) if sent else query

    def only(self) -> Upload:
        if len(self.files) != 1:
            raise Invalid(f"Send one file, as the body or as one part; {len(self.files)} came.")
        return self.files[0]


class Spool(io.RawIOBase, IO[bytes]):
    """Takes what is written: in memory as it comes, and on disk once that is too much."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.size = 0
        self.file: IO[bytes] | None = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.chunks.append(chunk := bytes(data))
        self.size += len(chunk)
        if self.size > _IN_MEMORY:
            self.file = self.file or NamedTemporaryFile(prefix="pmcal-")  # noqa: SIM115
            self.file.writelines(self.chunks)
            self.file.flush()
            self.chunks.clear()
        return len(chunk)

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

        async def chunks() -> AsyncIterator[bytes]:
            with closing(self):
                for chunk in self.chunks:
                    yield chunk
                if self.file:
                    self.file.seek(0)
                    while chunk := await run_in_threadpool(self.file.read, limits.MB):
                        yield chunk
                await self.discard()

        return StreamingResponse(chunks(), 200, {"content-length": str(self.size)}, kind)


@asynccontextmanager
async def receive(request: Request) -> AsyncIterator[Received]:
    """The body's files, which last until the block ends. Authorise the caller first."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    # Deleting many files, or a large one, would stall the other requests.
    async with AsyncExitStack() as stack:
        if kind.lower() == b"multipart/form-data":
            folder = TemporaryDirectory(prefix="pmcal-")
            stack.push_async_callback(run_in_threadpool, folder.cleanup)
            parts = stack.enter_context(closing(_Parts(Path(folder.name))))
            received = await parts.read(request, parameters.get(b"boundary", b""))
        else:
            spool = Spool()
            stack.push_async_callback(spool.discard)
            async for chunk in request.stream():
                if spool.file:
                    await run_in_threadpool(spool.write, chunk)
                else:
                    spool.write(chunk)
            received = Received([Upload("", "", spool.content())])
        if len(received.files) > _FEW_FILES or sum(map(_weight, received.files)) > _IN_MEMORY:
            await stack.enter_async_context(_large_uploads)
        yield received


def _weight(upload: Upload) -> int:
    """Roughly the bytes that reading it takes."""
    packed = beginning(upload.content, 4).startswith((GZIP, ZIP, b"PAR1"))
    return size(upload.content) * (10 if packed else 1)


class _Parts:
    """Starlette's own parser keeps every file open, and a year of daily logs has too many."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.received = Received()
        self.texts: dict[str, list[str]] = {}
        self.count = 0
        self.head = bytearray()
        self.part = ""
        self.target: IO[bytes] = io.BytesIO()
        self.ended = False

    async def read(self, request: Request, boundary: bytes) -> Received:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, start, end: self.head.extend(data[start:end]),
                    "on_header_value": lambda data, start, end: self.head.extend(data[start:end]),
                    "on_header_end": lambda: self.head.extend(b"\n"),
                    "on_headers_finished": self._begin,
                    "on_part_data": lambda data, start, end: self._write(data[start:end]),
                    "on_part_end": self._end,
                    "on_end": lambda: setattr(self, "ended", True),
                },
            )
            async for chunk in request.stream():
                await run_in_threadpool(parser.write, chunk)
        except FormParserError as error:
            raise Invalid(f"The multipart body is damaged: {error}.") from None
        if not self.ended:
            raise Invalid("The multipart body is cut short. Send it again.")
        self.received.fields = {part: "\n".join(texts) for part, texts in self.texts.items()}
        return self.received

    def close(self) -> None:
        self.target.close()

    def _begin(self) -> None:
        self.count += 1
        if self.count > limits.MEMBERS:
            raise TooLarge(f"An upload has at most {limits.MEMBERS:,} parts. Send several.")
        lines = bytes(self.head).splitlines()
        self.head.clear()
        name = b"content-disposition"
        disposition = next((line for line in lines if line.lower().startswith(name)), b"")
        given = parse_options_header(disposition[len(name) :])[1]
        self.part, file_name = (_printable(given.get(key, b"")) for key in (b"name", b"filename"))
        # A browser sends a file input that was left empty as a file without a name.
        if file_name and not self.part.endswith("layout"):
            path = self.folder / str(self.count)
            self.received.files.append(Upload(self.part, file_name, path))
            self.target = path.open("wb")
        else:
            self.target = io.BytesIO()

    def _write(self, data: bytes) -> None:
        self.target.write(data)
        if isinstance(self.target, io.BytesIO) and self.target.tell() > _FIELD_BYTES:
            raise TooLarge(f"The part {self.part!r} is over 64 kB. Give a file a `filename`.")

    def _end(self) -> None:
        if isinstance(self.target, io.BytesIO) and (text := self.target.getvalue()):
            self.texts.setdefault(self.part, []).append(text.decode("utf-8-sig", "replace"))
        self.target.close()


def _printable(name: bytes) -> str:
    return "".join(filter(str.isprintable, name.decode(errors="replace")))[:200]
