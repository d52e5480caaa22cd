"""Which pairs share a monitor, where their references have to show it."""

from dataclasses import dataclass, replace

import numpy as np

from app.calibration.pairing.averaging import look_up
from app.core.readings import Floats, Ints, Pairs, numbered

# Two copies of one value differ by no more than rounding: µg/m³, plus a share of the value.
ROUNDING, ROUNDING_SHARE = 0.51, 0.01
# Copies of one monitor's record differ, by revisions, at less than this share of their times.
REVISED = 1 / 3
# Fewer common times than this show nothing.
MIN_COMMON = 6


@dataclass(slots=True)
class _Monitor:
    name: str  # "" if no pair names it
    rows: Ints
    time: Floats  # distinct, in order
    reference: Floats

    @classmethod
    def of(cls, name: str, pairs: Pairs, rows: Ints) -> "_Monitor":
        time, first = np.unique(pairs.time[rows], return_index=True)
        return cls(name, rows, time, pairs.reference[rows[first]])

    def same_as(self, other: "_Monitor") -> bool | None:
        """Whether the references agree, or None if they have too few times in common."""
        theirs = look_up(other.time, other.reference, self.time)
        agree = np.isclose(self.reference, theirs, ROUNDING_SHARE, ROUNDING)[~np.isnan(theirs)]
        return bool(agree.mean() > 1 - REVISED) if len(agree) >= MIN_COMMON else None


def with_monitors(pairs: Pairs, own: str = "") -> Pairs:
    """Return the pairs with one name for each monitor.

    Units and names whose references agree are at one monitor. The pairs that name none are at
    `own`, unless their references differ at the same times. Then each of their monitors is named
    after a unit, as "beside a1".
    """
    monitors: list[_Monitor] = []
    for new in _candidates(pairs):
        same = next((n for n, known in enumerate(monitors) if new.same_as(known)), None)
        if same is None:
            monitors.append(new)
        else:
            known = monitors[same]
            monitors[same] = _Monitor.of(known.name, pairs, np.r_[known.rows, new.rows])
    unnamed = [one for one in monitors if not one.name]
    at_own = [one for one in monitors if one.name in ("", own)]
    several = any(one.same_as(other) is False for one in unnamed for other in at_own)
    labels = np.empty(len(pairs), object)
    for one in monitors:
        unit = min(pairs.readings.sensor[one.rows]) or "the unnamed unit"
        labels[one.rows] = one.name or (f"beside {unit}" if several else own)
    return replace(pairs, monitor=labels)


def _candidates(pairs: Pairs) -> list[_Monitor]:
    """Each named monitor, then each unit that names none, the longest record first."""
    names, monitor = numbered(pairs.monitor)
    found = [_Monitor.of(x, pairs, np.flatnonzero(monitor == n)) for n, x in enumerate(names) if x]
    rows = np.flatnonzero(pairs.monitor == "")
    units, unit = numbered(pairs.readings.sensor[rows])
    found += [_Monitor.of("", pairs, rows[unit == n]) for n in range(len(units))]
    return sorted(found, key=lambda one: (not one.name, -len(one.time)))
