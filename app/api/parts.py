"""A multipart body as a file for each part, so that no upload is held in memory."""

from dataclasses import dataclass
from pathlib import Path

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from app.errors import Invalid, TooLarge
from app.formats import limits

MAX_FIELD_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Part:
    field: str
    filename: str | None
    path: Path

    def text(self) -> str:
        if self.path.stat().st_size > MAX_FIELD_BYTES:
            raise TooLarge(f"The option {self.field[:80]!r} is over {MAX_FIELD_BYTES:,} bytes.")
        return self.path.read_text("utf-8-sig", errors="replace").strip()


class _Splitter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts: list[Part] = []
        self.name, self.value, self.disposition = b"", b"", b""
        self.ended = False

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self.name += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self.value += data[start:end]

    def on_header_end(self) -> None:
        if self.name.lower() == b"content-disposition":
            self.disposition = self.value
        self.name = self.value = b""

    def on_headers_finished(self) -> None:
        if len(self.parts) == limits.MEMBERS:
            raise TooLarge(f"The body has over {limits.MEMBERS:,} parts. Make several datasets.")
        _, given = parse_options_header(self.disposition)
        names = {key: value.decode(errors="replace") for key, value in given.items()}
        path = self.folder / str(len(self.parts))
        path.touch()
        self.parts.append(Part(names.get(b"name", ""), names.get(b"filename"), path))
        self.disposition = b""

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        with self.parts[-1].path.open("ab") as file:
            file.write(data[start:end])

    def on_end(self) -> None:
        self.ended = True


def split(body: Path, content_type: str, folder: Path) -> list[Part] | None:
    """Writes the body's parts into `folder`. None if the body is not multipart."""
    kind, given = parse_options_header(content_type)
    if kind.lower() != b"multipart/form-data":
        return None
    if not given.get(b"boundary"):
        raise Invalid("The Content-Type names no boundary. Let the client set that header itself.")
    found = _Splitter(folder)
    try:
        parser = MultipartParser(
            given[b"boundary"],
            {
                "on_header_field": found.on_header_field,
                "on_header_value": found.on_header_value,
                "on_header_end": found.on_header_end,
                "on_headers_finished": found.on_headers_finished,
                "on_part_data": found.on_part_data,
                "on_end": found.on_end,
            },
        )
        with body.open("rb") as file:
            while block := file.read(limits.MB):
                parser.write(block)
    except FormParserError as error:
        raise Invalid(f"The multipart body is damaged: {error}.") from None
    if not found.ended:
        raise Invalid("The multipart body is cut short. Send it again.")
    return found.parts
