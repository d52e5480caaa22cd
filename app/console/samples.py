"""The top of an uploaded file, to show beside a question about it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from app.errors import PmcalError
from app.formats.archives import files
from app.formats.header import find_header
from app.formats.options import ReadOptions
from app.services.files import Upload

ROWS, COLUMNS = 4, 40


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def sample(uploads: Sequence[Upload], refusal: str) -> Sample | None:
    """Of the file that the refusal names, or else of the first."""
    named = [upload for upload in uploads if refusal.startswith(f"{upload.name}: ")]
    for upload in (named or uploads)[:1]:
        with suppress(PmcalError):  # the question can be answered without
            for name, content in files(upload.content, upload.name):
                if not named or f"{name}: " in refusal:
                    header = find_header(content, ReadOptions(), ())
                    rows = header.sheet.head[header.row + 1 :][:ROWS]
                    return Sample(name, header.names[:COLUMNS], [x[:COLUMNS] for x in rows])
    return None
