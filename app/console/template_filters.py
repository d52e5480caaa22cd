"""Numbers, times, names and model versions as pages show them."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from markupsafe import Markup

from app.calibration.aqi import INDICES
from app.calibration.pairing.report import TimeRange
from app.calibration.reports.model_report import Report
from app.calibration.training.comparison import RecipeRow
from app.console.wording import explained, prose
from app.core.results import VALUE
from app.core.time_zones import DAY, HOUR, zone
from app.core.times import now
from app.features.datasets.from_files import DatasetFile
from app.features.models.service import Version
from app.features.stations.service import Station

ABSENT = "–"
# An id, in the dialect of a box's `pattern`
ID_INPUT = r"[\w.:\-]{1,64}"

METRICS = {
    "slope": "Slope",
    "intercept": "Intercept",
    "pearson_r2": "Pearson r²",
    "rmse": "RMSE",
    "nrmse": "or normalised RMSE",
    "sd": "SD between units",
    "cv": "or CV between units",
}
LEFT_OUT = {
    "missing": "No PM2.5 value",
    "impossible": "Impossible value",
    "saturated": "At the sensor's full scale",
    "lasers_disagree": "The two lasers disagree",
    "repeat": "Repeats another row",
    "conflict": "Contradicts another row of the same time",
    "incomplete": "Too few readings in its hour or day",
    "stuck": "Stuck at one value",
    "dead": "At 0 for days, while the reference was not",
    "excluded": "In a period that was excluded",
    "clock": "The clock was off",
    "unpaired": "Nothing from the other side at that time",
}
FLAGS = {
    "missing_input": "No value: the row lacks what the model reads.",
    "lasers_disagree": "No value: the sensor's two lasers differ too much.",
    "fallback": "A simpler form of the model served, as an input was absent or implausible.",
    "extrapolated": "Beyond what the training data covers well.",
    "saturated": "At the sensor's full scale.",
    "unit_unknown": "The model was not trained on this sensor, so the interval is wider.",
}
INDEX_TITLES = {name: index.title for name, index in INDICES.items()}
ROLES = {
    "ingest": "ingest: posts readings",
    "read": "read: sees values and models",
    "public": "public: for a web page; values at rounded coordinates",
    "admin": "admin: does everything",
}
# The colour of a state's badge. Any other is grey.
TONES = {
    **dict.fromkeys(("active", "met", "succeeded", "ok", "working"), "good"),
    "running": "info",
    **dict.fromkeys(("watch", "retrain", "silent", "held back", "no station", "failing"), "warn"),
    **dict.fromkeys(("missed", "failed", "check sensor", "stopped", "lost"), "bad"),
}

_SPANS = {"year": 365 * DAY, "month": 30 * DAY, "day": DAY, "hour": HOUR, "minute": 60}

PRESETS = {
    "epa_2021": "US EPA 2021",
    "epa_fire_and_smoke": "US EPA Fire and Smoke Map",
    "nilson_2022": "Nilson 2022",
}
# Characters that fit across a printed page in the usual type, and in the next smaller
_PRINTED_WIDTHS = {"widest": 115, "wider": 88}


def number(value: float | None, digits: int = 2) -> str:
    return ABSENT if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{number(100 * share, 0)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(time: datetime | None, timezone: str = "UTC") -> str:
    return f"{time.astimezone(zone(timezone)):%d %b %Y}".lstrip("0") if time else ABSENT


def days(period: TimeRange, timezone: str) -> str:
    last = period.end - timedelta(seconds=1)
    return f"{day(period.start, timezone)} to {day(last, timezone)}"


def minute(time: datetime, timezone: str = "UTC") -> str:
    # An offset, since a name such as CST stands for several
    local = time.astimezone(zone(timezone))
    offset = local.isoformat()[-6:].replace("+00:00", "").replace("-", "−")
    return f"{day(time, timezone)}, {local:%H:%M} UTC{offset}"


def zone_name(timezone: str) -> str:
    """A time zone for display, with UTC before a bare offset."""
    return f"UTC{timezone.replace('-', '−')}" if timezone[0] in "+-" else timezone


def age(time: datetime | None) -> str:
    if time is None:
        return ABSENT
    seconds = (now() - time).total_seconds()
    # "14 months" says more than "1 year".
    unit = next((unit for unit, length in _SPANS.items() if seconds >= 2 * length), "minute")
    return counted(max(int(seconds // _SPANS[unit]), 0), unit)


def ago(time: datetime) -> Markup:
    text = f"{age(time)} ago" if (now() - time).total_seconds() >= 60 else "just now"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        time.isoformat(), minute(time), text
    )


def label(name: str) -> str:
    """An identifier such as `model.rolled_back`, as words."""
    text = "OK" if name == "ok" else re.sub(r"[._]", " ", name)
    return text[:1].upper() + text[1:]


def plain(value: object) -> str:
    """Any JSON value, on one line."""
    match value:
        case None | "" | []:
            return ABSENT
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case list():
            return ", ".join(map(plain, value))
        case dict():
            said = (f"{key}: {plain(part)}" for key, part in value.items() if part is not None)
            return ", ".join(said) or ABSENT
    return str(value)


def some(names: Sequence[str], shown: int = 4) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")


def paired(values: Sequence[str]) -> list[tuple[str, str]]:
    """The options of a list whose values are their own text."""
    return [(value, value) for value in values]


def trail(station: Station) -> list[tuple[str, str]]:
    return [("/", "Overview"), (f"/stations/{station.id}", station.name or station.id)]


def read_alike(files: Sequence[DatasetFile]) -> list[list[DatasetFile]]:
    """Group the files that were read in the same way, such as a year of daily logs."""
    groups: dict[object, list[DatasetFile]] = {}
    for file in files:
        groups.setdefault((file.side, file.layout, *file.used.items()), []).append(file)
    return list(groups.values())


@cache
def zone_names() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]


def method_name(version: Version | RecipeRow) -> str:
    """The method's name, or a preset's own."""
    if version.method != "preset":
        return version.method
    return PRESETS.get(str(version.params.get("name")), "own coefficients")


def settings_used(version: Version, report: Report) -> dict[str, Any]:
    """The method's settings, with those that a search chose in place of what it ignored."""
    given = {name: value for name, value in version.params.items() if value not in (None, [])}
    if version.method == "preset" and "name" in given:
        return {}
    chosen = report.details.get("chosen")
    if given.get("width") == "search" and isinstance(chosen, dict):
        given |= {name: f"{value} (found by search)" for name, value in chosen.items()}
    return given


def with_floor(equation: str) -> str:
    """The equation with the floor at zero, which every model's value has."""
    first, newline, rest = equation.partition("\n")
    return f"{VALUE} = max(0, {first.removeprefix(f'{VALUE} = ')}){newline}{rest}"


def width_class(equation: str) -> str:
    """The class that prints its tables small enough not to wrap. Formulas may wrap."""
    tables = equation.partition("\n\n")[2]
    widest = max(map(len, tables.splitlines()), default=0)
    return next((name for name, width in _PRINTED_WIDTHS.items() if widest > width), "")


_OF_VALUES = number, percent, counted, day, days, minute, age, ago, zone_name, label, plain, some
_OF_VERSIONS = method_name, settings_used, with_floor, width_class
FILTERS: dict[str, Callable[..., Any]] = {
    show.__name__: show for show in (*_OF_VALUES, *_OF_VERSIONS, prose, explained)
}
