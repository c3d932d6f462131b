"""Metrics of items with several labels: micro F1, macro F1 and exact match."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.classes import class_key
from howsure.core.metric import Bounds, PredictionKind, References
from howsure.core.statistic import Statistic
from howsure.core.tags import Numbering
from howsure.metrics.confusion import ratio
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean, rate
from howsure.metrics.padded import Bias
from howsure.metrics.pooled_f1 import PooledF1, count_rows
from howsure.stats import resampling


@dataclass(frozen=True, kw_only=True)
class MicroF1(PooledF1):
    takes: PredictionKind | None = "labels"
    classes: tuple[str, ...] = ()
    """Those to count apart."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        names = Numbering((class_key(name), number) for number, name in enumerate(self.classes))
        gold, predicted = (
            {
                (item, names[class_key(label)])
                for item, own in enumerate(side)
                for label in own or ()
            }
            for side in ([golds[0] for golds in references], predictions)
        )
        parts = gold, predicted, gold & predicted
        counted = (np.array(list(pairs), dtype=np.int64).reshape(-1, 2) for pairs in parts)
        return count_rows(self.name, len(references), len(self.classes), *counted)


@dataclass(frozen=True, kw_only=True)
class MacroF1(MicroF1):
    """The mean F1 of the references' labels that are gold or predicted at least once."""

    def statistic(self, rows: Floats) -> Statistic:
        def evaluate(sums: Floats) -> Floats:
            both, sizes = np.split(sums, 2, axis=1)
            return ratio(ratio(both, sizes).sum(axis=1), (sizes > 0).sum(axis=1))

        return Statistic(len(rows), evaluate, np.hstack(_by_label(rows)))

    def reach(self, rows: Floats, value: float) -> Bounds:
        both, sizes = (part.sum(axis=0) for part in _by_label(rows))
        if not (seen := sizes > 0).any():
            return np.inf, np.inf
        scores, weights = both[seen] / sizes[seen], len(rows) / (sizes[seen] + 1) / seen.sum()
        return float((scores * weights).max()), float(((1 - scores) * weights).max())

    def bias(self, rows: Floats, design: resampling.Design) -> Bias:
        """The F1 of a label with few items is too low on average. This is Quenouille's estimate."""
        statistic = self.statistic(rows)
        left_out = resampling.jackknife(statistic, design)
        bias = (len(left_out) - 1) * float(left_out.mean() - statistic.value())
        return lambda times: (max(0.0, bias) / times, max(0.0, -bias) / times)


def _by_label(rows: Floats) -> tuple[Floats, Floats]:
    """The numerator and the denominator of each label's F1."""
    gold, predicted, both = (part[:, :-1] for part in np.split(rows, 3, axis=1))
    return both, (gold + predicted) / 2


MICRO_F1 = MicroF1(name="micro_f1", label="micro F1")


def macro_f1(context: MetricContext) -> MacroF1:
    return MacroF1(name="macro_f1", label="macro F1", classes=context.known_classes().names)


def exact_match() -> Mean:
    """The share of items with all their labels, and no other."""

    def same(predicted: Sequence[str], gold: Sequence[str]) -> bool:
        return set(map(class_key, predicted)) == set(map(class_key, gold))

    return rate("exact_match", same, "exact match", "labels", "labels")
