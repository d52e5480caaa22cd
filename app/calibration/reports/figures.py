"""The numbers behind a model version's charts."""

from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.schema import Artifact
from app.calibration.methods.shared.terms import leading
from app.core.channels import PARTICLES, WEATHER
from app.core.readings import Floats, Pairs, Readings
from app.core.time_zones import moment

MAX_POINTS = 2000
CURVE_POINTS = 121
# µg/m³ and %: where a model without data is drawn
USUAL_TOP, USUAL_HUMIDITIES = 300.0, (30.0, 50.0, 80.0)

ChartValues = list[float | None]


class Points(BaseModel, frozen=True):
    """Held-out pairs as columns, oldest first, evenly thinned.

    `low` and `high` are the version's interval around each held-out value. That interval was sized
    on these same pairs, so the share that it covers here is no held-out score.
    """

    time: list[datetime] = []
    sensor: list[str] = []
    raw: ChartValues = []
    value: ChartValues = []
    low: ChartValues = []
    high: ChartValues = []
    reference: ChartValues = []


class Curve(BaseModel, frozen=True):
    """The served value as one channel rises, with the others at what is typical beside it."""

    channel: str
    humidity: float | None = Field(description="%; null where the model does not read it.")
    raw: ChartValues
    value: ChartValues
    low: ChartValues
    high: ChartValues


class Figures(BaseModel, frozen=True):
    held_out: Points = Points()
    curves: list[Curve] = Field([], description="For dry, usual and humid air, or one for all.")


def points(artifact: Artifact, held_out: Pairs, raw: Floats, value: Floats) -> Points:
    """Return the held-out pairs that have a `value`, thinned to `MAX_POINTS`, for charts."""
    rows = np.flatnonzero(~np.isnan(value))
    if len(rows) > MAX_POINTS:
        rows = rows[np.linspace(0, len(rows) - 1, MAX_POINTS).astype(int)]
    pairs, value = held_out[rows], value[rows]
    served = evaluate(artifact, pairs.readings)
    return Points(
        time=list(map(moment, pairs.time)),
        sensor=pairs.readings.sensor.tolist(),
        raw=_series(raw[rows]),
        value=_series(value),
        low=_series(np.maximum(value - (served.value - served.low), 0)),
        high=_series(value + (served.high - served.value)),
        reference=_series(pairs.reference),
    )


def curves(artifact: Artifact, pairs: Pairs) -> list[Curve]:
    """Return the model's value as its main particle input rises, at a few humidities."""
    form = artifact.forms[0]
    particles = [name for name in form.inputs if name in PARTICLES]
    if not particles:
        return []
    channel = leading(particles)
    raw = np.linspace(0, form.ranges.get(channel, (0, USUAL_TOP))[1], CURVE_POINTS)
    known = {name: x[np.isfinite(x)] for name, x in pairs.readings.channels.items()}
    known = {name: x for name, x in known.items() if len(x) and name in form.inputs}
    channels = {name: np.full_like(raw, np.median(x)) for name, x in known.items()}
    if channel in known and (usual := known[channel].mean()) > 0:
        channels |= {n: raw * x.mean() / usual for n, x in known.items() if n not in WEATHER}
    channels[channel] = raw
    time = np.full_like(raw, np.median(pairs.time) if len(pairs) else np.nan)

    def draw(humidity: float | None) -> Curve:
        weather = {} if humidity is None else {"humidity": np.full_like(raw, humidity)}
        served = evaluate(artifact, Readings.unnamed(time, channels | weather))
        raws, value, low, high = map(_series, (raw, served.value, served.low, served.high))
        return Curve(channel=channel, humidity=humidity, raw=raws, value=value, low=low, high=high)

    humidities = USUAL_HUMIDITIES
    if "humidity" in known:
        humidities = np.unique(np.quantile(known["humidity"], [0.1, 0.5, 0.9]).round()).tolist()
    drawn = map(draw, humidities) if "humidity" in form.inputs else [draw(None)]
    # Without data, nothing says what is typical of a model's other inputs.
    return [curve for curve in drawn if any(curve.value)]


def _series(values: Floats) -> ChartValues:
    return [x if np.isfinite(x) else None for x in values.round(2).tolist()]
