"""Intervals and tests for the mean of independent scores."""

import math
from dataclasses import dataclass
from typing import Self

import scipy

from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.stats.inference import Inference, student

_NEAR, _BEYOND = 0.1, 1.3
FEWEST_FOR_RANGE = 10
"""Fewer items say too little of their own range."""
_FEWEST_WITHOUT_T = 20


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


@dataclass(frozen=True)
class Moments:
    """Size, mean, variance (with divisor n) and extremes of a sample."""

    n: float
    mean: float
    variance: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        least, most = float(values.min()), float(values.max())
        variance = float(values.var()) if least < most else 0.0
        return cls(len(values), mean(values), variance, least, most)

    @property
    def varies(self) -> bool:
        """Whether the values differ by more than rounding."""
        return self.most - self.least > 1e-9 * abs(self.mean)


def score_range(seen: Moments, bounds: Bounds) -> Bounds:
    """How far unseen scores are taken to lie: a little beyond those seen.

    Scores that come near a bound, as ratings and pass rates do, pile up there and may have a long
    thin tail. They keep the whole range.
    """
    room = min(seen.least - bounds[0], bounds[1] - seen.most)
    if room <= (_NEAR + 1e-9) * (seen.most - seen.least):
        return bounds
    return group_range(seen, seen, bounds)


def group_range(seen: Moments, rival: Moments, bounds: Bounds) -> Bounds:
    """As `score_range`, for one side of an unpaired difference, where like tails mostly cancel."""
    if min(seen.n, rival.n) < FEWEST_FOR_RANGE or not (seen.varies or rival.varies):
        return bounds
    reach = _BEYOND * max(max(m.most - m.mean, m.mean - m.least) for m in (seen, rival))
    return max(bounds[0], seen.mean - reach), min(bounds[1], seen.mean + reach)


def difference_range(seen: Moments, bounds: Bounds) -> Bounds:
    """How far unseen differences are taken to lie: as far as the largest seen, either way."""
    if seen.n < FEWEST_FOR_RANGE and not seen.varies:
        return bounds
    reach = max(seen.most, -seen.least)
    return (-reach, reach) if 0 < reach < (1 - 1e-9) * bounds[1] else bounds


def _padded_tail(n: float, m: float, v: float, end: float) -> tuple[float, float] | None:
    """The Beta distribution for one limit of a mean m and variance v in [0, 1]; None if a point."""
    total = n + 0.5
    centre = (n * m + end / 2) / total
    variance = (n * v + n * (m - end) ** 2 / 2 / total) / total / (total + 1)
    if variance <= 1e-26 or not 0 < centre < 1:
        return None
    size = max(1e-3, centre * (1 - centre) / variance - 1)
    return centre * size, (1 - centre) * size


def padded_beta(seen: Moments, span: Bounds, level: float, name: str = "padded Beta") -> Inference:
    """Padded Beta interval for the mean of scores that lie within `span`, however skewed.

    Each limit comes from a Beta distribution with the moments of the Bayesian bootstrap, after
    half an item is added at that end of the span: the sample may have missed rare extremes.
    P-values are read from the same two distributions, so they agree with the interval.
    """
    start, width = span[0], span[1] - span[0]
    unit = seen.n, (seen.mean - start) / width, seen.variance / width**2
    lower, upper = _padded_tail(*unit, 0), _padded_tail(*unit, 1)
    low = float(scipy.special.betaincinv(*lower, (1 - level) / 2)) if lower else 0.0
    high = float(scipy.special.betaincinv(*upper, (1 + level) / 2)) if upper else 1.0

    def inverse(point: float) -> float:
        x = (point - start) / width
        if not 0 <= x <= 1:
            return 0.0
        below = float(scipy.special.betainc(*lower, x)) if lower else 1.0
        above = float(scipy.special.betainc(upper[1], upper[0], 1 - x)) if upper else 1.0
        return min(1.0, 2 * below, 2 * above)

    return Inference(
        value=seen.mean,
        low=start + width * low,
        high=start + width * high,
        se=math.sqrt(seen.variance / (seen.n - 1)) if seen.n > 1 else math.nan,
        p=inverse(0.0) if seen.mean else 1.0,
        method=name,
        test=name,
        inverse=inverse,
    )


def bounded_mean(
    seen: Moments, bounds: Bounds, level: float, *, difference: bool = False, whole: bool = False
) -> Inference:
    """The padded Beta over the range that the data show, or else over the `whole` of `bounds`.

    The whole range also holds where failures are too rare to be in the sample, but it cannot see
    a gap between scores that use little of it.
    """
    span = bounds if whole else (difference_range if difference else score_range)(seen, bounds)
    return padded_within(seen, span, bounds, level)


def padded_within(seen: Moments, span: Bounds, bounds: Bounds, level: float) -> Inference:
    """The padded Beta over `span`; no narrower than t's if that came from a few items."""
    if span == bounds:
        return padded_beta(seen, span, level)
    beta = padded_beta(seen, span, level, "padded Beta on the range seen")
    if seen.n >= _FEWEST_WITHOUT_T:
        return beta
    by_t = student(seen.mean, beta.se, seen.n - 1, level, "t", "t")
    return beta.widened(by_t, level).within(bounds)
