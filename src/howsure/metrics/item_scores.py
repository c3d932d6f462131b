"""Each item's own score under any metric, for a person to sort and filter items by."""

import math
from dataclasses import dataclass

import numpy as np

from howsure.core.arrays import Bools, Floats
from howsure.core.metric import Metric
from howsure.metrics.bleu import Bleu
from howsure.metrics.error_rates import ErrorRate
from howsure.metrics.pooled_f1 import PooledF1, totals

TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class ItemScores:
    values: Floats
    """Repeats × items, with NaN where an item has none."""
    label: str
    percent: bool
    binary: bool = False
    best: float | None = 1.0
    """Full marks, if the metric has such."""

    def is_best(self, values: Floats) -> Bools:
        return np.abs(values - (math.nan if self.best is None else self.best)) <= TOLERANCE


def scores_of_items(metric: Metric, rows: Floats) -> ItemScores | None:
    """`rows` are repeats × items × statistics. One item has no correlation or AUROC."""
    label, percent = metric.label or metric.name, metric.percent
    end = metric.bounds[metric.higher_is_better] if metric.bounds else math.inf
    best = end if math.isfinite(end) else None
    if metric.kind == "mean":
        return ItemScores(rows[..., 0], label, percent, metric.binary and best is not None, best)
    if metric.kind == "confusion":
        are_right = np.where(np.isnan(rows[..., 0]), np.nan, rows[..., 0] == rows[..., 1])
        return ItemScores(are_right, label, percent, binary=True)
    if isinstance(metric, PooledF1):
        return ItemScores(np.array(list(map(_f1, rows))), "F1", percent)
    if metric.kind != "corpus" or metric.takes == "probabilities":
        return None
    values = [_alone(metric, of_repeat) for of_repeat in rows]
    return None if values[0] is None else ItemScores(np.array(values), label, percent, best=best)


def _f1(rows: Floats) -> Floats:
    """With nothing to find, finding nothing is right."""
    gold, predicted, both = totals(rows)
    return np.where(gold + predicted == 0, 1.0, 2 * both / np.maximum(gold + predicted, 1))


def _alone(metric: Metric, rows: Floats) -> Floats | None:
    if isinstance(metric, Bleu):
        return metric.of_sentences(rows)
    if isinstance(metric, ErrorRate):
        return metric.errors(rows) / np.maximum(metric.sizes(rows), 1)
    statistic = metric.statistic(rows)
    if statistic.terms is None:
        return None
    values = statistic.of(statistic.terms)
    return np.where(np.isfinite(values), values, np.nan)
