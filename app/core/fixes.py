"""What a person can do about an error, as values that each front end puts in its own words.

To add a kind of fix, subclass `Fix` here; as a dataclass if it has fields, which are text, whole
numbers or tuples of text. Its `sentence` reads right anywhere, so it names no route, flag or box.
That is what gets stored, and what a front end shows unless it has better words:
`app.web.problems.api_words`, `app.cli.wording.terminal_words`, `app.console.wording.page_words`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

KINDS: dict[str, type["Fix"]] = {}

_LISTED = 60


@dataclass(frozen=True)
class Fix:
    kind: ClassVar[str]  # its name in a problem document, which programs rely on
    sentence: ClassVar[str]  # braces name the fix's fields

    def __init_subclass__(cls, kind: str) -> None:
        if KINDS.setdefault(kind, cls) is not cls:
            raise TypeError(f"Two fixes have the kind {kind!r}.")
        cls.kind = kind

    def __str__(self) -> str:
        return self.sentence.format_map(vars(self))

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": str(self), **asdict(self)}

    @staticmethod
    def from_json(given: Mapping[str, Any]) -> "Fix":
        """The inverse of `to_json`. A fix that only another release knows becomes `Advice`."""
        kind = KINDS.get(given["kind"], Advice)
        names = {field.name for field in fields(kind)}
        if not names <= given.keys():
            return Advice(given["text"])
        return kind(**{n: tuple(x) if isinstance(x := given[n], list) else x for n in names})


def listing(names: Sequence[str]) -> str:
    """Users' names, few and short enough for a message."""
    shown = ", ".join(name[:80] for name in names[:_LISTED])
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED} more"


@dataclass(frozen=True)
class Advice(Fix, kind="advice"):
    """A fix that is the same sentence everywhere."""

    text: str
    sentence = "{text}"


@dataclass(frozen=True)
class SetOption(Fix, kind="set_option"):
    """Read the files again with this option. Without `choices`, `hint` describes its value."""

    option: str
    choices: tuple[str, ...] = ()
    hint: str = ""

    @property
    def wanted(self) -> str:
        """What the value may be, or nothing if that goes without saying."""
        return f"one of: {listing(self.choices)}" if self.choices else self.hint

    def __str__(self) -> str:
        return f"Set `{self.option}`{f' to {self.wanted}' if self.wanted else ''}."


@dataclass(frozen=True)
class ShiftClock(SetOption, kind="shift_clock"):
    """The one choice is the hours to add to the sensors' times, or to one unit's."""

    @property
    def all_units(self) -> bool:
        return self.option == "clock_shift"

    def offer(self, setting: str, other_side: str) -> str:
        """The advice. With a number, `setting` moves the sensor and `other_side` the monitor."""
        hours = "".join(self.choices[:1])
        move = f"use {setting}{hours} to move the sensor"
        if self.all_units:
            back = hours[1:] if hours.startswith("-") else f"-{hours}"
            move += f", or {other_side}{back} to move the reference"
        keep = f"Using {setting}0 keeps the times as they are."
        return f"Correct the file's timezone or stamp, or {move}. {keep}"

    def __str__(self) -> str:
        setting = "a clock shift of " if self.all_units else f"`{self.option}` of "
        return self.offer(setting, "`reference.clock_shift` of ")


class CheckDateOrder(Fix, kind="check_date_order"):
    sentence = "Use files of the same period; if these are, set the order of dates."


class GiveBothSides(Fix, kind="give_both_sides"):
    sentence = (
        "Give the sensor's files and the monitor's, each as such, or one table with `time`,"
        " `reference` and the sensor's channels."
    )


class AttachFile(Fix, kind="attach_file"):
    sentence = "Choose at least one."


class SendLess(Fix, kind="send_less"):
    sentence = "Send less at a time."


class ChooseLayout(Fix, kind="choose_layout"):
    sentence = "Choose a built-in layout, or one that was saved."


class UseExportedModel(Fix, kind="use_exported_model"):
    sentence = "Use a model file as pmcal exported it."


@dataclass(frozen=True)
class CreateStation(Fix, kind="create_station"):
    station: str
    sentence = "Create the station first."


class GiveStationZone(Fix, kind="give_station_zone"):
    sentence = "Give one such as Asia/Taipei or -05:00."


@dataclass(frozen=True)
class AssignSensor(Fix, kind="assign_sensor"):
    sensor: str
    station: str
    sentence = "An admin can assign the sensor to {station!r}."


@dataclass(frozen=True)
class MarkCollocation(Fix, kind="mark_collocation"):
    station: str
    sentence = "Mark the sensor that stands beside the monitor."


@dataclass(frozen=True)
class ChangeCollocation(Fix, kind="change_collocation"):
    collocation: int
    sentence = "End or remove it first."


@dataclass(frozen=True)
class AddReference(Fix, kind="add_reference"):
    station: str
    sentence = "Add the monitor's values to the station."


@dataclass(frozen=True)
class SetSchedule(Fix, kind="set_schedule"):
    station: str
    sentence = "Set one first."
