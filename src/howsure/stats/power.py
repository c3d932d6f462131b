"""The chance that an experiment of a given size reaches a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from howsure.core.arrays import Ints
from howsure.stats.distributions import boundary, critical
from howsure.stats.means import padded_tail
from howsure.stats.proportions import tango_variance

LARGEST_N = 10**10
_EXACT_UP_TO = 5000
"""With more discordant items than this, the normal approximation is as good as summing."""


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

    span: float | None = None
    """For the paired difference of bounded scores, their range: the interval is padded by it."""

    def power(self, n: int, effect: float, alpha: float, margin: float | None = None) -> float:
        """The chance of showing the effect; or, with a margin, of showing no loss beyond it."""
        if self.discordance is None or n * self.discordance > _EXACT_UP_TO:
            return self._clears(
                n, abs(effect) if margin is None else margin + effect, effect, alpha
            )
        if not margin:
            return mcnemar_power(n, abs(effect), self.discordance, alpha)
        return _tango_power(n, effect, self.discordance, alpha, [-margin])

    def equivalence_power(self, n: int, effect: float, alpha: float, margin: float) -> float:
        """The chance that the whole interval lies within ±margin."""
        if margin and self.discordance is not None and n * self.discordance <= _EXACT_UP_TO:
            return _tango_power(n, effect, self.discordance, alpha, [-margin, margin])
        sides = (self._clears(n, margin + sign * effect, effect, alpha) for sign in (1, -1))
        return max(0.0, sum(sides) - 1)

    def _clears(self, n: int, distance: float, effect: float, alpha: float) -> float:
        """The chance that a limit of the interval clears a point this far from the truth."""
        per_item = self.per_item if self.discordance is None else self.discordance - effect**2
        se = math.sqrt(max(per_item / n + self.fixed, 1e-300))
        df = math.inf if self.units_per_item is None else max(1.0, n * self.units_per_item - 1)
        reach = critical(1 - alpha, df) * se
        if self.span and (
            shape := padded_tail(n, 0.5, min(0.24, per_item / (2 * self.span) ** 2), 0)
        ):
            reach = max(
                reach, self.span * (1 - 2 * float(scipy.special.betaincinv(*shape, alpha / 2)))
            )
        return float(scipy.special.stdtr(df, (distance - reach) / se))


def _likely(n: int, chance: float) -> Ints:
    """The counts out of n that have any probability to speak of."""
    reach = 6 * math.sqrt(n * chance) + 9
    return np.arange(max(0, int(n * chance - reach)), min(n, int(n * chance + reach)) + 1)


def mcnemar_power(n: int, effect: float, discordance: float, alpha: float) -> float:
    """The exact power of the exact McNemar test to find the better system better."""
    binom, pairs = scipy.stats.binom, _likely(n, discordance)
    most_losses = binom.ppf(alpha / 2, pairs, 0.5) - 1
    losing = max(0.0, (1 - effect / discordance) / 2)
    return float(binom.pmf(pairs, n, discordance) @ binom.cdf(most_losses, pairs, losing))


def _tango_power(
    n: int, effect: float, discordance: float, alpha: float, edges: list[float]
) -> float:
    """The exact chance that Tango's interval lies on the side of each edge on which 0 does."""
    winning, losing = (max(0.0, discordance + sign * effect) / 2 for sign in (1, -1))
    wins, losses = _likely(n, winning)[:, None], _likely(n, losing)
    others = min(1.0, losing / max(1 - winning, 1e-300))
    chances = scipy.stats.binom.pmf(wins, n, winning) * scipy.stats.binom.pmf(
        losses, n - wins, others
    )
    for edge in edges:
        spread = np.sqrt(np.abs(n * tango_variance(wins, losses, n, edge)))
        chances *= np.sign(edge) * (n * edge - wins + losses) > critical(1 - alpha) * spread
    return float(chances.sum())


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
