"""The base of metrics whose default interval is the padded jackknife."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from howsure.core.arrays import Floats
from howsure.core.metric import Bounds, Metric
from howsure.stats.resampling import Design


@dataclass(frozen=True, kw_only=True)
class Padded(Metric):
    """A smooth function of the items, on which a small sample may have missed the worst cases."""

    stays_near: ClassVar[bool] = False
    """Whether a score's unseen items are by default taken to lie near those that were seen."""

    @abstractmethod
    def reach(self, rows: Floats, value: float) -> Bounds:
        """How far one unseen item could lower the value and raise it, times the number of items."""

    def wariness(self, rows: Floats) -> float:
        """The least share of that reach to which a difference is padded, whatever was seen."""
        return 0.0

    def bias(self, rows: Floats, design: Design) -> Bounds:
        """How far the value may be too high on so few items, and how far too low."""
        return 0.0, 0.0
