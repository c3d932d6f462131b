"""Metrics that are the mean of a score per item."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.metric import Metric, References
from howsure.core.statistic import Statistic


@dataclass(frozen=True, kw_only=True)
class Mean(Metric):
    """The mean of `score(prediction, reference)`, taking each item's best reference."""

    kind = "mean"
    score: Callable[[Any, Any], float] | None = field(default=None, compare=False, repr=False)
    """None for scores that were measured elsewhere."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        pairs = zip(predictions, references, strict=True)
        return np.array([self._best(*pair) for pair in pairs], dtype=float).reshape(-1, 1)

    def _best(self, prediction: Any, references: References) -> float:
        if prediction is not None:
            scores = [self._checked(prediction, reference) for reference in references or ("",)]
            return max(scores) if self.higher_is_better else min(scores)
        if self.bounds is None:
            raise HowsureError(
                f"a prediction is missing, and {self.name} has no worst score to give it; "
                "add the prediction, or declare the metric's bounds"
            )
        return self.bounds[0 if self.higher_is_better else 1]

    def _checked(self, prediction: Any, reference: Any) -> float:
        assert self.score is not None
        try:
            value = float(self.score(prediction, reference))
        except (Exception, SystemExit) as error:
            raise HowsureError(
                f"metric {self.name} failed on the prediction {quoted(prediction)}: "
                f"{type(error).__name__}: {cause(error)}"
            ) from error
        low, high = self.bounds or (-math.inf, math.inf)
        if not (math.isfinite(value) and low <= value <= high):
            raise HowsureError(
                f"metric {self.name} gave {value} for the prediction {quoted(prediction)}; "
                f"it must give a finite number from {low:g} to {high:g}"
            )
        return value

    def statistic(self, rows: Floats) -> Statistic:
        terms = np.column_stack([rows[:, 0], np.ones(len(rows))])
        return Statistic(len(rows), lambda sums: sums[:, 0] / sums[:, 1], terms)


def rate(
    name: str, score: Callable[[Any, Any], float] | None, label: str = "", signature: str = ""
) -> Mean:
    """The share of items that are right."""
    return Mean(
        name=name,
        label=label,
        signature=signature,
        score=score,
        bounds=(0.0, 1.0),
        percent=True,
        binary=True,
    )
