"""The check `neighbours`: sensors that have moved against those around them.

It remembers each shift that it finds, and names the sensor until that is over or dealt with.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from app.calibration.monitoring.health_rules import Finding, LevelShift, Neighbour
from app.calibration.monitoring.neighbours import AmongNeighbours, Shift
from app.core.caller import Caller
from app.core.time_zones import moment
from app.core.times import now
from app.database.engine import transaction
from app.features.health import neighbour_queries as queries
from app.features.health.evidence import SensorEvidence
from app.features.health.surroundings import Surroundings

_finding = partial(Finding, check="neighbours")


def check(evidence: SensorEvidence) -> Iterator[tuple[str, Finding]]:
    around = evidence.surroundings
    for sensor, comparison in around.compare(evidence.sensors).items():
        if shift := current_shift(around, sensor, comparison):
            shown = describe(around, comparison, shift)
            said = (
                f"Since about {shown.since:%Y-%m-%d} it reads {shown.ratio:.2g} times as much as is"
                f" usual beside {len(shift.usual)} neighbours, which did not change with it. Check"
                " its inlet and fan. Mark that period invalid, or accept the new level."
            )
            yield sensor, _finding(verdict="check sensor", evidence=said, shift=shown)
        elif sensor in around.invalid:
            said = "It is marked invalid, and so gives no values. End that period after its repair."
            yield sensor, _finding(verdict="watch", evidence=said)
        elif len(comparison.names) >= 2:
            said = (
                "It has too few recent, valid days beside its neighbours to be compared."
                if not comparison.possible
                else "It has taken no lasting step of its own against its neighbours."
            )
            yield sensor, _finding(verdict="ok", evidence=said)


def current_shift(around: Surroundings, sensor: str, comparison: AmongNeighbours) -> Shift | None:
    """Return the shift that the sensor is in, and remember if one has begun or ended."""
    if sensor in around.invalid:
        return None
    if not (known := around.shifts.get(sensor)):
        if found := comparison.find():
            with transaction() as db:
                queries.add_shift(db, sensor, found)
        return found
    if not (followed := comparison.follow(known)):
        with transaction() as db:
            queries.end_shifts(db, sensor, now())
    return followed


def describe(around: Surroundings, comparison: AmongNeighbours, shift: Shift) -> LevelShift:
    """Return the shift as reports show it, with every station's neighbours."""
    return LevelShift(
        since=moment(shift.since),
        ratio=round(np.exp(shift.step), 3),
        neighbours=[around.describe(name) for name in comparison.names if name in shift.usual],
    )


def within_reach(caller: Caller, neighbours: Iterable[Neighbour]) -> list[Neighbour]:
    return [one for one in neighbours if caller.station in (None, one.station)]


def visible(caller: Caller, shift: LevelShift | None) -> LevelShift | None:
    """Return the shift without the names of neighbours that are beyond the caller's reach."""
    return shift and shift.model_copy(update={"neighbours": within_reach(caller, shift.neighbours)})
