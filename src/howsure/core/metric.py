"""What every metric is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.statistic import Statistic

Kind = Literal["mean", "confusion", "corpus", "pearson", "spearman", "function"]
Bounds = tuple[float, float]
References = tuple[Any, ...]
"""An item's right answers: class names, texts or one number. Empty if it has no answer."""


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """Measures each item once, and reduces any weighting of those rows to a value.

    The kind chooses the default interval and test.
    """

    kind: ClassVar[Kind]
    name: str
    label: str = ""
    """The name as a person writes it, where that differs."""
    bounds: Bounds | None = None
    higher_is_better: bool = True
    direction_assumed: bool = field(default=False, compare=False)
    """Whether neither the user nor the metric's name settled which way is better."""
    percent: bool = False
    """Whether text for people shows the value times 100."""
    binary: bool = False
    """Whether each item is simply right or wrong."""
    signature: str = ""
    """Every setting that moves the number. Scores with different ones are not compared."""

    tokenizer: str = field(default="", compare=False)
    """For a model's loss per token or word. Systems with different ones are not compared on it."""

    @abstractmethod
    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        """One row of statistics per item. A prediction of None is missing, and scores worst."""

    @abstractmethod
    def statistic(self, rows: Floats) -> Statistic:
        """The metric as a function of weights on these rows."""

    def reduce(self, rows: Floats, weights: Floats) -> Floats:
        return self.statistic(rows)(weights)

    def sizes(self, rows: Floats) -> Floats:
        """How much each item weighs in the metric, which sets the degrees of freedom."""
        return np.ones(len(rows))

    def details(self, rows: Floats) -> dict[str, Any]:
        """What an estimate carries beside its value."""
        return {"signature": self.signature} if self.signature else {}
