"""`Inference`, the estimate, interval and p-value that every method returns; and Student's t."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from howsure.core.metric import Bounds
from howsure.stats.distributions import critical, two_sided_p

EXACT = "exact"


@dataclass(frozen=True, kw_only=True, slots=True)
class Inference:
    """A value, its interval, and the p-value that it is 0. What is undefined is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan
    se: float = math.nan
    df: float = math.inf
    p: float = math.nan
    method: str
    test: str = ""
    opposed: bool = False
    """Whether the test's evidence points the other way from the value, as a rank test's can."""
    bias: Bounds = (0.0, 0.0)
    """How far the lower and the upper limit were moved out, for a bias of the value."""
    inverse: Callable[[float], float] | None = field(default=None, compare=False, repr=False)
    """The test that the interval inverts: the p-value of any point. Without it, `p_at` infers."""

    def holds(self, point: float) -> bool:
        """Whether the interval contains this point, allowing for rounding at its limits."""
        slack = 1e-9 * abs(point)
        return not (point + slack < self.low or self.high < point - slack)

    def p_at(self, point: float, level: float) -> float:
        """The p-value that the truth is `point`: under α just where the interval leaves it out."""
        if math.isnan(self.low):
            return math.nan
        reach = self.value - self.low if point < self.value else self.high - self.value
        if self.inverse:
            p = self.inverse(point)
        elif point == 0 and not math.isnan(self.p):
            p = self.p
        elif reach > 0:
            p = two_sided_p(critical(level, self.df) * (self.value - point) / reach, self.df)
        else:
            p = 0.0
        alpha = round(1 - level, 12)
        return max(p, alpha) if self.holds(point) else min(p, math.nextafter(alpha, 0))

    def scaled(self, factor: float, origin: float = 0.0) -> Self:
        """As `origin` + `factor` times this, for a positive factor. `p` stays as it is."""
        if (factor, origin) == (1, 0):
            return self
        value, low, high = (origin + factor * x for x in (self.value, self.low, self.high))
        test = self.inverse
        inverse = (lambda point: test((point - origin) / factor)) if test else None
        return replace(self, value=value, low=low, high=high, se=factor * self.se, inverse=inverse)

    def within(self, bounds: Bounds | None) -> Self:
        """The same, with its limits clipped to the bounds."""
        if bounds is None or math.isnan(self.low):
            return self
        return replace(self, low=max(self.low, bounds[0]), high=min(self.high, bounds[1]))

    def widened(self, other: "Inference", level: float) -> Self:
        """The same, but at least as conservative as `other` in both limits and every p-value."""
        if math.isnan(other.low) or math.isnan(self.low):
            return self
        low, high = min(self.low, other.low), max(self.high, other.high)

        def inverse(point: float) -> float:
            return max(self.p_at(point, level), other.p_at(point, level))

        return replace(self, low=low, high=high, p=max(self.p, other.p), inverse=inverse)

    def allowing_for(self, bias: Bounds, level: float) -> Self:
        """For a value that may be too high by the first of these, or too low by the second."""
        if not any(bias) or math.isnan(self.low):
            return self

        def inverse(point: float) -> float:
            if point < self.value:
                return self.p_at(point + bias[0], level) if point + bias[0] < self.value else 1.0
            return self.p_at(point - bias[1], level) if point - bias[1] > self.value else 1.0

        p = self.p if math.isnan(self.p) else inverse(0.0)
        low, high = self.low - bias[0], self.high + bias[1]
        return replace(self, low=low, high=high, p=p, bias=bias, inverse=inverse)

    def unless_a_point(self) -> Self:
        """The same, with a zero-width interval undefined, and its p too unless the value is 0."""
        if self.low != self.high:
            return self
        return replace(self, low=math.nan, high=math.nan, p=math.nan if self.value else 1.0)

    def spread(self, level: float) -> float:
        """The standard error, or the one that the interval implies where that is larger."""
        implied = (self.high - self.low) / 2 / critical(level, self.df)
        return self.se if self.se > implied else implied


def exact(value: float) -> Inference:
    """A value that is known, as every item was seen."""
    return Inference(
        value=value,
        low=value,
        high=value,
        se=0.0,
        p=float(value == 0),
        method=EXACT,
        test=EXACT,
        inverse=lambda point: float(math.isclose(point, value)),
    )


def student(
    value: float, se: float, df: float, level: float, method: str, test: str = ""
) -> Inference:
    """value ± t · se, with a p-value if a `test` is named. Infinite `df` is the normal."""
    if not (math.isfinite(value) and math.isfinite(se) and df > 0):
        return Inference(value=value, method=method, test=test, p=1.0 if value == 0 else math.nan)
    reach = critical(level, df) * se
    p = math.nan
    if test:
        p = two_sided_p(value / se, df) if se > 0 else float(value == 0)
    low, high = value - reach, value + reach
    return Inference(value=value, low=low, high=high, se=se, df=df, p=p, method=method, test=test)


def unvaried(inference: Inference, units: float, reach: Bounds, level: float) -> Inference:
    """An interval for data that showed no variation, where others would have no width.

    All of `units` draws can agree, with probability α/2, while a share 1 − (α/2)^(1/units) of the
    population does not (Clopper and Pearson). The limits put that share at each end of `reach`.
    """
    value = inference.value
    share = 1 - ((1 - level) / 2) ** (1 / units)
    low, high = value - share * (value - reach[0]), value + share * (reach[1] - value)
    if not (low < high and math.isfinite(high - low)):
        low = high = math.nan

    def inverse(point: float) -> float:
        end = reach[0] if point < value else reach[1]
        if value in (point, end):
            return float(value == point)
        return min(1.0, 2 * max(0.0, 1 - (value - point) / (value - end)) ** units)

    method = "no variation seen; bound on the share of items that could differ"
    test = method if inference.test else ""
    return replace(
        inference, low=low, high=high, p=inverse(0.0), method=method, test=test, inverse=inverse
    )
