"""AirNow's hourly files: every monitor in North America in one file an hour, without a key."""

from typing import Literal

import polars as pl
from pydantic import Field

from app.core import settings
from app.core.time_zones import DAY, HOUR, moment
from app.core.times import now
from app.features.sources.fetcher import Fetcher, ProviderFailed
from app.features.sources.providers.contract import Batch, MonitorNetwork, ProviderSite
from app.formats.containers.sheet import NoData
from app.formats.options import ReadOptions
from app.formats.tables.reader import read

_VALUES = ["AQSID", "ValidDate", "ValidTime", "PM25"]
_SITE = {"AQSID": "id", "SiteName": "name", "Latitude": "latitude", "Longitude": "longitude"}


def _path(hour: float) -> str:
    return f"{moment(hour):/airnow/%Y/%Y%m%d/HourlyAQObs_%Y%m%d%H.dat}"


def _table(content: bytes, columns: list[str]) -> pl.DataFrame:
    try:
        return pl.read_csv(
            content, columns=columns, infer_schema=False, encoding="utf8-lossy", null_values=""
        )
    except pl.exceptions.PolarsError:
        raise ProviderFailed("AirNow's reply is no hourly file.") from None


def _shrink(content: bytes) -> bytes:
    return _table(content, _VALUES).write_csv().encode()


class AirNow(MonitorNetwork):
    title = "AirNow"
    credit = "US EPA AirNow and the reporting agencies; preliminary data"
    silent_after = 6 * HOUR
    span = 12 * HOUR
    overlap = 3 * HOUR
    revised_for = 2 * DAY

    kind: Literal["airnow"] = "airnow"
    site: str = Field(pattern=r"^[A-Za-z0-9]{1,20}$", description="The monitor's AQSID.")

    def history(self, fetcher: Fetcher, start: float, end: float) -> Batch:
        batch, rows, base = Batch(), [], settings.load().airnow_url
        for hour in range(int(start), int(end), HOUR):
            final_at = moment(hour + self.revised_for + DAY)
            if content := fetcher.shared_file(base, _path(hour), final_at, _shrink):
                table = _table(content, _VALUES)
                rows.append(table.filter(AQSID=self.site))
                if len(rows[-1]) or table["PM25"].count():
                    batch.complete.append((hour, hour + HOUR))
        if rows and len(measured := pl.concat(rows).drop_nulls("PM25")):
            options = ReadOptions(layout="airnow_hourly")
            try:
                (found,) = read(measured.write_csv().encode(), "", options)
            except NoData:  # each is a code for a missing value
                return batch
            assert found.reference is not None
            batch.reference.update(
                zip(found.readings.time.tolist(), found.reference.tolist(), strict=True)
            )
        return batch

    def monitors(self, fetcher: Fetcher, latitude: float, longitude: float) -> list[ProviderSite]:
        found: dict[str, ProviderSite] = {}
        # Any one hour lacks the monitors that were late, or being checked.
        for hours_ago in (2, 4, 12):
            path = _path(self.horizon(now().timestamp()) - hours_ago * HOUR)
            if content := fetcher.get(settings.load().airnow_url, path).content:
                rows = _table(content, [*_SITE, "PM25"]).drop_nulls().rename(_SITE).to_dicts()
                found |= {row["id"]: ProviderSite.model_validate(row) for row in rows}
        return list(found.values())
