"""The parts of the API's replies that the commands read."""

from typing import Any, TypedDict


class Station(TypedDict):
    id: str
    timezone: str
    active_version: int | None


class Key(TypedDict):
    id: int
    key: str


class LeftOut(TypedDict):
    side: str
    reason: str
    rows: int


Period = TypedDict("Period", {"from": str, "to": str})


class Unit(TypedDict):
    sensor: str


class Dataset(TypedDict):
    id: int
    rows: int
    period: Period
    interval: str
    channels: list[str]
    correlation: float | None
    units: list[Unit]
    left_out: list[LeftOut]
    warnings: list[str]


class Job(TypedDict):
    id: int
    kind: str
    status: str
    progress: float
    result: dict[str, Any]
    error: str | None
    finished_at: str | None


class Scores(TypedDict):
    rows: int
    rmse: float


class Headline(TypedDict):
    held_out: Scores | None
    raw: Scores | None


class Version(TypedDict):
    version: int
    method: str
    active: bool
    inputs: list[str]
    scores: Headline


class Activation(TypedDict):
    version: int
    previous_version: int | None
    warnings: list[str]
