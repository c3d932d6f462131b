"""How consistently items order systems. A matrix is systems × items."""

import math

import numpy as np
import scipy

from howsure.core.arrays import Floats
from howsure.stats.distributions import critical
from howsure.stats.inference import Inference
from howsure.stats.resampling import jackknife_se

HALVINGS = 1000


def cronbach_alpha(matrix: Floats, level: float) -> Inference:
    """Cronbach's (1951) alpha, which on 0/1 scores is Kuder and Richardson's formula 20.

    The interval is for the sampling of systems: the jackknife's, on log(1 − alpha).
    """
    systems, items = matrix.shape
    centred = matrix - matrix.mean(axis=0)
    squares, totals = (centred**2).sum(axis=1), centred.sum(axis=1) ** 2

    def unreliable(of_items: Floats, of_totals: Floats) -> Floats:
        varies = of_totals > 1e-12 * squares.sum()
        ratio = of_items / np.where(varies, of_totals, np.nan)
        return np.asarray((items * ratio - 1) / (items - 1))

    rest = float(unreliable(squares.sum(), totals.sum()))
    lost = systems / (systems - 1)  # leaving a row out takes so many times its square from a sum
    left_out = unreliable(squares.sum() - lost * squares, totals.sum() - lost * totals)
    se = math.nan
    if rest > 0 and (left_out > 1e-12).all():
        se = jackknife_se(np.log(left_out))
    reach = math.exp(min(50.0, critical(level, systems - 1) * se)) if se > 0 else math.nan
    return Inference(
        value=1 - rest,
        low=1 - rest * reach,
        high=1 - rest / reach,
        se=rest * se,
        method="jackknife over systems",
    )


def rank_correlations(first: Floats, second: Floats) -> Floats:
    """Spearman's, of each column with the other's. NaN where one does not vary."""
    a, b = (scipy.stats.rankdata(np.round(side, 9), axis=0) for side in (first, second))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    spread = np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return np.asarray((a * b).sum(axis=0) / np.where(spread > 0, spread, np.nan))


def spearman_interval(value: float, n: int, level: float) -> Inference:
    """Bonett and Wright's (2000). A perfect order is taken as half a swap from perfect."""
    low = high = se = math.nan
    if n > 3 and math.isfinite(value):
        most = 1 - 6 / (n * (n * n - 1))
        r = max(-most, min(most, value))
        se = math.sqrt((1 + r * r / 2) / (n - 3))
        low, high = (math.tanh(math.atanh(r) + sign * critical(level) * se) for sign in (-1, 1))
        low, high, se = (
            (-1.0 if value < -most else low),
            (1.0 if value > most else high),
            se * (1 - r * r),
        )
    return Inference(value=value, low=low, high=high, se=se, method="Bonett-Wright")


def split_half(matrix: Floats, level: float, seed: int) -> Inference:
    """The mean rank correlation of two random halves of the items, and its range over halvings."""
    rng, items = np.random.default_rng(seed), matrix.shape[1]
    half = (np.arange(items) < items // 2).astype(float)
    firsts = np.column_stack([matrix @ rng.permutation(half) for _ in range(HALVINGS)])
    correlations = rank_correlations(firsts, matrix.sum(axis=1, keepdims=True) - firsts)
    correlations = np.nan_to_num(correlations)  # a half that ties every system agrees with no order
    low, high = np.quantile(correlations, [0.5 - level / 2, 0.5 + level / 2]).tolist()
    method = f"range over {HALVINGS:,} halvings"
    return Inference(
        value=float(correlations.mean()), low=low, high=high, se=math.nan, method=method
    )


def pooled_sd(groups: list[Floats], level: float) -> Inference:
    """The standard deviation within groups, with the chi-square interval for normal values."""
    df = sum(len(group) - 1 for group in groups)
    squares = sum(float(((group - group.mean()) ** 2).sum()) for group in groups)
    tail = (1 - level) / 2
    low, high = (math.sqrt(squares / scipy.special.chdtri(df, p)) for p in (tail, 1 - tail))
    sd = math.sqrt(squares / df)
    return Inference(value=sd, low=low, high=high, se=sd / math.sqrt(2 * df), method="chi-square")
