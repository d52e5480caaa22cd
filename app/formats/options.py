"""What a user may say about a file. A refusal names the option that settles it."""

from typing import Literal

from pydantic import BaseModel

from app.calibration.zones import ZoneName

Role = Literal["sensor", "reference"]


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    timezone: ZoneName | None = None
    role: Role | None = None
    sensor: str | None = None
    layout: str | None = None
    site: str | None = None
    column: str | None = None
    sheet: str | None = None
    stamp: Literal["start", "end"] | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
