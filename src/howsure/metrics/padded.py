"""The base of metrics whose default interval is the padded jackknife."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from howsure.core.arrays import Floats
from howsure.core.metric import Bounds, Metric
from howsure.stats.resampling import Design

Bias = Callable[[float], Bounds]
"""How far a value may be too high, and how far too low, on so many times the items."""


def unbiased(times: float) -> Bounds:
    return 0.0, 0.0


@dataclass(frozen=True, kw_only=True)
class Padded(Metric):
    """A smooth function of the items, on which a small sample may have missed the worst cases."""

    stays_near: ClassVar[bool] = False
    """Whether a score's unseen items are by default taken to lie near those that were seen."""

    @abstractmethod
    def reach(self, rows: Floats, value: float) -> Bounds:
        """How far one unseen item could lower the value and raise it, times the number of items."""

    def wary_items(self, rows: Floats) -> float:
        """Up to this many, a difference is padded by all that reach; then by a falling share."""
        return 0.0

    def bias(self, rows: Floats, design: Design) -> Bias:
        return unbiased
