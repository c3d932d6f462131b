"""Pearson's and Spearman's correlations between predicted and gold numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds, Metric, PredictionKind, References
from howsure.core.statistic import Statistic


@dataclass(frozen=True, kw_only=True)
class Correlation(Metric):
    """A row is the prediction and the gold number."""

    bounds: Bounds | None = (-1.0, 1.0)
    percent: bool = True
    takes: PredictionKind | None = "number"

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        if any(len(gold) != 1 for gold in references):
            raise HowsureError(f"{self.name} takes one reference per item")
        gold = np.array([reference[0] for reference in references], dtype=float)
        values = np.array([np.nan if p is None else p for p in predictions], dtype=float)
        missing = np.isnan(values)
        if missing.any():
            # Wrong, for a number, is the end of the system's own range that is far from the gold.
            present = np.zeros(1) if missing.all() else values[~missing]
            is_high = gold[missing] > np.median(gold)
            values[missing] = np.where(is_high, present.min(), present.max())
        return np.column_stack([values, gold])


@dataclass(frozen=True, kw_only=True)
class Pearson(Correlation):
    kind = "pearson"
    name: str = "pearson"
    label: str = "Pearson"

    def statistic(self, rows: Floats) -> Statistic:
        x, y = (rows - np.median(rows, axis=0)).T  # centred, or the sums of squares would cancel

        def evaluate(sums: Floats) -> Floats:
            n, sx, sy, xx, yy, xy = sums.T
            vx, vy = n * xx - sx * sx, n * yy - sy * sy
            varies = (vx > 1e-12 * n * xx) & (vy > 1e-12 * n * yy)
            return np.where(varies, np.clip((n * xy - sx * sy) / np.sqrt(vx * vy), -1, 1), np.nan)

        terms = np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])
        return Statistic(len(rows), evaluate, terms)


@dataclass(frozen=True, kw_only=True)
class Spearman(Correlation):
    """Ties share their mean rank. Values are sorted once, and running weights give the ranks."""

    kind = "spearman"
    name: str = "spearman"
    label: str = "Spearman"

    def statistic(self, rows: Floats) -> Statistic:
        """Its weights must be whole numbers, which add up several times faster."""
        x, y = _Order(rows[:, 0]), _Order(rows[:, 1])
        x_to_y = np.argsort(x.items)[y.items]

        def evaluate(weights: Floats) -> Floats:
            whole = weights.astype(np.int64, copy=False)
            in_x_order = whole.take(x.items, axis=1)
            x_ranks, x_spread = x.ranks(in_x_order)
            y_ranks, y_spread = y.ranks(whole.take(y.items, axis=1))
            weighted = x.to_items(x_ranks) * in_x_order
            covariance = _dots(y.to_ties(weighted.take(x_to_y, axis=1)), y_ranks)
            values: Floats = covariance / np.sqrt(x_spread * y_spread)
            return values.clip(-1.0, 1.0)

        return Statistic(len(rows), evaluate)


class _Order:
    """The items sorted by one variable, and its runs of equal values."""

    def __init__(self, values: Floats) -> None:
        self.items = np.argsort(values, kind="stable")
        self._starts = np.flatnonzero(np.diff(values[self.items], prepend=np.nan) != 0)
        self._sizes = np.diff(self._starts, append=len(values))
        self._tied = len(self._starts) < len(values)

    def to_ties(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self._starts, axis=1) if self._tied else values

    def to_items(self, values: Floats) -> Floats:
        return values.repeat(self._sizes, axis=1) if self._tied else values

    def ranks(self, weights: Ints) -> tuple[Floats, Floats]:
        """Each run's centred rank, doubled, under each weighting; and their sums of squares."""
        tied = self.to_ties(weights)
        running = tied.cumsum(axis=1)
        total = running[:, -1:].copy()
        running += running
        running -= tied
        running -= total
        ranks = running.astype(float)
        return ranks, _dots(ranks * tied, ranks)


def _dots(left: Floats, right: Floats) -> Floats:
    """Row by row. BLAS would wake its threads for each, and take far longer."""
    dots: Floats = np.einsum("ij,ij->i", left, right)
    return dots


PEARSON, SPEARMAN = Pearson(), Spearman()
