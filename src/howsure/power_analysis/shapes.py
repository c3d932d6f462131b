"""How far a padded interval will reach, on a typical sample of a given size."""

import math
from dataclasses import dataclass

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.stats.distributions import quantile
from howsure.stats.inference import Inference
from howsure.stats.means import Moments, difference_range, group_range, padded_within

_BEYOND_EXTREME = 0.4
"""The largest of n values typically has about this over n of the population beyond it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """How bounded scores or differences lie about their mean, which sets how they are padded."""

    variance: float
    bounds: Bounds
    mean: float | None = None
    """Of one group's scores. None for differences, whose mean is the effect."""
    deviations: Floats | None = None
    """A pilot's, in order. Without them the shape is normal."""
    whole: bool = False

    @property
    def method(self) -> str:
        return "padded Beta" if self.whole else "padded Beta on the range seen"

    def reach(self, n: int, effect: float, alpha: float, side: int) -> float:
        """How far below (−1) or above (+1) its mean a typical sample's interval ends."""
        mean = effect if self.mean is None else self.mean
        interval = self._interval(n, mean, 1 - alpha)
        if interval is None:
            return 0.0
        return mean - interval.low if side < 0 else interval.high - mean

    def lost_to_bias(self, n: int, side: int) -> float:
        """How much further that limit typically lies from the truth."""
        return 0.0

    def tried(self, n: int, alpha: float, side: int) -> Floats:
        """The mean and SD of that limit's distance from the truth, on any parts of the pilot."""
        return np.zeros(2)

    def _interval(self, n: int, mean: float, level: float) -> Inference | None:
        if not self.bounds[0] < mean < self.bounds[1]:
            return None
        seen, span = self._typical(n, mean, self.bounds), self.bounds
        if not self.whole:
            paired = self.mean is None
            span = difference_range(seen, span) if paired else group_range(seen, seen, span)
        return padded_within(seen, span, self.bounds, level)

    def _typical(self, n: float, mean: float, within: Bounds) -> Moments:
        beyond = _BEYOND_EXTREME / n
        if self.deviations is None:
            least = quantile(beyond) * math.sqrt(self.variance)
            most = -least
        else:
            at = int(beyond * len(self.deviations))
            least, most = float(self.deviations[at]), float(self.deviations[-1 - at])
        ends = max(within[0], mean + least), min(within[1], mean + most)
        return Moments(n, mean, self.variance * (n - 1) / n, *ends)
