"""The default interval and test for each kind of evidence. docs/statistics.md gives the reasons."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.bootstrap_interval import bootstrap_interval
from howsure.analysis.pearson import fisher_jackknife
from howsure.analysis.quantity import Quantity
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.stats import draws, means, proportions, resampling
from howsure.stats.dirichlet import dirichlet_draws
from howsure.stats.distributions import critical
from howsure.stats.inference import Inference, student, unvaried


def default_inference(quantity: Quantity, options: Options) -> Inference:
    if quantity.metric.kind == "resampled":
        interval = bootstrap_interval(quantity, options)
        return _never_a_point(interval, quantity, options.level).within(quantity.bounds)
    if quantity.design.clusters is None:
        return _independent(quantity, options).within(quantity.bounds)
    found = jackknife_t(quantity, options.level)
    if quantity.metric.kind == "mean" and quantity.bounded and quantity.baseline is None:
        found = _clustered_wilson(found, quantity, options.level)
    found = _never_a_point(found, quantity, options.level)
    # A few items that differ say little, however evenly they fall among the clusters. So the
    # interval is never narrower than for independent items, whose methods allow for that.
    independent = _independent(quantity.unclustered(), options)
    return found.widened(independent, options.level).within(quantity.bounds)


def narrows_range(quantity: Quantity) -> bool:
    """Whether the default takes this mean's range from the data, where `padded` takes all."""
    if not (quantity.metric.kind == "mean" and quantity.bounds and quantity.bounded):
        return False
    if quantity.step:
        return quantity.step < quantity.bounds[1]
    span = means.score_range if quantity.baseline is None else means.difference_range
    return span(quantity.moments, quantity.bounds) != quantity.bounds


def jackknife_t(quantity: Quantity, level: float) -> Inference:
    """Leave out each cluster, or item; t with the effective number of them, less one."""
    statistic, design = quantity.statistic, quantity.design
    se = resampling.jackknife_se(resampling.jackknife(statistic, design))
    value = means.mean(quantity.values) if quantity.metric.kind == "mean" else statistic.value()
    name = "jackknife t" if design.clusters is None else "cluster jackknife t"
    test = "" if quantity.baseline is None else name
    return student(value, se, max(1.0, quantity.effective_units - 1), level, name, test)


def _independent(quantity: Quantity, options: Options) -> Inference:
    kind, level = quantity.metric.kind, options.level
    if kind == "mean":
        found = _mean(quantity, options)
    elif kind == "confusion":
        found = _dirichlet(quantity, options)
    elif kind == "spearman":
        rng = np.random.default_rng(options.seed)
        drawn = resampling.bootstrap(quantity.statistic, quantity.design, options.resamples, rng)
        found = draws.percentile(quantity.statistic.value(), drawn, level, "percentile bootstrap")
        found = draws.with_normal_tail(found, options.resamples)
    elif kind == "pearson" and quantity.baseline is None:
        found = fisher_jackknife(quantity, level, whole=options.padded)
    else:
        found = jackknife_t(quantity, level)
    return _never_a_point(found, quantity, level)


def _mean(quantity: Quantity, options: Options) -> Inference:
    level, step = options.level, quantity.step
    if step and quantity.baseline is None:
        rate = np.count_nonzero(quantity.values) / quantity.n
        return proportions.wilson(rate, quantity.n, level).scaled(step)
    if step and not (options.padded and narrows_range(quantity)):
        return proportions.paired_rates(*quantity.discordant, quantity.n, level).scaled(step)
    if quantity.bounds and quantity.bounded:
        difference = quantity.baseline is not None
        return means.bounded_mean(
            quantity.moments, quantity.bounds, level, difference=difference, whole=options.padded
        )
    return means.t_interval(quantity.values, level)


def _dirichlet(quantity: Quantity, options: Options) -> Inference:
    runs = quantity.runs
    codes = np.column_stack([runs[0][:, 0], *(rows[:, 1] for rows in runs)])
    classes = np.unique(codes[codes >= 0])
    drawn = dirichlet_draws(
        codes,
        classes if len(classes) > 1 else np.union1d(classes, [0.0, 1.0]),
        lambda table: quantity.statistic_of([table[:, [0, 1 + at]] for at in range(len(runs))]),
        options.resamples,
        np.random.default_rng(options.seed),
    )
    found = draws.percentile(quantity.statistic.value(), drawn, options.level, "Dirichlet")
    found = draws.with_normal_tail(found, options.resamples)
    if len(classes) <= 2:
        return found
    # Reweighting drags down a mean over rare classes, and the draws then miss on the high side.
    name = "Dirichlet with jackknife t"
    found = found.widened(jackknife_t(quantity, options.level), options.level)
    return replace(found, method=name, test=name)


def _clustered_wilson(found: Inference, quantity: Quantity, level: float) -> Inference:
    """Wilson's limits, for as many independent items as would give the jackknife's error."""
    assert quantity.bounds is not None
    start, width = quantity.bounds[0], quantity.bounds[1] - quantity.bounds[0]
    if not found.se > 0:
        return found
    rate = (found.value - start) / width
    items = rate * (1 - rate) / (found.se / width) ** 2
    low, high = proportions.wilson_limits(rate, items, critical(level, found.df))
    name = "cluster jackknife, Wilson"
    return replace(found, low=start + width * low, high=start + width * high, method=name)


def _never_a_point(found: Inference, quantity: Quantity, level: float) -> Inference:
    if not found.high - found.low <= 1e-12 * abs(found.value):
        return found
    return unvaried(found, quantity.effective_units, _reach(quantity), level)


def _reach(quantity: Quantity) -> Bounds:
    """How far an unseen item could lie: the bounds, or failing those the range that was seen."""
    if quantity.bounds and quantity.bounded:
        return quantity.bounds
    if quantity.baseline is None or quantity.statistic.terms is None:
        return -math.inf, math.inf
    statistics = map(quantity.metric.statistic, quantity.runs)
    each = np.concatenate([s.of(s.terms) for s in statistics if s.terms is not None])
    span = float(np.ptp(each[np.isfinite(each)]))
    return -span, span
