"""The default interval for span F1, error rates, AUROC and other smooth functions of the items."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from howsure.analysis.estimand import Estimand
from howsure.core.metric import Bounds
from howsure.metrics.padded import Bias, Padded, unbiased
from howsure.stats import means, resampling
from howsure.stats.inference import Inference, student

NAME = "padded jackknife"
_BELOW, _ABOVE = 1.3, 2.0
"""How far beyond the items seen an error rate's unseen ones lie, whose tail is on the high side."""


def padded_jackknife(quantity: Estimand, level: float, *, whole: bool) -> Inference:
    """The padded Beta of Tukey's pseudo-values, which make the metric a mean of the items.

    A score is padded as far as its metric says that an unseen item could reach, and a difference
    as far as the largest seen, unless it is to be over the `whole` range. It is never narrower
    than the jackknife's t interval.
    """
    metric, design, value = quantity.metric, quantity.design, quantity.statistic.value()
    assert isinstance(metric, Padded)
    name = NAME if design.clusters is None else f"cluster {NAME}"
    left_out, units = resampling.jackknife(quantity.statistic, design), design.units(quantity.n)
    se, df = resampling.jackknife_se(left_out), max(1.0, quantity.effective_units - 1)
    by_t = student(value, se, df, level, name, "" if quantity.baseline is None else name)
    if math.isnan(value):
        return by_t
    if units < 2:
        return _anywhere(quantity, by_t)
    centre = float(left_out.mean())
    ends = (value + (units - 1) * (centre - end) for end in (left_out.max(), left_out.min()))
    seen = means.Moments(units, value, se**2 * (units - 1), *ends)
    span = Padding(quantity, metric, value, whole).span(seen)
    if not math.isfinite(se + span[1]):
        return _anywhere(quantity, by_t)
    return by_t.widened(means.padded_beta(seen, span, level), level) if span[0] < span[1] else by_t


def _anywhere(quantity: Estimand, by_t: Inference) -> Inference:
    """For a value that rests on one item, or on none."""
    if not (quantity.bounds and quantity.bounded):
        return by_t
    low, high = quantity.bounds
    return replace(by_t, low=low, high=high, se=math.nan, p=1.0, inverse=lambda _: 1.0)


@dataclass(frozen=True, eq=False)
class Padding:
    """How far the pseudo-value of an unseen item, or cluster, is taken to lie."""

    quantity: Estimand
    metric: Padded
    value: float
    whole: bool

    @classmethod
    def of(cls, quantity: Estimand, *, whole: bool) -> Self | None:
        """None for a metric that has another interval."""
        if not isinstance(quantity.metric, Padded):
            return None
        return cls(quantity, quantity.metric, quantity.statistic.value(), whole)

    def span(self, seen: means.Moments) -> Bounds:
        """For the quantity's own sample, or for one like it of another size."""
        if self.quantity.baseline is not None:
            reach = max(seen.most, -seen.least)
            if share := 1.0 if self.whole else min(1.0, self._wary_units / seen.n):
                reach = max(reach, share * sum(self._reach))
            return -reach, reach
        below, above = self._reach
        if self.metric.stays_near and seen.varies and not self.whole:
            farthest = max(seen.most - seen.mean, seen.mean - seen.least)
            below, above = min(below, _BELOW * farthest), min(above, _ABOVE * farthest)
        return min(seen.least, seen.mean - below), max(seen.most, seen.mean + above)

    @cached_property
    def bias(self) -> Bias:
        return bias_of(self.quantity)

    @cached_property
    def units_per_item(self) -> float:
        return self.quantity.design.units(self.quantity.n) / self.quantity.n

    @cached_property
    def _wary_units(self) -> float:
        return self.metric.wary_items(self.quantity.runs[0]) * self.units_per_item

    @cached_property
    def _reach(self) -> Bounds:
        """A cluster's pseudo-value moves by its share of what an item's would."""
        metric, runs = self.metric, self.quantity.runs
        values = [metric.statistic(rows).value() for rows in runs] if runs[1:] else [self.value]
        reaches = np.mean(list(map(metric.reach, runs, values)), axis=0)
        below, above = (reaches * self.units_per_item).tolist()
        return below, above


def bias_of(quantity: Estimand) -> Bias:
    """A baseline's bias counts the other way round."""
    metric = quantity.metric
    assert isinstance(metric, Padded)
    sides = [[metric.bias(rows, quantity.design) for rows in side] for side in quantity.sides]

    def bias(times: float) -> Bounds:
        system, *baseline = (np.mean([own(times) for own in side], axis=0) for side in sides)
        high, low = (system + baseline[0][::-1] if baseline else system).tolist()
        return high, low

    is_itself = quantity.baseline is not None and np.array_equal(quantity.system, quantity.baseline)
    return unbiased if is_itself else bias
