"""Which of a file's rows are usable, and why the others are not."""

import unicodedata

import numpy as np
import polars as pl

from app.core.readings import Ints, Labels, Mask, Readings
from app.formats.containers.sheet import RowBatch, as_labels, as_text, distinct
from app.formats.layout import GENERIC_LONG, built_in
from app.formats.tables.row_parser import ParsedRows, RowParser
from app.formats.tables.table import Skipped, count_skipped

REASONS = {
    "extra_cells": "have more cells than the header (a decimal comma needs quotes)",
    "other_header": "lie under a later header with other columns",
    "other_parameter": "are of other parameters than PM2.5",
    "other_site": "are of other sites",
    "marked_invalid": "are marked invalid",
    "no_time": "have no time that can be read",
    "missing_code": "hold a code for a missing value",
    "not_a_number": "hold text in place of a number",
    "no_value": "have no value",
    "skipped_hour": "lie in an hour that the zone's clocks skip",
}
SITE_PARTS = " / "


class UsableRows:
    """Collects the usable rows of each batch, and counts the others by reason."""

    def __init__(self, parser: RowParser) -> None:
        self.parser = parser
        self.skipped: dict[str, Skipped] = {}
        self.damaged: dict[str, Skipped] = {}  # rows that are kept, though they lost a value
        self.parts: list[Readings] = []  # whose times are still as the file shows them
        self.lines: list[Ints] = []
        self.local: list[Mask] = []
        self.usable: list[Mask] = []
        self.monitors: list[Labels] = []  # beside `lines`, if a column names them
        self.sites: set[str] = set()
        self.ids: set[str] = set()  # what the file itself calls the sensors of usable rows
        self.parameters: set[str] = set()  # all that a table of the generic long layout has
        self.held_sites: set[str] = set()
        self.other_sites: set[str] = set()
        self._spellings: dict[str, str] = {}  # the first spelling of each site's name
        self.has_24, self.swapped = False, 0
        self.untimed, self.untimed_example = 0, ""

    def add(self, batch: RowBatch) -> None:
        plan, rows = self.parser.plan, self.parser.parse(batch)
        empty = np.ones(len(rows.lines), np.bool_)
        for values in rows.channels.values():
            empty &= np.isnan(values)
        untimed = np.isnan(rows.stamps.seconds)
        sites, places = self._sites(batch)
        asked = self.parser.options.site if plan.sites else None
        others = np.array([not _is_site(site, asked) for site in sites], np.bool_)[places]
        lost = {reason: mask & empty for reason, mask in rows.lost.items()}
        if "marked_invalid" in rows.void:
            lost["marked_invalid"] = rows.void["marked_invalid"] | lost.get("marked_invalid", False)
        reasons = rows.void | lost | {"other_site": others, "no_time": untimed, "no_value": empty}
        keep = np.ones(len(empty), np.bool_)
        for reason in REASONS:
            if reason == "marked_invalid":
                own = keep & ~untimed
            if reason in reasons:
                count_skipped(self.skipped, reason, rows.lines[keep & reasons[reason]])
                keep &= ~reasons[reason]
        for reason, mask in rows.lost.items():
            count_skipped(self.damaged, reason, rows.lines[keep & mask])
        self._count_unreadable_times(batch, rows, untimed & ~empty)
        self.ids.update(filter(None, present(*rows.ids, keep)))
        self.sites.update(present(sites, places, keep))
        self.other_sites.update(present(sites, places, others & ~empty & ~untimed))
        # A monitor's void hours stay for now: they show its interval, and what it has withdrawn.
        held = own if plan.role == "reference" else keep
        self.held_sites.update(present(sites, places, held))
        self.parts.append(Readings(rows.stamps.seconds, rows.sensor, rows.channels)[held])
        self.lines.append(rows.lines[held])
        if (at := plan.monitor) is not None:
            names, numbers = distinct(as_labels(batch.cells.to_series(at)))
            self.monitors.append(np.array(names.to_list(), object)[numbers[held]])
        self.local.append(rows.stamps.local[held])
        self.usable.append(keep[held])
        if self.parser.layout is built_in()[GENERIC_LONG] and plan.parameter is not None:
            self.parameters.update(as_labels(batch.cells.to_series(plan.parameter).unique()))
        self.has_24 |= rows.stamps.has_24
        self.swapped += rows.swapped

    def _sites(self, batch: RowBatch) -> tuple[Labels, Ints]:
        if not self.parser.plan.sites:
            return np.array([""], object), np.zeros(len(batch.lines), np.int64)
        parts = {str(at): as_labels(batch.cells.to_series(at)) for at in self.parser.plan.sites}
        joined = pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator=SITE_PARTS))
        sites, places = distinct(joined.to_series())
        spelled = [self._spellings.setdefault(_normalised(site), site) for site in sites]
        return np.array(spelled, object), places

    def _count_unreadable_times(self, batch: RowBatch, rows: ParsedRows, untimed: Mask) -> None:
        """Count the rows whose time has digits but cannot be read, and keep one as an example."""
        if untimed.any():
            # Totals under the data have a word or nothing in place of a time.
            text = as_text(self.parser.times.cells(batch))
            failed = np.flatnonzero(untimed & text.str.contains(r"\d").fill_null(False).to_numpy())
            self.untimed += len(failed)
            for row in failed[: not self.untimed_example].tolist():
                self.untimed_example = f"{text[row][:60]!r} on line {rows.lines[row]}"


def present(labels: Labels, places: Ints, rows: Mask) -> Labels:
    """The labels that these rows have."""
    if len(labels) == 1:
        return labels[: int(rows.any())]
    return labels[np.bincount(places[rows], minlength=len(labels)) > 0]


def _is_site(site: str, asked: str | None) -> bool:
    """Whether the user asked for this site, by its whole name or by some parts of it."""
    return asked is None or site_parts(asked) <= site_parts(site)


def site_parts(site: str) -> set[str]:
    return {part.strip() for part in _normalised(site).split(SITE_PARTS)}


def _normalised(site: str) -> str:
    return unicodedata.normalize("NFKC", site).casefold()
