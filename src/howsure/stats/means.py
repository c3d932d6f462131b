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


def padded_tail(n: float, m: float, v: float, end: float) -> tuple[float, float] | None:
    """The Beta distribution for one limit of a mean m and variance v in [0, 1]; None if a point."""
    total = n + 0.5
    centre = (n * m + end / 2) / total
    variance = (n * v + n * (m - end) ** 2 / 2 / total) / total / (total + 1)
    if variance <= 1e-30:
        return None
    size = centre * (1 - centre) / variance - 1
    return centre * size, (1 - centre) * size


def padded_beta(values: Floats, bounds: Bounds, level: float) -> Inference:
    """The mean of scores that lie within `bounds`, however skewed.

    Each limit comes from a Beta distribution with the moments of the Bayesian bootstrap, after
    half an item is added at that end of the range: the sample may have missed rare extremes.
    The p-value is read from the same two distributions at 0, so it agrees with the interval.
    """
    start, width = bounds[0], bounds[1] - bounds[0]
    unit, zero = (values - start) / width, min(1.0, max(0.0, -start / width))
    limits, tails = [0.0, 1.0], [1.0, 1.0]
    for end, probability in enumerate(((1 - level) / 2, (1 + level) / 2)):
        if shape := padded_tail(len(unit), float(unit.mean()), float(unit.var()), end):
            limits[end] = float(scipy.special.betaincinv(*shape, probability))
            beyond = (*shape[::-1], 1 - zero) if end else (*shape, zero)
            tails[end] = float(scipy.special.betainc(*beyond))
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
