"""Choosing each sensor's neighbours, and fetching the daily means that they are compared by."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Final

import numpy as np

from app.calibration.completeness import ENOUGH
from app.calibration.monitoring.health_rules import Neighbour
from app.calibration.monitoring.nearest import Positions
from app.calibration.monitoring.neighbours import HISTORY_DAYS, RECENT_DAYS, AmongNeighbours, Shift
from app.calibration.training.units.changes import USUAL_DAYS
from app.calibration.training.units.gains import column_medians
from app.core.channels import PRIMARY
from app.core.readings import Floats, Ints
from app.core.time_zones import DAY, HOUR, LAST_TIME, moment
from app.core.times import now
from app.database.engine import transaction
from app.features.health import neighbour_queries as queries
from app.features.health.neighbour_queries import Site
from app.features.reference import service as reference
from app.features.sensors import service as sensors
from app.features.sensors.service import Sensor
from app.features.series import means
from app.features.sums import service as sums

# With this many, a sensor at the edge of a plume has several neighbours on its own side. Those
# chosen without coordinates may stand anywhere, so it takes more.
NEAREST, OF_STATION = 16, 24
# A sensor with fewer than this many in reach gets its station's too.
FEW = 4
MONITORS = 3
# About as far as one city's air reaches
REACH_KM = 50


class Surroundings:
    """Sensors among their neighbours, as of the time when this was made.

    Neighbours are shared, so one of these serves every station of a round, and reads each once.
    """

    def __init__(self) -> None:
        self._now = now().timestamp()
        self._members, self._marked_monitors = cache(_members), cache(_marked_monitors)
        self._time = DAY * (self._now // DAY + np.arange(-HISTORY_DAYS, 1))  # today is the last
        self._means: dict[str, Floats] = {}  # by name: a sensor's id, or "monitor " and its id
        self._sites: dict[str, Site] = {}  # likewise
        self.shifts: dict[str, Shift] = {}  # by sensor: those that were going on when last seen
        self.invalid: set[str] = set()  # the sensors that are marked invalid now

    def compare(self, examined: Sequence[Sensor]) -> dict[str, AmongNeighbours]:
        """Return each of these sensors beside its neighbours, by id."""
        own = [Site(x.id, x.number, str(x.station), x.latitude, x.longitude) for x in examined]
        near = [self._sensors_near(site) for site in own]
        wanted = {site.id: site for sites in (own, *near) for site in sites}
        self._load_sensors([site for site in wanted.values() if site.id not in self._means])
        found = {}
        for site, sites in zip(own, near, strict=True):
            names = [one.id for one in sites]
            names += map(self._load_monitor, self._monitors_near(site))
            others = np.array([self._means[name] for name in names]).reshape(-1, len(self._time))
            found[site.id] = AmongNeighbours(self._time, self._means[site.id], others, names)
        return found

    def describe(self, name: str) -> Neighbour:
        """Say who one of a comparison's `names` is."""
        site = self._sites[name]
        kind: Final = "sensor" if name == site.id else "monitor"
        return Neighbour(id=site.id, kind=kind, station=site.station)

    @cached_property
    def _placed(self) -> "_Map":
        with transaction() as db:
            return _Map(queries.placed_sensors(db))

    @cached_property
    def _monitors(self) -> "_Map":
        with transaction() as db:
            return _Map(queries.monitor_sites(db, moment(self._time[-RECENT_DAYS])))

    def _sensors_near(self, site: Site) -> list[Site]:
        found = [] if site.latitude is None else self._placed.nearest(site, NEAREST + 1)
        if len(found) <= FEW:
            # Those next to it by id, so that a batch of sensors shares most of its neighbours
            members = self._members(site.station)
            place = bisect_left(members, site.id, key=lambda one: one.id)
            first = max(min(place - OF_STATION // 2, len(members) - OF_STATION - 1), 0)
            found += members[first : first + OF_STATION + 1]
        return [one for one in dict.fromkeys(found) if one.id != site.id]

    def _monitors_near(self, site: Site) -> list[Site]:
        marked = self._marked_monitors(site.station)
        own = [one for one in self._monitors.sites if one.id in marked]
        found = self._monitors.nearest(site, MONITORS) + own
        return list(dict.fromkeys(found))[:MONITORS]

    def _load_monitor(self, site: Site) -> str:
        """Fetch a monitor's daily means unless that was done, and return its name."""
        if (name := f"monitor {site.id}") not in self._means:
            with transaction() as db:
                hours = reference.values_between(db, site.number, False, self._time[0], self._now)
            days = self._by_day(1, np.zeros(len(hours.time), np.int64), hours.time, hours.value)
            self._means[name], self._sites[name] = _whole_days(*days)[0], site
        return name

    def _load_sensors(self, sites: Sequence[Site]) -> None:
        """Fetch daily means, less the days that say nothing about a sensor as it is now."""
        if not sites:
            return
        ids = [site.id for site in sites]
        rows = dict(zip(ids, _whole_days(*self._raw_days(sites)), strict=True))
        with transaction() as db:
            restarts = queries.restarts(db, ids, moment(self._now))
            marks, shifts = sensors.invalid_periods_of(db, ids), queries.shifts_of(db, ids)

        def leave_out(sensor: str, start: float, end: float) -> None:
            rows[sensor][(self._time + DAY > start) & (self._time < end)] = np.nan

        for sensor, time in restarts.items():
            leave_out(sensor, 0, time)
        for mark in marks:
            start, end = mark.since.timestamp(), mark.until.timestamp() if mark.until else LAST_TIME
            leave_out(mark.sensor, start, end)
            if start <= self._now < end:
                self.invalid.add(mark.sensor)
        for sensor, shift, until in shifts:
            # A restart that was entered afterwards may have taken away the days before the shift.
            if shift.since < restarts.get(sensor, 0) + USUAL_DAYS * DAY:
                continue
            if until:
                leave_out(sensor, shift.since, until.timestamp())
            else:
                self.shifts.setdefault(sensor, shift)
        self._means |= rows
        self._sites |= {site.id: site for site in sites}

    def _raw_days(self, sites: Sequence[Site]) -> tuple[Floats, Floats]:
        """Each day's mean and its number of hours, with a row for each sensor."""
        end = self._now // HOUR * HOUR
        numbers = np.array([site.number for site in sites], np.int64)
        mean, hours, stale_from = sums.raw_days(numbers, self._time[0], end, len(self._time))
        ids = np.array([site.id for site in sites], object)
        # Days that the worker has yet to sum are read from their hours, in two sweeps at most.
        late = stale_from >= self._time[-2]
        for group in (np.flatnonzero(x & np.isfinite(stale_from)) for x in (late, ~late)):
            if len(group):
                group, start = group[ids[group].argsort()], stale_from[group].min() // DAY * DAY
                found = means.hourly(ids[group].tolist(), start, end, channels=PRIMARY).readings
                pm2_5 = np.full(len(found), np.nan)
                for name in PRIMARY:
                    pm2_5 = np.where(np.isnan(pm2_5), found.channel(name), pm2_5)
                row = ids[group].searchsorted(found.sensor)
                fresh = self._by_day(len(group), row, found.time, pm2_5)
                for table, anew in zip((mean, hours), fresh, strict=True):
                    table[group] = np.where(self._time >= start, anew, table[group])
        return mean, hours

    def _by_day(self, rows: int, row: Ints, time: Floats, value: Floats) -> tuple[Floats, Floats]:
        """Turn hourly values into each row's daily means, and their numbers of hours."""
        known, shape = ~np.isnan(value), (rows, len(self._time))
        cell = (row * shape[1] + (time - self._time[0]) // DAY)[known].astype(np.int64)
        total, hours = (
            np.bincount(cell, weights, rows * shape[1]).reshape(shape).astype(np.float64)
            for weights in (value[known], None)
        )
        return total / np.maximum(hours, 1), hours


def _members(station: str) -> list[Site]:
    with transaction() as db:
        return queries.sensors_at(db, station)


def _marked_monitors(station: str) -> set[str]:
    """The station's monitor, and those that its sensors are or were collocated at."""
    with transaction() as db:
        return {station, *(mark.monitor for mark in reference.collocations_at(db, station))}


def _whole_days(mean: Floats, hours: Floats) -> Floats:
    """The means of the days that have three quarters of the hours that are usual in their row."""
    usual = column_medians(np.where(hours > 0, hours, np.nan).T)
    return np.where(hours >= ENOUGH * usual[:, None], mean, np.nan)


class _Map:
    def __init__(self, sites: list[Site]) -> None:
        self.sites = sites
        positions = np.array([(site.latitude, site.longitude) for site in sites], np.float64)
        self._points = Positions(*positions.reshape(-1, 2).T)

    def nearest(self, site: Site, count: int) -> list[Site]:
        if site.latitude is None or site.longitude is None:
            return []
        found = self._points.nearest(site.latitude, site.longitude, count, REACH_KM)
        return [self.sites[index] for index in found.tolist()]
