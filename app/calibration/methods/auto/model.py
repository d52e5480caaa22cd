"""value = curve(PM2.5)·factor + offset, where factor and offset are linear in the features.

It is fitted with PM2.5 and the reference each divided by its mean, so that one set of priors
suits clean and dirty sites alike.
"""

from dataclasses import dataclass

import numpy as np

from app.calibration.methods.auto.drift import CoefficientPriors, fit_drift
from app.calibration.methods.auto.features import Feature, features_of
from app.calibration.methods.contract import Sample
from app.core.readings import Floats, Ints
from app.core.time_zones import HOUR

# The quantiles of PM2.5 at which the curve may bend, and at which it ends
BENDS, TOP = (0.1, 0.3, 0.5, 0.7, 0.9, 0.98), 0.999
# How far the constant, the gain and one segment's slope are expected to lie from a straight line's
CONSTANT, GAIN, BENDING = 0.15, 0.5, 0.25
# Beside the gain's rate of drift: the constant's, and a term's for each unit of its prior
CONSTANT_MOBILITY, TERM_MOBILITY = 0.3, 2.5
# How far a passing spell moves the constant and the gain
CONSTANT_SPELL, GAIN_SPELL = 0.05, 0.03
# An error's variance grows as (0.5 + PM2.5) to this power.
NOISE_GROWTH = 0.75
# Errors last: about this many hours of pairs tell as much as one independent pair.
CORRELATED_HOURS = 10
# Beyond this many standard deviations a row's pull grows no more (Huber's loss).
OUTLYING = 2.0
# Where fit and reference differ by more than this factor, one of them saw something that the other
# could not, and the row's pull fades. Smoke is off by less.
GROSS_ERROR = 3.0
# A site's air has its own bias, which more pairs do not average out. So a site with this many
# independent pairs already has half the weight of the longest.
SITE_PAIRS = 30


@dataclass(frozen=True, slots=True)
class FeatureTerm:
    """A feature's part in the factor, or in the offset."""

    feature: Feature
    scales: bool

    @property
    def spread(self) -> float:
        return self.feature.prior.gain if self.scales else self.feature.prior.offset


@dataclass(frozen=True, slots=True)
class AutoModel:
    """The coefficients are a constant, each segment's slope, and a weight for each term."""

    primary: str
    knots: Floats  # µg/m³: where each segment starts
    top: float  # and where the last one ends
    terms: list[FeatureTerm]
    coefficients: Floats
    spread: Floats  # each coefficient's prior
    table: Floats  # the sample, with a column for each coefficient
    precision: Floats  # of each row
    sensor_mean: float
    reference_mean: float
    blend: dict[float, float]

    @property
    def slopes(self) -> slice:
        return slice(1, 1 + len(self.knots))


def fit_model(sample: Sample, horizon: float) -> AutoModel:
    """Fit the model to serve for `horizon` days. Every row must have the primary channel."""
    pm2_5 = sample.columns[sample.primary]
    sensor_mean, reference_mean = pm2_5.mean(), max(np.abs(sample.reference).mean(), 0.01)
    x, y = pm2_5 / sensor_mean, sample.reference / reference_mean
    knots = np.unique([0.0, *np.quantile(pm2_5, BENDS).round(1)])
    widths = np.diff(knots, append=np.inf)
    segments = np.clip(pm2_5[:, None] - knots, 0, widths) / sensor_mean
    candidates = (FeatureTerm(f, scales) for f in features_of(sample) for scales in (True, False))
    terms = [term for term in candidates if term.spread]
    spread = np.array([CONSTANT, *[BENDING] * len(knots), *(term.spread for term in terms)])

    def tabulate(curve: Floats) -> Floats:
        effects = (t.feature.standard * (curve if t.scales else 1) for t in terms)
        return np.column_stack([np.ones(len(x)), segments, *effects])

    sites = sample.sites()
    line, independence = _robust_line(x, y), _independence(sample.time, sites)
    priors = _priors(line, spread, len(knots))
    curve, fitted = line[1] * x, line[0] + line[1] * x
    # The second pass knows the curve that the factor scales, and tells outliers from drift.
    for _ in range(2):
        precision = independence * _precision_by_site(x, y, fitted, sites)
        table = np.column_stack([tabulate(curve), x])
        found = fit_drift(table, y, precision, sample.time, priors, horizon)
        coefficients, fitted = found.coefficients[:-1], found.fitted
        coefficients[1 : 1 + len(knots)] += found.coefficients[-1]
        curve = segments @ coefficients[1 : 1 + len(knots)]
    return AutoModel(
        primary=sample.primary,
        knots=knots,
        top=round(max(np.quantile(pm2_5, TOP), knots[-1] + 0.1), 1),
        terms=terms,
        coefficients=coefficients,
        spread=spread,
        table=tabulate(curve),
        precision=precision,
        sensor_mean=sensor_mean,
        reference_mean=reference_mean,
        blend=found.blend,
    )


def _priors(line: Floats, spread: Floats, segments: int) -> CoefficientPriors:
    """Priors centred on the straight line. A last coefficient, the gain, adds to every slope."""
    between = np.zeros(len(spread) - 1)
    return CoefficientPriors(
        mean=np.r_[line[0], between, line[1]],
        spread=np.r_[spread, GAIN],
        mobility=np.r_[
            CONSTANT_MOBILITY, np.zeros(segments), TERM_MOBILITY * spread[1 + segments :], 1.0
        ],
        spell=np.r_[CONSTANT_SPELL, between, GAIN_SPELL],
    )


def _robust_line(x: Floats, y: Floats) -> Floats:
    """The intercept and the slope. It starts from the medians, which a spike cannot pull."""
    table = np.column_stack([np.ones(len(x)), x])
    line = np.array([0.0, np.median(y) / max(np.median(x), 0.1)])
    for _ in range(5):
        root = np.sqrt(_precision(x, y, table @ line))
        line = np.linalg.lstsq(table * root[:, None], y * root)[0]
    return line


def _precision_by_site(x: Floats, y: Floats, fitted: Floats, sites: list[Ints]) -> Floats:
    """A site that is noisier than the middle one counts for less, but no site counts for more."""
    usual = float(np.median([_noise(x[rows], y[rows], fitted[rows]) for rows in sites]))
    precision = np.empty(len(x))
    for rows in sites:
        precision[rows] = _precision(x[rows], y[rows], fitted[rows], usual)
    return precision


def _noise(x: Floats, y: Floats, fitted: Floats) -> float:
    size = np.abs(y - fitted) / np.sqrt((0.5 + x) ** NOISE_GROWTH)
    # 1.48 times the median size is the standard deviation of normal errors.
    return max(1.48 * float(np.median(size)), 0.005)


def _precision(x: Floats, y: Floats, fitted: Floats, least_noise: float = 0) -> Floats:
    """One over each row's variance, which is taken as larger for an outlier."""
    growth = (0.5 + x) ** NOISE_GROWTH
    size = np.abs(y - fitted) / np.sqrt(growth)
    noise = max(_noise(x, y, fitted), least_noise)
    lesser, greater = 0.5 + np.sort([y, fitted], axis=0).clip(0)
    doubt = (
        np.maximum(size / noise / OUTLYING, 1) * np.maximum(greater / lesser / GROSS_ERROR, 1) ** 4
    )
    precision: Floats = 1 / (noise**2 * growth * doubt)
    return precision


def _independence(time: Floats, sites: list[Ints]) -> Floats:
    """What share of an independent pair each row is. Sites weigh alike once they have plenty."""
    share, weight = np.empty((2, len(time)))
    for rows in sites:
        share[rows] = _independence_at_site(time[rows])
        weight[rows] = 1 / (SITE_PAIRS + share[rows].sum())
    return share * (weight / np.average(weight, weights=share)) if len(sites) > 1 else share


def _independence_at_site(time: Floats) -> Floats:
    """Units at one time share a reference."""
    times, index, units = np.unique(time, return_inverse=True, return_counts=True)
    step = np.median(np.diff(times)) if len(times) > 1 else np.inf
    return min(step / HOUR / CORRELATED_HOURS, 1.0) / units[index]
