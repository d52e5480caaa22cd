"""The makings of a request. The command line imports this, so it loads nothing heavy."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from app.core.errors import Invalid, NotFound

Progress = Callable[[float], None]  # takes the share done, 0 to 1
Query = Mapping[str, object] | Sequence[tuple[str, object]]


class UploadPart(NamedTuple):
    """One file of an upload."""

    role: str
    name: str
    content: Path | bytes


def files_at(role: str, path: Path) -> list[UploadPart]:
    """The file, or all files in the folder. Raises `NotFound` if that makes none."""
    if not path.exists():
        raise NotFound(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [UploadPart(role, path.name, path)]
    inside = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    # Systems and spreadsheets leave hidden files beside the real ones.
    shown = [name for name in inside if not any(p.startswith((".", "~$")) for p in name.parts)]
    if not shown:
        raise NotFound(f"The folder {path} has no files.")
    return [UploadPart(role, str(name), path / name) for name in shown]


def path_of(*segments: object) -> str:
    for segment in segments:
        if segment in ("", ".", ".."):  # a URL would lose it, and so name another route
            raise Invalid(f"{segment!r} cannot be an id.")
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


def present(**fields: object) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def between(start: object, end: object) -> dict[str, Any]:
    """The fields `from` and `to`, where given."""
    return present(**{"from": start, "to": end})
