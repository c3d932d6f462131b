"""PPI++ (Angelopoulos, Duchi and Zrnic, 2023): what people would score, from a few of their labels.

The judge's scores on all items predict the people's, and the labelled items correct that.
It is unbiased however poor the judge, so long as the labelled items are a random sample.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.metric import Bounds
from howsure.stats.distributions import critical, quantile
from howsure.stats.inference import Inference, student

FEWEST_LABELS = 5
_WARY_LABELS = 20


@dataclass(frozen=True)
class Calibrated:
    found: Inference
    alone: Inference
    """From the labels without the judge, by the same method."""
    labels: int

    @property
    def worth(self) -> float:
        """How many more labels it would take to be as precise without the judge."""
        return max(0.0, self.labels * ((self.alone.se / self.found.se) ** 2 - 1))


def calibrate(
    judge: Floats,
    human: Floats,
    bounds: Bounds,
    level: float,
    clusters: Ints | None = None,
    *,
    whole: bool = False,
) -> Calibrated:
    """`human` is NaN where there is no label. See `_corners` for the padding, and for `whole`."""
    known = ~np.isnan(human)
    n, rest = int(known.sum()), judge[~known]
    weights = np.append(np.ones(n), [0.5] * 4)

    def estimate(said: Floats, share: float, method: str) -> Inference:
        added = _corners(human[known], said, bounds, whole=whole)
        y, f = np.append(human[known], added[0]), np.append(said, added[1])
        y_mean, f_mean = np.average([y, f], axis=1, weights=weights)
        spread = np.cov(y, f, aweights=weights, ddof=0)
        trust = float(np.clip(share * spread[0, 1] / spread[1, 1], 0, 1))
        rest_mean = float(rest.mean()) if trust else 0.0
        pulls = np.zeros(len(judge))
        errors = (y - y_mean - trust * (f - f_mean)) / math.sqrt((n + 2) * (n + 1))
        pulls[known] = errors[:n]
        pulls[~known] = trust * (rest - rest_mean) / max(1, len(rest))
        variance, df = float(pulls @ pulls), n - 2
        if clusters is not None:
            sums, labelled = np.bincount(clusters, pulls), len(np.unique(clusters[known]))
            variance = max(variance, float(sums @ sums) * labelled / max(1, labelled - 1))
            df = min(df, labelled - 1)
        se = math.sqrt(variance + float(errors[n:] @ errors[n:]) / 2)
        centre = float(y_mean + trust * (rest_mean - f_mean))
        found = student(centre, se, df, level, method, method).within(bounds)
        value = float(np.clip(y[:n].mean() + trust * (rest_mean - f[:n].mean()), *bounds))
        if math.isnan(found.low):
            return replace(found, value=value)
        # The padding pulls towards the middle, so the value may lie past the limit.
        low, high = min(found.low, value), max(found.high, value)
        return replace(
            found, value=value, low=low, high=high, inverse=partial(found.p_at, level=level)
        )

    share = len(rest) / len(judge) if len(rest) > 1 else 0.0
    found = estimate(judge[known], share, "PPI++")
    return Calibrated(found, estimate(np.zeros(n), 0.0, "labels alone"), n)


def _corners(human: Floats, judge: Floats, bounds: Bounds, *, whole: bool) -> tuple[Floats, Floats]:
    """Four labelled items, to be added at weight ½. They move the interval, and not the value.

    A few labels may hold no case in which the judge is far out. So the four are the corners of a
    square about the mean scores. Its side is the judge's largest error from its usual one, and
    more for few labels. For wins and losses, for a judge that never erred, and if `whole`, the
    square is the whole range.
    """
    errors, width = human - judge, bounds[1] - bounds[0]
    largest = float(np.abs(errors - np.median(errors)).max())
    side = min(width, largest * (1 + _WARY_LABELS / len(human)))
    if whole or side <= 1e-9 * width:
        side = width
    y, f = (
        float(np.clip(own.mean() - side / 2, bounds[0], bounds[1] - side)) + np.array([0, side])
        for own in (human, judge)
    )
    return np.repeat(y, 2), np.tile(f, 2)


def expected_reach(
    labels: int, items: int, variance: float, correlation: float, bounds: Bounds, level: float
) -> float:
    """About half the interval's width, for scores of that variance and a judge that good."""
    side, total = bounds[1] - bounds[0], labels + 2
    if bounds != (0, 1) and variance:  # ratings, whose largest error is taken to be a normal one
        largest = quantile(1 - 0.25 / labels) * math.sqrt(2 * variance * (1 - correlation))
        side = min(side, largest * (1 + _WARY_LABELS / labels))
    padded = (labels * variance + side**2 / 2) / total
    explained = (correlation * labels * variance / total / padded) ** 2 * (1 - labels / items)
    return critical(level, max(1, labels - 2)) * math.sqrt(padded * (1 - explained) / (total - 1))
