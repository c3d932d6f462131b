"""F1, precision and recall of counts that are pooled over the items, as of entities or labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds
from howsure.core.statistic import Statistic
from howsure.metrics.confusion import MOST_ITEMS_BY_CLASSES, ratio
from howsure.metrics.padded import Padded

Share = Literal["f1", "precision", "recall"]

_WEIGHTS = {"f1": (0.5, 0.5), "precision": (0.0, 1.0), "recall": (1.0, 0.0)}
"""Of what is gold and what is predicted, in the denominator."""


@dataclass(frozen=True, kw_only=True)
class PooledF1(Padded):
    """A row has how many of each class are gold, then predicted, and then both."""

    bounds: Bounds | None = (0.0, 1.0)
    percent: bool = True
    share: Share = "f1"

    def statistic(self, rows: Floats) -> Statistic:
        """With nothing to find and nothing found, it is undefined."""
        counts = totals(rows)
        terms = np.array([counts[2], _WEIGHTS[self.share] @ counts[:2]]).T  # columns sum quickest
        if not counts.any():
            return Statistic(len(rows), lambda sums: np.full(len(sums), np.nan), terms)
        return Statistic(len(rows), lambda sums: ratio(sums[:, 0], sums[:, 1]), terms)

    def sizes(self, rows: Floats) -> Floats:
        return np.asarray(_WEIGHTS[self.share] @ totals(rows)[:2])

    def errors(self, rows: Floats) -> Floats:
        gold, predicted, both = totals(rows)
        return np.asarray(gold + predicted - 2 * both)

    def reach(self, rows: Floats, value: float) -> Bounds:
        sizes = self.sizes(rows)
        if not sizes.any():
            return np.inf, np.inf
        weight = max(1.0, float(sizes @ sizes / sizes.sum())) / float(sizes.mean())
        return value * weight, (1 - value) * weight


def totals(rows: Floats) -> Floats:
    """Gold, predicted and both, for each item."""
    if rows.shape[1] == 3:
        return rows.T
    return np.kron(np.eye(3), np.ones(rows.shape[1] // 3)) @ rows.T


def count_rows(name: str, size: int, classes: int, *counted: Ints) -> Floats:
    """Rows from what is gold, predicted and both: a pair of its item and its class for each thing.

    Any class past the given number is counted in one further column.
    """
    if size * classes > MOST_ITEMS_BY_CLASSES:
        raise HowsureError(
            f"{name} is limited to {MOST_ITEMS_BY_CLASSES:,} items × classes, and this is "
            f"{size:,} × {classes:,}; score fewer items"
        )
    rows = np.zeros((size, len(counted), classes + 1))
    for part, pairs in enumerate(counted):
        np.add.at(rows[:, part], (pairs[:, 0], pairs[:, 1].clip(max=classes)), 1)
    return rows.reshape(size, -1)
