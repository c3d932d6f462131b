"""The area under the ROC curve; with more than two classes, the mean of each against the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.arrays import Floats, Ints
from howsure.core.metric import Bounds
from howsure.core.statistic import Statistic
from howsure.metrics.context import MetricContext
from howsure.metrics.padded import Padded
from howsure.metrics.probabilities import OfProbabilities, classes_for
from howsure.stats.resampling import Design

_FEW_OF_A_CLASS = 20
_ALL_BUT_CERTAIN = 1e-9


class _Curve:
    """One class against the rest. A pair is won if its member of the class scores higher."""

    def __init__(self, scores: Floats, members: NDArray[np.bool_]) -> None:
        self.members, order = members, np.argsort(scores)
        ordered = scores[order]
        self.ranks = np.empty(len(scores), dtype=np.int64)
        self.ranks[order] = np.cumsum(np.append(False, ordered[1:] != ordered[:-1]))
        self.size = int(self.ranks.max()) + 1
        self.cells = self.ranks + self.size * members

    def areas(self, weights: Floats) -> Floats:
        counts = np.array([np.bincount(self.cells, row, 2 * self.size) for row in weights])
        rest, own = counts[:, : self.size], counts[:, self.size :]
        won = np.einsum("ij,ij->i", own, rest.cumsum(axis=1) - rest / 2)
        return np.asarray(won / (own.sum(axis=1) * rest.sum(axis=1)))

    @cached_property
    def won(self) -> Floats:
        """Of the pairs that each item is in. A tie is half."""
        rest, own = np.bincount(self.cells, minlength=2 * self.size).reshape(2, self.size)
        by_cell = np.concatenate([own.sum() - own.cumsum() + own / 2, rest.cumsum() - rest / 2])
        return by_cell[self.cells]

    def left_out(self, clusters: Ints | None) -> Floats:
        """The area without each unit, from DeLong's placements and with no further sorting."""
        design = Design(clusters)
        won, own, rest = design.totals(np.column_stack([self.won, self.members, ~self.members])).T
        if clusters is not None:
            won = won - self._won_within(clusters)
        pairs = (own.sum() - own) * (rest.sum() - rest)
        return np.where(pairs > 0, (self.won.sum() / 2 - won) / pairs, np.nan)

    def _won_within(self, clusters: Ints) -> Floats:
        starts = clusters * len(self.ranks)
        keys = starts + self.ranks
        rest, own = np.sort(keys[~self.members]), keys[self.members]
        below = (np.searchsorted(rest, own) + np.searchsorted(rest, own, side="right")) / 2
        won = below - np.searchsorted(rest, starts[self.members])
        return np.bincount(clusters[self.members], won, int(clusters.max()) + 1).astype(float)


def _mean_of_defined(areas: list[Floats]) -> Floats:
    """Over the classes that have both members and others."""
    if len(areas) == 1:
        return areas[0]
    return np.asarray(sum(map(np.nan_to_num, areas)) / sum(~np.isnan(own) for own in areas))


@dataclass(frozen=True, kw_only=True)
class Auroc(OfProbabilities, Padded):
    """A row is the gold class, and then each class's score; of two, only the second's."""

    bounds: Bounds | None = (0.0, 1.0)
    higher_is_better: bool = True
    percent: bool = True

    def rows_of(self, chances: Floats, gold: Ints) -> Floats:
        if chances.shape[1] > 2:
            return np.column_stack([gold, chances])
        # Probabilities near 1 are rounded together, and their complements still part them.
        doubt = chances[:, 0].clip(1e-300, _ALL_BUT_CERTAIN)
        return np.column_stack([gold, chances[:, 1] - np.log(doubt / _ALL_BUT_CERTAIN)])

    def worst(self, gold: Ints) -> Floats:
        return np.where(np.eye(len(self.classes.names))[gold], -1e300, 1e300)

    def statistic(self, rows: Floats) -> Statistic:
        first = 1 if rows.shape[1] == 2 else 0
        curves = [_Curve(s, rows[:, 0] == own) for own, s in enumerate(rows[:, 1:].T, first)]

        def evaluate(weights: Floats) -> Floats:
            return _mean_of_defined([curve.areas(weights) for curve in curves])

        def left_out(clusters: Ints | None) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                return _mean_of_defined([curve.left_out(clusters) for curve in curves])

        return Statistic(len(rows), evaluate, left_out=left_out)

    def _class_sizes(self, rows: Floats) -> NDArray[Any]:
        return np.bincount(rows[:, 0].astype(np.int64))

    def sizes(self, rows: Floats) -> Floats:
        """An item of a rare class is in more of the pairs."""
        return np.asarray(1 / self._class_sizes(rows)[rows[:, 0].astype(np.int64)])

    def reach(self, rows: Floats, value: float) -> Bounds:
        """An item of the rarest class may lose all its pairs, or win them."""
        sizes = self._class_sizes(rows)
        sizes = sizes[sizes > 0]
        weight = len(rows) / sizes.min() / (len(sizes) if len(sizes) > 2 else 1)
        return value * weight, (1 - value) * weight

    def wary_items(self, rows: Floats) -> float:
        """However many items there are, a rare class's few say little of their own range."""
        sizes = self._class_sizes(rows)
        sizes = sizes[sizes > 0]
        return _FEW_OF_A_CLASS * len(rows) / float(sizes.min() * max(1, len(sizes) - 1))


def auroc(context: MetricContext) -> Auroc:
    return Auroc(name="auroc", label="AUROC", classes=classes_for(context))
