"""The calls that `Client` and the commands share. `call` and `items` reach any other route."""

from collections.abc import Mapping, Sequence
from typing import IO, Any, cast

from app.client.errors import JobFailed
from app.client.model import Calibrated
from app.client.replies import DatasetReply, JobReply, StationReply, VersionReply
from app.client.requests import Progress, Query, UploadPart, path_of
from app.core.errors import Invalid


class Api:
    def __init__(self, url: str, key: str) -> None:
        from app.client.connection import Connection  # httpx takes longer to import than all else

        self.url = url
        self._connection = Connection(url, key)

    def call(self, method: str, path: str, body: object = None, /, **query: Any) -> Any:
        return self._connection.json(method, path, query, body=body)

    def items(self, path: str, **query: Any) -> list[Any]:
        """A whole list, however many pages it has."""
        page = self.call("GET", path, **query)
        found: list[Any] = page["items"]
        while page["next"]:
            page = self.call("GET", path, **query, cursor=page["next"])
            found += page["items"]
        return found

    def upload(
        self,
        path: str,
        parts: Sequence[UploadPart],
        options: Query,
        progress: Progress | None = None,
    ) -> Any:
        return self._connection.json("POST", path, options, parts=parts, progress=progress)

    def download(self, path: str, out: IO[bytes], /, **query: Any) -> None:
        self._connection.send("GET", path, out, query)

    def put_station(self, station: str, **fields: object) -> StationReply:
        return cast(StationReply, self.call("PUT", path_of("stations", station), fields))

    def datasets(self, station: str) -> list[DatasetReply]:
        """The station's datasets, newest first."""
        return self.items(path_of("stations", station, "datasets"))

    def submit(self, station: str, kind: str, request: Mapping[str, Any]) -> JobReply:
        return cast(JobReply, self.call("POST", path_of("stations", station, kind), request))

    def job(self, job: int, wait: float = 0) -> JobReply:
        return cast(JobReply, self.call("GET", path_of("jobs", job), wait=wait))

    def wait(self, job: JobReply, progress: Progress | None = None) -> JobReply:
        """Return the job once it has succeeded. Raises `JobFailed` if it ends otherwise."""
        while not job["finished_at"]:
            if progress:
                progress(job["progress"])
            job = self.job(job["id"], wait=0.4 if progress else 20)
        if job["status"] != "succeeded":
            raise JobFailed(job)
        return job

    def version(self, station: str, version: int) -> VersionReply:
        return cast(VersionReply, self.call("GET", path_of("stations", station, "models", version)))

    def active_version(self, station: str) -> int:
        return int(self.call("GET", path_of("stations", station, "active-model"))["version"])

    def artifact(self, station: str, version: int, out: IO[bytes]) -> None:
        self.download(path_of("stations", station, "models", version, "artifact"), out)

    def calibrate(
        self,
        station: str,
        table: UploadPart | bytes,
        out: IO[bytes],
        options: Query,
        progress: Progress | None = None,
    ) -> Calibrated:
        """Write the answer to `out`."""
        path = path_of("stations", station, "calibrate")
        body, parts = (table, []) if isinstance(table, bytes) else (None, [table])
        said = self._connection.send(
            "POST", path, out, options, body=body, parts=parts, progress=progress
        )
        counts = (int(said.get(name, 0)) for name in ("pmcal-rows", "pmcal-values"))
        return Calibrated(said.get("content-type", "").partition(";")[0], *counts)

    def series(
        self,
        out: IO[bytes],
        station: str | None,
        sensors: Sequence[str] | None,
        place: str | None,
        **query: Any,
    ) -> None:
        """Write the series of a station's sensors, of these sensors, or of a place to `out`."""
        if sum(map(bool, (station, sensors, place))) != 1:
            raise Invalid("Name one of: a station, sensors, or a place.")
        path = path_of("places", place, "readings") if place else path_of("readings")
        self.download(path, out, station=station, sensor=sensors, **query)
