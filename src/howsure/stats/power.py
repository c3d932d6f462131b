"""The chance that an experiment of a given size reaches a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from howsure.stats.distributions import boundary, critical

LARGEST_N = 10**10


@dataclass(frozen=True, kw_only=True)
class Noise:
    """How a difference on n items varies: its variance is `per_item`/n + `fixed`."""

    per_item: float = 0.0
    fixed: float = 0.0
    """What more items cannot shrink: the variance that seeds bring."""
    units_per_item: float | None = None
    """Effective clusters for each item, which set t's degrees of freedom. None for the normal."""
    discordance: float | None = None
    """For paired 0/1 scores, the share of items that the systems differ on; then no `per_item`."""

    def power(self, n: int, effect: float, alpha: float, margin: float | None = None) -> float:
        """The chance of showing the effect; or, with a margin, of showing no loss beyond it."""
        if self.discordance is not None and margin is None:
            return mcnemar_power(n, abs(effect), self.discordance, alpha)
        return self._clears(n, abs(effect) if margin is None else margin + effect, effect, alpha)

    def equivalence_power(self, n: int, effect: float, alpha: float, margin: float) -> float:
        """The chance that the whole interval lies within ±margin."""
        sides = (self._clears(n, margin + sign * effect, effect, alpha) for sign in (1, -1))
        return max(0.0, sum(sides) - 1)

    def _clears(self, n: int, distance: float, effect: float, alpha: float) -> float:
        """The chance that a limit of the interval clears a point this far from the truth."""
        per_item = self.per_item if self.discordance is None else self.discordance - effect**2
        distance /= math.sqrt(max(per_item / n + self.fixed, 1e-300))
        if self.units_per_item is None:
            return float(scipy.special.ndtr(distance - critical(1 - alpha)))
        df = max(1.0, n * self.units_per_item - 1)
        return float(scipy.special.stdtr(df, distance - critical(1 - alpha, df)))


def mcnemar_power(n: int, effect: float, discordance: float, alpha: float) -> float:
    """The exact power of the exact McNemar test to find the better system better."""
    binom = scipy.stats.binom
    reach = 9 * math.sqrt(n * discordance) + 9
    pairs = np.arange(
        max(0, int(n * discordance - reach)), min(n, int(n * discordance + reach)) + 1
    )
    most_losses = binom.ppf(alpha / 2, pairs, 0.5) - 1
    losing = max(0.0, (1 - effect / discordance) / 2)
    return float(binom.pmf(pairs, n, discordance) @ binom.cdf(most_losses, pairs, losing))


def smallest_n(enough: Callable[[int], bool]) -> int | None:
    """The least number of items that is enough, or None if no number is."""
    low, high = 1, 2
    while not enough(high):
        low, high = high, 2 * high
        if high > LARGEST_N:
            return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def smallest_effect(enough: Callable[[float], bool], least: float, most: float) -> float | None:
    """The least effect in a range that is enough, or None if none is."""
    return boundary(enough, most, least) if enough(most) else None
