"""Whether a sensor and its model can still be trusted, and the evidence in plain words."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel, Field

from app.calibration.artifact.missing import variants_in
from app.calibration.pairing.quality import stuck
from app.calibration.scores import correlation, rmse
from app.core.channels import LASERS, PRIMARY, WEATHER
from app.core.readings import Floats, Readings
from app.core.results import Flag, Results
from app.core.schemas import Utc
from app.core.time_zones import DAY, HOUR

# From the mildest up. No retraining mends a broken sensor, so that comes first.
HealthVerdict = Literal["ok", "watch", "retrain", "check sensor"]
VERDICTS: tuple[HealthVerdict, ...] = get_args(HealthVerdict)
Check = Literal[
    "silent", "stuck", "lasers", "flags", "reference",
    "feed", "bias", "rmse", "coverage", "model",
    "schedule", "sensors", "source", "pending",
    "clock", "rejections", "changed", "neighbours",
]  # fmt: skip

# Two weeks hold several kinds of weather, so one episode does not decide.
ACCURACY_DAYS = 14
MIN_DAYS = 5
# A sensor that rests at zero counts as stuck after a week.
STUCK_DAYS = 8
LASER_DAYS = 3
# Each limit is passed when both its µg/m³ and its share of the mean are. The US EPA's targets for
# sensors (EPA/600/R-20/280) are an intercept within 5 µg/m³, and an RMSE within 7 µg/m³ or 30%.
BIAS_WATCH, BIAS_RETRAIN = (3.0, 0.15), (5.0, 0.30)
RMSE_LIMIT = (7.0, 0.30)
LASERS_WATCH, LASERS_CHECK = (2.0, 0.20), (5.0, 0.40)
# Of hours inside the 90% interval. Errors last for days, so chance alone moves it far.
COVERAGE_WATCH, COVERAGE_RETRAIN = 0.7, 0.4
# Below this r, a sensor explains under a quarter of what the reference does.
MIN_CORRELATION = 0.5
# Days since a model's newest pair. A yearly schedule reaches 372.
AGE_WATCH, AGE_RETRAIN = 400, 730
# The flags that say something of a sensor. To lack a model is not its fault, and most sensors of a
# network never stood beside the monitor.
TELLING_FLAGS = ~(Flag.NO_MODEL | Flag.UNIT_UNKNOWN)


class Neighbour(BaseModel, frozen=True):
    id: str = Field(description="A sensor's, or that of a monitor's station.")
    kind: Literal["sensor", "monitor"]
    station: str


class LevelShift(BaseModel, frozen=True):
    """A lasting step in what a sensor reads, which its neighbours did not share."""

    since: Utc = Field(description="To within a day.")
    ratio: float = Field(description="What it reads now, over what is usual beside them.")
    neighbours: list[Neighbour] = Field(description="Those that show it, within the key's reach.")


class Finding(BaseModel, frozen=True):
    check: Check
    verdict: HealthVerdict
    evidence: str
    shift: LevelShift | None = Field(
        None, exclude_if=lambda shift: shift is None, description="Where `neighbours` found one."
    )


class Accuracy(BaseModel, frozen=True):
    """The active model against the reference, over the last two weeks. In µg/m³."""

    pairs: int
    days: int = Field(description="Those that have a pair.")
    reference_mean: float
    reference_sd: float
    bias: float = Field(description="The mean of value minus reference.")
    rmse: float
    correlation: float | None
    coverage: float | None = Field(description="The share inside the 90% interval.")


class LaserGap(BaseModel, frozen=True):
    """Each laser's mean over the last three days, in µg/m³."""

    a: float
    b: float


def worst(findings: Iterable[Finding]) -> HealthVerdict:
    """Return the most severe of the findings' verdicts, or "ok" if there are none."""
    return max((finding.verdict for finding in findings), key=VERDICTS.index, default="ok")


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -VERDICTS.index(finding.verdict))


def accuracy(time: Floats, results: Results, reference: Floats) -> Accuracy | None:
    """Compare results with the reference, row for row. None if under `MIN_DAYS` days have both."""
    valued = ~np.isnan(results.value)
    results, reference = results[valued], reference[valued]
    if (days := len(np.unique((time - time[:1])[valued] // DAY))) < MIN_DAYS:
        return None
    inside = (results.low <= reference) & (reference <= results.high)
    bounded, r = ~np.isnan(results.low), correlation(results.value, reference)
    return Accuracy(
        pairs=len(reference),
        days=days,
        reference_mean=round(reference.mean(), 2),
        reference_sd=round(reference.std(), 2),
        bias=round((results.value - reference).mean(), 2),
        rmse=round(rmse(results.value, reference), 2),
        correlation=None if r is None else round(r, 3),
        coverage=round(inside[bounded].mean(), 3) if bounded.any() else None,
    )


def _exceeds(amount: float, mean: float, limit: tuple[float, float]) -> bool:
    return abs(amount) > max(limit[0], limit[1] * mean)


def _finding(
    check: Check, evidence: str, watch: bool, severe: bool, then: HealthVerdict
) -> Finding:
    verdict: HealthVerdict = then if severe else "watch" if watch else "ok"
    return Finding(check=check, verdict=verdict, evidence=evidence)


def judge_accuracy(recent: Accuracy, expected_rmse: float | None) -> Iterator[Finding]:
    """Yield findings on correlation, bias, RMSE and the interval's coverage.

    `expected_rmse` is the model's RMSE on held-out hours when it was trained, in µg/m³.
    """
    mean, r = recent.reference_mean, recent.correlation or 0.0
    # In steady air the monitor's own noise hides any correlation.
    if r < MIN_CORRELATION and _exceeds(recent.reference_sd, mean, RMSE_LIMIT):
        evidence = (
            f"Values do not follow the reference (r = {r:.2f} over {recent.pairs} pairs), which no"
            " retraining mends. Check the inlet, the fan, both clocks and the monitor."
        )
        yield Finding(check="reference", verdict="check sensor", evidence=evidence)
    evidence = (
        f"Over {recent.days} days, values were {abs(recent.bias):.1f} µg/m³"
        f" {'above' if recent.bias > 0 else 'below'} the reference, whose mean was {mean:.1f}."
    )
    watch, retrain = (_exceeds(recent.bias, mean, limit) for limit in (BIAS_WATCH, BIAS_RETRAIN))
    yield _finding("bias", evidence, watch, retrain, "retrain")

    evidence = f"The RMSE is {recent.rmse:.1f} µg/m³"
    evidence += f"; it was {expected_rmse:.1f} on held-out hours." if expected_rmse else "."
    missed = _exceeds(recent.rmse, mean, RMSE_LIMIT)
    growth = recent.rmse / expected_rmse if expected_rmse else 2.0
    yield _finding("rmse", evidence, missed and growth > 1.5, missed and growth > 2, "retrain")

    if (share := recent.coverage) is not None:
        evidence = f"The 90% interval held the reference in {share:.0%} of pairs."
        watch, retrain = share < COVERAGE_WATCH, share < COVERAGE_RETRAIN
        yield _finding("coverage", evidence, watch, retrain, "retrain")


def judge_age(version: int | None, days: float | None) -> Finding:
    """Judge the active model by the `days` since its newest pair.

    `version` is None if no model is active, and `days` if it was not fitted at this station.
    """
    if version is None:
        evidence = "No model is active, so readings get no value. Train one."
        return Finding(check="model", verdict="retrain", evidence=evidence)
    if days is None:
        evidence = f"Version {version} was not fitted on this station's data."
        return Finding(check="model", verdict="ok", evidence=evidence)
    evidence = f"The newest data in version {version} is {days:.0f} days old."
    return _finding("model", evidence, days > AGE_WATCH, days > AGE_RETRAIN, "retrain")


def judge_silence(seconds: float | None, spacing: float) -> Finding:
    """Judge the `seconds` since a sensor's last reading, or None if it has sent none.

    `spacing` is its usual number of seconds between readings.
    """
    if seconds is None:
        return Finding(check="silent", verdict="watch", evidence="It has sent no reading yet.")
    unit, name = (DAY, "days") if seconds > 2 * DAY else (HOUR, "hours")
    unit, name = (unit, name) if seconds > 2 * HOUR else (60, "minutes")
    evidence = f"Its last reading is {max(seconds, 0) / unit:.0f} {name} old."
    watch, check = (seconds > max(floor, 3 * spacing) for floor in (3 * HOUR, DAY))
    return _finding("silent", evidence, watch, check, "check sensor")


def judge_stuck(hours: Readings) -> Iterator[Finding]:
    """Yield a finding for each channel that is stuck at the end of a sensor's hourly means."""
    primary = variants_in(hours)[:1]
    for name in (*primary, *WEATHER):
        sent = ~np.isnan(hours.channel(name))
        values, time = hours.channel(name)[sent], hours.time[sent]
        if len(values) and (run := stuck(values, name))[-1]:
            run &= np.logical_and.accumulate(np.isclose(values, values[-1])[::-1])[::-1]
            lasted = (time[-1] - time[run][0]) / HOUR + 1
            evidence = f"Its {name} has read {values[-1]:g} for {lasted:.0f} hours or more."
            yield _finding("stuck", evidence, True, name in PRIMARY, "check sensor")


def laser_gap(hours: Readings) -> LaserGap | None:
    """Return each laser's mean over these hourly means, or None unless 12 hours have both."""
    a, b = map(hours.channel, LASERS)
    both = ~np.isnan(a + b)
    if both.sum() < 12:
        return None
    return LaserGap(a=round(a[both].mean(), 2), b=round(b[both].mean(), 2))


def judge_lasers(lasers: LaserGap) -> Finding:
    """Judge how far apart a sensor's two lasers are."""
    gap, mean = lasers.a - lasers.b, (lasers.a + lasers.b) / 2
    watch, check = (_exceeds(gap, mean, limit) for limit in (LASERS_WATCH, LASERS_CHECK))
    evidence = f"Laser A averages {lasers.a:.1f} µg/m³ and laser B {lasers.b:.1f}."
    evidence += " If one is dead, name it in the sensor's `laser_off`." if check else ""
    return _finding("lasers", evidence, watch, check, "check sensor")


def flagged_share(counts: dict[Flag, int], flags: Flag = TELLING_FLAGS) -> float | None:
    """Return the share of readings that have any of `flags`, or None without readings.

    `counts` is the number of readings with each combination of flags.
    """
    total = sum(counts.values())
    return sum(count for bits, count in counts.items() if bits & flags) / total if total else None


def judge_flags(counts: dict[Flag, int], missing: str = "") -> Finding:
    """Judge a sensor by how many of the last day's readings have each combination of flags.

    `missing` says what those with `missing_input` lack, like "no humidity".
    """
    shares = {flag: flagged_share(counts, flag) or 0 for flag in TELLING_FLAGS}
    listed = ", ".join(f"{x:.0%} {str(flag.name).lower()}" for flag, x in shares.items() if x)
    flagged = flagged_share(counts) or 0
    evidence = f"{flagged:.0%} of the last day's readings are flagged{listed and f' ({listed})'}."
    evidence += f" Those that miss an input have {missing}." if missing else ""
    without_value = flagged_share(counts, Flag.MISSING_INPUT | Flag.LASERS_DISAGREE) or 0
    # Beyond a quarter without a value, the day's mean is no longer complete.
    return _finding("flags", evidence, flagged > 0.25, without_value > 0.25, "check sensor")


def judge_fleet(broken: list[str], watched: list[str], total: int, collocated: bool) -> Finding:
    """Judge a station by which of its `total` sensors are `broken`, or `watched`.

    Of many sensors a few are always down, which must not hide that the model is failing. So the
    verdict is "check sensor" only if most are broken, or if a broken one stands beside the monitor
    (`collocated`). It is "watch" for any broken one, and if over a quarter are watched.
    """

    def counted(task: str, sensors: list[str]) -> str:
        names = ", ".join(sensors[:5]) + (", …" if sensors[5:] else "")
        return f"Sensors to {task}: {len(sensors)} of {total}{names and f' ({names})'}."

    said = [counted(*group) for group in (("check", broken), ("watch", watched)) if group[1]]
    evidence = " ".join(said) or counted("check", [])
    watch = bool(broken) or 4 * len(watched) > total
    severe = collocated or 2 * len(broken) > total
    return _finding("sensors", evidence, watch, severe, "check sensor")
