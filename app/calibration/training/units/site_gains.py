"""The gains with which a model is fitted on several monitors, each unit judged against its own.

Units that stood together are matched with each other. Sites keep their usual differences, since an
unknown unit elsewhere will differ as much, and the best guess for it is the fit through them all.
A site that is further off is brought to the typical level, so that it spoils nothing.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from app.calibration.artifact.inputs import by_unit
from app.calibration.methods.contract import MIN_ROWS, Sample
from app.calibration.scores import rmse
from app.calibration.training.units.gains import (
    Gains,
    following,
    hardly_following,
    measure_gains,
    of_units,
    trimmed_ratio,
)
from app.core.readings import Floats, Pairs

# So many evenly chosen pairs are enough to tell a site's level.
LEVEL_ROWS = 2000
# In the typical level, a site counts as no further than this factor from the middle one.
FURTHEST = 1.5
# Sound sites, with their units, usually lie within this factor of the typical one.
USUAL = 1.3
# Where a site's own scatter is this share of its mean, that whole factor hardly adds to it.
NOISY = 0.19
# A site that is off by the first factor may be faulty, and by the second says nothing of others.
FAULTY = (2.0, 3.0)


@dataclass(frozen=True, slots=True)
class _Site:
    gains: Gains  # among its own units
    pairs: Pairs  # of those that agree
    pm2_5: Floats  # with those gains
    weather: Floats  # a column for each input, in standard deviations


def regional_gains(pairs: Pairs, pm2_5: Floats, sample: Sample) -> Gains:
    """Like `measure_gains`, for pairs from several monitors and their sample.

    A unit that stood at several gets the mean of its gains there. The units of a site that hardly
    follows its monitor, while most sites do, are found to disagree.
    """
    weather = _weather(sample)
    sites = [_site(pairs[rows], pm2_5[rows], weather[rows]) for rows in sample.sites()]
    if not (sites := [site for site in sites if len(site.pairs) >= MIN_ROWS]):
        return Gains()
    agreement = np.array([following(site.pm2_5, site.pairs.reference) for site in sites])
    lost = hardly_following(agreement, np.quantile(agreement, 0.5, method="higher"))
    sound = [site for site, is_lost in zip(sites, lost, strict=True) if not is_lost]

    agreeing = defaultdict(list)
    mapped: dict[str, float] = {}
    offsets: dict[str, float] = {}
    levels, scatter = _levels(sound)
    for site, level in zip(sound, levels.tolist(), strict=True):
        own, unusual = site.gains, level / _kept(level, scatter)
        for unit in set(own.judged) - set(own.disagreeing):
            agreeing[unit].append((unusual * own.factors.get(unit, 1), len(site.pairs)))
        mapped |= {unit: level * own.factors[unit] for unit in own.offsets}
        offsets |= {unit: level * offset for unit, offset in own.offsets.items()}
    factors = mapped | {
        unit: float(np.average([x for x, _ in found], weights=[rows for _, rows in found]))
        for unit, found in agreeing.items()
        if unit
    }
    judged = {unit for site in sites for unit in site.gains.judged}
    return Gains(
        dict(sorted(factors.items())),
        {unit: offset for unit, offset in offsets.items() if unit not in agreeing},
        tuple(sorted(judged)),
        tuple(sorted(judged - agreeing.keys())),
    )


def _weather(sample: Sample) -> Floats:
    """Humidity and temperature in standard deviations from their means, and 0 where absent."""
    columns = [sample.columns[x] for x in ("humidity", "temperature") if x in sample.columns]
    standard = [np.nan_to_num((x - np.nanmean(x)) / max(np.nanstd(x), 1)) for x in columns]
    return np.column_stack([np.ones(len(sample)), *standard])


def _site(pairs: Pairs, pm2_5: Floats, weather: Floats) -> _Site:
    gains = measure_gains(pairs, pm2_5)
    rows = np.flatnonzero(~of_units(pairs, gains.disagreeing) & ~np.isnan(pm2_5))
    if len(rows) > LEVEL_ROWS:
        rows = np.random.default_rng(0).choice(rows, LEVEL_ROWS, replace=False)
    own = pairs[rows]
    return _Site(gains, own, pm2_5[rows] * by_unit(own.readings, gains.factors, 1), weather[rows])


def _kept(level: float, scatter: float) -> float:
    """The part of a site's difference from the typical one that stays in the fit.

    Differences flatten the curve. That costs known units the more, the less their own `scatter`
    is. So up to `USUAL` is kept among noisy sensors, and less among precise ones.
    """
    usual, off = np.log(USUAL) * min(scatter / NOISY, 1) ** 2, abs(np.log(level))
    kept = min(off, usual) * np.interp(off, np.log(FAULTY), [1, 0])
    return float(np.exp(np.sign(level - 1) * kept))


def _levels(sites: list[_Site]) -> tuple[Floats, float]:
    """The factor on each site's PM2.5 with which one curve suits them all, and the scatter left.

    The scatter is the middle site's RMSE, as a share of its mean.

    A plain ratio to the monitor would mistake a cleaner or damper site for a different gain. So the
    factors and a rough curve, with the weather in it, are fitted in turns.
    """
    levels = _centred(np.array([trimmed_ratio(x.pairs.reference, x.pm2_5) for x in sites]))
    for _ in range(6):
        tables = [_terms(site, level) for site, level in zip(sites, levels, strict=True)]
        curve = _shared_curve(sites, tables)
        steps = [
            trimmed_ratio(site.pairs.reference, table @ curve)
            for site, table in zip(sites, tables, strict=True)
        ]
        levels = _centred(levels * steps)
    errors = [
        rmse(table @ curve, site.pairs.reference) / max(site.pairs.reference.mean(), 0.01)
        for site, table in zip(sites, tables, strict=True)
    ]
    return levels, float(np.median(errors))


def _terms(site: _Site, level: float) -> Floats:
    x = level * site.pm2_5[:, None]
    return np.column_stack([site.weather, site.weather * x, np.sqrt(x)])


def _shared_curve(sites: list[_Site], tables: list[Floats]) -> Floats:
    """Least squares on relative errors, in which every site weighs the same."""
    roots = []
    for site in sites:
        size = np.abs(site.pairs.reference) / max(np.abs(site.pairs.reference).mean(), 0.01)
        size += site.pm2_5 / max(site.pm2_5.mean(), 0.01)
        roots.append(1 / (1 + size) / np.sqrt(len(size)))
    root, reference = np.concatenate(roots), np.concatenate([x.pairs.reference for x in sites])
    curve: Floats = np.linalg.lstsq(np.vstack(tables) * root[:, None], reference * root)[0]
    return curve


def _centred(levels: Floats) -> Floats:
    """Over their mean, which one site that is far off moves only a little."""
    middle = np.median(levels)
    centred: Floats = levels / levels.clip(middle / FURTHEST, middle * FURTHEST).mean()
    return centred
