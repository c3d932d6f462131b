"""How far a model's next-token distribution is from the baseline's, pooled over tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import References
from howsure.core.statistic import Statistic
from howsure.metrics.context import MetricContext
from howsure.metrics.ratios import Ratio


@dataclass(frozen=True, kw_only=True)
class Divergence(Ratio):
    """A prediction is a document's loss, tokens, sum of KL divergences, and tokens that agree.

    A row is what is pooled, the tokens, and the divergence.
    """

    pooled: int
    """Which of a prediction's numbers."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        if None in predictions:
            raise HowsureError(f"{self.name} has no worst score to give a document with no loss")
        if any(len(prediction) < 4 for prediction in predictions):
            raise HowsureError(
                f"{self.name} is measured while a model runs beside its baseline; pass --metric "
                f"{self.name} to howsure run, with both models"
            )
        return np.array(predictions, dtype=float)[:, [self.pooled, 1, 2]]

    def statistic(self, rows: Floats) -> Statistic:
        return super().statistic(rows[:, :2])

    def is_exact(self, rows: Floats) -> bool:
        """Only the baseline itself has the very same distribution at every token."""
        return not rows[:, 2].any()

    def details(self, rows: Floats) -> dict[str, Any]:
        return super().details(rows) | ({"exact": True} if self.is_exact(rows) else {})


def kl(context: MetricContext) -> Divergence:
    return Divergence(
        name="kl",
        label="KL divergence",
        pooled=2,
        bounds=(0.0, math.inf),
        higher_is_better=False,
        **_shared(context),
    )


def top1_agreement(context: MetricContext) -> Divergence:
    return Divergence(
        name="top1_agreement",
        label="top-1 agreement",
        pooled=3,
        bounds=(0.0, 1.0),
        percent=True,
        **_shared(context),
    )


def _shared(context: MetricContext) -> dict[str, Any]:
    return {"takes": "loss", "signature": context.baseline and f"baseline:{context.baseline}"}
