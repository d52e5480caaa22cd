"""Corrections that need no data: published ones, or the user's own coefficients."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.calibration.artifact.steps import Arithmetic, Linear, Lookup, Step, Steps, inputs_of
from app.calibration.methods.contract import Fit, Method, MethodSettings, Sample
from app.calibration.methods.shared.terms import Term, differences
from app.core.channels import WEATHER

# %: stands in for a humidity that is absent or implausible
USUAL_HUMIDITY = 50.0

# Barkjohn, Gantt and Clements, Atmospheric Measurement Techniques 14, 4617 (2021)
EPA_2021 = [
    Linear(name="value", args=("pm2_5_cf1", "humidity"), weights=(0.524, -0.0862), intercept=5.75)
]

# The US EPA's Fire and Smoke Map. Its five pieces are three formulas and the blends between them.
EPA_FIRE_AND_SMOKE: Steps = [
    Lookup(
        name="slope",
        args=("pm2_5_atm",),
        breakpoints=(30, 50, 210, 260),
        values=(0.524, 0.786, 0.786, 0.69),
        between="line",
    ),
    Lookup(
        name="smoke",
        args=("pm2_5_atm",),
        breakpoints=(30, 50, 210, 260),
        values=(0, 0, 0, 1),
        between="line",
    ),
    Arithmetic(name="scaled", op="multiply", args=("slope", "pm2_5_atm")),
    Arithmetic(name="clear", op="subtract", args=(1, "smoke")),
    Linear(name="offset", args=("humidity",), weights=(-0.0862,), intercept=5.75),
    Arithmetic(name="in_clear", op="multiply", args=("clear", "offset")),
    Arithmetic(name="square", op="power", args=("pm2_5_atm", 2)),
    Linear(name="bend", args=("square",), weights=(8.84e-4,), intercept=2.966),
    Arithmetic(name="in_smoke", op="multiply", args=("smoke", "bend")),
    Linear(name="value", args=("scaled", "in_clear", "in_smoke"), weights=(1, 1, 1)),
]

# Nilson, Jackson, Schiller and Parsons, Atmospheric Measurement Techniques 15, 3315 (2022)
NILSON_2022: Steps = [
    Arithmetic(name="floored", op="maximum", args=("humidity", 30)),
    Arithmetic(name="rh", op="minimum", args=("floored", 70)),
    Arithmetic(name="inverse", op="divide", args=(100, "rh")),
    Arithmetic(name="dryness", op="subtract", args=("inverse", 1)),
    Arithmetic(name="water", op="divide", args=(0.24, "dryness")),
    Arithmetic(name="growth", op="add", args=(1, "water")),
    Arithmetic(name="value", op="divide", args=("pm2_5_cf1", "growth")),
]

PresetName = Literal["epa_2021", "epa_fire_and_smoke", "nilson_2022"]
PUBLISHED: dict[PresetName, Steps] = {
    "epa_2021": EPA_2021,
    "epa_fire_and_smoke": EPA_FIRE_AND_SMOKE,
    "nilson_2022": NILSON_2022,
}

Coefficient = Annotated[float, Field(ge=-1e6, le=1e6)]


class PresetSettings(MethodSettings):
    name: PresetName | None = Field(
        None, description="`epa_fire_and_smoke` reads pm2_5_atm, and the others pm2_5_cf1."
    )
    coefficients: dict[Term, Coefficient] | None = Field(
        None, description="Instead of a name: your own weight for each input."
    )
    intercept: Coefficient = Field(0.0, description="µg/m³, added to your own coefficients' sum.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.name is None) == (self.coefficients is None):
            raise ValueError(f"give either a name ({', '.join(PUBLISHED)}) or coefficients")
        if self.name and self.intercept:
            raise ValueError("an intercept goes with coefficients, not with a name")
        if self.coefficients is not None and self.coefficients.keys() <= set(WEATHER):
            raise ValueError("give a coefficient for at least one input that measures particles")
        return self


def published_for(channels: Iterable[str]) -> list[PresetName]:
    """The published corrections whose particle input is among these channels."""
    given = {*channels, *WEATHER}
    return [name for name, steps in PUBLISHED.items() if given.issuperset(inputs_of(steps))]


def fit(sample: Sample, settings: PresetSettings) -> Fit:
    steps = PUBLISHED[settings.name] if settings.name else _own(settings)
    inputs = inputs_of(steps)
    if "humidity" not in inputs:
        return Fit([steps])
    particles = next(name for name in inputs if name not in WEATHER)
    usual = Linear(name="humidity", args=(particles,), weights=(0.0,), intercept=USUAL_HUMIDITY)
    return Fit([steps, [usual, *steps]])


def _own(settings: PresetSettings) -> list[Step]:
    terms, weights = zip(*(settings.coefficients or {}).items(), strict=True)
    total = Linear(name="value", args=terms, weights=weights, intercept=settings.intercept)
    return [*differences(terms), total]


METHOD = Method(
    "A published correction, or your own coefficients. It needs no dataset.",
    PresetSettings,
    fit,
    learns=False,
)
