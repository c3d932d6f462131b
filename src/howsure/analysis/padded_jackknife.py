"""The default interval for span F1, error rates, AUROC and other smooth functions of the items."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.estimand import Estimand
from howsure.core.metric import Bounds
from howsure.metrics.padded import Padded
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
    span = _span(quantity, metric, seen, whole=whole)
    if not math.isfinite(se + span[1]):
        return _anywhere(quantity, by_t)
    return by_t.widened(means.padded_beta(seen, span, level), level) if span[0] < span[1] else by_t


def _anywhere(quantity: Estimand, by_t: Inference) -> Inference:
    """For a value that rests on one item, or on none."""
    if not (quantity.bounds and quantity.bounded):
        return by_t
    low, high = quantity.bounds
    return replace(by_t, low=low, high=high, se=math.nan, p=1.0, inverse=lambda _: 1.0)


def _span(quantity: Estimand, metric: Padded, seen: means.Moments, *, whole: bool) -> Bounds:
    """How far the pseudo-value of an unseen item, or cluster, is taken to lie."""
    if quantity.baseline is not None:
        reach = max(seen.most, -seen.least)
        if share := 1.0 if whole else metric.wariness(quantity.runs[0]):
            reach = max(reach, share * sum(_reach(quantity, metric, seen)))
        return -reach, reach
    below, above = _reach(quantity, metric, seen)
    if metric.stays_near and seen.varies and not whole:
        farthest = max(seen.most - seen.mean, seen.mean - seen.least)
        below, above = min(below, _BELOW * farthest), min(above, _ABOVE * farthest)
    return min(seen.least, seen.mean - below), max(seen.most, seen.mean + above)


def _reach(quantity: Estimand, metric: Padded, seen: means.Moments) -> Bounds:
    """A cluster's pseudo-value moves by its share of what an item's would."""
    runs = quantity.runs
    values = [metric.statistic(rows).value() for rows in runs] if runs[1:] else [seen.mean]
    reaches = np.mean(list(map(metric.reach, runs, values)), axis=0)
    below, above = (reaches * seen.n / quantity.n).tolist()
    return below, above


def bias_of(quantity: Estimand) -> Bounds:
    """How far it may be too high, and too low. A baseline's bias counts the other way round."""
    metric = quantity.metric
    assert isinstance(metric, Padded)
    if quantity.baseline is not None and np.array_equal(quantity.system, quantity.baseline):
        return 0.0, 0.0
    system, *baseline = (
        np.mean([metric.bias(rows, quantity.design) for rows in side], axis=0)
        for side in quantity.sides
    )
    high, low = (system + baseline[0][::-1] if baseline else system).tolist()
    return high, low
