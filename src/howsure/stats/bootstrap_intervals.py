"""Percentile and BCa intervals, and their p-values, from resampled draws of a statistic."""

import math
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats
from howsure.stats.distributions import quantile, two_sided_p
from howsure.stats.inference import Inference


def percentile(value: float, draws: Floats, level: float, method: str) -> Inference:
    """The central `level` of the draws, stretched to hold the value, and the test it inverts.

    Draws on which the statistic is undefined are left out.
    """
    draws = draws[~np.isnan(draws)]
    rank = math.ceil(round(1 - level, 12) * (len(draws) + 1) / 2) - 2
    if rank < 0 or not math.isfinite(value):
        return Inference(value=value, method=method, test=method)
    ends = np.partition(draws, (rank, -rank - 1))
    beyond = int(np.count_nonzero(draws * np.sign(value) <= 0))
    return Inference(
        value=value,
        low=min(value, float(ends[rank])),
        high=max(value, float(ends[-rank - 1])),
        se=float((draws - draws[0]).std(ddof=1)) if np.isfinite(draws).all() else math.nan,
        p=min(1.0, 2 * (beyond + 1) / (len(draws) + 1)),
        method=method,
        test=method,
    )


def with_normal_tail(inference: Inference, resamples: int) -> Inference:
    """Where no draw reached 0, a p-value from the normal tail, if that is smaller.

    Counting cannot go below 2/resamples, which no correction over many pairs would let pass.
    """
    if inference.p > 2 / (resamples + 1) or not inference.se > 0:
        return inference
    return replace(inference, p=min(inference.p, two_sided_p(inference.value / inference.se)))


def bca(value: float, draws: Floats, left_out: list[Floats], level: float) -> Inference:
    """Efron's (1987) bias-corrected and accelerated interval.

    `left_out` holds the jackknife values of each stratum or independent sample.
    """
    interval = percentile(value, draws, level, "BCa bootstrap")
    draws = draws[np.isfinite(draws)]
    if not interval.se > 0:
        return interval
    tied = np.isclose(draws, value, rtol=1e-12, atol=0)
    below = (np.count_nonzero((draws < value) & ~tied) + np.count_nonzero(tied) / 2) / len(draws)
    edge = 0.5 / len(draws)
    bias = quantile(min(max(float(below), edge), 1 - edge))
    influence = np.concatenate([(1 - 1 / len(part)) * (part.mean() - part) for part in left_out])
    square = float(influence @ influence)
    acceleration = float((influence**3).sum()) / (6 * square**1.5) if square > 0 else 0.0
    shares = []
    for tail in ((1 - level) / 2, (1 + level) / 2):
        z = bias + quantile(tail)
        moved = bias + z / max(1 - acceleration * z, 1e-9)
        shares.append(math.erfc(-moved / math.sqrt(2)) / 2)
    low, high = np.quantile(draws, shares)
    return replace(interval, low=float(low), high=float(high))
