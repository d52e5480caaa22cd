"""Everything that an operator can set, each as a PMCAL_* variable."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.core.errors import Invalid

BaseUrl = Annotated[str, AfterValidator(lambda url: str(HttpUrl(url)))]


def default_data_dir() -> Path:
    # PostgreSQL does not run as root, and its user could not enter root's home.
    if os.geteuid() == 0:
        return Path("/var/lib/pmcal")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "pmcal"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PMCAL_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    data_dir: Path = Field(default_factory=default_data_dir)
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = Field(None, min_length=16, max_length=48)
    cors_origins: str = Field("", description="Origins whose pages may call the API, by commas.")
    worker_jobs: int = Field(2, ge=1, le=64, description="Jobs that a worker runs at once.")
    job_seconds: float = Field(6 * 3600, gt=0, description="A job's time limit.")
    retention_days: int | None = Field(None, ge=1, le=36_500, description="Unset keeps all.")
    hourly_retention_days: int | None = Field(None, ge=1, le=36_500, description="For means.")
    new_sensors_per_day: int = Field(10_000, ge=0, description="That one key's readings may make.")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    map_tiles: str | None = Field(None, description="The address of the map's background.")
    map_credit: str | None = Field(None, description="Whom the map credits for that.")
    # Providers' base addresses, for mirrors and tests. No request can set them.
    airnow_url: BaseUrl = "https://files.airnowtech.org"
    openaq_url: BaseUrl = "https://api.openaq.org"
    purpleair_url: BaseUrl = "https://api.purpleair.com"
    airgradient_url: BaseUrl = "https://api.airgradient.com"
    sensor_community_url: BaseUrl = "https://data.sensor.community"
    sensor_community_archive_url: BaseUrl = "https://archive.sensor.community"

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("map_tiles")
    @classmethod
    def _tile_address(cls, url: str | None) -> str | None:
        # Its host goes into the map's content security policy.
        plain = url and re.fullmatch(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?/\S+", url)
        if url and not (plain and all(part in url for part in ("{z}", "{x}", "{y}"))):
            raise ValueError("it must look like https://tiles.example.org/{z}/{x}/{y}.png")
        return url

    @field_validator("hourly_retention_days")
    @classmethod
    def _no_shorter_than_readings(cls, days: int | None, info: ValidationInfo) -> int | None:
        if days and days < (info.data.get("retention_days") or float("inf")):
            raise ValueError("it needs a PMCAL_RETENTION_DAYS that is no longer")
        return days


def load(**options: object) -> Settings:
    """Read the settings from the environment. Options that are not None override it.

    Raises `Invalid`, naming the setting, if one is wrong.
    """
    given = {name: value for name, value in options.items() if value is not None}
    return _read(tuple(os.environ.items()), **given)


@lru_cache(maxsize=1)
def _read(environment: object, **options: Any) -> Settings:
    """Reading takes milliseconds, so it is repeated only if `environment` or an option differs."""
    try:
        return Settings(**options)
    except ValidationError as error:
        raise Invalid.because(error, "A PMCAL_ setting is wrong") from None
