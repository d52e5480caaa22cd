"""The form fields for options on reading and pairing files, and questions about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from app.console.uploads.file_preview import FilePreview, sample
from app.core.errors import Ambiguous
from app.core.fixes import ShiftClock
from app.core.time_zones import standard_time_behind
from app.formats.containers.archives import Upload
from app.formats.options import ReadOptions

Choices = list[tuple[str, str]]  # each a value and its text

_LABELS = {
    "timezone": "Time zone",
    "force_timezone": "Times marked with another zone",
    "time_column": "Column of the time",
    "time_format": "Form of the times",
    "start_time": "Start of the log",
    "year_first": "Place of the year",
    "site_column": "Column of the monitors' names",
    "sensor_column": "Column of the sensors' ids",
    "header": "Names of the columns",
    "repeats": "Rows of one time",
    "ignore_case": "Ids that differ in case",
    "stamp": "Each time marks",
    "day_first": "Order of dates",
    "column": "Column of PM2.5",
    "second_column": "Column of a second laser",
    "humidity_column": "Column of humidity",
    "temperature_column": "Column of temperature",
    "reference_column": "Column of the reference",
    "site": "Monitor",
    "sheet": "Sheet",
    "units": "Units",
    "sensor": "Sensor",
    "layout": "Layout",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "clock_shift": "Hours to add to the sensors' times",
    "exclude": "Periods to leave out",
    "reference_clock_shift": "Hours to add to the reference's times",
    "reference_mean": "Each reference value is",
    "reference_scale": "The reference is",
    "sensor_scale": "The sensor's PM2.5 is",
    "pm10": "If PM2.5 is above PM10",
    "zeros": "Days in which a sensor reads 0",
    "roles": "The sensor's and the monitor's data",
    "monitor": "The file's monitor is",
    "confirm": "A large change",
}
_TITLES = {
    "timezone": "Which time zone are the times in?",
    "day_first": "Does the day or the month come first?",
    "year_first": "Does the year come first or last?",
    "time_column": "Which column holds the time?",
    "time_format": "How are the times written?",
    "start_time": "When did this log start?",
    "header": "What are the columns called?",
    "encoding": "How is the text encoded?",
    "repeats": "What should become of rows with the same time?",
    "ignore_case": "Are these one sensor?",
    "column": "Which column holds PM2.5?",
    "reference_column": "Which column holds the reference?",
    "site": "Which monitor is yours?",
    "sheet": "Which sheet should be read?",
    "units": "Which unit is this in?",
    "sensor": "Which sensor is this file from?",
    "clock_shift": "The clocks seem to disagree",
    "reference_mean": "The reference seems to be smoothed",
    "reference_scale": "Is the reference an index?",
    "sensor_scale": "Is the sensor's PM2.5 an index?",
    "pm10": "PM2.5 is above PM10",
    "roles": "Whose data is this?",
    "monitor": "Is this another monitor?",
    "confirm": "Change so many values?",
}
_SCALES = {
    "us_aqi": "The US index of 2024: convert it",
    "us_aqi_2012": "The US index from before May 2024: convert it",
    "concentration": "µg/m³, as it stands",
}
_CHOICES = {
    "stamp": {"start": "The start of its interval", "end": "The end of its interval"},
    "day_first": {"true": "Day first (31/12)", "false": "Month first (12/31)"},
    "year_first": {"true": "Year first (24-12-31)", "false": "Year last (31-12-24)"},
    "force_timezone": {"true": "Are local: use the time zone", "false": "Are right as marked"},
    "repeats": {"mean": "Average them", "keep": "Treat them as repeats: the first counts"},
    "ignore_case": {"true": "They are one sensor", "false": "They are different sensors"},
    "reference_mean": {
        "hour": "Its hour's mean",
        "nowcast": "A NowCast",
        "24h": "A running 24-hour mean",
    },
    "reference_scale": _SCALES,
    "sensor_scale": _SCALES,
    "pm10": {"swap": "Swap the two", "drop": "Leave PM10 out", "keep": "Keep both as they are"},
    "zeros": {"keep": "Keep them"},
    "roles": {"swap": "They are mixed up: swap them", "as_given": "It is right as I gave it"},
    "monitor": {
        "same": "The same one, under another name",
        "new": "A new one, which takes its place",
    },
    "confirm": {"true": "Go ahead. It can be undone."},
}
_UNITS = {"F": "°F", "C": "°C", "fraction": "A fraction, from 0 to 1", "%": "Per cent"}
_PLACEHOLDERS = {
    "exclude": "2024-03-01/2024-03-04; …",
    "clock_shift": "Checked for you",
    "reference_clock_shift": "",
    "time_format": "%d/%m/%Y %H:%M",
}
# Another option that may be the answer, which gets a box while the first is asked
_INSTEAD = {
    "time_column": ("site_column", "time_format"),
    "time_format": ("time_column", "start_time"),
    "repeats": ("time_column", "site_column"),
    "site": ("sensor_column",),
    "column": ("encoding",),
}

READING = ("timezone", "force_timezone", "stamp", "day_first", "column")
# What a sensor's file may hold beside its PM2.5
FURTHER_COLUMNS = ("second_column", "humidity_column", "temperature_column")


@dataclass(frozen=True, slots=True)
class Question:
    option: str
    title: str
    label: str
    finding: str
    choices: Choices
    sample: FilePreview | None
    further: Choices  # options that may take another of the choices, and their labels

    @classmethod
    def of(
        cls,
        error: Ambiguous,
        uploads: Sequence[Upload] = (),
        timezone: str = "UTC",
        given: Mapping[str, str] = {},
    ) -> Self:
        """`timezone` is that of times without an offset, and `given` are the form's fields."""
        name = _name(error.option)
        side = error.option.removesuffix(name)
        answers = {option.removeprefix(side): text for option, text in given.items()}
        offered = [*error.choices, "0"] if name == "clock_shift" else error.choices
        if offset := standard_time_behind(error, timezone):
            offered = [offset, *offered]
        further = FURTHER_COLUMNS if error.option in ("column", "sensor.column") else ()
        about = [upload for upload in uploads if error.option.startswith(f"{upload.part}.")]
        # A file's first rows help only with a question on how to read it.
        on_reading = name in ReadOptions.model_fields
        return cls(
            error.option,
            title=_TITLES.get(name, "One thing is unclear"),
            label=_LABELS.get(name, name),
            finding=_finding(error),
            choices=[(choice, _worded(name, choice)) for choice in offered],
            sample=sample(about or uploads, error.files, answers) if on_reading else None,
            further=[(error.option.replace("column", x), _LABELS[x]) for x in further],
        )

    @property
    def instead(self) -> list[str]:
        """Other options of the same files that may settle the question."""
        name = _name(self.option)
        return [self.option.removesuffix(name) + other for other in _INSTEAD.get(name, ())]

    @property
    def unit(self) -> str:
        """The one sensor that it is about, if any."""
        scope, _, unit = self.option.rpartition(".")[0].partition(".")
        return unit if scope == "sensors" else ""

    def has_box(self, option: str) -> bool:
        return option == self.option or option in dict(self.further)


@dataclass(frozen=True, slots=True)
class OptionBox:
    option: str
    label: str
    value: str
    choices: Choices
    placeholder: str


def boxes(
    groups: Mapping[str, Iterable[str]], given: Mapping[str, str], asking: Question | None
) -> dict[str, list[OptionBox]]:
    """Form fields by group, plus a group that keeps earlier answers. Omits the one being asked."""
    listed = {option for options in groups.values() for option in options}
    others = [option for option in given if option not in listed]
    instead = [option for option in (asking.instead if asking else ()) if option not in listed]
    groups = {
        **groups,
        "If no answer above fits": [option for option in instead if option not in others],
        "Your other answers": others,
    }
    return {
        title: [
            _box(option, given.get(option, ""), option in listed)
            for option in options
            if not (asking and asking.has_box(option))
        ]
        for title, options in groups.items()
    }


def is_zone(answer: str) -> bool:
    """Whether clocks that disagree were settled with an offset like -05:00, and not with hours."""
    return ":" in answer


def _box(option: str, value: str, grouped: bool) -> OptionBox:
    scope, _, name = option.removeprefix("files.").rpartition(".")
    label = _LABELS.get(name, name) + ("" if grouped or not scope else f" ({scope})")
    if grouped and option.startswith("files."):
        label = scope
    choices = list(_CHOICES.get(name, {}).items())
    return OptionBox(option, label, value, choices, _PLACEHOLDERS.get(name, "As detected"))


def _finding(error: Ambiguous) -> str:
    """What is unclear. The form shows how to answer, unless there is nothing to choose from."""
    if error.choices or not (error.fix.hint or isinstance(error.fix, ShiftClock)):
        return error.cause
    return f"{error.cause} Enter {error.fix.hint}." if error.fix.hint else str(error)


def _name(option: str) -> str:
    return option.rpartition(".")[2]


def _worded(name: str, choice: str) -> str:
    if name == "clock_shift" and is_zone(choice):
        return f"The files stay on standard time all year: use UTC{choice}"
    if name == "clock_shift":
        hours = float(choice)
        moved = f"Move the sensors' times {abs(hours):g} h {'later' if hours > 0 else 'earlier'}"
        return moved if hours else "The clocks are right: keep the times as they are"
    if name == "header":
        return "Number them, and ask me which is which"
    if name == "units":
        return _UNITS.get(choice.rpartition(",")[2], choice)
    return _CHOICES.get(name, {}).get(choice, choice)
