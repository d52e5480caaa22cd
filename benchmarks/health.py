"""Replays paired tables, and prints the verdict on accuracy that each week would have had.

Usage: python benchmarks/health.py FILE...
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from methods import load, show
from threadpoolctl import threadpool_limits

from app.calibration import health
from app.calibration.evaluate import evaluate
from app.calibration.recipe import Recipe
from app.calibration.report import report
from app.calibration.training import train
from app.calibration.zones import DAY

TRAINING_DAYS = 60
MARKS = {None: " ", "ok": ".", "watch": "w", "retrain": "R", "check sensor": "C"}


def model(pairs, until):
    trained = train(Recipe.of("auto", {}, "UTC"), pairs[pairs.time < until])
    return trained.artifact, report(trained).scores.held_out.rmse


def replay(pairs):
    """Each week's verdict on a model of the first days; None where there are too few pairs."""
    served_from = pairs.time[0] + min(TRAINING_DAYS * DAY, np.ptp(pairs.time) / 3)
    artifact, expected = model(pairs, served_from)
    window = health.ACCURACY_DAYS * DAY
    for end in np.arange(served_from + window, pairs.time[-1], 7 * DAY):
        recent = pairs[(pairs.time >= end - window) & (pairs.time < end)]
        found = health.accuracy(recent.time, evaluate(artifact, recent.readings), recent.reference)
        yield found and health.worst(health.judge_accuracy(found, expected))


def main(paths):
    rows = []
    for path in paths:
        if verdicts := list(replay(load(path))):
            counts, weeks = Counter(verdicts), "".join(map(MARKS.get, verdicts))
            rows.append([path.stem, *(counts[one] for one in health.VERDICTS), f"`{weeks}`"])
    show(["Site", *health.VERDICTS, "Week by week"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(map(Path, sys.argv[1:]))
