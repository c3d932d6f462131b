"""What every method returns, and the simplest ways to make one."""

import math
from dataclasses import dataclass, replace
from typing import Self

from howsure.core.metric import Bounds
from howsure.stats.distributions import critical, two_sided_p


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

    def within(self, bounds: Bounds | None) -> Self:
        """With the limits cut to what the quantity can be."""
        if bounds is None or math.isnan(self.low):
            return self
        return replace(self, low=max(self.low, bounds[0]), high=min(self.high, bounds[1]))

    def widened(self, other: "Inference") -> Self:
        """At least as cautious as `other`, in both limits and the p-value."""
        if math.isnan(other.low) or math.isnan(self.low):
            return self
        low, high = min(self.low, other.low), max(self.high, other.high)
        return replace(self, low=low, high=high, p=max(self.p, other.p))

    def unless_a_point(self) -> Self:
        """Values that happen to tie give no interval, and no p-value but for a difference of 0."""
        if self.low != self.high:
            return self
        return replace(self, low=math.nan, high=math.nan, p=math.nan if self.value else 1.0)

    def spread(self, level: float) -> float:
        """The standard error, or the one that the interval implies where that is larger."""
        implied = (self.high - self.low) / 2 / critical(level, self.df)
        return self.se if self.se > implied else implied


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


def unvaried(found: Inference, units: float, reach: Bounds, level: float) -> Inference:
    """An interval for data that showed no variation, where others would have no width.

    All of `units` draws can agree, with probability α/2, while a share 1 − (α/2)^(1/units) of the
    population does not (Clopper and Pearson). The limits put that share at each end of `reach`.
    """
    value = found.value
    share = 1 - ((1 - level) / 2) ** (1 / units)
    low, high = value - share * (value - reach[0]), value + share * (reach[1] - value)
    if not (low < high and math.isfinite(high - low)):
        low = high = math.nan
    far = abs(reach[0] if value > 0 else reach[1])
    p = min(1.0, 2 * (far / (far + abs(value))) ** units) if value else 1.0
    method = "no variation seen; bound on the share of items that could differ"
    return replace(found, low=low, high=high, p=p, method=method, test=found.test and method)
