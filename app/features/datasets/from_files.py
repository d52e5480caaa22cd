"""Reading a dataset's uploaded files into rows to pair. Nothing is stored here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.calibration.completeness import usual_spacing
from app.calibration.pairing.channel_checks import require_two_columns
from app.calibration.pairing.dropped_rows import SourceRows
from app.calibration.pairing.pair import require_few
from app.calibration.pairing.report import Side
from app.core.errors import Ambiguous, Invalid
from app.core.fixes import GiveBothSides, SetOption, listing
from app.core.readings import numbered
from app.core.time_zones import HOUR
from app.features.datasets.schemas import UploadOptions
from app.features.files import layouts
from app.features.files.service import FileSummary
from app.features.reference import service as reference
from app.formats.containers.archives import Upload
from app.formats.options import ReadOptions
from app.formats.payloads.json_reading import sensor_id
from app.formats.tables.assemble import several_sensors
from app.formats.tables.option_effects import require_effect
from app.formats.tables.reader import File, read_together
from app.formats.tables.table import Table

# A paired table holds both sides.
Origin = Side | Literal["table"]


class DatasetFile(FileSummary):
    side: Origin


@dataclass(frozen=True, slots=True)
class RowsToPair:
    sensors: Sequence[SourceRows]
    references: Sequence[SourceRows] = ()  # none where the sensors' are paired tables
    files: Sequence[DatasetFile] = ()


def read_uploads(uploads: Sequence[Upload], options: UploadOptions, timezone: str) -> RowsToPair:
    """Read the parts named `sensor`, `sensor:ID` and `reference` into rows of each side.

    Without a reference part, each file is a paired table. `timezone` is for times without an
    offset, where the options name no other.
    """
    references = [upload for upload in uploads if upload.part == "reference"]
    sensors = [upload for upload in uploads if upload.part != "reference"]
    if not sensors:
        raise Invalid("The sensor's files are missing.", GiveBothSides())
    for upload in sensors if references else ():
        if upload.part.partition(":")[0] != "sensor":
            raise Invalid(f"{upload.part!r} is neither `sensor` nor `reference`.", GiveBothSides())
    if options.roles == "swap":
        if not references:
            raise Invalid("A paired table has no files to swap. Name its columns instead.")
        sensors, references = references, sensors
    sides: dict[Origin, list[Upload]] = (
        {"sensor": sensors, "reference": references} if references else {"table": sensors}
    )
    tables = {side: _read(side, files, options, timezone) for side, files in sides.items()}
    for own in tables.values():
        require_effect((table.effects for table in own), spared=options.all_files.model_fields_set)
    require_effect(table.effects for own in tables.values() for table in own)
    if references and options.roles != "as_given":
        _check_roles(tables["sensor"], tables["reference"], swapped=options.roles == "swap")
    for table in tables.get("table", ()):
        if table.reference is not None and not options.roles:
            require_two_columns(table.readings, table.reference)
    if references and not options.monitor:
        reference.require_one_monitor(tables["reference"])
    files = [
        DatasetFile(side=side, **dict(FileSummary.of(table)))
        for side in tables
        for table in tables[side]
    ]
    _check_names(options, uploads, files)
    rows = [
        [log for table in side for log in _source_rows(table, options)] for side in tables.values()
    ]
    return RowsToPair(rows[0], rows[1] if references else (), files)


def _read(
    side: Origin, uploads: Sequence[Upload], options: UploadOptions, timezone: str
) -> list[Table]:
    # Options stay with the files that they were given for, even where those are swapped.
    given_as = "reference" if uploads[0].part == "reference" else "sensor"

    def options_of(upload: Upload) -> ReadOptions:
        unit = upload.part.partition(":")[2] if side != "reference" else ""
        layers = (
            ReadOptions(timezone=timezone),
            options.all_files,
            options.reference if given_as == "reference" else options.sensor,
            options.files.get(upload.name, ReadOptions()),
            ReadOptions(sensor=sensor_id(unit) if unit else None),
        )
        given = {k: x for layer in layers for k, x in layer.model_dump(exclude_none=True).items()}
        return ReadOptions(**given | {"role": None if side == "table" else side})

    files = [(x.content, x.name, options_of(x)) for x in uploads]
    try:
        tables = read_together(files, layouts.saved())
    except Ambiguous as error:
        if side != "table":
            error.fix = replace(error.fix, option=f"{given_as}.{error.option}")
        raise
    if getattr(options, given_as).timezone:
        _require_zone_used(given_as, files, tables)
    for file in files:
        if (own := options.files.get(name := file[1])) and own.timezone:
            _require_zone_used(f"files.{name}", [file], [t for t in tables if t.name == name])
    return tables


def _require_zone_used(scope: str, files: Sequence[File], tables: Sequence[Table]) -> None:
    """Raise `Ambiguous` if the `timezone` of just these files is unused, and contradicts them.

    One for all files only stands in for the station's zone, and gets a note where it is not used.
    """
    answered = any(options.force_timezone is not None for _, _, options in files)
    if answered or not tables or not all(table.own_zone for table in tables):
        return
    forced = [(x, name, o.model_copy(update={"force_timezone": True})) for x, name, o in files]
    for own, moved in zip(tables, read_together(forced, layouts.saved()), strict=False):
        if not np.array_equal(own.readings.time, moved.readings.time):
            raise Ambiguous(
                f"`{scope}.timezone` has no effect, since {own.name} gives another zone or offset."
                " Force it only if the times are local ones that are wrongly marked.",
                SetOption(f"{scope}.force_timezone", ("true", "false")),
            )


def _check_roles(sensors: Sequence[Table], references: Sequence[Table], *, swapped: bool) -> None:
    """Raise `Ambiguous` if a side's files look like the other side's."""
    monitors = [
        f"The sensor's file {table.name} has a monitor's layout, {table.layout}."
        for table in sensors
        if table.layout_role == "reference"
    ]
    logs = [
        f"The reference's file {table.name} seems to be a low-cost sensor's log: {sign}."
        for table in references
        if (sign := reference.sign_of_a_sensor(table))
    ]
    signs = monitors[:1] + logs[:1]
    if (
        not signs
        and all(map(_bare_means, sensors))
        and all(map(reference.logged_often, references))
    ):
        signs = [
            "The sensor's files hold only hourly or daily PM2.5, as a monitor's downloads do, and"
            " the reference's are logged every few minutes, as a sensor's are."
        ]
    if signs:
        raise Ambiguous(
            f"{' '.join(signs)} With the two mixed up, a model would work backwards.",
            SetOption("roles", ("as_given",) if swapped else ("swap", "as_given")),
        )


def _bare_means(table: Table) -> bool:
    bare = not table.layout_role and len(table.readings.channels) == 1
    return bare and usual_spacing(np.sort(table.readings.time)) >= HOUR


def _check_names(
    options: UploadOptions, uploads: Sequence[Upload], files: Sequence[DatasetFile]
) -> None:
    if strays := options.file_clock_shifts.keys() - {file.name for file in files}:
        raise Invalid(
            f"There is a clock shift for {min(strays)[:200]!r}, but the files that were read are"
            f" {listing([file.name for file in files])}."
        )
    for name in sorted(options.files.keys() - {upload.name for upload in uploads}):
        if name not in {file.name for file in files}:
            raise Invalid(f"There are options for the file {name[:200]!r}, but no such file.")
        if options.files[name].model_fields_set - {"sensor"}:
            raise Invalid(f"{name} is in a zip, where only its `sensor` can be set by itself.")


def _source_rows(table: Table, options: UploadOptions) -> list[SourceRows]:
    """The table's rows, in a part for each monitor that it names."""
    readings = table.readings
    if (own := options.files.get(table.name)) and own.sensor:  # the reader knew only its zip's
        if len({name.casefold() for name in table.own_ids}) > 1:
            raise several_sensors(set(table.own_ids), own.sensor)
        readings = replace(readings, sensor=np.full(len(readings), own.sensor, object))
    if shift := options.file_clock_shifts.get(table.name):
        readings = replace(readings, time=readings.time + HOUR * shift)
    skipped = {reason: (rows.count, rows.lines) for reason, rows in table.skipped.items()}
    rows = SourceRows(readings, table.reference, table.name, table.lines, table.interval, skipped)
    rows = replace(rows, reference_heading=table.reference_heading)
    if table.monitors is None or table.reference is None:
        return [rows]
    names, monitor = numbered(table.monitors)
    require_few(names)
    return [
        replace(
            rows,
            readings=readings[own := monitor == number],
            reference=table.reference[own],
            lines=table.lines[own],
            skipped={} if number else skipped,
            monitor=name,
        )
        for number, name in enumerate(names)
    ]
