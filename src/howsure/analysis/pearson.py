"""The default interval for Pearson's r."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.quantity import Quantity
from howsure.core.arrays import Floats
from howsure.stats import resampling
from howsure.stats.distributions import critical
from howsure.stats.inference import Inference, student

_WEIGHT, _WARY_ITEMS = 0.25, 150
"""The least padding that covered with one gross outlier in twenty."""


def fisher_jackknife(quantity: Quantity, level: float, *, whole: bool) -> Inference:
    """The jackknife on Fisher's z scale, where the spread depends little on the correlation.

    One outlier moves r a long way, and a small sample may have missed them all. So each limit also
    allows for a part of an item that pulls that way. It is at the corners of the observed range if
    `whole`; otherwise, the more items there are, the less it goes beyond the worst of them.
    """
    n, value, name = quantity.n, quantity.statistic.value(), "padded jackknife on Fisher's z"
    left_out = resampling.jackknife(quantity.statistic, quantity.design)
    plain = student(value, resampling.jackknife_se(left_out), n - 1, level, name)
    if not (plain.se > 0 and np.abs(left_out).max() < 1):
        return plain
    z, t = math.atanh(value), critical(level, n - 1)
    weight, beyond = (min(0.5, 60 / n), math.inf) if whole else (_WEIGHT, 1 + _WARY_ITEMS / n)
    se = resampling.jackknife_se(np.arctanh(left_out))
    limits = [z - t * se, z + t * se]
    for side in (-1, 1):
        runs = [np.vstack([rows, _outliers(rows, side, beyond)]) for rows in quantity.runs]
        padded = quantity.statistic_of(runs)
        assert padded.terms is not None
        sums = np.append(np.ones(n), [weight / 2] * 2) @ padded.terms
        moved, *others = np.arctanh(padded.of(np.vstack([sums, sums - padded.terms[:n]])))
        variance = resampling.jackknife_se(np.array(others)) ** 2 + (moved - z) ** 2 / weight
        limits.append(moved + side * t * math.sqrt(variance))
    return replace(plain, low=math.tanh(min(limits)), high=math.tanh(max(limits)))


def _outliers(rows: Floats, side: int, beyond: float) -> Floats:
    """The two corners of the rows' range that lower (−1) or raise (+1) their correlation.

    They are drawn in until they lie at most `beyond` times as far that way as any row does.
    """
    x, y = np.array([rows.min(axis=0), rows.max(axis=0)]).T
    centre, direction = rows.mean(axis=0), np.array([1, side]) / rows.std(axis=0)
    corners = np.column_stack([x, y[::side]]) - centre
    if not (farthest := np.abs((rows - centre) @ direction).max()) > 0:
        return np.array([centre, centre])
    excess = np.maximum(1, np.abs(corners @ direction) / (beyond * farthest))
    return np.asarray(centre + corners / excess[:, None])
