"""The default interval and test for each kind of evidence. docs/statistics.md gives the reasons."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.bootstrap_interval import bootstrap_interval
from howsure.analysis.estimand import Estimand
from howsure.analysis.padded_jackknife import bias_of, padded_jackknife
from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.metrics.divergence import Divergence
from howsure.metrics.padded import Padded
from howsure.stats import bootstrap_intervals, means, proportions, resampling
from howsure.stats.distributions import critical
from howsure.stats.inference import EXACT, Inference, student, unvaried
from howsure.stats.log_scale import on_log_scale

_WEIGHT, _WARY_ITEMS = 0.25, 150
"""For Pearson's r, the least padding that covered with one gross outlier in twenty."""


def default_inference(quantity: Estimand, options: Options) -> Inference:
    inference = _by_chance(quantity, options)
    if not isinstance(quantity.metric, Padded):
        return inference
    return inference.allowing_for(bias_of(quantity)(1), options.level).within(quantity.bounds)


def _by_chance(quantity: Estimand, options: Options) -> Inference:
    if quantity.metric.kind == "resampled":
        interval = bootstrap_interval(quantity, options)
        return _never_a_point(interval, quantity, options.level).within(quantity.bounds)
    if quantity.baseline is not None and all(map(quantity.metric.is_exact, quantity.baseline)):
        return _from_exact(quantity, options)
    if quantity.design.clusters is None:
        return _independent(quantity, options).within(quantity.bounds)
    inference = _jackknife_on_its_scale(quantity, options)
    if quantity.metric.kind == "mean" and quantity.bounded and quantity.baseline is None:
        inference = _clustered_wilson(inference, quantity, options.level)
    inference = _never_a_point(inference, quantity, options.level)
    # A few items that differ say little, however evenly they fall among the clusters. So the
    # interval is never narrower than for independent items, whose methods allow for that.
    independent = _independent(replace(quantity, design=resampling.Design()), options)
    return inference.widened(independent, options.level).within(quantity.bounds)


def narrows_range(quantity: Estimand) -> bool:
    """Whether the default takes the items' range from the data, where `padded` takes all."""
    if isinstance(quantity.metric, Padded) and quantity.metric.kind != "mean":
        return quantity.baseline is not None or quantity.metric.stays_near
    if not (quantity.metric.kind == "mean" and quantity.bounds and quantity.bounded):
        return False
    if quantity.step:
        return quantity.step < quantity.bounds[1]
    span = means.score_range if quantity.baseline is None else means.difference_range
    return span(quantity.moments, quantity.bounds) != quantity.bounds


def jackknife_t(quantity: Estimand, level: float) -> Inference:
    """Leave out each cluster, or item; t with the effective number of them, less one."""
    statistic, design = quantity.statistic, quantity.design
    se = resampling.jackknife_se(resampling.jackknife(statistic, design))
    value = means.mean(quantity.values) if quantity.metric.kind == "mean" else statistic.value()
    name = "jackknife t" if design.clusters is None else "cluster jackknife t"
    test = "" if quantity.baseline is None else name
    return student(value, se, max(1.0, quantity.effective_units - 1), level, name, test)


def _independent(quantity: Estimand, options: Options) -> Inference:
    kind, level = quantity.metric.kind, options.level
    if kind == "mean" and not isinstance(quantity.metric, Padded):
        inference = _mean(quantity, options)
    elif kind == "confusion":
        inference = _dirichlet(quantity, options)
    elif kind == "spearman":
        rng = np.random.default_rng(options.seed)
        drawn = resampling.bootstrap(quantity.statistic, quantity.design, options.resamples, rng)
        inference = bootstrap_intervals.percentile(
            quantity.statistic.value(), drawn, level, "percentile bootstrap"
        )
        inference = bootstrap_intervals.with_normal_tail(inference, options.resamples)
    elif kind == "pearson" and quantity.baseline is None:
        inference = _fisher_jackknife(quantity, level, whole=options.padded)
    else:
        inference = _jackknife_on_its_scale(quantity, options)
    return _never_a_point(inference, quantity, level)


def _jackknife_on_its_scale(quantity: Estimand, options: Options) -> Inference:
    """A divergence is skewed away from 0, and an agreement away from 1."""
    level = options.level
    if isinstance(quantity.metric, Padded):
        return padded_jackknife(quantity, level, whole=options.padded)
    if quantity.metric.log_scale:
        return _exponential(quantity, level)
    if not isinstance(quantity.metric, Divergence) or quantity.baseline is not None:
        return jackknife_t(quantity, level)
    if quantity.bounded:
        return _clustered_wilson(jackknife_t(quantity, level), quantity, level)
    is_positive = resampling.jackknife(quantity.statistic, quantity.design).min() > 0
    return (_exponential if is_positive else jackknife_t)(quantity, level)


def _from_exact(quantity: Estimand, options: Options) -> Inference:
    """A difference from a value that is known has the interval of the other score."""
    assert quantity.baseline is not None
    known = quantity.metric.statistic(quantity.baseline[0]).value()
    own = default_inference(replace(quantity, baseline=None), options)
    return replace(own.scaled(1, -known), p=own.p_at(known, options.level), test=own.method)


def _exponential(quantity: Estimand, level: float) -> Inference:
    """For the exponential of a mean: t on the log scale, where its error is nearly symmetric."""
    plain = jackknife_t(quantity, level)
    if not plain.se > 0:
        return plain
    sides = [replace(quantity, system=side, baseline=None).statistic for side in quantity.sides]
    values = np.array([side.value() for side in sides])
    left_out = np.array([resampling.jackknife(side, quantity.design) for side in sides])
    return on_log_scale(plain, values, left_out, level)


def _mean(quantity: Estimand, options: Options) -> Inference:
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


def _dirichlet(quantity: Estimand, options: Options) -> Inference:
    runs = quantity.runs
    codes = np.column_stack([runs[0][:, 0], *(rows[:, 1] for rows in runs)])
    classes = np.unique(codes[codes >= 0])
    systems = range(1, len(runs) + 1)
    drawn = resampling.dirichlet_draws(
        codes,
        classes if len(classes) > 1 else np.union1d(classes, [0.0, 1.0]),
        lambda table: quantity.statistic_of([table[:, [0, column]] for column in systems]),
        options.resamples,
        np.random.default_rng(options.seed),
    )
    interval = bootstrap_intervals.percentile(
        quantity.statistic.value(), drawn, options.level, "Dirichlet"
    )
    interval = bootstrap_intervals.with_normal_tail(interval, options.resamples)
    if len(classes) <= 2:
        return interval
    # Reweighting drags down a mean over rare classes, and the draws then miss on the high side.
    name = "Dirichlet with jackknife t"
    interval = interval.widened(jackknife_t(quantity, options.level), options.level)
    return replace(interval, method=name, test=name)


def _clustered_wilson(jackknife: Inference, quantity: Estimand, level: float) -> Inference:
    """Wilson's limits, for as many independent items as would give the jackknife's error."""
    assert quantity.bounds is not None
    start, width = quantity.bounds[0], quantity.bounds[1] - quantity.bounds[0]
    if not jackknife.se > 0:
        return jackknife
    rate = (jackknife.value - start) / width
    items = rate * (1 - rate) / (jackknife.se / width) ** 2
    low, high = proportions.wilson_limits(rate, items, critical(level, jackknife.df))
    name = "cluster jackknife, Wilson"
    return replace(jackknife, low=start + width * low, high=start + width * high, method=name)


def _never_a_point(inference: Inference, quantity: Estimand, level: float) -> Inference:
    if not inference.high - inference.low <= 1e-12 * abs(inference.value):
        return inference
    if all(map(quantity.metric.is_exact, quantity.runs)):
        return replace(inference, method=EXACT, inverse=lambda x: float(x == inference.value))
    return unvaried(inference, quantity.effective_units, _reach(quantity), level)


def _reach(quantity: Estimand) -> Bounds:
    """How far an unseen item could lie: the bounds, or failing those the range that was seen."""
    if quantity.bounds and quantity.bounded:
        return quantity.bounds
    if quantity.baseline is None or quantity.statistic.terms is None:
        return -math.inf, math.inf
    statistics = map(quantity.metric.statistic, quantity.runs)
    item_values = np.concatenate([s.of(s.terms) for s in statistics if s.terms is not None])
    span = float(np.ptp(item_values[np.isfinite(item_values)]))
    return -span, span


def _fisher_jackknife(quantity: Estimand, level: float, *, whole: bool) -> Inference:
    """Pearson's r by the jackknife on Fisher's z scale, where the spread depends little on r.

    One outlier moves r a long way, and a small sample may have missed them all. So each limit also
    allows for a part of an item that pulls that way. It is at the corners of the observed range if
    `whole`; otherwise, the more items there are, the less it goes beyond the worst of them.
    """
    n, value, name = quantity.n, quantity.statistic.value(), "padded jackknife on Fisher's z"
    left_out = resampling.jackknife(quantity.statistic, quantity.design)
    interval = student(value, resampling.jackknife_se(left_out), n - 1, level, name)
    if not (interval.se > 0 and np.abs(left_out).max() < 1):
        return interval
    z, t = math.atanh(value), critical(level, n - 1)
    weight, beyond = (min(0.5, 60 / n), math.inf) if whole else (_WEIGHT, 1 + _WARY_ITEMS / n)
    se = resampling.jackknife_se(np.arctanh(left_out))
    limits = [z - t * se, z + t * se]
    for side in (-1, 1):
        runs = [np.vstack([rows, _outliers(rows, side, beyond)]) for rows in quantity.runs]
        padded = quantity.statistic_of(runs)
        assert padded.terms is not None
        sums = np.append(np.ones(n), [weight / 2] * 2) @ padded.terms
        moved, *others = np.arctanh(padded.of(np.vstack([sums, sums - padded.terms[:n]])))
        variance = resampling.jackknife_se(np.array(others)) ** 2 + (moved - z) ** 2 / weight
        limits.append(moved + side * t * math.sqrt(variance))
    return replace(interval, low=math.tanh(min(limits)), high=math.tanh(max(limits)))


def _outliers(rows: Floats, side: int, beyond: float) -> Floats:
    """The two corners of the rows' range that lower (−1) or raise (+1) their correlation.

    They are drawn in until they lie at most `beyond` times as far that way as any row does.
    """
    x, y = np.array([rows.min(axis=0), rows.max(axis=0)]).T
    centre, direction = rows.mean(axis=0), np.array([1, side]) / rows.std(axis=0)
    corners = np.column_stack([x, y[::side]]) - centre
    if not (farthest := np.abs((rows - centre) @ direction).max()) > 0:
        return np.array([centre, centre])
    excess = np.maximum(1, np.abs(corners @ direction) / (beyond * farthest))
    return np.asarray(centre + corners / excess[:, None])
