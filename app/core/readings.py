"""Readings and pairs as columns. NaN marks whatever is absent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Labels = NDArray[np.object_]
Selection = slice | Mask | Ints


@dataclass(frozen=True, slots=True)
class Readings:
    """Rows of sensor values, held as one array for each column. Indexing selects rows."""

    time: Floats  # seconds since 1970 in UTC; for a mean, the start of its interval
    sensor: Labels  # "" where the sensor is not named
    channels: Mapping[str, Floats]

    @classmethod
    def unnamed(cls, time: Floats, channels: Mapping[str, Floats]) -> "Readings":
        """Make readings whose sensor has no name."""
        return cls(time, np.broadcast_to(np.array("", object), len(time)), channels)

    @classmethod
    def of_rows(
        cls, time: ArrayLike, sensor: ArrayLike, rows: Sequence[Mapping[str, float]]
    ) -> "Readings":
        """Make readings from one mapping of channel to value for each row."""
        names = sorted({name for row in rows for name in row})
        channels = {name: np.array([row.get(name, nan) for row in rows], float) for name in names}
        return cls(np.array(time, float), np.array(sensor, object), channels)

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        """Put the parts end to end. A channel that a part lacks is NaN in its rows."""
        names = dict.fromkeys(name for part in parts for name in part.channels)
        return cls(
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.sensor for part in parts]),
            {name: np.concatenate([part.channel(name) for part in parts]) for name in names},
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Selection) -> "Readings":
        channels = {name: values[rows] for name, values in self.channels.items()}
        return Readings(self.time[rows], self.sensor[rows], channels)

    def channel(self, name: str) -> Floats:
        """Return a channel's values, or all NaN if the readings lack it."""
        return self.channels[name] if name in self.channels else np.full(len(self), np.nan)

    def names(self) -> Labels:
        """The sensors' names, with repeats, unless one name stands for all the rows."""
        return self.sensor[:1] if self.sensor.strides == (0,) else self.sensor

    def by_row(self) -> list[dict[str, float]]:
        """Return a mapping of channel to value for each reading, without its NaNs."""
        rows: list[dict[str, float]] = [{} for _ in range(len(self))]
        for name, values in self.channels.items():
            for row, value in zip(rows, values.tolist(), strict=True):
                if value == value:
                    row[name] = value
        return rows


@dataclass(frozen=True, slots=True)
class Pairs:
    """Sensor means beside the reference, oldest first. Every pair has a time and a reference."""

    readings: Readings
    reference: Floats  # µg/m³
    # Whose reference it is; "" where that is not named. A single name stands for all the rows.
    monitor: Labels = field(default_factory=lambda: np.array("", object))

    def __post_init__(self) -> None:
        object.__setattr__(self, "monitor", np.broadcast_to(self.monitor, len(self)))

    def at(self, monitor: str) -> "Pairs":
        """Return these pairs as those of this monitor."""
        return Pairs(self.readings, self.reference, np.array(monitor, object))

    @classmethod
    def join(cls, parts: Sequence["Pairs"]) -> "Pairs":
        """All the pairs in order of time. Where parts share a sensor and time, the last wins."""
        readings = Readings.join([part.readings for part in parts])
        monitor = np.concatenate([part.monitor for part in parts])
        keys = np.array([numbered(readings.sensor)[1], readings.time])
        order = np.lexsort(keys)
        last = order[np.diff(keys[:, order], append=np.inf).any(axis=0)]
        return cls(readings, np.concatenate([part.reference for part in parts]), monitor)[last]

    @property
    def time(self) -> Floats:
        return self.readings.time

    def __len__(self) -> int:
        return len(self.reference)

    def __getitem__(self, rows: Selection) -> "Pairs":
        return Pairs(self.readings[rows], self.reference[rows], self.monitor[rows])


def numbered(labels: Labels) -> tuple[list[str], Ints]:
    """Return the distinct labels in order, and each row's place among them."""
    names = sorted(set(labels))
    places = {name: place for place, name in enumerate(names)}
    return names, np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
