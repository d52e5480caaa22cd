"""`pmcal.Client`: from files to a model, and data frames through it. Its methods are public."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast

from app.client.api import Api
from app.client.model import Frame, Model
from app.client.replies import DatasetReply, StationReply, TrainingReply
from app.client.requests import UploadPart, between, files_at, path_of, present
from app.core.errors import Invalid, NotFound

Time = str | date | float
Datasets = int | DatasetReply | Sequence[int | DatasetReply]


class Client:
    """A connection to the server at `url`. Threads may share one.

    Series and comparisons come as `frames`: by default pandas' if that is installed, and else
    Polars'. A refusal raises a `PmcalError`. What is safe to send again is, for about 15 seconds.
    """

    def __init__(
        self, url: str, key: str, *, frames: Literal["pandas", "polars"] | None = None
    ) -> None:
        self._api, self._frames = Api(url, key), frames

    def __repr__(self) -> str:
        return f"<pmcal.Client of {self._api.url}>"

    def set_station(self, station: str, **fields: Any) -> StationReply:
        """Create or change a station. A new one needs a `timezone`."""
        return self._api.put_station(station, **fields)

    def upload(
        self,
        station: str,
        table: Any = None,
        *,
        sensor: Any = None,
        reference: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> DatasetReply:
        """Make a dataset of the `sensor`'s files and the `reference`'s, or of a paired `table`.

        Each is a path to a file or folder, a data frame, or a list of those. `sensor` may also
        be a dict of them by the sensor's id. `options` are the upload's, such as `reference.site`.
        """
        given = {"table": table, "reference": reference}
        named = isinstance(sensor, Mapping)
        given |= {f"sensor:{id}": x for id, x in sensor.items()} if named else {"sensor": sensor}
        parts = [part for role, files in given.items() for part in _parts(role, files)]
        path = path_of("stations", station, "datasets")
        return cast(DatasetReply, self._api.upload(path, parts, options or {}))

    def train(
        self,
        station: str,
        datasets: Datasets = (),
        method: str = "auto",
        *,
        start: Time | None = None,
        end: Time | None = None,
        **request: Any,
    ) -> TrainingReply:
        """Train on datasets or their ids, and wait. The version is activated if it is better.

        `request` is the rest of a training request, such as `params` or `activate`. Raises
        `JobFailed`. Interrupting the wait does not stop the job.
        """
        request |= between(start, end) | {"datasets": _ids(datasets), "method": method}
        result = self._api.wait(self._api.submit(station, "trainings", request))["result"]
        version = self._api.version(station, result["model_version"])
        return cast(TrainingReply, result | {"model": version})

    def compare(
        self,
        station: str,
        datasets: Datasets,
        methods: Sequence[str | Mapping[str, Any]] | None = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        **request: Any,
    ) -> Any:
        """Score methods on the same held-out hours. Returns a frame with a row for each."""
        from app.client import frames

        request |= between(start, end) | present(
            datasets=_ids(datasets), methods=methods and _listed(methods)
        )
        result = self._api.wait(self._api.submit(station, "comparisons", request))["result"]
        rows = [
            {"method": row["label"], **(row["held_out"] or {}), "reason": row["reason"]}
            for row in result["rows"]
        ]
        return frames.from_rows(rows, self._frames)

    def calibrate(
        self, station: str, frame: Frame, *, version: int | None = None, **options: Any
    ) -> Frame:
        """Return a pandas or Polars frame, or a dict of arrays, with the result fields added.

        Its rows, columns and index stay as they are, and nothing is stored. `options` say how to
        read it, such as `sensor`. Raises `NotFound` if the station has no active model.
        """
        from app.client import frames
        from app.core.results import RESULT_FIELDS

        options |= {"version": version, "fields": ",".join(RESULT_FIELDS)}
        self._api.calibrate(station, frames.to_arrow(frame), answer := BytesIO(), options)
        if version is None and frames.lacks_model(answer.getvalue()):
            raise NotFound(f"Station {station!r} has no active model.")
        return cast(Frame, frames.with_results(frame, answer.getvalue()))

    def readings(
        self,
        sensor: str | Sequence[str] | None = None,
        *,
        station: str | None = None,
        place: str | None = None,
        interval: Literal["raw", "hour", "day"] = "raw",
        start: Time | None = None,
        end: Time | None = None,
        as_published: bool = False,
    ) -> Any:
        """The stored series of sensors, of a station's, or of a place, as one frame in UTC."""
        from app.client import frames

        query = between(start, end) | {"interval": interval, "as_published": as_published}
        sensors = None if sensor is None else _listed(sensor)
        self._api.series(out := BytesIO(), station, sensors, place, format="arrow", **query)
        return frames.from_arrow(out.getvalue(), self._frames)

    def model(self, station: str, version: int | None = None) -> Model:
        """Download a version, by default the active one, to save or to use with no server."""
        version = version or self._api.active_version(station)
        self._api.artifact(station, version, out := BytesIO())
        return Model(out.getvalue(), version)

    def request(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """Call any route that answers JSON, as in `request("GET", "/v1/latest", limit=5)`."""
        if not path.startswith("/"):  # a whole URL would take the key elsewhere
            raise Invalid(f"{path!r} is no path. Write one like /v1/stations.")
        return self._api.call(method.upper(), path, body, **query)


def _listed(given: Any) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return list(given) if several else [given]


def _ids(datasets: Datasets) -> list[Any]:
    return [one["id"] if isinstance(one, Mapping) else one for one in _listed(datasets)]


def _parts(role: str, given: Any) -> Iterator[UploadPart]:
    for index, one in enumerate(given if isinstance(given, list | tuple | Iterator) else [given]):
        if isinstance(one, str | PathLike):
            yield from files_at(role, Path(one).expanduser())
        elif one is not None:
            from app.client import frames

            frame = one.to_frame() if hasattr(one, "to_frame") else one  # a Series
            yield UploadPart(role, f"{role}-{index + 1}.arrow", frames.to_arrow(frame))
