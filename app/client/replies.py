"""The parts of the API's replies that the client and the commands read."""

from typing import Any, TypedDict


class StationReply(TypedDict):
    id: str
    timezone: str
    active_version: int | None


class LeftOutReply(TypedDict):
    side: str
    reason: str
    rows: int


PeriodReply = TypedDict("PeriodReply", {"from": str, "to": str})


class UnitReply(TypedDict):
    sensor: str


class DatasetReply(TypedDict):
    id: int
    rows: int
    period: PeriodReply
    interval: str
    channels: list[str]
    correlation: float | None
    units: list[UnitReply]
    left_out: list[LeftOutReply]
    warnings: list[str]


class JobReply(TypedDict):
    id: int
    kind: str
    station: str
    request: dict[str, Any]
    status: str
    progress: float
    result: dict[str, Any]
    error: str | None
    finished_at: str | None


class ScoresReply(TypedDict):
    rows: int
    rmse: float
    bias: float
    r2: float | None


class HeadlineReply(TypedDict):
    held_out: ScoresReply | None
    raw: ScoresReply | None
    unseen_monitors: ScoresReply | None
    units: dict[str, ScoresReply]


class VersionReply(TypedDict):
    version: int
    method: str
    active: bool
    inputs: list[str]
    scores: HeadlineReply
    warnings: list[str]


class TrainingReply(TypedDict):
    model_version: int
    activated: bool
    reason: str
    warnings: list[str]
    model: VersionReply
