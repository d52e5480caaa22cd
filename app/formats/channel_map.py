"""What an admin says about a sensor's fields, over what its kind of device means by them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from app.calibration.channels import LASERS, LIVE_LASER, MASSES
from app.errors import Invalid
from app.formats.mapping import REFERENCE, FieldMap, Source, Values, translate
from app.formats.messages import Dialect, Message

MAX_FIELDS = 1000  # in one reading, nested ones too
_LONGEST_PATH = 200
_LASERS_PM2_5 = ("pm2_5_cf1", "pm2_5", "pm2_5_atm")


class Target(Source, frozen=True):
    """The channel that a field holds. A bare name stands for that channel in our own unit."""

    @model_validator(mode="after")
    def _is_measured(self) -> Self:
        if self.channel in (REFERENCE, LIVE_LASER):
            raise ValueError(f"no field of a sensor can be its {self.channel}")
        return self


def _size(mass: str) -> str:
    return mass.removesuffix("_cf1").removesuffix("_atm")


def _names_a_variant(name: str, to: Source) -> bool:
    plain = name in MASSES and name != to.channel and not (to.unit or to.laser)
    return plain and _size(name) == _size(to.channel)


def _leaves(fields: Iterable[tuple[object, object]], path: str) -> Iterator[tuple[str, object]]:
    """Nested fields under names like `air.pm25` and `values.0`."""
    for key, value in fields:
        name = f"{path}{key}"
        if isinstance(value, dict | list) and len(name) < _LONGEST_PATH:
            yield from _leaves(
                value.items() if isinstance(value, dict) else enumerate(value), f"{name}."
            )
        else:
            yield name, value


@dataclass(frozen=True)
class ChannelMap:
    entries: Mapping[str, Source | None]  # None for a field to pass over; the first ones win
    laser_off: Literal["a", "b"] | None = None

    @cached_property
    def variants(self) -> dict[str, str]:
        """Entries like pm2_5 → pm2_5_cf1. They are of the channel, whichever field it came in."""
        entries = self.entries.items()
        return {name: to.channel for name, to in entries if to and _names_a_variant(name, to)}

    @cached_property
    def fields(self) -> FieldMap:
        """The other entries, each of which replaces the usual meaning of a field."""
        return {name: to for name, to in self.entries.items() if to and name not in self.variants}

    def read(self, message: Message, dialect: Dialect) -> tuple[dict[str, float], list[str]]:
        """The message's channels, and its fields that were not understood."""
        numbers: dict[str, float] = {}
        sources: dict[str, Source] = {}
        fillers: dict[tuple[str, str | None], str] = {}
        ignored = []
        for name, source, value in self._meanings(message.fields, dialect):
            if source is None:
                ignored.append(name)
                continue
            try:
                number = dialect.measure(value, name, source)
            except Invalid:
                if not dialect.forgiving:
                    raise
                ignored.append(name)
                continue
            if number is not None:
                first = fillers.setdefault((source.channel, source.laser), name)
                if first == name:
                    numbers[name], sources[name] = number, source
                elif first not in self.fields:
                    ignored.append(name)
        if self.laser_off and (live := self._live_alone(fillers)):
            dead = {name for name, source in sources.items() if source.laser == self.laser_off}
            channels = translate({k: x for k, x in numbers.items() if k not in dead}, sources)
            pm2_5 = next((channels[name] for name in _LASERS_PM2_5 if name in channels), None)
            return self.adjust(channels if pm2_5 is None else channels | {live: pm2_5}), ignored
        return self.adjust(translate(numbers, sources)), ignored

    def _live_alone(self, filled: Collection[tuple[str, str | None]]) -> str | None:
        """The live laser's own channel, if the lasers did not send the same fields.

        The dead one's share can then not be taken out of their means, so it must not enter them.
        """
        a, b = ({channel for channel, laser in filled if laser == one} for one in "ab")
        return None if a == b else LASERS[self.laser_off == "a"]

    def _meanings(
        self, fields: Mapping[str, object], dialect: Dialect
    ) -> list[tuple[str, Source | None, object]]:
        """Each field that matters, with its source if it has one. The map's own come first."""
        own = {}
        usual: list[tuple[str, Source | None, object]] = []
        pending: list[tuple[str, object]] = list(fields.items())
        for name, value in pending:
            if name in self.entries and name not in self.variants:
                own[name] = value
            elif source := dialect.meaning(name):
                usual.append((name, source, value))
            elif isinstance(value, dict | list) and value and len(name) < _LONGEST_PATH:
                pending += islice(_leaves([(name, value)], ""), MAX_FIELDS + 1)
            elif not dialect.is_housekeeping(name):
                usual.append((name, None, value))
            if len(pending) > MAX_FIELDS:
                raise Invalid(f"A reading has at most {MAX_FIELDS:,} fields. Send fewer.")
        if not own:
            return usual
        return [*((name, to, own[name]) for name, to in self.fields.items() if name in own), *usual]

    def adjust(self, channels: dict[str, Values]) -> dict[str, Values]:
        """Applies what is said of channels, not of fields, to numbers or to whole columns."""
        if not (self.entries or self.laser_off):
            return channels
        adjusted = {name: x for name, x in channels.items() if self.entries.get(name, name)}
        for name, variant in self.variants.items():
            if name in channels:
                adjusted[variant] = channels[name]
                # What the sensor sends as that variant stays, unless it is said to be another.
                if variant in channels and variant not in self.variants:
                    sent = channels[variant]
                    filled: Any = np.where(np.isnan(sent), channels[name], sent)[()]
                    adjusted[variant] = filled
        if self.laser_off and (lasers := [channels[name] for name in LASERS if name in channels]):
            live = 2.0 if self.laser_off == "a" else 1.0
            adjusted[LIVE_LASER] = np.fmax(lasers[0], lasers[-1]) * 0 + live
        return adjusted
