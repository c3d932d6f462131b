"""The default interval and test for each kind of evidence. docs/statistics.md gives the reasons."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.quantity import Quantity
from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.stats import draws, means, proportions, resampling
from howsure.stats.dirichlet import dirichlet_draws
from howsure.stats.distributions import critical
from howsure.stats.inference import Inference, student, unvaried


def default_inference(quantity: Quantity, options: Options) -> Inference:
    if quantity.design.clusters is None:
        return _independent(quantity, options).within(quantity.bounds)
    found = jackknife_t(quantity, options.level)
    if quantity.metric.kind == "mean" and quantity.bounded and quantity.baseline is None:
        found = _clustered_wilson(found, quantity, options.level)
    found = _never_a_point(found, quantity, options.level)
    # A few items that differ say little, however evenly they fall among the clusters. So the
    # interval is never narrower than for independent items, whose methods allow for that.
    return found.widened(_independent(quantity.unclustered(), options)).within(quantity.bounds)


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
        found = _mean(quantity, level)
    elif kind == "confusion":
        found = _dirichlet(quantity, options)
    elif kind == "spearman":
        rng = np.random.default_rng(options.seed)
        drawn = resampling.bootstrap(quantity.statistic, quantity.design, options.resamples, rng)
        found = draws.percentile(quantity.statistic.value(), drawn, level, "percentile bootstrap")
        found = draws.with_normal_tail(found, options.resamples)
    elif kind == "pearson" and quantity.baseline is None:
        found = _fisher_jackknife(quantity, level)
    else:
        found = jackknife_t(quantity, level)
    return _never_a_point(found, quantity, level)


def _mean(quantity: Quantity, level: float) -> Inference:
    if quantity.binary and quantity.baseline is None:
        return proportions.wilson(float(quantity.values.mean()), quantity.n, level)
    if quantity.binary:
        return proportions.paired_rates(*quantity.discordant, quantity.n, level)
    if quantity.bounds and quantity.bounded:
        return means.padded_beta(quantity.values, quantity.bounds, level)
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
    return replace(found.widened(jackknife_t(quantity, options.level)), method=name, test=name)


def _fisher_jackknife(quantity: Quantity, level: float) -> Inference:
    """The jackknife on Fisher's z scale, where the spread depends little on the correlation.

    One outlier moves Pearson's r a long way, and a small sample may have missed them all. So each
    limit also allows for half an item at the corners of the observed range that pull that way.
    Past 120 items a miss grows unlikely, and that weight shrinks.
    """
    n, value, name = quantity.n, quantity.statistic.value(), "padded jackknife on Fisher's z"
    left_out = resampling.jackknife(quantity.statistic, quantity.design)
    plain = student(value, resampling.jackknife_se(left_out), n - 1, level, name)
    if not (plain.se > 0 and np.abs(left_out).max() < 1):
        return plain
    z, t, weight = math.atanh(value), critical(level, n - 1), min(0.5, 60 / n)
    se = resampling.jackknife_se(np.arctanh(left_out))
    limits = [z - t * se, z + t * se]
    for side in (-1, 1):
        runs = [np.vstack([rows, _corners(rows, side)]) for rows in quantity.runs]
        padded = quantity.statistic_of(runs)
        assert padded.terms is not None
        sums = np.append(np.ones(n), [weight / 2] * 2) @ padded.terms
        moved, *others = np.arctanh(padded.of(np.vstack([sums, sums - padded.terms[:n]])))
        variance = resampling.jackknife_se(np.array(others)) ** 2 + (moved - z) ** 2 / weight
        limits.append(moved + side * t * math.sqrt(variance))
    return replace(plain, low=math.tanh(min(limits)), high=math.tanh(max(limits)))


def _corners(rows: Floats, side: int) -> Floats:
    """The two corners of the rows' range that lower (−1) or raise (+1) their correlation."""
    x, y = np.array([rows.min(axis=0), rows.max(axis=0)]).T
    return np.column_stack([x, y[::side]])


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
    if quantity.baseline is None:
        return -math.inf, math.inf
    statistics = map(quantity.metric.statistic, quantity.runs)
    each = np.concatenate([s.of(s.terms) for s in statistics if s.terms is not None])
    span = float(np.ptp(each[np.isfinite(each)]))
    return -span, span
