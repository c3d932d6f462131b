"""What is held to a floor: a score, with any items that have none counted against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.estimand import Estimand
from howsure.analysis.failed_items import with_skipped
from howsure.core.arrays import Floats
from howsure.core.findings import Estimate
from howsure.core.options import Floor
from howsure.core.scores import Scores

Alone = Callable[[Scores], Sequence[Estimate]]
"""Gives the estimates of one system's scores."""
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Merits:
    """For each item, or each cluster: how far its mean is from the worst score, and its size."""

    means: Floats
    sizes: Floats

    @property
    def mean(self) -> float:
        return float(np.average(self.means, weights=self.sizes))


@dataclass(frozen=True)
class Held:
    estimate: Estimate
    unscored: int = 0
    """Items that have no score, and count as `worst`. If that is NaN, they cannot be counted."""
    worst: float = math.nan
    merits: Merits | None = None
    """If the metric is a mean."""

    @property
    def is_open(self) -> bool:
        return bool(self.unscored) and math.isnan(self.worst)


def held_to(floor: Floor, estimate: Estimate, scores: Scores | None, alone: Alone) -> Held:
    if scores is None:
        return Held(estimate)
    if estimate.slice is not None:
        scores = _of_check(scores, floor.check)
    if scores.metric.kind != "mean":
        return Held(estimate, len(scores.skipped))
    if math.isinf(worst := (scores.metric.bounds or UNBOUNDED)[floor.is_ceiling]):
        return Held(estimate, merits=_merits(scores, worst))
    unscored = int(pairing.unscored(scores).sum()) + len(scores.skipped)
    if unscored or scores.n != estimate.n:  # some may have been left out for another system's sake
        scores = with_skipped(scores, np.full((len(scores.skipped), scores.rows.shape[2]), worst))
        rows = np.where(np.isnan(scores.rows), worst, scores.rows)
        scores = replace(scores, rows=rows, skipped=())
        estimate = replace(alone(scores)[0], slice=estimate.slice)
    return Held(estimate, unscored, worst, _merits(scores, worst))


def _merits(scores: Scores, worst: float) -> Merits | None:
    """Where no score is the worst that there can be, the worst that was seen stands for it."""
    scores = scores.take(np.flatnonzero(~pairing.unscored(scores)))
    if scores.is_averaged or not scores.n:
        return None
    terms = np.column_stack([scores.rows[..., 0].mean(axis=0), np.ones(scores.n)])
    sums, sizes = Estimand.of(scores).design.totals(terms).T
    means = sums / sizes
    if math.isinf(worst):
        worst = means.max() if worst > 0 else means.min()
    return Merits(np.abs(means - worst), sizes)


def _of_check(scores: Scores, name: str) -> Scores:
    """On the items that have it, whether or not a judge gave its verdict."""
    has_it, items = np.array(~np.isnan(scores.by_check[name]).all(axis=0)), scores.names()
    for place in np.flatnonzero(~has_it) if scores.shown else ():
        checked = scores.shown and scores.shown.checks_of(items[place])
        has_it[place] = bool(checked and name in checked.names)
    return scores.of_check(name, np.flatnonzero(has_it))
