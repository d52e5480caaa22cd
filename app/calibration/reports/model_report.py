"""What a model version says about itself."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, JsonValue
from pydantic.json_schema import SkipJsonSchema

from app.calibration.artifact.equation import equation, range_labels, units_table
from app.calibration.artifact.evaluate import evaluate
from app.calibration.artifact.inputs import usable_inputs
from app.calibration.artifact.schema import Artifact, Limits
from app.calibration.reports.figures import Figures, curves, points
from app.calibration.reports.scorecards import (
    EpaScorecard,
    EuUncertainty,
    daily_means,
    epa_scorecard,
    eu_uncertainty,
)
from app.calibration.scores import Scores, score
from app.calibration.training.train import Trained
from app.core.channels import primary_channel
from app.core.readings import Floats, Mask, Pairs, Readings
from app.core.time_zones import local_time

# µg/m³ of the reference: where the US AQI's categories begin
CONCENTRATION_EDGES = (9.1, 35.5, 55.5, 125.5, 225.5)
# %
HUMIDITY_EDGES = (40, 60, 75, 85)


class Headline(BaseModel, frozen=True):
    """`held_out` and `raw` are the model and the bare sensor on hours later than the fit saw."""

    held_out: Scores | None = None
    raw: Scores | None = None
    training: Scores | None = None
    units: dict[str, Scores] = Field({}, description="`held_out` for each sensor that it covers.")
    unseen_monitors: Scores | None = Field(
        None,
        description="With three monitors or more: on each one's later hours, by a fit on the"
        " others' earlier ones. This is what to expect of a sensor that was never collocated.",
    )
    monitors: dict[str, Scores] = Field({}, description="`unseen_monitors` for each monitor.")

    def expected_rmse(self, sensors: Iterable[str]) -> float | None:
        """The held-out RMSE of these sensors, in µg/m³, or of all if none of them has a score."""
        if own := [self.units[sensor].rmse for sensor in sensors if sensor in self.units]:
            return float(np.sqrt(np.mean(np.square(own))))
        return self.held_out.rmse if self.held_out else None


class Band(BaseModel, frozen=True):
    label: str
    held_out: Scores
    raw: Scores | None


class Errors(BaseModel, frozen=True):
    """Held-out scores, in the bands that have pairs."""

    by_concentration: list[Band] = Field([], description="Of the reference, in µg/m³.")
    by_humidity: list[Band] = []
    by_month: list[Band] = Field([], description="On the station's clock.")


class Fallback(BaseModel, frozen=True):
    inputs: tuple[str, ...]
    equation: str | None


class Report(BaseModel, frozen=True):
    warnings: list[str] = Field([], description="What its training warned of.")
    scores: Headline = Headline()
    equation: str | None = Field(None, description="For a fixed font. Null if none is readable.")
    fallbacks: list[Fallback] = Field([], description="The simpler forms, in the order tried.")
    errors: Errors = Errors()
    epa: EpaScorecard = EpaScorecard()
    eu: EuUncertainty = EuUncertainty()
    details: dict[str, JsonValue] = Field({}, description="What the method says of its fit.")
    figures: Figures = Figures()
    # Every held-out value, as `_pack` gives them. They are stored beside the report.
    held_out_values: SkipJsonSchema[bytes | None] = Field(None, exclude=True)


def untested(artifact: Artifact, pairs: Pairs, details: dict[str, JsonValue]) -> Report:
    """Report on a model without held-out pairs: its equations and curves. `pairs` may be empty."""
    first, *simpler = artifact.forms
    text = equation(first.steps)
    if text and artifact.gains:
        text += f"\n\n{units_table(artifact.gains, artifact.offsets)}"
    return Report(
        equation=text,
        fallbacks=[Fallback(inputs=form.inputs, equation=equation(form.steps)) for form in simpler],
        details=details,
        figures=Figures(curves=curves(artifact, pairs)),
    )


def report(trained: Trained) -> Report:
    """Report on a trained model: its equations, held-out scores, scorecards and charts' numbers."""
    artifact, pairs = trained.artifact, trained.pairs
    plain = untested(artifact, pairs, trained.details)
    plain = plain.model_copy(update={"warnings": [*trained.warnings]})
    if trained.validation is None:
        return plain
    held_out, value = trained.validation.held_out, trained.validation.results.value
    raw = raw_values(held_out.readings, primary_channel(pairs.readings.channels))
    if not np.isnan(value).all():
        raw[np.isnan(value)] = np.nan  # so that both are scored on the same pairs
    daily = daily_means(held_out, value, artifact.timezone)
    served = {*pairs.readings.sensor, *trained.fleet.gains.carried_over}
    unjudged = {"unjudged": sorted(served - {"", *daily.judged().units})}
    tested = {
        "scores": Headline(
            held_out=trained.validation.scores(),
            raw=score(raw, held_out.reference),
            training=score(evaluate(artifact, pairs.readings).value, pairs.reference),
            units=trained.validation.by_unit(),
            unseen_monitors=trained.unseen.scores() if trained.unseen else None,
            monitors=trained.unseen.by_monitor() if trained.unseen else {},
        ),
        "held_out_values": _pack(held_out, value),
        "errors": _errors(artifact, held_out, raw, value),
        "epa": epa_scorecard(daily).model_copy(update=unjudged),
        "eu": eu_uncertainty(daily).model_copy(update=unjudged),
        "figures": Figures(
            held_out=points(artifact, held_out, raw, value), curves=plain.figures.curves
        ),
    }
    return plain.model_copy(update=tested)


def raw_values(readings: Readings, channel: str) -> Floats:
    """A channel as the sensor gave it, with NaN where it is implausible."""
    return usable_inputs(readings, [channel], "UTC", Limits())[channel]


def _errors(artifact: Artifact, pairs: Pairs, raw: Floats, value: Floats) -> Errors:
    def scored(bands: dict[str, Mask]) -> list[Band]:
        return [
            Band(label=label, held_out=scores, raw=score(raw[rows], pairs.reference[rows]))
            for label, rows in bands.items()
            if (scores := score(value[rows], pairs.reference[rows]))
        ]

    seconds = local_time(pairs.time, artifact.timezone).astype(np.int64)
    months = seconds.astype("datetime64[s]").astype("datetime64[M]")
    return Errors(
        by_concentration=scored(bands_of(pairs.reference, CONCENTRATION_EDGES)),
        by_humidity=scored(bands_of(raw_values(pairs.readings, "humidity"), HUMIDITY_EDGES)),
        by_month=scored({str(month): months == month for month in np.unique(months)}),
    )


def bands_of(values: Floats, edges: Sequence[float]) -> dict[str, Mask]:
    """Mark the values below, between and above the edges, by each band's label."""
    bounds = pairwise([-np.inf, *edges, np.inf])
    masks = [(values >= low) & (values < high) for low, high in bounds]
    return dict(zip(range_labels(edges), masks, strict=True))


def _identity(pairs: Pairs) -> pl.DataFrame:
    sensor = pl.Series(pairs.readings.sensor.tolist(), dtype=pl.String)
    return pl.DataFrame({"time": pairs.time, "sensor": sensor, "reference": pairs.reference})


def _pack(pairs: Pairs, values: Floats) -> bytes:
    """Return each pair's value in µg/m³, with what identifies the pair, as Parquet.

    Training works the held-out values out anyway. They are kept, so that a report needs no new fit.
    """
    _identity(pairs).with_columns(value=values).write_parquet(packed := BytesIO())
    return packed.getvalue()


def held_out_values_for(pairs: Pairs, packed: bytes) -> Floats:
    """Return the value that a report kept for each of these pairs, or NaN where it has none."""
    wanted = _identity(pairs)
    kept = pl.read_parquet(packed).unique(wanted.columns)
    return wanted.join(kept, wanted.columns, "left", maintain_order="left")["value"].to_numpy()
