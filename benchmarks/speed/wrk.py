"""Load from wrk, which takes little of the cores that the servers need."""

import itertools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

SCRIPT = Path(__file__).with_name("load.lua")

_starts = itertools.count(1_700_000_000, 20_000)


@dataclass(frozen=True)
class Load:
    requests: int
    rate: float
    median_ms: float
    p99_ms: float


def load(url, body, key="", connections=64, seconds=4, sensors=1000):
    """Posts `body`, in which $SENSOR and $TIME make each request a new reading."""
    options = [f"--connections={connections}", f"--duration={seconds}s", "--timeout=30s"]
    arguments = [body, key, str(sensors), str(next(_starts))]
    command = ["wrk", "--threads=1", *options, f"--script={SCRIPT}", url, "--", *arguments]
    summary = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    assert summary.pop("errors") == 0, f"{url} gave errors"
    return Load(**summary)
