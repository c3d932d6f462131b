"""The estimand: one system's score, or the paired difference of two systems' scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from howsure.core.arrays import Floats, factorize
from howsure.core.metric import Bounds, Metric
from howsure.core.scores import Scores
from howsure.core.statistic import Statistic, weighted_sum
from howsure.metrics.probabilities import LogLoss
from howsure.metrics.resampled import Resampled
from howsure.stats.means import FEWEST_FOR_RANGE, Moments
from howsure.stats.resampling import Design

_ROUNDING = 1e-14


def binary_values(metric: Metric, *sides: Floats) -> Bounds | None:
    """The values for wrong and for right, if these are binary scores of single runs.

    They are if each is 0 or the top of the range; or, of two systems that differ, if enough items
    show but two values. It is read from the scores, so that neither their source nor their unit
    chooses the test.
    """
    if metric.kind != "mean" or any(len(side) > 1 for side in sides):
        return None

    def only(low: float, high: float) -> bool:
        return all(((side == low) | (side == high)).all() for side in sides)

    low, high = metric.bounds or (-math.inf, math.inf)
    if low == 0 and high < math.inf and only(low, high):
        return low, high
    if min(s.size for s in sides) < FEWEST_FOR_RANGE or np.array_equal(sides[0], sides[-1]):
        return None
    low, high = min(float(s.min()) for s in sides), max(float(s.max()) for s in sides)
    return (low, high) if high - low > _ROUNDING * abs(high) and only(low, high) else None


def difference_bounds(bounds: Bounds | None) -> Bounds | None:
    return None if bounds is None else (bounds[0] - bounds[1], bounds[1] - bounds[0])


@dataclass(frozen=True, eq=False)
class Estimand:
    """A metric's rows and their design. A side is repeats × items × statistics; repeats average."""

    metric: Metric
    design: Design
    system: Floats
    baseline: Floats | None = None

    @classmethod
    def of(cls, scores: Scores, baseline: Scores | None = None) -> Self:
        cluster, strata = (
            factorize(scores.labels[name])[0] if name else None
            for name in (scores.layout.cluster, scores.layout.strata)
        )
        rows = None if baseline is None else baseline.rows
        metric = scores.metric
        if isinstance(metric, Resampled) and metric.groups_items and cluster is None:
            metric = replace(metric, has_interval=False)
        if isinstance(metric, LogLoss) and scores.shown:
            metric = metric.given_least(scores.shown.least_probability)
        return cls(metric, Design(cluster, strata), scores.rows, rows)

    @property
    def n(self) -> int:
        return int(self.system.shape[1])

    @property
    def sides(self) -> tuple[Floats, ...]:
        return (self.system,) if self.baseline is None else (self.system, self.baseline)

    @property
    def bounds(self) -> Bounds | None:
        bounds = self.metric.bounds
        return bounds if self.baseline is None else difference_bounds(bounds)

    @property
    def bounded(self) -> bool:
        return self.bounds is not None and math.isfinite(self.bounds[1] - self.bounds[0])

    @cached_property
    def step(self) -> float | None:
        """For right-or-wrong scores, how far apart the two are."""
        values = binary_values(self.metric, *self.sides)
        return None if values is None else values[1] - values[0]

    @cached_property
    def values(self) -> Floats:
        """For a mean: each item's score or difference. Scores equal but for rounding tie."""
        scores: Floats = self.system[:, :, 0].mean(axis=0)
        if self.baseline is None:
            return scores
        gaps: Floats = scores - self.baseline[:, :, 0].mean(axis=0)
        gaps[np.abs(gaps) <= _ROUNDING * np.abs(scores)] = 0
        return gaps

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.values)

    @property
    def discordant(self) -> tuple[int, int]:
        """How many items the system scores higher on, and lower."""
        return int(np.count_nonzero(self.values > 0)), int(np.count_nonzero(self.values < 0))

    @property
    def runs(self) -> list[Floats]:
        """The rows of every repeat, the system's first."""
        return [rows for side in self.sides for rows in side]

    def statistic_of(self, runs: Sequence[Floats]) -> Statistic:
        """The same quantity on other rows, which stand in the order of `runs`."""
        signed = zip((1, -1), self.sides, strict=False)
        factors = [sign / len(side) for sign, side in signed for _ in side]
        return weighted_sum(list(zip(factors, map(self.metric.statistic, runs), strict=True)))

    @cached_property
    def statistic(self) -> Statistic:
        if self.metric.kind == "mean":
            return self.metric.statistic(self.values[:, None])
        return self.statistic_of(self.runs)

    @cached_property
    def effective_units(self) -> float:
        sizes = np.mean([self.metric.sizes(rows) for rows in self.runs], axis=0)
        return self.design.effective_units(sizes)
