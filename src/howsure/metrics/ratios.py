"""Metrics that pool two sums over the items and then divide, as perplexity and TER do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.metric import Metric, References
from howsure.core.statistic import Statistic


@dataclass(frozen=True, kw_only=True)
class Ratio(Metric):
    """A row is an amount and what it is divided by, such as edits and words."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        return np.array(predictions, dtype=float).reshape(len(predictions), 2)

    def statistic(self, rows: Floats) -> Statistic:
        return Statistic(len(rows), lambda sums: self.of(sums[:, 0] / sums[:, 1]), rows)

    def of(self, ratios: Floats) -> Floats:
        return ratios

    def sizes(self, rows: Floats) -> Floats:
        return rows[:, 1]


def perplexity(nats: Floats) -> Floats:
    """Undefined where it would overflow, as for the words of a script that has no spaces."""
    return np.exp(np.where(nats < 300, nats, np.nan))
