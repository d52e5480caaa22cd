"""The options that settle pairing's questions."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from app.core.schemas import Label, Request

ReferenceMean = Literal["hour", "nowcast", "24h"]
Scale = Literal["us_aqi", "us_aqi_2012", "concentration"]
Hours = Annotated[float, Field(ge=-48, le=48)]


class Answers(Request):
    """Where one is left out, the data is checked, and a doubt is asked about."""

    reference_mean: ReferenceMean | None = Field(
        None,
        description="What each reference value is a mean of. With `nowcast` or `24h`, the sensor"
        " is smoothed alike.",
    )
    reference_scale: Scale | None = Field(
        None, description="Whether the reference is in µg/m³, or an index to convert to that."
    )
    sensor_scale: Scale | None = Field(None, description="The same for the sensors' PM2.5.")
    pm10: Literal["swap", "drop", "keep"] | None = Field(
        None, description="What to do with the PM10 of a unit whose PM2.5 is mostly above it."
    )
    zeros: Literal["keep"] | None = Field(
        None, description="Keeps days in which a sensor reads 0 while the reference does not."
    )
    roles: Literal["swap", "as_given"] | None = Field(
        None, description="Whether the sensor's files and the monitor's were given as each other."
    )
    reference_clock_shift: Hours | None = Field(
        None, description="Hours added to the reference's times. Also `reference.clock_shift`."
    )
    sensor_clock_shifts: dict[Label, Hours] = Field(
        {},
        max_length=500,
        description="Hours added to single units' times, in place of `clock_shift`."
        " Also `sensors.ID.clock_shift`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _fold_dotted_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        folded, units = {}, {}
        for key, value in given.items():
            scope, _, option = str(key).rpartition(".")
            if key == "reference.clock_shift":
                folded["reference_clock_shift"] = value
            elif option == "clock_shift" and scope.startswith("sensors."):
                units[scope.removeprefix("sensors.")] = value
            else:
                folded[key] = value
        if units and isinstance(named := folded.get("sensor_clock_shifts", {}), dict):
            folded["sensor_clock_shifts"] = named | units
        return folded

    def answered(self) -> dict[str, Any]:
        """The answers that were given, without a subclass's own fields."""
        return self.model_dump(include=set(Answers.model_fields), exclude_defaults=True)
