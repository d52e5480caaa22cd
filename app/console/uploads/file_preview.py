"""The top of an uploaded file, before it is known how to read the rest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from app.core.errors import PmcalError
from app.features.files import layouts
from app.formats.containers.archives import Upload, files
from app.formats.tables.header import Header
from app.formats.tables.header_search import find_header
from app.web.uploads import read_options

ROWS, COLUMNS = 4, 40


@dataclass(frozen=True, slots=True)
class FilePreview:
    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    names_sensors: bool


def sample(
    uploads: Sequence[Upload], at_fault: Sequence[str] = (), answers: Mapping[str, str] = {}
) -> FilePreview | None:
    """The top of the file `at_fault`, which is an error's `files`, or else of the first one.

    `answers` are the options given so far, of which those that decide the headings are used.
    """
    given = dict[str, object]((name, answers.get(name)) for name in ("encoding", "header", "sheet"))
    named = [upload for upload in uploads if upload.name in at_fault[:1]]
    saved = layouts.saved()
    for upload in (named or uploads)[:1]:
        with suppress(PmcalError):  # the question can be answered without
            for name, content in files(upload.content, upload.name):
                if not named or name == at_fault[-1]:
                    return _top(name, find_header(content, read_options(given), saved))
    return None


def _top(name: str, header: Header) -> FilePreview:
    rows = [row[:COLUMNS] for row in header.sheet.head[header.row + 1 :][:ROWS]]
    names_sensors = header.first(header.layout.sensor) is not None
    return FilePreview(name, header.names[:COLUMNS], rows, names_sensors)
