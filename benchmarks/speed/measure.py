"""Timing, and the lines of the report."""

import statistics
import time
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def stopwatch():
    """Yields something whose `seconds` says afterwards how long the block took."""
    taken, started = SimpleNamespace(), time.perf_counter()
    yield taken
    taken.seconds = time.perf_counter() - started


def seconds(work):
    with stopwatch() as taken:
        work()
    return taken.seconds


def interleaved(measurements, rounds):
    """Each measurement's median, taken in turns so that all meet the same noise.

    A first round warms up and is not counted.
    """
    taken = [{name: take() for name, take in measurements.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(one[name] for one in taken[1:]) for name in measurements}


def timed(works, rounds):
    return interleaved({name: lambda w=work: seconds(w) for name, work in works.items()}, rounds)


def line(work, figure):
    print(f"  {work:<58}{figure}", flush=True)


def against(work, rates, unit):
    """The first rate beside the others, and its ratio to the best of them."""
    ours, *theirs = rates.values()
    listed = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
    line(work, f"{ours / max(theirs):.2f}x  ({unit}: {listed})")
