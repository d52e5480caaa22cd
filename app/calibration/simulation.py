"""A made-up collocation and a made-up city, for the demo and the tests."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from app.core.readings import Floats, Pairs, Readings
from app.core.time_zones import DAY, HOUR

JANUARY_2023 = 1_672_531_200.0

# The city's monitors, with their latitude and longitude
MONITORS = {"harbour": (53.52, 9.94), "park": (53.59, 10.02), "ring-road": (53.55, 10.09)}
# Its kinds of sensor: what each reads of `simulate`'s particles, and the power by which that bends
KINDS = {"kind-a": (1.0, 1.0), "kind-b": (0.8, 0.9)}
FIELD_SENSORS = 7  # of each kind, besides one at each monitor
# This one's inlet is blocked for the last days, so that it reads a tenth.
FAILING, FAILING_DAYS = "kind-b-08", 6


def simulate(hours: int, seed: int = 0, start: float = JANUARY_2023) -> Pairs:
    """Hourly pairs from a sensor that reads high, swells with humidity and is a little noisy."""
    rng = np.random.default_rng(seed)
    time = start + HOUR * np.arange(hours, dtype=np.float64)
    winter, night = (np.cos(2 * np.pi * time / HOUR / period) for period in (8766, 24))

    def wander(memory: int) -> Floats:
        weights = np.exp(-np.arange(6 * memory) / memory)
        noise = rng.normal(size=hours + len(weights) - 1)
        return np.convolve(noise, weights / np.linalg.norm(weights), "valid")

    air = np.exp(2.7 + 0.35 * winter + 0.15 * night + 0.55 * wander(18))
    humidity = np.clip(62 + 12 * night + 11 * wander(30), 15, 97)
    temperature = 18 - 8 * winter - 4 * night + 2.5 * wander(48)
    swelling = 1 + 0.18 / (100 / np.minimum(humidity, 90) - 1)
    pm2_5 = 0.95 * air**1.08 * swelling * rng.lognormal(0, 0.06, hours)
    channels = {
        "pm1": pm2_5 * rng.uniform(0.6, 0.75, hours),
        "pm2_5": pm2_5,
        "pm10": pm2_5 * rng.uniform(1.1, 1.35, hours),
        "temperature": temperature,
        "humidity": humidity,
    }
    readings = Readings.unnamed(time, {name: x.round(2) for name, x in channels.items()})
    return Pairs(readings, (air + rng.normal(0, 1.5, hours)).round(1))


@dataclass(frozen=True, slots=True)
class CitySensor:
    id: str
    kind: str
    position: tuple[float, float]  # latitude and longitude
    monitor: str | None  # the one that it stands beside
    readings: Readings


@dataclass(frozen=True, slots=True)
class City:
    time: Floats
    references: Mapping[str, Floats]  # by monitor, in µg/m³
    sensors: list[CitySensor]


def simulate_city(hours: int, start: float, seed: int = 0) -> City:
    """Hourly data of `MONITORS` and of each of the `KINDS` of sensor, of which `FAILING` fails.

    All share one weather. Each site has a level and noise of its own, and each unit a gain.
    """
    rng, common = np.random.default_rng(seed), simulate(hours, seed, start)

    def local_air() -> Floats:
        return rng.lognormal(0, 0.15) * rng.lognormal(0, 0.08, hours)

    air = {monitor: local_air() for monitor in MONITORS}
    corners = np.array([*MONITORS.values()])
    sensors = []
    for kind, (scale, power) in KINDS.items():
        for number, monitor in enumerate([*MONITORS, *[None] * FIELD_SENSORS], 1):
            name = f"{kind}-{number:02}"
            north, east = rng.uniform(corners.min(axis=0), corners.max(axis=0)).round(4).tolist()
            position = MONITORS[monitor] if monitor else (north, east)
            seen = air[monitor] if monitor else local_air()
            gain = scale * rng.lognormal(0, 0.08) * rng.lognormal(0, 0.03, hours)
            if name == FAILING:
                gain[common.time > common.time[-1] - FAILING_DAYS * DAY] /= 10
            channels = {
                channel: (gain * (seen * x) ** power).round(1) if channel.startswith("pm") else x
                for channel, x in common.readings.channels.items()
            }
            readings = Readings(common.time, np.full(hours, name, object), channels)
            sensors.append(CitySensor(name, kind, position, monitor, readings))
    references = {name: (local * common.reference).round(1) for name, local in air.items()}
    return City(common.time, references, sensors)
