"""What all tables share. Each table stands with its queries, in the file of its resource."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints
from sqlalchemy import Column, DateTime, MetaData, Text

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
    }
)

Timestamp = DateTime(timezone=True)
# Ids sort by their bytes, the same on every server.
Identifier = Text(collation="C")

Utc = Annotated[datetime, AfterValidator(lambda time: time.astimezone(UTC))]
Label = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f]*$")]


def now() -> datetime:
    return datetime.now(UTC)


def created_at() -> Column[Any]:
    return Column("created_at", Timestamp, nullable=False, default=now)


class Record(BaseModel):
    """A row, typed. It is also what the API shows."""

    model_config = ConfigDict(frozen=True, from_attributes=True)


class Request(BaseModel):
    """What a user asks for. A misspelt field is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
    )
