"""Reading a table that lists sensors to register, one in each row."""

import re
from collections.abc import Collection

from app.core.errors import Invalid
from app.formats import limits
from app.formats.containers.archives import Content, files
from app.formats.containers.detect import sheets
from app.formats.containers.sheet import Sheet, as_labels
from app.formats.options import ReadOptions

MAX_SENSORS = 2_000
_SYNONYMS = {
    "id": "sensor",
    "sensor_id": "sensor",
    "lat": "latitude",
    "lon": "longitude",
    "lng": "longitude",
}

SensorCells = dict[str, str]


def rows(content: Content, fields: Collection[str]) -> tuple[dict[int, SensorCells], list[str]]:
    """Return each row's non-empty cells by column name, keyed by the row's line number.

    The table needs a column `sensor`, and may have any of `fields`. Other columns are passed over,
    and their names returned too.
    """
    found = (sheet for _, data in files(content, "") for _, sheet in sheets(data, ReadOptions()))
    for sheet in found:
        for at, cells in enumerate(sheet.head):
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            names = [_SYNONYMS.get(name, name) for name in names]
            if "sensor" in names:
                further = [name for name in names if name not in ("", "sensor", *fields)]
                return _read_rows(sheet, at, names, further), further
    raise Invalid(f"The table needs a column `sensor`, and may have {', '.join(fields)}.")


def _read_rows(
    sheet: Sheet, header: int, names: list[str], further: list[str]
) -> dict[int, SensorCells]:
    for name in filter(None, names):
        if name not in further and names.count(name) > 1:
            raise Invalid(f"The table has several columns for {name}. Keep one.")
    found: dict[int, SensorCells] = {}
    for batch in sheet.below(header, len(names)):
        limits.require(len(found) + len(batch.lines), MAX_SENSORS, "sensors")
        if batch.overlong is not None and batch.overlong.any():
            line = batch.lines[batch.overlong][0]
            raise Invalid(f"Line {line} has more cells than the header. Quote text with a comma.")
        columns = [as_labels(cells).to_list() for cells in batch.cells]
        for line, *cells in zip(batch.lines.tolist(), *columns, strict=True):
            named = zip(names, cells, strict=False)
            if row := {name: cell for name, cell in named if cell and name not in further}:
                found[line] = row
    if not found:
        raise Invalid("The table has only a header. Add a row for each sensor.")
    return found
