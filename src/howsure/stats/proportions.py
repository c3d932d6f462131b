"""Intervals and tests for 0/1 scores."""

import math
from functools import lru_cache
from typing import Any

import scipy

from howsure.stats.distributions import boundary, critical, two_sided_p
from howsure.stats.inference import Inference


def wilson_limits(rate: float, n: float, z: float) -> tuple[float, float]:
    """Wilson's (1927) score limits for a rate seen on `n` independent items."""
    pull = z * z / n
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull)
    return (0.0 if rate <= 0 else centre - reach), (1.0 if rate >= 1 else centre + reach)


def wilson(rate: float, n: int, level: float) -> Inference:
    low, high = wilson_limits(rate, n, critical(level))
    se = math.sqrt(rate * (1 - rate) / (n - 1)) if n > 1 else math.nan
    return Inference(value=rate, low=low, high=high, se=se, method="Wilson")


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value that discordant pairs fall either way equally often."""
    fewer, more = sorted((wins, losses))
    return 1.0 if more - fewer <= 1 else float(2 * scipy.special.betainc(more, fewer + 1, 0.5))


def mcnemar_chi2(wins: int, losses: int) -> float:
    """The p-value of (b − c)²/(b + c), with no continuity correction."""
    return two_sided_p((wins - losses) / math.sqrt(wins + losses)) if wins != losses else 1.0


def tango_variance(wins: Any, losses: Any, n: int, delta: float) -> Any:
    """The maximum-likelihood variance of an item's difference at mean `delta`; also for arrays."""
    b = (2 * n - wins + losses) * delta - wins - losses
    root = abs(b * b + 8 * n * losses * delta * (1 - delta)) ** 0.5
    return (root - b) / (2 * n) + delta * (1 - delta)


@lru_cache(maxsize=4096)
def paired_rates(wins: int, losses: int, n: int, level: float) -> Inference:
    """A paired difference of rates: Tango's (1998) score interval and the exact McNemar test.

    The limit nearer 0 is moved to the side of 0 that the test says, so the two never disagree.
    """
    value, z = (wins - losses) / n, critical(level)

    def plausible(delta: float) -> bool:
        return bool(n * (value - delta) ** 2 <= z * z * tango_variance(wins, losses, n, delta))

    low, high = boundary(plausible, value, -1.0), boundary(plausible, value, 1.0)
    p = mcnemar(wins, losses)
    if p >= round(1 - level, 12):
        low, high = min(low, 0.0), max(high, 0.0)
    elif value > 0:
        low = max(low, 1e-12)
    else:
        high = min(high, -1e-12)
    se = math.sqrt(max(0.0, (wins + losses) / n - value**2) / (n - 1)) if n > 1 else math.nan

    def inverse(delta: float) -> float:
        if delta == 0:
            return p
        variance = tango_variance(wins, losses, n, delta) if abs(delta) < 1 else 0.0
        score_p = two_sided_p((value - delta) * math.sqrt(n / variance)) if variance > 0 else 0.0
        return max(score_p, p) if 0 < delta < value or value < delta < 0 else score_p

    return Inference(
        value=value,
        low=low,
        high=high,
        se=se,
        p=p,
        method="Tango",
        test="exact McNemar",
        inverse=inverse,
    )


def unpaired_rates(rate: float, n: int, base: float, base_n: int, level: float) -> Inference:
    """A difference of independent rates: the score test, and the interval that inverts it (Mee)."""
    value, z = rate - base, critical(level)

    def distance(delta: float) -> float:
        # The likeliest pair of rates that differ by delta is a root of a cubic, which
        # Farrington and Manning (1990) solve in closed form.
        ratio = base_n / n
        a = 1 + ratio
        b = -(a + rate + ratio * base + delta * (ratio + 2)) / (3 * a)
        c = (delta**2 + delta * (2 * rate + a) + rate + ratio * base) / a
        d = -rate * delta * (1 + delta) / a
        radius = math.sqrt(max(b * b - c / 3, 1e-30))
        angle = math.acos(max(-1.0, min(1.0, (b**3 - b * c / 2 + d / 2) / radius**3)))
        first = 2 * radius * math.cos((math.pi + angle) / 3) - b
        second = first - delta
        variance = first * (1 - first) / n + second * (1 - second) / base_n
        return abs(value - delta) / math.sqrt(max(variance, 1e-30))

    low, high = (boundary(lambda delta: distance(delta) <= z, value, end) for end in (-1.0, 1.0))
    return Inference(
        value=value,
        low=low,
        high=high,
        se=math.hypot(wilson(rate, n, level).se, wilson(base, base_n, level).se),
        p=two_sided_p(distance(0.0)) if value else 1.0,
        method="Mee's score interval",
        test="two-proportion z",
        inverse=lambda delta: two_sided_p(distance(delta)) if abs(delta) < 1 else 0.0,
    )
