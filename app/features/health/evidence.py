"""What health checks are given. Each piece is fetched when a check first asks for it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from app.calibration.artifact.evaluate import evaluate
from app.calibration.monitoring import health_rules
from app.calibration.monitoring.health_rules import Accuracy, LaserGap
from app.calibration.pairing.pair import PairingSettings, pair
from app.core.channels import LASERS, PRIMARY, WEATHER
from app.core.errors import Invalid, TooLarge
from app.core.readings import Floats, Readings
from app.core.results import Flag, Results
from app.core.time_zones import DAY, HOUR
from app.database.engine import transaction
from app.features.datasets import from_stored, service as datasets
from app.features.datasets.schemas import Excluded, PairingOptions
from app.features.health.queries import SensorHealth
from app.features.health.surroundings import Surroundings
from app.features.models import service as models
from app.features.models.service import Version
from app.features.readings import service as readings
from app.features.reference import service as reference
from app.features.retraining import service as retraining
from app.features.sensors.service import Sensor, units_at
from app.features.series import means
from app.features.stations.service import Station


@dataclass(frozen=True, slots=True)
class RecentPairs:
    """What the active model makes of collocated sensors' recent hours, beside the reference."""

    readings: Readings
    results: Results
    reference: Floats

    def accuracy(self, sensors: Collection[str]) -> Accuracy | None:
        own = np.array([name in sensors for name in self.readings.sensor], np.bool_)
        return health_rules.accuracy(
            self.readings.time[own], self.results[own], self.reference[own]
        )


@dataclass
class _Evidence:
    station: Station
    now: float  # epoch seconds
    ids: Collection[str]  # of the sensors that it is about

    @cached_property
    def model(self) -> Version | None:
        """The station's active version."""
        if not (version := self.station.active_version):
            return None
        with transaction() as db:
            return models.load(db, self.station.id, version)

    @cached_property
    def monitors(self) -> dict[str, str]:
        """By sensor, the station whose monitor it is marked as standing beside now."""
        with transaction() as db:
            marks = reference.collocations_at(db, self.station.id)
        return {one.sensor: one.monitor for one in marks if one.within(self.now - 1, self.now)}

    @cached_property
    def collocated(self) -> set[str]:
        """The sensors that are marked as standing beside a monitor now."""
        return self.monitors.keys() & self.ids

    def _settings(self, db: Connection, model: Version, invalid: list[Excluded]) -> PairingSettings:
        """Pair without a question, taking the reference as the schedule or the model did."""
        schedule = retraining.load_schedule(db, self.station.id)
        known = {"reference_mean": datasets.smoothing_of(db, model.datasets)} | {
            name: answer
            for name, answer in (schedule.answered() if schedule else {}).items()
            if name.startswith("reference_")
        }
        # Values are published as the sensor states them and their times, so those are judged.
        options = PairingOptions.model_validate(known | {"clock_shift": 0, "zeros": "keep"})
        settings = options.model_copy(update={"exclude": invalid}).settings(self.station.timezone)
        return replace(settings, ask=False)

    @cached_property
    def pairs(self) -> RecentPairs | str | None:
        """The collocated sensors' pairs, or why there are none. None if none were looked for."""
        if not (self.model and (sensors := sorted(self.collocated))):
            return None
        end = self.now // HOUR * HOUR
        start = end - health_rules.ACCURACY_DAYS * DAY
        try:
            with transaction() as db:
                rows, invalid = from_stored.gather(db, self.station, start, end, sensors)
                settings = self._settings(db, self.model, invalid)
                units = units_at(db, self.station.id)
            pairs, _ = pair(rows.sensors, rows.references, settings)
        except (Invalid, TooLarge) as fault:
            return str(fault)
        artifact = models.artifact_of(self.station, self.model.version)
        return RecentPairs(
            pairs.readings, evaluate(artifact, units.name(pairs.readings)), pairs.reference
        )


@dataclass
class SensorEvidence(_Evidence):
    """About some of a station's sensors, which may be one or hundreds. Each dict is by id."""

    sensors: Sequence[Sensor]
    surroundings: Surroundings

    @cached_property
    def last(self) -> dict[str, float | None]:
        """The time of each one's last reading at this station, in epoch seconds."""
        numbers = np.array([one.number for one in self.sensors], np.int64)
        since = np.array([one.at_station_from for one in self.sensors])
        with transaction() as db:
            _, last = readings.extents(db, numbers, since, np.full_like(since, self.now + DAY))
        times = [None if np.isnan(time) else time for time in last.tolist()]
        return {one.id: time for one, time in zip(self.sensors, times, strict=True)}

    @cached_property
    def hours(self) -> dict[str, Readings]:
        """Hourly means of raw PM2.5, the lasers and the weather, over the last `STUCK_DAYS`."""
        ids, start = list(self.ids), self.now - health_rules.STUCK_DAYS * DAY
        hours = means.hourly(ids, start, self.now, channels=(*PRIMARY, *LASERS, *WEATHER)).readings
        ends = (
            hours.sensor.searchsorted(np.array(ids, object), side) for side in ("left", "right")
        )
        return {sensor: hours[first:after] for sensor, first, after in zip(ids, *ends, strict=True)}

    @cached_property
    def flags(self) -> dict[str, Counter[Flag]]:
        """How many of the last day's readings have each combination of flags."""
        end = self.now + HOUR  # a clock may run fast
        return means.count_flags(self.sensors, self.station.timezone, self.now - DAY, end)

    @cached_property
    def lasers(self) -> dict[str, LaserGap]:
        """Of those that have two live lasers."""
        start, gaps = self.now - health_rules.LASER_DAYS * DAY, {}
        for one in self.sensors:
            hours = self.hours[one.id]
            if not one.laser_off and (gap := health_rules.laser_gap(hours[hours.time >= start])):
                gaps[one.id] = gap
        return gaps

    @cached_property
    def accuracy(self) -> dict[str, Accuracy | None]:
        """Of the collocated ones that give pairs at all. None for too few days."""
        if not isinstance(pairs := self.pairs, RecentPairs):
            return {}
        return {sensor: pairs.accuracy([sensor]) for sensor in set(pairs.readings.sensor)}


@dataclass
class StationEvidence(_Evidence):
    """About a station, once its sensors have been examined."""

    reports: Sequence[SensorHealth]
    waiting: Collection[str]  # sensors that have no report yet

    @cached_property
    def model_age(self) -> float | None:
        """Days since the newest pair that the active model was fitted on."""
        last_pair = self.model.last_pair if self.model else None
        return (self.now - last_pair.timestamp()) / DAY if last_pair else None

    @cached_property
    def broken(self) -> list[str]:
        return [one.sensor for one in self.reports if one.verdict == "check sensor"]

    @cached_property
    def sound(self) -> set[str]:
        """The collocated sensors that speak for the model. A broken one says nothing about it."""
        return self.collocated - set(self.broken)

    @cached_property
    def accuracy(self) -> Accuracy | None:
        return self.pairs.accuracy(self.sound) if isinstance(self.pairs, RecentPairs) else None
