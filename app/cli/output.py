"""What commands print: results on standard output, notes and warnings on standard error."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from app.cli.exits import Exit, Failure

STDOUT = Path("-")
_TIMES = ("from", "to", "time", "arrived", "last_seen", "next_run")


def as_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def printable(text: str) -> str:
    """Replace control characters, so that users' text cannot send commands to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str], empty: str) -> None:
    """Print aligned rows. `columns` maps each heading to a field, such as `period.from`."""
    if not rows:
        return say(empty)
    values = [[_field(row, path) for path in columns.values()] for row in rows]
    lines = [list(columns), *([_cell(value) for value in row] for row in values)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [">" if {int, float} & set(map(type, c)) else "<" for c in zip(*values, strict=True)]
    for line in lines:
        cells = zip(line, sides, widths, strict=True)
        say("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
    return None


def show(
    rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str], empty: str, json: bool
) -> None:
    return as_json(rows) if json else table(rows, columns, empty)


def show_page(page: Mapping[str, Any], columns: Mapping[str, str], empty: str, json: bool) -> None:
    """Print the first page of a list, and say so if it goes on."""
    show(page["items"], columns, empty, json)
    if page["next"]:
        note("There are more. Raise --limit to see them.")


def counted(counts: Mapping[str, int], empty: str = "none") -> str:
    """Like "12 stored, 3 rejected"."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or empty


def file_notes(file: Mapping[str, Any]) -> None:
    """Say what the server left out of a file that it read, and what it noted."""
    skipped = counted({why: rows["count"] for why, rows in file["skipped"].items()}, "")
    for said in [*([f"Rows left out: {skipped}."] if skipped else []), *file["notes"]]:
        note(f"{file['name']}: {said}")


@contextmanager
def saving(file: Path) -> Iterator[IO[bytes]]:
    """A file to write, which takes its place only once it is whole. `-` is standard output."""
    if file.is_dir():
        raise Failure(f"{file} is a folder. Name a file.", Exit.USAGE)
    if file == STDOUT or (file.exists() and not file.is_file()):  # a pipe or a device
        with TemporaryFile() as out:
            yield out
            out.seek(0)
            with nullcontext(sys.stdout.buffer) if file == STDOUT else file.open("wb") as stream:
                shutil.copyfileobj(out, stream)
        return
    if not file.parent.is_dir():
        raise Failure(f"There is no folder {file.parent}.", Exit.USAGE)
    target = file.resolve()  # a link stays a link
    with TemporaryDirectory(dir=target.parent, prefix=".pmcal-") as folder:
        with (draft := Path(folder) / "draft").open("w+b") as out:
            yield out
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    note(f"Wrote {file}.")


def _field(row: Any, path: str) -> Any:
    for name in path.split("."):
        row = row.get(name) if row else None
    # Times are shown to the minute.
    is_time = (name in _TIMES or name.endswith("_at")) and isinstance(row, str)
    return f"{row[:10]} {row[11:16]}Z" if is_time else row


def _cell(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case float():
            return f"{value:.2f}"
        case list():
            return ", ".join(map(str, value))
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else ""
    return " ".join(str(value).splitlines())


def report(value: object, sentence: str, json: bool) -> None:
    return as_json(value) if json else say(sentence)
