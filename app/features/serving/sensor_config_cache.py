"""This process's cache of each sensor's station, channel map and active model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf, nan
from typing import TypeVar, cast

from app.calibration.artifact.stack import Stackable
from app.core.readings import Readings
from app.database import config_revision
from app.database.config_revision import NO_STATION, ConfigRevisions
from app.database.engine import autocommit
from app.features.models import service as models
from app.features.sensors import service as sensors
from app.features.sensors.service import Assignment, Sensor, Units
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.formats.channel_map import ChannelMap
from app.formats.mapping import FieldSource

T = TypeVar("T")

# What this process has loaded, by id or alias. Any of it may be outdated.
_stations: dict[str, Station] = {}
_configs: dict[str, "SensorConfig"] = {}


@dataclass(frozen=True)
class SensorConfig:
    """What is needed to read and calibrate one sensor's readings."""

    sensor: Sensor | None  # None until its first reading registers it
    station: Station | None
    stays: Sequence[Assignment] = ()  # at stations, oldest first, if the sensor has ever moved

    @cached_property
    def since(self) -> float:
        """When the sensor came to its present station. Ask `cache.at` for earlier readings."""
        return self.stays[-1].span[0] if self.stays else -inf

    @cached_property
    def id(self) -> str | None:
        return self.sensor.id if self.sensor else None

    def was_at(self, station: str) -> bool:
        return station == self.station_id or any(one.station == station for one in self.stays)

    @cached_property
    def station_id(self) -> str | None:
        return self.station.id if self.station else None

    @cached_property
    def numbers(self) -> tuple[float, float]:
        """What stands for the sensor and the station in the readings table, or NaN."""
        sensor, station = (owner.number if owner else nan for owner in (self.sensor, self.station))
        return sensor, station

    @cached_property
    def timezone(self) -> str | None:
        return self.station.timezone if self.station else None

    @cached_property
    def retired_at(self) -> float:
        ends = [owner.retired_at for owner in (self.sensor, self.station) if owner]
        return min((end.timestamp() for end in ends if end), default=inf)

    @cached_property
    def channel_map(self) -> ChannelMap:
        """The sensor's map, then what its station's adds."""
        entries: dict[str, FieldSource | None] = {}
        for owner in (self.sensor, self.station):
            for name, to in owner.channel_map.items() if owner else ():
                entries.setdefault(name, to and FieldSource.model_validate(to))
        return ChannelMap.shared(
            tuple(entries.items()), self.sensor.laser_off if self.sensor else None
        )


@dataclass(slots=True)
class SensorConfigCache:
    """The stations and sensors that one piece of work has used, each as it first found them.

    A change to anything else does not concern it. Of a `Sensor` or `Station`, only the fields that
    advance its revision are kept current: not its name, place or coordinates.
    """

    revision: ConfigRevisions = field(default_factory=lambda: ConfigRevisions({}, {}))
    _configs: dict[str, SensorConfig] = field(default_factory=dict)
    _stations: dict[str, Station] = field(default_factory=dict)
    _numbered: dict[int, Station] = field(default_factory=dict)
    _past: dict[tuple[str, str | None], SensorConfig] = field(default_factory=dict)
    _renamed: dict[str, SensorConfig] = field(default_factory=dict)  # with aliases or rebuilds

    def learn(self, ids: Collection[str]) -> None:
        """Load those of these sensors that are not cached yet, by id or alias."""
        unknown = []
        for sensor in ids:
            if sensor not in self._configs:
                if config := _configs.get(sensor):
                    self._use(sensor, config)
                else:
                    unknown.append(sensor)
        if unknown:
            with autocommit() as db:
                found = sensors.by_name(db, unknown)
                histories = sensors.station_histories(db, [*found.values()])
            for name, one in found.items():
                config = SensorConfig(one, self._home(one.station), histories.get(one.id, ()))
                self._use(name, config, fresh=True)

    def _use(self, name: str, config: SensorConfig, *, fresh: bool = False) -> None:
        sensor = cast(Sensor, config.sensor)
        if (home := self._home(sensor.station)) is not config.station:
            config, fresh = SensorConfig(sensor, home, config.stays), True
        if fresh:
            _configs[name] = config
        self._configs[name] = config
        if sensor.aliases or sensor.rebuilds:
            self._renamed[name] = config
        # It may have been cached under two names, and the older of the two must be noticed.
        known = self.revision.sensors
        if known.setdefault(sensor.number, sensor.revision) > sensor.revision:
            known[sensor.number] = sensor.revision

    def at(self, config: SensorConfig, time: float) -> SensorConfig:
        """Return the config with the station that its sensor had at this time."""
        if time >= config.since:
            return config
        stay = next(one for one in config.stays if time < one.span[1])
        if (key := (stay.sensor, stay.station)) not in self._past:
            self._past[key] = SensorConfig(config.sensor, self._home(stay.station))
        return self._past[key]

    def as_units(self, readings: Readings, station: str | None = None) -> Readings:
        """Name the units of learnt sensors, or only of those that this station has ever had."""
        if not self._renamed:
            return readings
        theirs = (x.sensor for x in self._renamed.values() if not station or x.was_at(station))
        return Units(filter(None, theirs)).name(readings)

    def config(self, sensor: str, home: str | None) -> SensorConfig:
        """Return a sensor's config after `learn`, or that of a new sensor at station `home`."""
        return self._configs.get(sensor) or SensorConfig(None, self._home(home))

    def model(self, station: int) -> tuple[int, Stackable] | None:
        """Return the active version and its artifact at the station with this number, or None."""
        if station not in self._numbered:
            with autocommit() as db:
                name = stations.load_by_number(db, station).id
            self.station(name)
        found = self._numbered[station]
        if found.active_version is None:
            return None
        return found.active_version, models.stackable(found, found.active_version)

    def maps(self, station: Station, names: Collection[str]) -> dict[str, ChannelMap]:
        """For `calibrate`: the station's own sensors bring their maps, as when they post."""
        self.learn([name for name in names if name.isprintable() and name])
        known = {name: config for name in names if (config := self._configs.get(name))}
        theirs = {
            n: (x if x.station is station else SensorConfig(x.sensor, station)).channel_map
            for n, x in known.items()
            if x.was_at(station.id)
        }
        return dict.fromkeys(names, SensorConfig(None, station).channel_map) | theirs

    def station(self, station: str) -> Station:
        if station not in self._stations:
            if not (found := _stations.get(station)):
                with autocommit() as db:
                    found = _stations[station] = stations.load(db, station)
            self._stations[station] = self._numbered[found.number] = found
            self.revision.stations[found.number] = found.revision
        return self._stations[station]

    def _home(self, station: str | None) -> Station | None:
        if station:
            return self.station(station)
        self.revision.stations[NO_STATION] = 0
        return None

    def drop_outdated(self) -> None:
        """Make this process load anew those of the used stations and sensors that have changed."""
        old_stations, old_sensors = map(set, config_revision.outdated(self.revision))
        for number in old_stations:
            _stations.pop(self._numbered[number].id, None)
        for name, config in self._configs.items():
            if config.numbers[0] in old_sensors:
                _configs.pop(name, None)


def retry_if_config_changed(work: Callable[[SensorConfigCache], T]) -> T:
    """Call `work` with a cache, and again with a fresh one whenever it raises `Stale`.

    `work` must check or hold the cache's revision once it has used all that it needs, and have
    stored nothing if that fails.
    """
    while True:
        cache = SensorConfigCache()
        try:
            return work(cache)
        except config_revision.Stale:
            cache.drop_outdated()


def forget() -> None:
    _stations.clear()
    _configs.clear()


def current_station(station: str) -> Station:
    """The station as the cache keeps it, with its present model. Raises `NotFound`."""

    def current(cache: SensorConfigCache) -> Station:
        found = cache.station(station)
        config_revision.check(cache.revision)
        return found

    return retry_if_config_changed(current)


def channel_maps(station: Station, names: Collection[str]) -> dict[str, ChannelMap]:
    """The present map of each of these sensors, or the station's for one that is not its own."""

    def current(cache: SensorConfigCache) -> dict[str, ChannelMap]:
        maps = cache.maps(station, names)
        if any(names):
            config_revision.check(cache.revision)
        return maps

    return retry_if_config_changed(current)
