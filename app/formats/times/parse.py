"""Parsing cells as times: ISO 8601, epoch numbers, spreadsheet days and written dates."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.core.errors import Ambiguous
from app.core.fixes import SetOption
from app.core.readings import Floats, Mask
from app.core.time_zones import DAY, HOUR, LAST_TIME, winter_and_summer
from app.formats.containers.sheet import as_labels, as_text, distinct
from app.formats.numbers import plain_numbers

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES, 1)}
# Spanish, Portuguese and German, where they differ
_MONTHS |= {"ene": 1, "fev": 2, "mrz": 3, "abr": 4, "mai": 5, "ago": 8, "set": 9}
_MONTHS |= {"out": 10, "okt": 10, "dic": 12, "dez": 12}
# Hours ahead of UTC. Those with several meanings (CST, IST, BST) come only from the file's zone.
_NAMES_BY_OFFSET = {
    -8: "pst",
    -7: "pdt mst",
    -6: "mdt",
    -5: "est cdt",
    -4: "edt",
    0: "z utc gmt",
    1: "cet wat",
    2: "cest eet cat sast",
    3: "eest eat",
    9: "jst kst",
    10: "aest",
    11: "aedt",
}
_ABBREVIATIONS = {
    name: hours for hours, names in _NAMES_BY_OFFSET.items() for name in names.split()
}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?(?: ?[(\[].*)?")
# Shapes that Polars reads ten times faster than `_STAMP` does, and whether they are local
_ISO = [
    (re.compile(rf"\d{{4}}{dash}\d\d{dash}\d\d{gap}\d\d:\d\d{seconds}{end}"), form, not end)
    for dash in "-/"
    for gap in "T "
    for seconds, second in ((r":\d\d", ":%S"), (r":\d\d\.\d+", ":%S%.f"), ("", ""))
    for end, mark in (("Z", "Z"), ("z", "z"), ("", ""), (r"[+-]\d\d:\d\d", "%:z"))
    for form in [f"%Y{dash}%m{dash}%d{gap}%H:%M{second}{mark}"]
]
_STAMP = (
    r"(?-u)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d\d?|[a-z]{3,9})[-/., ]+(?P<c>\d{4}|\d\d?)"
    r"(?:[-t ,_:]+(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)?)? ?(?P<zone>[a-z]{1,5}|(?:utc|gmt)? ?[+-]\d[ -~]*)?$"
)
_ZONE_BEHIND = (
    r"(?i)((?:\d:\d\d|t\d{4,6})(?:[.,]\d+)?(?: ?[ap]m)?) ?"
    r"(?:z|utc|[a-z]{2,4}t|(?:utc|gmt)? ?[+-]\d[^:]*(?::\d\d[^:]*)?)\s*$"
)
_SPAN, _TOP = re.compile(r"(?<![\d:])(\d\d?):(\d\d) ?[-–] ?(\d\d?):(\d\d)$"), 50
_MIDNIGHT = r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM|上午 ?12:00(?::00)?)$"
_DATE_MARKS = {"年": "-", "月": "-", "日": " ", "년": "-", "월": "-", "일": " ", "−": "-"}
_HALVES = {"上午": "am", "下午": "pm", "午前": "am", "午後": "pm", "오전": "am", "오후": "pm"}
_CLOCK_FIRST = r"^(\d\d?:[\d:]+(?: ?[ap]m)?),? (.+)$"
_COMPACT = (
    r"^(20\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[t _]?([0-2]\d):?([0-5]\d)?:?([0-5]\d)?)?(z|[+-].*)?$"
)
# Spreadsheets count days from 1899-12-30. These are 1982 to 2064.
_SERIALS, _SERIAL_1970 = (30_000, 60_000), 25_569
_EARLIEST_EPOCH = 1e8
# Taiwan counts its years from this one: 113 is 2024.
_MINGUO = 1911


@dataclass(frozen=True, slots=True)
class Stamps:
    """Times as a file shows them, before its time zone is applied."""

    seconds: Floats  # since 1970; NaN where there is no time
    local: Mask  # where they are by the wall clock, for want of an offset
    has_24: bool = False  # only a time that ends an interval is written 24:00


# Given the two numbers before the year of each date, says whether the day comes first
DayFirst = Callable[[pl.DataFrame], bool]


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    """Join the columns of a date, a time of day and perhaps an offset into one column."""
    if len(parts) == 1:
        return _without_ends(parts[0])
    texts = [_without_ends(as_labels(part)) for part in parts]
    if len(texts) > 2 and texts[0].str.contains(r"^\d{4}$").any():
        texts[:3] = [texts[0] + "-" + texts[1] + "-" + texts[2]]
    date = texts[0].str.replace(_MIDNIGHT, "")
    if len(texts) == 1:
        return date
    # A spreadsheet's time of day comes with its first date, and its 24:00 with the second.
    clock = texts[1].str.replace(r"^1899-12-3\d ", "").str.replace(r"^1900-01-01 00", "24")
    clock = _with_colons(clock)
    for part in texts[2:]:
        is_minute = part.str.contains(r"^\d+$")
        clock = clock + (":" + part.str.zfill(2)).zip_with(is_minute, " " + part)
    return (date + " " + clock).set(clock == "", None)


def _without_ends(cells: pl.Series) -> pl.Series:
    """Cut spans such as 13:00-14:00 to their start. Unlike an offset, their end moves with it."""
    if cells.dtype != pl.String:
        return cells
    spans = {found for cell in cells.head(_TOP) for found in _SPAN.findall(cell or "")}
    lengths = {(int(c) * 60 + int(d) - int(a) * 60 - int(b)) % 1440 for a, b, c, d in spans}
    is_span = len(spans) > 1 and len(lengths) == 1
    return cells.str.replace(r" ?[-–] ?\d\d?:\d\d$", "") if is_span else cells


def _with_colons(clock: pl.Series) -> pl.Series:
    """Write a column of times of day as 13:00: those such as 1300, 13-14 and SLOT-13."""
    if clock.str.contains(r"^\d\d? ?[-–] ?\d\d?$").any():
        clock = clock.str.replace(r" ?[-–].*", "")
    clock = clock.str.replace(r"^\p{L}+[-_ ]?(\d\d?)$|^(\d\d?) ?[h時时시]$", "${1}${2}")
    digits = clock.str.contains(r"^\d{1,6}$")
    longest = clock.filter(digits).str.len_bytes().max()
    if not isinstance(longest, int) or longest < 3:
        return clock
    padded = clock.str.zfill(4 if longest <= 4 else 6).str.replace_all(r"\d\d", "${0}:")
    return padded.str.strip_suffix(":").zip_with(digits, clock)


def read_formatted(parts: Sequence[pl.Series], form: str, as_local: bool = False) -> Stamps:
    """Parse times by strptime's codes, after joining the columns with spaces."""
    text = as_labels(parts[0])
    for part in parts[1:]:
        text = text + " " + as_labels(part)
    form = form.replace(".%f", "%.f")
    if re.search("%[HI]", form) and "%M" not in form:  # Polars wants both or neither
        text, form = text + " 00", form + " %M"
    if as_local and form.endswith("%z"):
        text, form = text.str.replace(r"(?:Z|[+-][\d:]+)$", ""), form.removesuffix("%z")
    form = form.replace("%z", "%#z")
    times = text.str.to_datetime(form, time_unit="us", strict=False)
    is_utc = re.search(r"%#z|%s|(?<!%)Z$", form)
    return Stamps(_in_range(_seconds(times)), np.full(len(text), as_local or not is_utc))


def read_stamps(
    cells: pl.Series, day_first: DayFirst, timezone: str | None, as_local: bool = False
) -> Stamps:
    """Parse a column of times. A cell that cannot be read gives NaN.

    `timezone` serves only to interpret abbreviations such as CST. Raises `Ambiguous` for one that
    it does not explain. With `as_local`, every time is read as it stands, whatever its offset.
    """
    if as_local:
        if isinstance(cells.dtype, pl.Datetime):
            cells = cells.dt.replace_time_zone(None)
        elif cells.dtype == pl.String:
            cells = cells.str.replace(_ZONE_BEHIND, "${1}")
        return replace(read_stamps(cells, day_first, timezone), local=np.ones(len(cells), np.bool_))
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        local = getattr(cells.dtype, "time_zone", None) is None
        return Stamps(_in_range(_seconds(cells)), np.full(len(cells), local))
    text = as_text(cells)
    seconds, is_local = np.full(len(text), np.nan), np.zeros(len(text), np.bool_)
    middle = text[len(text) // 2] if len(text) else None
    for shape, form, local in _ISO:
        if shape.fullmatch(middle or ""):
            times = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
            seconds, is_local[:] = _in_range(_seconds(times)), local
            break
    rest = np.flatnonzero(np.isnan(seconds))
    if not len(rest):
        return Stamps(seconds, is_local)
    seconds[rest], is_local[rest] = _parse_numeric(text.gather(rest))
    rest = np.flatnonzero(np.isnan(seconds))
    written = _parse_written(text.gather(rest), day_first, timezone)
    seconds[rest], is_local[rest] = written.seconds, written.local
    return Stamps(_in_range(seconds), is_local, written.has_24)


def date_numbers(cells: pl.Series) -> pl.DataFrame:
    """The first two numbers, as columns `a` and `b`, of each date written like 01/02/2024."""
    return _ambiguous_dates(_split_fields(as_text(cells)))


def _seconds(times: pl.Series) -> Floats:
    unit = getattr(times.dtype, "time_unit", None)
    # Nanoseconds are too many for a float to hold exactly.
    counts: Floats = (
        times.to_physical() // 1000 if unit == "ns" else times.to_physical()
    ).to_numpy()
    return counts * float(DAY) if unit is None else counts / (1e3 if unit == "ms" else 1e6)


def _in_range(seconds: Floats) -> Floats:
    known = (seconds >= 0) & (seconds <= LAST_TIME)
    return seconds if known.all() else np.where(known, seconds, np.nan)


def _parse_numeric(text: pl.Series) -> tuple[Floats, Mask]:
    """Read epoch numbers (seconds to nanoseconds) and spreadsheet days. Mark the latter local."""
    text = text.str.strip_chars().str.replace(",", ".", literal=True)
    number = plain_numbers(text.set(text.str.contains(_COMPACT), None)).to_numpy()
    serial = (number >= _SERIALS[0]) & (number <= _SERIALS[1])
    scale = 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], number)
    epoch = np.where(number >= _EARLIEST_EPOCH, number / scale, np.nan)
    days = np.where(serial, number, np.nan) - _SERIAL_1970
    return np.where(serial, np.rint(days * DAY), epoch), serial


def _split_fields(text: pl.Series) -> pl.DataFrame:
    """Split each cell into the named groups of `_STAMP`, respelling it first if need be."""
    cell = pl.first().str.strip_chars(" \t\x00\x1a\ufeff'").str.to_lowercase()
    fields = text.to_frame().select(cell.str.extract_groups(_STAMP).struct.unnest())
    dashed_clock = fields["minute"].is_null() & fields["zone"].is_not_null()
    if fields["a"].null_count() == text.null_count() and not dashed_clock.any():
        return fields
    respelled = (
        cell.str.normalize("NFKC")
        .str.replace_many(_DATE_MARKS | {"a.m.": "am", "p.m.": "pm", "ä": "a"})
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d+) ?([-/.]) ?(\w+) ?[-/.] ?(\d+)\.?", "${1}${2}${3}${2}${4}")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d{4})", "${1}-${2}-${3}")
        .str.replace(r"^(?:[a-z]{3} )?([a-z]{3} \d+) (\d+:.+) (\d{4})$", "${1} ${3} ${2}")
        .str.replace(r"([ _t]\d\d)[-_](\d\d)[-_](\d\d)$", "${1}:${2}:${3}")
        .str.replace(r"([ _]\d\d)[-_](\d\d)$", "${1}:${2}")
        .str.replace_all(r" ?: ?", ":")
        .str.replace(r"([ t]\d\d:\d\d:\d\d):(\d{3})$", "${1}.${2}")
        .str.replace_all(r":(\d)\b", ":0${1}")
        .str.replace(r"(\d:\d\d) - \d\d?:\d\d$|(\d) ?[時时시]$", "${1}${2}")
        .str.replace(f"({'|'.join(_HALVES)}) ?([\\d:]+)", "${2} ${1}")
        .str.replace_many(_HALVES)
        .str.replace(_CLOCK_FIRST, "${2} ${1}")
        .str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6} ${7}")
        .str.replace(r" ?:+ ", " ")
        .str.strip_chars()
    )
    return text.to_frame().select(respelled.str.extract_groups(_STAMP).struct.unnest())


def _ambiguous_dates(fields: pl.DataFrame) -> pl.DataFrame:
    """The dates that could have either the day or the month first."""
    # Nobody writes the month first with points.
    short = (pl.col("a").str.len_bytes() <= 2) & (pl.col("b").str.len_bytes() <= 2)
    return fields.filter(short & (pl.col("mark") != ".")).select(pl.col("a", "b").cast(pl.Int32))


def _parse_written(text: pl.Series, day_first: DayFirst, timezone: str | None) -> Stamps:
    fields = _split_fields(text)
    undecided = _ambiguous_dates(fields)
    a, b, c, hour, minute = (
        pl.col(name).cast(pl.Int64, strict=False) for name in ("a", "b", "c", "hour", "minute")
    )
    named_a, named_b = (
        pl.col(name).str.head(3).replace_strict(_MONTHS, default=None) for name in "ab"
    )
    year_first = a.is_not_null() & (pl.col("a").str.len_bytes() > 2)
    by_day = undecided.is_empty() or day_first(undecided)
    month_first = a.is_null() | (
        ~year_first & b.is_not_null() & (pl.col("mark") != ".") & (not by_day)
    )
    year = (
        pl.when(year_first)
        .then(a + _MINGUO * (a < 1000))
        .when(c < 70)
        .then(c + 2000)
        .when(c < 100)
        .then(c + 1900)
        .otherwise(c)
    )
    month = pl.when(month_first).then(a.fill_null(named_a)).otherwise(b.fill_null(named_b))
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half")
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    )
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    clock = hour.fill_null(0) * HOUR + minute.fill_null(0) * 60 + second
    possible = (clock <= DAY) & (minute.fill_null(0) < 60) & (second < 61)
    found = fields.select(
        seconds=pl.when(possible).then(date.cast(pl.Int64) * DAY + clock), has_24=clock == DAY
    )
    names, places = distinct(fields["zone"].set(found["seconds"].is_null(), None))
    offsets = np.array([_suffix_offset(name, timezone) for name in names], np.float64)
    seconds = found["seconds"].to_numpy() - offsets[places]
    return Stamps(seconds, fields["zone"].is_null().to_numpy(), bool(found["has_24"].any()))


def _suffix_offset(name: str, timezone: str | None) -> float:
    """Seconds ahead of UTC for the text after a time, or NaN if that text is no zone."""
    if not name:
        return 0
    if fixed := _OFFSET.fullmatch(name):
        return int(f"{fixed[1]}1") * (int(fixed[2]) * HOUR + int(fixed[3] or 0) * 60)
    if not name.isalpha():
        return np.nan
    for moment in winter_and_summer(timezone or "UTC"):
        if (moment.tzname() or "").lower() == name and (offset := moment.utcoffset()) is not None:
            return offset.total_seconds()
    if name in _ABBREVIATIONS:
        return _ABBREVIATIONS[name] * HOUR
    if len(name) < 3 or not name.endswith("t"):
        return np.nan
    hint = "a zone that uses that name, such as Asia/Kolkata for IST, or take it off the times"
    raise Ambiguous(
        f"The times end in {name.upper()}, which does not tell their offset.",
        SetOption("timezone", hint=hint),
    )
