"""Quantiles and tail probabilities of the normal and Student's t, and bisection."""

import math
from collections.abc import Callable
from statistics import NormalDist

import scipy


def critical(level: float, df: float = math.inf) -> float:
    """The two-sided critical value of Student's t, or of the normal with infinite `df`."""
    return quantile(0.5 + level / 2, df)


def quantile(probability: float, df: float = math.inf) -> float:
    z = NormalDist().inv_cdf(probability)
    if df < 300 or (abs(z) > 4 and math.isfinite(df)):
        return float(scipy.special.stdtrit(df, probability))
    # Fisher's expansion (Abramowitz and Stegun, 26.7.5) is good to 1e-9 here, and spares a short
    # command the import of scipy.special, which would be a third of its time.
    s = z * z
    terms = (
        (s + 1) / 4,
        (5 * s**2 + 16 * s + 3) / 96,
        (3 * s**3 + 19 * s**2 + 17 * s - 15) / 384,
        (79 * s**4 + 776 * s**3 + 1482 * s**2 - 1920 * s - 945) / 92160,
    )
    return z * (1 + sum(term / df**power for power, term in enumerate(terms, 1)))


def two_sided_p(statistic: float, df: float = math.inf) -> float:
    if math.isinf(df):
        return math.erfc(abs(statistic) / math.sqrt(2))
    return float(2 * scipy.special.stdtr(df, -abs(statistic)))


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """By bisection, the last point from `inside` towards `outside` at which `holds` is true."""
    for _ in range(48):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return inside
