"""Intervals and tests for the mean of independent scores."""

import math

import scipy

from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.stats.inference import Inference, student


def mean(values: Floats) -> float:
    """The mean, and exactly 0 where the values cancel but for rounding."""
    value = float(values.mean())
    return 0.0 if abs(value) <= 1e-14 * max(values.max(), -values.min()) else value


def standard_error(values: Floats) -> float:
    if len(values) < 2:
        return math.nan
    return float((values - values[0]).std(ddof=1)) / math.sqrt(len(values))


def t_interval(values: Floats, level: float) -> Inference:
    """Student's t. It needs a mean that is nearly normal, which skewed scores reach slowly."""
    return student(mean(values), standard_error(values), len(values) - 1, level, "t", "paired t")


def padded_beta(values: Floats, bounds: Bounds, level: float) -> Inference:
    """The mean of scores that lie within `bounds`, however skewed.

    Each limit comes from a Beta distribution with the moments of the Bayesian bootstrap, after
    half an item is added at that end of the range: the sample may have missed rare extremes.
    The p-value is read from the same two distributions at 0, so it agrees with the interval.
    """
    start, width = bounds[0], bounds[1] - bounds[0]
    unit = (values - start) / width
    n, m, v = len(unit), float(unit.mean()), float(unit.var())
    total, zero = n + 0.5, min(1.0, max(0.0, -start / width))
    limits, tails = [], []
    for end, probability in ((0.0, (1 - level) / 2), (1.0, (1 + level) / 2)):
        centre = (n * m + end / 2) / total
        variance = (n * v + n * (m - end) ** 2 / 2 / total) / total / (total + 1)
        if variance <= 1e-30:
            limits.append(end)
            tails.append(1.0)
            continue
        size = centre * (1 - centre) / variance - 1
        a, b = centre * size, (1 - centre) * size
        limits.append(float(scipy.special.betaincinv(a, b, probability)))
        tails.append(
            float(
                scipy.special.betainc(b, a, 1 - zero) if end else scipy.special.betainc(a, b, zero)
            )
        )
    value = mean(values)
    return Inference(
        value=value,
        low=start + width * limits[0],
        high=start + width * limits[1],
        se=standard_error(values),
        p=min(1.0, 2 * min(tails)) if value else 1.0,
        method="padded Beta",
        test="padded Beta",
    )
