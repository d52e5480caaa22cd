"""Readings and results as OpenAPI shows them. Their routes check them field by field instead."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, create_model

from app.calibration.channels import CHANNELS
from app.calibration.results import FLAG_NAMES, HIGH, LOW, VALUE
from app.formats.messages import ID_PATTERN
from app.services.storage import Status

_CHANNELS: dict[str, Any] = dict.fromkeys(CHANNELS, (float | None, None))
Channels = create_model("Channels", **_CHANNELS)

READING = {"sensor": "g7-014", "time": "2025-01-06T08:00:00Z", "pm2_5": 31.4, "humidity": 71}
TABLE = "".join(",".join(map(str, row)) + "\n" for row in (READING, READING.values()))
RESULT = {VALUE: 18.62, LOW: 13.4, HIGH: 24.51, "model_version": 3, "flags": []}


class Reading(Channels):
    sensor: str | None = Field(None, pattern=ID_PATTERN)
    time: str | float | None = Field(None, description="RFC 3339, or an epoch number.")


class Result(BaseModel):
    pm2_5_calibrated: float | None = Field(description="µg/m³")
    pm2_5_calibrated_low: float | None = Field(description="The 90% interval's lower end.")
    pm2_5_calibrated_high: float | None
    model_version: int | None
    flags: list[str] = Field(description=f"Any of {', '.join(FLAG_NAMES[-1])}.")


class Receipt(Result):
    sensor: str | None
    time: datetime | None
    status: Status
    error: str | None = None
    ignored: list[str] = Field([], description="Fields that were not understood.")


def one_or_many(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    return {"anyOf": [schema, {"type": "array", "items": schema}]}
