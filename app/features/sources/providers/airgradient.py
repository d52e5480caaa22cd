"""AirGradient's cloud: the five-minute or, when older, hourly means of an account's monitors."""

from typing import Annotated, Any, Literal

from pydantic import Field

from app.core import settings
from app.core.schemas import Id
from app.core.time_zones import DAY, HOUR, moment
from app.core.times import epoch
from app.features.sources.fetcher import Fetcher, ProviderFailed
from app.features.sources.providers.contract import (
    Batch,
    Distinct,
    ProviderKey,
    ProviderSite,
    SensorCloud,
    secret,
)
from app.formats.payloads.field_names import AIRGRADIENT
from app.formats.payloads.json_reading import Message

# Each has a twin that ends in `_corrected`, which is calibrated already.
_RAW = ("pm01", "pm02", "pm10", "pm003Count", "atmp", "rhum")
_LOCATION = ("locationId", "serialno", "latitude", "longitude")


def _serial(row: dict[str, Any]) -> str:
    """The serial number as the device itself sends it."""
    return str(row.get("serialno") or "").removeprefix("airgradient:")


def _id(row: dict[str, Any]) -> str:
    return _serial(row) or str(row["locationId"])


class AirGradient(SensorCloud):
    title = "AirGradient"
    credit = "AirGradient"
    needs_key = True
    gap = 0.5
    every = 10 * 60
    step = 5 * 60
    span = 7 * DAY
    delay = 5 * 60  # a mean that is still growing would be stored for good
    overlap = HOUR
    revised_for = DAY

    kind: Literal["airgradient"] = "airgradient"
    sensors: Annotated[list[Annotated[Id, Field(coerce_numbers_to_str=True)]], Distinct] = Field(
        [], max_length=500, description="Location ids or serial numbers; by default all."
    )
    key: ProviderKey | None = secret("The place's API token.")

    def history(self, fetcher: Fetcher, start: float, end: float) -> Batch:
        batch = Batch()
        ends = {"from": start, "to": end}
        period = {name: f"{moment(time):%Y%m%dT%H%M%SZ}" for name, time in ends.items()}
        for location in self._locations(fetcher):
            for row in self._ask(fetcher, f"{int(location['locationId'])}/measures/past", **period):
                if start <= (time := epoch(row["timestamp"], "UTC")) < end:
                    # A location may have had another monitor then.
                    sensor = _id(location | row if _serial(row) else location)
                    fields = {name: row.get(name) for name in _RAW}
                    batch.readings.append((Message(sensor, time, fields), AIRGRADIENT))
        return batch

    def devices(self, fetcher: Fetcher) -> list[ProviderSite]:
        return [
            ProviderSite(id=_id(one), latitude=one.get("latitude"), longitude=one.get("longitude"))
            for one in self._locations(fetcher)
        ]

    def _locations(self, fetcher: Fetcher) -> list[dict[str, Any]]:
        """The chosen locations. The account's are looked up once for all the parts of a pull."""
        if fetcher.memory.get("listed") != (since := fetcher.since.isoformat()):
            rows = self._ask(fetcher, "measures/current")
            locations = [{name: row[name] for name in _LOCATION if name in row} for row in rows]
            fetcher.memory.update(listed=since, locations=locations)
        found = [
            one
            for one in fetcher.memory["locations"]
            if not self.sensors or {*self.sensors} & {str(one["locationId"]), _serial(one)}
        ]
        if not found:
            raise ProviderFailed("The AirGradient account has no such monitor.")
        return found

    def _ask(self, fetcher: Fetcher, path: str, **query: Any) -> list[dict[str, Any]]:
        base, path = settings.load().airgradient_url, f"/public/api/v1/locations/{path}"
        return fetcher.json(base, path, token=self.key, **query) or []
