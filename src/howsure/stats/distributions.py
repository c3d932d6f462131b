"""The few distribution functions that the methods need."""

import math
from collections.abc import Callable
from statistics import NormalDist

from scipy import special


def critical(level: float, df: float = math.inf) -> float:
    """The two-sided critical value of Student's t, or of the normal with infinite `df`."""
    return quantile(0.5 + level / 2, df)


def quantile(probability: float, df: float = math.inf) -> float:
    if math.isinf(df):
        return NormalDist().inv_cdf(probability)
    return float(special.stdtrit(df, probability))


def two_sided_p(statistic: float, df: float = math.inf) -> float:
    if math.isinf(df):
        return math.erfc(abs(statistic) / math.sqrt(2))
    return float(2 * special.stdtr(df, -abs(statistic)))


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """By bisection, the last point from `inside` towards `outside` at which `holds` is true."""
    for _ in range(48):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return inside
