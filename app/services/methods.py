"""The methods that a training or a comparison can name."""

from typing import Any

from pydantic import Field

from app.calibration.methods import METHODS
from app.db.paging import Page
from app.db.tables import Record
from app.services.access import Caller


class MethodInfo(Record):
    name: str
    summary: str
    needs_data: bool
    params: dict[str, Any] = Field(description="A JSON Schema, with defaults and bounds.")


def browse(caller: Caller) -> Page[MethodInfo]:
    caller.needs("read")
    items = [
        MethodInfo(
            name=name,
            summary=method.summary,
            needs_data=method.learns,
            params=method.settings.model_json_schema(),
        )
        for name, method in METHODS.items()
    ]
    return Page(items=items, next=None)
