"""What a column's name was taken to mean must agree with the values under it."""

import re

import numpy as np

from app.calibration.channels import PRIMARY
from app.calibration.readings import Floats, Readings
from app.formats.layout import GENERIC
from app.formats.mapping import REFERENCE
from app.formats.options import ReadOptions, choice
from app.formats.plan import Plan

_SAMPLE_ROWS = 1000
# °C. No air is this hot most of the time.
_SURELY_FAHRENHEIT = (52, 130)
# µg/m³. No monitor reads this little most of the time, but an E-BAM logs mg/m³ without saying so.
_SURELY_MILLIGRAMS = 0.2


def check_ids(plan: Plan, readings: Readings) -> None:
    """A column named `sensor` may hold the sensor's PM2.5, beside the monitor's."""
    has_pm2_5 = not readings.channels.keys().isdisjoint(PRIMARY)
    if has_pm2_5 or plan.sensor is None or plan.header.layout.name != GENERIC:
        return
    if any(re.fullmatch(r"\d+[.,]\d+", label) for label in readings.sensor[:100]):
        name = plan.header.texts[plan.sensor]
        raise choice(f"The column {name!r} seems to hold values, not ids.", "column", [name])


def check_units(plan: Plan, options: ReadOptions, readings: Readings) -> None:
    """Asks for `units` where a column names none, and its values are not in ours."""
    before = f"{options.units}," if options.units else ""

    def ask(cause: str, *units: str) -> None:
        raise choice(cause, "units", [before + unit for unit in units])

    reference = _unlabelled(plan, readings, REFERENCE)
    if len(np.unique(reference)) > 2 and 0 < (usual := np.median(reference)) < _SURELY_MILLIGRAMS:
        ask(f"The PM2.5 has no unit, and at about {usual:.3f} seems mg/m³.", "mg/m3", "ug/m3")
    if plan.header.layout.name != GENERIC:
        return
    low, high = _SURELY_FAHRENHEIT
    temperature = _unlabelled(plan, readings, "temperature")
    if len(temperature) and low < (usual := np.median(temperature)) < high and np.ptp(temperature):
        ask(f"The temperature has no unit, and at about {usual:.0f} seems °F.", "F", "C")
    humidity = _unlabelled(plan, readings, "humidity")
    if len(humidity) and np.mean((humidity > 0) & (humidity < 1)) > 0.5 and humidity.max() <= 1:
        ask("The humidity has no unit, and is never above 1.", "fraction", "%")


def _unlabelled(plan: Plan, readings: Readings, channel: str) -> Floats:
    """An even sample of the channel's values; none if its column has a unit."""
    if all(source.unit for source in plan.sources.values() if source.channel == channel):
        return np.empty(0)
    values = readings.channel(channel)
    values = values[~np.isnan(values)]
    return values[:: len(values) // _SAMPLE_ROWS + 1]
