"""The chance that an experiment of a given size reaches a verdict."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from howsure.core.arrays import Ints
from howsure.power_analysis.shapes import Shape
from howsure.stats.distributions import boundary, critical
from howsure.stats.proportions import tango_variance
from howsure.stats.seed_variance import SeedSpread, seeds_reach

LARGEST_N = 10**10
_EXACT_UP_TO = 5000
"""With more discordant items than this, the normal approximation is as good as summing."""
_SEED_STEPS = 12


@dataclass(frozen=True, kw_only=True)
class Noise:
    """How a difference on n items varies, and what of that `compare`'s interval depends on."""

    per_item: float = 0.0
    """The items leave a variance of this over n."""
    units_per_item: float | None = None
    """Effective clusters for each item, which set t's degrees of freedom. None for the normal."""
    skewness: float = 0.0
    kurtosis: float = 3.0
    """Of the items' differences. They set how the interval's width varies with its centre."""
    shapes: tuple[Shape, ...] = ()
    """Where `compare` pads: of the paired differences, or of the system and its baseline."""
    seeds: tuple[SeedSpread, ...] = ()
    """With the noise that one item would give."""
    discordance: float | None = None
    """For paired right-or-wrong scores, the share of items that the systems differ on."""
    step: float = 1.0
    """How far apart right and wrong then are."""

    @property
    def fixed(self) -> float:
        """What more items cannot shrink: the variance that seeds bring."""
        return sum(spread.weight * spread.variance for spread in self.seeds)

    @property
    def largest_effect(self) -> float | None:
        if self.shapes:
            low, high = self.shapes[0].bounds
            most = high if self.shapes[0].mean is None else high - low
            return (1 - 1e-9) * most if math.isfinite(most) else None
        return None if self.discordance is None else self.discordance * self.step

    def textbook(self) -> "Noise":
        """As the usual formula has it: a known variance, and no padding."""
        return Noise(per_item=self.per_item)

    def with_seeds(self, count: int) -> "Noise":
        """With so many seeds of each system, also of one that has a lone run in the pilot."""
        spreads = [*self.seeds, *(spread for spread in self.seeds if spread.weight > 1)]
        seeds = tuple(replace(spread, count=count, weight=1 / count) for spread in spreads)
        return replace(self, seeds=seeds)

    def power(self, n: int, effect: float, alpha: float, margin: float | None = None) -> float:
        """The chance of showing the effect; or, with a margin, of showing no loss beyond it."""
        effect = abs(effect) if margin is None else effect
        if self.discordance is None or n * self.discordance > _EXACT_UP_TO:
            return self._clears(n, effect, alpha, -(margin or 0.0), -1)
        if not margin:
            return mcnemar_power(n, abs(effect) / self.step, self.discordance, alpha)
        return _tango_power(n, effect / self.step, self.discordance, alpha, [-margin / self.step])

    def equivalence_power(self, n: int, effect: float, alpha: float, margin: float) -> float:
        """The chance that the whole interval lies within ±margin."""
        if margin and self.discordance is not None and n * self.discordance <= _EXACT_UP_TO:
            edges = [-margin / self.step, margin / self.step]
            return _tango_power(n, effect / self.step, self.discordance, alpha, edges)
        sides = (self._clears(n, effect, alpha, side * margin, side) for side in (-1, 1))
        return max(0.0, sum(sides) - 1)

    def _clears(self, n: int, effect: float, alpha: float, point: float, side: int) -> float:
        """The chance that the lower (−1) or upper (+1) limit stops short of a point."""
        if self.units_per_item is not None and n * self.units_per_item <= 1 + 1e-9:
            return 0.0  # one cluster has no interval
        per_item = self.per_item
        if self.discordance is not None:
            per_item = self.discordance * self.step**2 - effect**2
        error = math.sqrt(max(per_item / n, 1e-300))
        df = math.inf if self.units_per_item is None else max(1.0, n * self.units_per_item - 1)
        reach = critical(1 - alpha, df) * error
        each = list(zip(self.shapes, (side, -side), strict=False))
        reach = max(reach, math.hypot(*(s.reach(n, effect, alpha, way) for s, way in each)))
        # The limit varies with the sample's mean, and with its SD, which skew ties to the mean.
        wobble = critical(1 - alpha, df) * error / math.sqrt(df) / 2
        variance = error**2 + 2 * side * self.skewness * error * wobble
        variance = max(error**2 / 4, variance + (self.kurtosis - 1) * wobble**2)
        reach *= 1 - min(0.25, (self.kurtosis - 1) / 8 / df)
        bias = sum(s.lost_to_bias(n, way) for s, way in each)
        if each:
            distance, sd = np.linalg.norm([s.tried(n, alpha, way) for s, way in each], axis=0)
            reach, variance = max(reach, distance - bias), max(variance, sd**2)
        room = side * (point - effect) - bias
        if not self.seeds:
            return _normal((room - reach) / math.sqrt(variance))
        chances = [
            _normal((room - math.hypot(reach, own)) / math.sqrt(variance + self.fixed))
            for own in self._seeds_reaches(n, alpha)
        ]
        return sum(chances) / len(chances)

    def _seeds_reaches(self, n: int, alpha: float) -> Iterator[float]:
        """The seeds' half-width in equally likely experiments, as few seeds make it vary widely."""
        shares = (np.arange(_SEED_STEPS) + 0.5) / _SEED_STEPS
        each = (
            [
                replace(s, variance=(s.variance + s.noise / n) * luck, noise=s.noise / n)
                for luck in (scipy.special.chdtri(s.count - 1, shares) / (s.count - 1)).tolist()
            ]
            for s in self.seeds
        )
        return (seeds_reach(spreads, alpha) for spreads in itertools.product(*each))


def _normal(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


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
    """The least number of items, or seeds, that is enough. None if no number is."""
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
