"""Variance between training seeds, and its combination with the items' sampling error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import scipy

from howsure.stats.combining import satterthwaite
from howsure.stats.distributions import boundary
from howsure.stats.inference import Inference

_NAME = "items and seeds in quadrature"
_LEAST_LOG_P = -230.0


@dataclass(frozen=True)
class SeedSpread:
    """How one system's score varies over its `count` seeds."""

    variance: float
    count: int
    weight: float
    """What that variance counts for: 1/count for their mean, and 1 more if lent to a lone run."""
    noise: float = 0.0
    """The part of it that is luck on single items, which the items' own error has already."""

    @property
    def added(self) -> float:
        """The variance that these seeds add to an estimate."""
        return self.weight * max(0.0, self.variance - self.noise)

    def of_one_run(self) -> Self:
        """The spread of a single run that varies as these seeds do."""
        return replace(self, weight=1.0)


def _t(df: float, alpha: float) -> float:
    """The two-sided critical value, from the lower tail, where a tiny α is not lost to rounding."""
    return -float(scipy.special.stdtrit(min(df, 1e9), alpha / 2))


def seeds_reach(spreads: Sequence[SeedSpread], alpha: float) -> float:
    """The half-width that the seeds alone would give.

    Systems with as many seeds share Welch's degrees of freedom. Their variances are not pooled,
    which errs where one system is the less stable. A variance that stands alone, or rests on other
    numbers of seeds, has its own t. So few seeds often fall under their noise by chance, so the
    noise is then taken out at the t of one seed more.
    """
    if len(spreads) > 1 and len({(s.count, s.weight) for s in spreads}) == 1:
        _, df = satterthwaite((s.weight * s.variance, s.count - 1.0) for s in spreads)
        return _t(df, alpha) * math.sqrt(sum(s.added for s in spreads))
    squares = (
        s.weight * (s.variance * _t(s.count - 1, alpha) ** 2 - s.noise * _t(s.count, alpha) ** 2)
        for s in spreads
    )
    return math.sqrt(sum(max(0.0, square) for square in squares))


def with_seeds(items: Inference, spreads: Sequence[SeedSpread], level: float) -> Inference:
    """Each half-width of the items' interval and that of the seeds, added in quadrature."""
    alpha, value = 1 - level, items.value
    se, df = satterthwaite([(items.se**2, items.df), *((s.added, s.count - 1.0) for s in spreads)])
    reach = seeds_reach(spreads, alpha)
    if math.isnan(items.low) or not reach > 0:
        return replace(items, method=_NAME, test=_NAME)
    down, up = value - items.low, items.high - value

    def inverse(point: float) -> float:
        error = (down if point < value else up) / _t(items.df, alpha)

        def left_out(log_p: float) -> bool:
            p = math.exp(log_p)
            return math.hypot(error * _t(items.df, p), seeds_reach(spreads, p)) < abs(value - point)

        return max(math.exp(boundary(left_out, 0.0, _LEAST_LOG_P)), items.p_at(point, level))

    return Inference(
        value=value,
        low=value - math.hypot(down, reach),
        high=value + math.hypot(up, reach),
        se=se,
        df=df,
        p=math.nan if math.isnan(items.p) else max(inverse(0.0), items.p),
        method=_NAME,
        test=_NAME,
        inverse=inverse,
    )
