"""Series for dashboards: flat rows, by sensor and then time, or by time and then sensor.

`of_sensors`, `of_station` and `of_place` authorise the caller and return a `Series`, which reads
nothing until it is asked for a page or for its frames.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from app.calibration.monitoring.means import CalibratedMeans
from app.core.caller import Caller
from app.core.errors import Invalid
from app.core.periods import Period
from app.core.readings import Floats, Readings
from app.core.results import Flag, Results
from app.core.time_zones import DAY, HOUR
from app.database.engine import transaction
from app.database.paging import Paging
from app.features.readings.service import StoredReadings
from app.features.sensors import assignments, service as sensors
from app.features.series import means as series_means, raw_readings, sources
from app.features.series.sources import SeriesSource
from app.features.stations import service as stations
from app.formats.output.export import in_order
from app.formats.output.writer import Format, readings_frame, results_frame

SeriesInterval = Literal["raw", "hour", "day"]
SeriesOrder = Literal["sensor", "time"]
_SECONDS = {"hour": HOUR, "day": DAY}
_SOURCES_PER_QUERY = 200

_NOTHING = np.empty(0)
_NO_READINGS = StoredReadings(
    np.empty(0, np.int64),
    _NOTHING,
    Readings.unnamed(_NOTHING, {}),
    Results.blank(0, Flag.NO_MODEL),
    _NOTHING,
    _NOTHING,
)


@dataclass(frozen=True, slots=True)
class View:
    """Which of a series' rows, and how they are shown."""

    period: Period
    interval: SeriesInterval = "raw"
    as_published: bool = False
    order: SeriesOrder = "sensor"


@dataclass(frozen=True, slots=True)
class Series:
    """One or more series that the caller is authorised to read."""

    sources: Sequence[SeriesSource]  # in the order of their names
    view: View
    timezone: str | None  # for times without an offset, if all the sources have the same
    label: Literal["sensor", "place"] = "sensor"  # what the sources are named after
    _station_ids: dict[float, str] = field(default_factory=dict)  # by number, as they are met

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield all the rows, in at least one frame. Frames may have different channels."""
        return self._pieces("", 0.0, raw_readings.ROWS)

    def page(self, paging: Paging) -> tuple[pl.DataFrame, str | None]:
        """Return a page of rows and the next page's cursor, or None after the last."""
        name, time = "", 0.0
        if paging.cursor:
            name, _, micros = paging.cursor.rpartition("~")
            time = Paging(cursor=micros).position() / 1e6
        frames, following, room = [], None, paging.limit
        for frame in self._pieces(name, time, paging.limit + 1):
            frames.append(frame.head(room))
            if len(frame) > room:
                name = frame["sensor"][room] if self.label == "sensor" else self.sources[0].name
                following = f"{name}~{frame['time'].dt.epoch('us')[room]}"
                break
            room -= len(frame)
        joined = pl.concat(frames, how="diagonal")
        return joined.select(in_order(joined.columns)), following

    def _pieces(self, name: str, time: float, size: int) -> Iterator[pl.DataFrame]:
        """Yield frames from this source and time on."""
        start, end = self.view.period.seconds(self.timezone)
        if self.view.order == "time" and len(self.sources) > 1:
            yield from self._by_time(name, max(start, time), end, size)
            return
        resumed = [source for source in self.sources if source.name == name]
        later = [source for source in self.sources if source.name > name]
        groups = [(resumed, max(start, time))] if resumed else []
        groups += [
            (later[at : at + _SOURCES_PER_QUERY], start)
            for at in range(0, len(later), _SOURCES_PER_QUERY)
        ]
        for group, since in groups or [([], start)]:
            yield from self._by_source(group, since, end, size)

    def _by_source(
        self, group: Sequence[SeriesSource], start: float, end: float, size: int
    ) -> Iterator[pl.DataFrame]:
        return (self._raw if self.view.interval == "raw" else self._means)(group, start, end, size)

    def _by_time(self, name: str, start: float, end: float, size: int) -> Iterator[pl.DataFrame]:
        """Like `_pieces`. Of the rows at `start`, those of sources before `name` are left out.

        It reads slices of time, which grow across a silence and shrink where rows lie closer.
        """
        yield from self._by_source([], start, end, size)
        sent = (pl.col("time").dt.epoch("us") == round(start * 1e6)) & (pl.col("sensor") < name)
        spacing = _SECONDS.get(self.view.interval, 60)  # a guess, for raw readings
        first, last = np.array(series_means.extents(self.sources)).T
        # The interval of the first reading begins before it.
        start, end = max(start, first.min() - 2 * spacing), min(end, last.max() + spacing)
        rows = max(min(size, raw_readings.ROWS), len(self.sources))
        seconds: float = rows // len(self.sources) * spacing
        periods = sources.periods_frame(self.sources)
        while start < end:
            stop = min(start + seconds, end)
            if (frame := self._slice(periods, start, stop, 4 * rows)) is None:
                seconds = max((stop - start) / 8, raw_readings.TICK)
                continue
            yield frame.sort("time", "sensor").filter(~sent)
            start, seconds = stop, seconds * (2 if 2 * len(frame) < rows else 1)

    def _slice(
        self, periods: pl.DataFrame, start: float, end: float, limit: int
    ) -> pl.DataFrame | None:
        """Return all the sources' rows in a range, or None if there are more than `limit`."""
        if self.view.interval == "raw":
            published = self.view.as_published
            found = raw_readings.together(periods, start, end, limit, as_published=published)
            return found and self._raw_frame(found[0], *found[1].select("invalid", "station"))
        frames = []
        for frame in self._means(self.sources, start, end, limit):
            frames.append(frame)
            if sum(map(len, frames)) > limit:
                return None
        return pl.concat(frames, how="diagonal")

    def _raw(
        self, group: Sequence[SeriesSource], start: float, end: float, size: int
    ) -> Iterator[pl.DataFrame]:
        yield self._raw_frame(_NO_READINGS, None, None)
        group, size = [one.during(start, end) for one in group], min(size, raw_readings.ROWS)
        for source in raw_readings.occupied(group) if len(group) > 1 else group:
            for period in source.periods:
                for rows in raw_readings.raw(period, size, as_published=self.view.as_published):
                    yield self._raw_frame(rows, period.invalid, period.station)

    def _raw_frame(
        self, rows: StoredReadings, invalid: str | pl.Series | None, station: str | pl.Series | None
    ) -> pl.DataFrame:
        """A row names the station whose version made its value, or else the one that is given."""
        for number in {*np.unique(rows.station[rows.station > 0]).tolist()} - {*self._station_ids}:
            with transaction() as db:
                self._station_ids[number] = stations.load_by_number(db, int(number)).id
        stored = pl.Series(rows.station).replace_strict(
            self._station_ids, default=None, return_dtype=pl.String
        )
        return stored_frame(rows.readings, rows.results, rows.version).with_columns(
            first_model_version=_versions(rows.first_version),
            invalid=pl.lit(invalid, pl.String),
            station=pl.coalesce(stored.cast(pl.String), pl.lit(station, pl.String)),
        )

    def _means(
        self, group: Sequence[SeriesSource], start: float, end: float, size: int
    ) -> Iterator[pl.DataFrame]:
        seconds = _SECONDS[self.view.interval]
        # A floor, so that a small page does not cross a long silence in many small steps
        hours = min(max(size * seconds // HOUR, 500), series_means.HOURS)
        published = self.view.as_published
        for means in series_means.means(group, start, end, seconds, hours, as_published=published):
            yield _means_frame(means).rename({"sensor": self.label})


def of_sensors(caller: Caller, ids: Sequence[str], view: View) -> Series:
    """Return these sensors' series. Raises `NotFound` for an unknown id.

    A key for one station gets the time that they spent there.
    """
    with transaction() as db:
        found = sources.get_authorised(db, caller, ids, former=True)
        chosen = sources.of_history(db, found, caller.station)
    zones = {
        source.timezone if caller.station or sensor.station else None
        for source, sensor in zip(chosen, found, strict=True)
    }
    return Series(chosen, view, zones.pop() if len(zones) == 1 else None)


def of_station(caller: Caller, station: str | None, view: View) -> Series:
    """Return the series of all that a station's sensors measured there, even if they have left."""
    if (station := caller.station_filter(station, "read")) is None:
        raise Invalid("Say whose series you want: `station=`, or `sensor=` with a list of ids.")
    with transaction() as db:
        timezone = stations.load(db, station).timezone
        found = sensors.ever_at_station(db, station)
        return Series(sources.of_history(db, found, station), view, timezone)


def of_place(caller: Caller, place: str, view: View) -> Series:
    """Return one series across all the sensors that have held the place. Raises `NotFound`."""
    with transaction() as db:
        history = assignments.get_authorised(db, caller, place)
        source = sources.of_place(db, history)
    return Series([source], view, source.timezone if history[-1].station else None, "place")


def _versions(numbers: Floats) -> pl.Series:
    return pl.Series(numbers, nan_to_null=True).cast(pl.Int32)


def stored_frame(readings: Readings, results: Results, version: Floats) -> pl.DataFrame:
    """Return a frame of `time`, `sensor`, the channels and the result fields."""
    frame = readings_frame(readings).hstack(results_frame(results, None, Format.JSON))
    sensor = pl.col("sensor") if "sensor" in frame else pl.lit(None, pl.String)
    return frame.with_columns(sensor=sensor, model_version=_versions(version))


def _means_frame(means: CalibratedMeans) -> pl.DataFrame:
    return stored_frame(means.readings, means.results, means.version).with_columns(
        count=means.count,
        invalid_count=means.invalid_count,
        completeness=means.completeness.round(4),
        station=pl.Series(means.station.tolist(), dtype=pl.String),
    )
