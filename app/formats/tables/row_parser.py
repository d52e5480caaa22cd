"""Parsing batches of cells into times and channel values, with one result for each row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from app.core.readings import Floats, Ints, Labels, Mask, Readings
from app.formats import numbers
from app.formats.channel_map import NO_MAP, NO_MAPS, ChannelMap, MapLookup, interleave
from app.formats.column_names import heading
from app.formats.containers.sheet import RowBatch, as_labels, as_text, distinct
from app.formats.failure_codes import is_failure
from app.formats.layout import GENERIC, Rule
from app.formats.mapping import REFERENCE, FieldSource
from app.formats.options import ReadOptions, choice
from app.formats.tables.column_selection import for_role, make_plan, mapped_sources
from app.formats.tables.header import Header, keys_of, matching
from app.formats.times.parse import Stamps
from app.formats.times.time_columns import FileTimes

# 985 is a BAM's full scale, which it logs for a failed hour. From a sensor it is a value.
REFERENCE_CODES = (-999.0, -9999.0, -99.0, -99.9, -999.9, 985.0, 9999.0, 99999.0)
_LOSSES = ("missing_code", "not_a_number")


@dataclass(frozen=True, slots=True)
class ParsedRows:
    lines: Ints
    stamps: Stamps
    sensor: Labels
    ids: tuple[Labels, Ints]  # the file's own ids of sensors, and which of them each row has
    channels: dict[str, Floats]  # the reference among them
    void: dict[str, Mask]  # rows that must not be used, by reason
    lost: dict[str, Mask]  # rows with a cell that gave no value, by reason
    swapped: int  # rows whose cf1 and atm were put right


class RowParser:
    """Parses all of a file's batches in the same way.

    If one batch does not show the decimal mark or date order, the rest of the file is searched.
    """

    def __init__(self, header: Header, options: ReadOptions, maps: MapLookup = NO_MAPS) -> None:
        self.header, self.layout, self.options = header, header.layout, options
        self._lookup, self._maps = maps, dict(maps([options.sensor or ""]))
        self.plan = make_plan(header, options, self._maps[options.sensor or ""])
        self.sources: dict[int, FieldSource] = {}  # the columns read so far, for any sensor
        self.batches = header.batches
        self.times = FileTimes(header, options, self.batches)
        self._in_other_table = False  # whether the last batch ended under another header
        self.repeated_headers: list[int] = []  # the lines on which the same header stands again
        self.marks: str | None = options.decimal

    def parse(self, batch: RowBatch) -> ParsedRows:
        """A long table's channels still need `with_maps`, once its rows are joined to readings."""
        void = {} if batch.overlong is None else {"extra_cells": batch.overlong}
        ids = names, places = self._own_ids(batch)
        if self.options.sensor or len(names) == 1:
            sensor = np.broadcast_to(np.array(self.options.sensor or names[0], object), len(places))
        else:
            sensor = names[places]
        if self.plan.parameter is None:
            channels, lost, swapped = self._wide(batch, sensor)
        else:
            fields, lost, sources, void["other_parameter"] = self._split_parameters(
                batch, self.plan.parameter
            )
            channels, swapped = self._channels(fields, sources, NO_MAP)
        for at, rule in self.plan.rules:
            broken = _rejected_by(batch.cells.to_series(at), rule)
            if not rule.channels:
                void["marked_invalid"] = void.get("marked_invalid", False) | broken
            elif broken.any():
                for name in channels.keys() & rule.channels:
                    channels[name] = np.where(broken, np.nan, channels[name])
                    lost["marked_invalid"] = lost.get("marked_invalid", False) | broken
        stamps = self.times.read(batch)
        void["other_header"] = self._under_other_header(batch, stamps)
        return ParsedRows(batch.lines, stamps, sensor, ids, channels, void, lost, swapped)

    def with_maps(self, readings: Readings) -> Readings:
        """Apply each sensor's variants and laser switch to a long table's readings."""
        columns = [(FieldSource(channel=name), x) for name, x in readings.channels.items()]
        parts = [
            (rows, own.stored_channels((source, x[rows]) for source, x in columns))
            for own, rows in self._rows_by_map(readings.sensor).items()
        ]
        return replace(readings, channels=interleave(parts, len(readings)))

    def _rows_by_map(self, sensor: Labels) -> dict[ChannelMap, Ints]:
        if self._lookup is NO_MAPS:
            return {NO_MAP: np.arange(len(sensor))}
        one_name = sensor.strides == (0,)
        names = set(sensor[:1] if one_name else sensor) or {self.options.sensor or ""}
        if unknown := names - self._maps.keys():
            self._maps |= self._lookup(unknown)
        maps = list(dict.fromkeys(self._maps[name] for name in sorted(names)))
        if len(maps) == 1:
            return {maps[0]: np.arange(len(sensor))}
        number = {name: maps.index(self._maps[name]) for name in names}
        which = np.fromiter(map(number.__getitem__, sensor), np.int64, len(sensor))
        return {own: np.flatnonzero(which == at) for at, own in enumerate(maps)}

    def _wide(
        self, batch: RowBatch, sensor: Labels
    ) -> tuple[dict[str, Floats], dict[str, Mask], int]:
        """Each row's channels by its sensor's map, the rows that lost a cell, and the swaps."""
        parts, swapped = [], 0
        lost = {reason: np.zeros(len(sensor), np.bool_) for reason in _LOSSES}
        for own, rows in self._rows_by_map(sensor).items():
            sources = mapped_sources(self.plan, self.options, own)
            self.sources |= sources
            some = rows if len(rows) < len(sensor) else slice(None)
            fields, faults = self._values(RowBatch(batch.cells[some], batch.lines[some]), sources)
            channels, swaps = self._channels(fields, sources, own)
            parts.append((rows, channels))
            swapped += swaps
            for reason, mask in faults.items():
                lost[reason][some] = mask
        return interleave(parts, len(sensor)), lost, swapped

    def _channels(
        self, fields: dict[int, Floats], sources: dict[int, FieldSource], channel_map: ChannelMap
    ) -> tuple[dict[str, Floats], int]:
        swapped = _unswap_cf1_atm(fields, sources) if "swapped_cf1_atm" in self.layout.mend else 0
        # `_values` has converted the units, since a cell may name its own.
        columns = ((to.model_copy(update={"unit": None}), fields[at]) for at, to in sources.items())
        return channel_map.stored_channels(columns), swapped

    def _under_other_header(self, batch: RowBatch, stamps: Stamps) -> Mask:
        """Mark rows below a later header with other columns, as in reports that stack tables."""
        foreign = np.full(len(batch.lines), self._in_other_table)
        if self.times.columns and len(rows := np.flatnonzero(np.isnan(stamps.seconds))):
            texts, named = self.header.texts, np.zeros(len(rows), np.bool_)
            for at in (self.times.columns[0], *list(self.sources)[:1]):
                if at < len(texts) and texts[at]:
                    labels = as_labels(batch.cells.to_series(at).gather(rows))
                    named |= (labels.str.to_lowercase() == texts[at].lower()).to_numpy()
            for row in rows[named].tolist():
                cells = batch.cells.row(row)
                keys = {at: heading(str(cells[at])).key for at in self.sources if at < len(texts)}
                self._in_other_table = any(
                    key != self.header.headings[at].key for at, key in keys.items()
                )
                foreign[row:] = self._in_other_table
                self.repeated_headers.append(int(batch.lines[row]))
        return foreign

    def _values(
        self,
        batch: RowBatch,
        sources: dict[int, FieldSource],
        units: pl.Series | None = None,
        in_file: list[int] | None = None,
    ) -> tuple[dict[int, Floats], dict[str, Mask]]:
        """`in_file` are the columns' indexes in the file, if the batch has only some of them."""
        fields: dict[int, Floats] = {}
        coded, garbled = np.zeros((2, len(batch.lines)), np.bool_)
        columns = {at: batch.cells.to_series(at) for at in sources}
        plain = {at: numbers.plain_numbers(cells) for at, cells in columns.items()}
        odd = [at for at in columns if plain[at].null_count() > columns[at].null_count()]
        if self.marks is None and any(as_text(columns[at]).str.contains(",").any() for at in odd):
            self.marks = self._decimal_marks(in_file or list(sources))
        for at, source in sources.items():
            cells, found, suffixes = columns[at], plain[at], None
            if at in odd or (self.marks == "," and cells.dtype == pl.String):
                found, suffixes = numbers.written_numbers(cells, self.marks or ".")
            raw = found.to_numpy()
            with np.errstate(all="ignore"):
                values = numbers.converted(
                    raw, source, suffixes if units is None else units, units is None
                )
            if units is not None and suffixes is not None:
                values = np.where(as_labels(suffixes) == "", values, np.nan)
            if np.isinf(values).any():
                values = np.where(np.isinf(values), np.nan, values)
            if at in odd:
                garbled |= numbers.garbled(cells, values)
            if (code := self._missing_codes(raw, values, source)) is not None:
                values = np.where(code, np.nan, values)
                coded |= code
            fields[at] = values
        return fields, {"missing_code": coded, "not_a_number": garbled}

    def _missing_codes(self, raw: Floats, values: Floats, source: FieldSource) -> Mask | None:
        found: Mask = raw < 0  # as every code of failure is
        if found.any():
            found = is_failure(raw, source.channel)
        if codes := self.layout.missing + (REFERENCE_CODES if source.channel == REFERENCE else ()):
            found |= np.isin(raw, codes)
            if values is not raw:
                found |= np.isin(values, codes)
        return found if found.any() else None

    def _decimal_marks(self, columns: list[int]) -> str | None:
        doubt = None
        for batch in self.batches():
            cells = [batch.cells.to_series(at) for at in columns]
            if marks := numbers.decimal_marks(cells):
                # A workbook's own numbers come with a point, whatever its text cells have.
                return ".," if self.header.sheet.is_workbook and marks == "," else marks
            for column in cells if doubt is None else ():
                for row in numbers.doubtful(column).arg_true()[:1]:
                    doubt = f"{column[row]!r} on line {batch.lines[row]}"
        if doubt:
            raise choice(
                f"The comma in {doubt} may mark decimals or thousands.", "decimal", [",", "."]
            )
        return "."

    def _split_parameters(
        self, batch: RowBatch, parameter: int
    ) -> tuple[dict[int, Floats], dict[str, Mask], dict[int, FieldSource], Mask]:
        """Split a long table's values by parameter, and mark the rows of those not read."""
        assert self.plan.value is not None
        names, places = distinct(batch.cells.to_series(parameter))
        keys = keys_of(names)
        units = None if self.plan.unit is None else batch.cells.to_series(self.plan.unit)
        fields, sources = {}, {}
        lost = {reason: np.zeros(len(places), np.bool_) for reason in _LOSSES}
        other = np.ones(len(places), np.bool_)
        for index, (name, source) in self._parameters.items():
            unit = heading(name).unit
            alike = [at for at in matching(name, keys) if unit in (None, heading(names[at]).unit)]
            rows = np.isin(places, alike) & other
            if rows.any():
                own = RowBatch(batch.cells[:, [self.plan.value]].filter(rows), batch.lines[rows])
                own_units = None if units is None else units.filter(rows)
                found, faults = self._values(own, {0: source}, own_units, [self.plan.value])
                fields[index], sources[index] = np.full(len(rows), np.nan), source
                fields[index][rows] = found[0]
                for reason, mask in lost.items():
                    mask[rows] = faults[reason]
                other &= ~rows
        return fields, lost, sources, other

    @cached_property
    def _parameters(self) -> dict[int, tuple[str, FieldSource]]:
        names = list(self.layout.columns)
        sources = for_role(dict(enumerate(self.layout.columns.values())), self.plan.role)
        return {
            at: (
                names[at],
                s.model_copy(update={"unit": self.options.unit_for(s.channel) or s.unit}),
            )
            for at, s in sources.items()
        }

    def _own_ids(self, batch: RowBatch) -> tuple[Labels, Ints]:
        if self.plan.sensor is None:
            same = np.broadcast_to(np.int64(0), len(batch.lines))
            return np.array([self._sensor_in_title()], object), same
        names, places = distinct(batch.cells.to_series(self.plan.sensor))
        names = names.str.strip_prefix(self.layout.sensor_prefix or "")
        return np.array(names.to_list(), object), places

    def _sensor_in_title(self) -> str:
        if self.layout.name != GENERIC:
            for cells in self.header.sheet.head[: self.header.row]:
                keys = keys_of(cells[:-1])
                for at in (at for name in self.layout.sensor for at in matching(name, keys)):
                    return str(as_labels(pl.Series([cells[at + 1]]))[0])
        return ""


def _rejected_by(cells: pl.Series, rule: Rule) -> Mask:
    """Mark the cells that this rule of validity rejects."""
    labels, places = distinct(cells)
    labels = labels.str.replace(r"^\+?0*(\d+)$", "${1}")

    def among(patterns: tuple[str, ...]) -> Mask:
        found = np.zeros(len(labels), np.bool_)
        for pattern in patterns:
            found |= (
                labels.str.contains(f"(?i)^(?:{pattern})$", strict=False)
                .fill_null(False)
                .to_numpy()
            )
        return found

    flagged = (labels.cast(pl.Int64, strict=False).fill_null(0).to_numpy() & rule.bits) > 0
    broken: Mask = (among(rule.drop) | (~among(rule.keep) & bool(rule.keep)) | flagged)[places]
    return broken


def _unswap_cf1_atm(fields: dict[int, Floats], sources: dict[int, FieldSource]) -> int:
    """Swap cf1 and atm back, in place, where cf1 is the smaller. Return the number of rows.

    PurpleAir's firmware had the two labels swapped until late 2019.
    """
    places = {(source.channel, source.laser): at for at, source in sources.items()}
    count = 0
    for (channel, laser), cf1 in places.items():
        atm = places.get((channel.replace("_cf1", "_atm"), laser), cf1)
        gap = fields[atm] - fields[cf1]
        # A log may span the update. Within 1 µg/m³ the gap is noise, and the row follows the rest.
        swapped = np.where(np.abs(gap) > 1, gap > 0, (np.abs(gap) > 0) & (np.nansum(gap) > 1))
        if swapped.any():
            pair = fields[cf1], fields[atm]
            fields[cf1], fields[atm] = np.where(swapped, pair[::-1], pair)
            count = max(count, int(swapped.sum()))
    return count
