"""Ways to divide pairs into what a fit sees and what it is scored on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from app.calibration.readings import Floats, Mask
from app.errors import Invalid


@dataclass(frozen=True, slots=True)
class Split:
    train: Mask
    test: Mask


def later_hours(time: Floats, folds: int = 3, share: float = 0.45) -> list[Split]:
    """The last `share` of the times in `folds` blocks, each trained on everything before it."""
    times = np.unique(time)
    starts = times[(np.linspace(1 - share, 1, folds + 1)[:-1] * len(times)).astype(int)]
    return [
        Split(time < start, (time >= start) & (time < end))
        for start, end in pairwise([*np.unique(starts), np.inf])
    ]


def from_time(time: Floats, test_from: float) -> list[Split]:
    earlier = time < test_from
    if earlier.all() or not earlier.any():
        raise Invalid("test_from must lie inside the data's period, with pairs on both sides.")
    return [Split(earlier, ~earlier)]
