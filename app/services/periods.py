"""Ranges of time, as requests give them."""

from math import inf
from typing import Annotated

from pydantic import Field

from app.db.tables import Request
from app.errors import Invalid
from app.formats.messages import epoch

# Without an offset it is read in the station's zone.
When = Annotated[str | float, Field(description="RFC 3339, or an epoch number.")]


class Period(Request):
    start: When | None = Field(None, alias="from", description="Inclusive.")
    end: When | None = Field(None, alias="to", description="Exclusive.")

    def seconds(self, timezone: str | None) -> tuple[float, float]:
        start = -inf if self.start is None else epoch(self.start, timezone)
        end = inf if self.end is None else epoch(self.end, timezone)
        if start > end:
            raise Invalid("`from` is later than `to`.")
        return start, end
