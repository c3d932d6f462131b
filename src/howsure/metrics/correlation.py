"""Pearson's and Spearman's correlations between predicted and gold numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds, Metric, References
from howsure.core.statistic import Statistic


@dataclass(frozen=True, kw_only=True)
class Correlation(Metric):
    """A row is the prediction and the gold number."""

    bounds: Bounds | None = (-1.0, 1.0)
    percent: bool = True

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        if any(len(gold) != 1 for gold in references):
            raise HowsureError(f"{self.name} takes one reference per item")
        gold = np.array([reference[0] for reference in references], dtype=float)
        said = np.array([np.nan if p is None else p for p in predictions], dtype=float)
        missing = np.isnan(said)
        if missing.any():
            # Wrong, for a number, is the end of the system's own range that is far from the gold.
            given = np.zeros(1) if missing.all() else said[~missing]
            said[missing] = np.where(gold[missing] > np.median(gold), given.min(), given.max())
        return np.column_stack([said, gold])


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
        x, y = (np.unique(column, return_inverse=True)[1] for column in rows.T)

        def evaluate(weights: Floats) -> Floats:
            x_ranks, x_spread = _ranks(x, weights)
            y_ranks, y_spread = _ranks(y, weights)
            x_ranks *= weights
            covariance = np.einsum("ij,ij->i", x_ranks, y_ranks)
            values: Floats = covariance / np.sqrt(x_spread * y_spread)
            return values.clip(-1.0, 1.0)

        return Statistic(len(rows), evaluate)


def _ranks(codes: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each item's centred rank, doubled, under each weighting; and their sums of squares."""
    if len(weights) == 1:
        tied = np.bincount(codes, weights=weights[0])[None]
    else:
        size = int(codes.max()) + 1
        places = codes + size * np.arange(len(weights))[:, None]
        tied = np.bincount(places.ravel(), weights=weights.ravel()).reshape(len(weights), size)
    ranks = np.cumsum(tied, axis=1, dtype=float)
    total = ranks[:, -1:].copy()
    ranks *= 2
    ranks -= tied
    ranks -= total
    spread = np.einsum("ij,ij->i", tied * ranks, ranks)
    return ranks.take(codes, axis=1, mode="wrap"), spread
