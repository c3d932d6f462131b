"""Notes on unreliable intervals: few clusters, small samples, skew and undefined values."""

from collections.abc import Iterator, Sequence

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.estimand import Estimand
from howsure.analysis.limits import FEW_CLUSTERS
from howsure.analysis.measurement_table import Pair, row_name
from howsure.analysis.padded_jackknife import bias_of
from howsure.core.arrays import Floats, groups
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Interval
from howsure.core.notes import Note, RunName, Subject
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.core.task_names import is_named, on_task
from howsure.metrics.padded import Padded
from howsure.metrics.resampled import Resampled
from howsure.stats.inference import EXACT

HOW_TO_BOUND = "--bounds in compare, or howsure.metric(f, bounds=...)"
"""`run` and `score` have no such option, as their metrics declare their own ranges."""
_SMALL = 100
_SKEWED = 1.0
_NOTABLE_BIAS = 0.05
"""As a share of the value."""
_ITEMS_PER_SKEW = 25
"""Cochran's (1977) rule: a mean is near enough normal past this many times skewness²."""


def item_notes(group: Sequence[Scores], pairs: Sequence[Pair], options: Options) -> Iterator[Note]:
    first = group[0]
    quantity = Estimand.of(first)
    subject = first.task if is_named(first.task) else "The sample"
    if first.layout.cluster:
        clusters = quantity.design.units(first.n)
        effective = quantity.design.effective_units(np.ones(first.n))
        if effective < FEW_CLUSTERS or (clusters < 100 and effective < 0.65 * clusters):
            gist = "With the few clusters of {}, intervals may be too narrow."
            yield Note(
                "few-clusters",
                f"{subject} has {count(clusters, 'cluster')} (by {first.layout.cluster}), "
                f"worth {effective:.0f} of equal size. With so few, intervals may be too narrow.",
                Subject(gist, task=first.task),
            )
    if first.n <= _SMALL and first.metric.kind == "spearman":
        gist = "With the few items of {}, outliers may make Spearman's interval too narrow."
        yield Note(
            "small-sample",
            f"{subject} has {count(first.n, 'item')}. With so few, Spearman's interval is too "
            "narrow if there are gross outliers.",
            Subject(gist, task=first.task),
        )
    if first.metric.log_scale or (first.metric.kind == "mean" and not quantity.bounded):
        yield from _about_skew(group, () if options.unpaired else pairs, options)
        if options.padded and not isinstance(first.metric, Padded):
            message = "--method padded needs the scores' range, so t was used."
            yield Note("not-computed", message + _range_advice(first))
    yield from _about_bias(group)
    yield from _about_harness(first, options)
    varying = [scores for scores in group if not all(map(scores.metric.is_exact, scores.rows))]
    single_runs = [scores.system for scores in varying if len(scores.repeats) == 1]
    if 0 < len(single_runs) < len(varying):
        yield single_seed(single_runs)


def _range_advice(scores: Scores) -> str:
    return "" if scores.metric.bounds else f" If they have a range, give {HOW_TO_BOUND}."


def _about_bias(group: Sequence[Scores]) -> Iterator[Note]:
    """A note where a bias is large beside the value."""
    first, biased = group[0], []
    for scores in group if isinstance(first.metric, Padded) else ():
        quantity = Estimand.of(scores)
        high, low = bias_of(quantity)(1)
        if high + low > 0 and high + low > _NOTABLE_BIAS * quantity.statistic.value():
            biased.append((scores.system, "high" if high > low else "low"))
    if biased:
        systems = listing(system for system, _ in biased)
        name = first.metric.label or first.metric.name
        gist = (
            f"On so few items {name} tends to come out too {biased[0][1]}. The default interval "
            "allows for that, and the value does not: {}."
        )
        yield RunName(systems, first.task).note("biased-estimate", gist)


def _about_harness(scores: Scores, options: Options) -> Iterator[Note]:
    metric, task = scores.metric, scores.task
    if isinstance(metric, Resampled) and metric.groups_items and not scores.layout.cluster:
        yield Note(
            "not-computed",
            f"{task} has no interval for {metric.name}, which scores its items in groups. Pass "
            "--cluster with the field that holds an item's group.",
        )
    if options.test and scores.is_averaged:
        yield Note(
            "not-computed",
            f"--test has no form for an average of subtasks, so {task}'s {metric.name} has the "
            "default test.",
        )


def single_seed(systems: Sequence[str]) -> Note:
    return Note(
        "single-seed",
        f"There is one run of {listing(systems)} and there are several of others. Against those, "
        "it is taken to vary from seed to seed as they do; its own interval leaves that out.",
    )


def _about_skew(group: Sequence[Scores], pairs: Sequence[Pair], options: Options) -> Iterator[Note]:
    first, by_name = group[0], {scores.system: scores for scores in group}
    slices = [name for name in options.by if name in first.labels]
    sizes = [len(items) for name in slices for items in groups(first.labels[name]).values()]
    smallest = min(sizes, default=first.n)

    def too_few(*sides: Scores) -> bool:
        quantity = Estimand.of(*sides)
        totals = quantity.design.totals((quantity.values - quantity.values.mean())[:, None])[:, 0]
        return is_too_skewed(totals, len(totals) * smallest / first.n)

    skewed = [scores.system for scores in group if too_few(scores)]
    if not skewed:
        for system, baseline in pairs:
            if too_few(*pairing.shared(by_name[system], by_name[baseline])):
                skewed.append(f"{system} less {baseline}")
    if skewed:
        where = " in a slice" if slices else ""
        gist = "Scores too skewed for their number may make an interval too narrow: {}."
        mend = _range_advice(first)
        yield Note(
            "skewed-scores",
            f"The {first.metric.name} values of {listing(skewed)}{on_task(first.task)} are too "
            f"skewed for so few items{where}, so an interval may be too narrow.{mend}",
            Subject(gist + mend, listing(skewed), first.task),
        )


def is_too_skewed(values: Floats, n: float) -> bool:
    """Whether a mean of `n` such values is still clearly skewed itself."""
    centred = values - values.mean()
    if not (spread := float(centred.std())) > 1e-12 * float(np.abs(values).max()):
        return False
    skewness = abs(float(((centred / spread) ** 3).mean()))
    return skewness > _SKEWED and n <= _SMALL + _ITEMS_PER_SKEW * skewness**2


def interval_notes(
    estimates: Sequence[Estimate], comparisons: Sequence[Comparison], options: Options
) -> Iterator[Note]:
    if valueless := [e for e in estimates if e.value is None]:
        yield Note(
            "undefined",
            f"There is no value for {_names(valueless)}: it came out as not a number, as "
            "a correlation does when one side never varies, AUROC when all items have one class, "
            "or F1 with nothing to find.",
        )
    intervals: list[Interval] = [*estimates, *comparisons]
    if limitless := [f for f in intervals if f.value is not None and f.low is None]:
        yield Note(
            "undefined",
            f"There is no interval for {_names(limitless)}. It takes at least two items, clusters "
            "or seeds, scores that vary or have a range, and a metric that is defined on nearly "
            "every resample.",
        )
    estimated = (f for f in intervals if f.method != EXACT and "exact" not in f.details)
    if points := [f for f in estimated if f.low is not None and f.low == f.high]:
        yield Note(
            "zero-width",
            f"The interval of {_names(points)} has no width, as the method sees no variation. "
            "That is not certainty; the default method gives a sound interval.",
        )
    conflicting = [c for c in comparisons if _disagree(c, options.alpha)]
    if conflicting and (options.textbook or options.test):
        yield Note(
            "interval-and-test-differ",
            f"For {_names(conflicting)}, the interval and the p-value come from different "
            "methods, and only one of them rules out a difference of 0. The verdict follows the "
            "p-value, and a gate the interval.",
        )
    family_size = sum(comparison.main for comparison in comparisons)
    resampled = options.test in ("permutation", "bootstrap") and options.correction == "holm"
    if resampled and 4 * family_size / options.resamples > options.alpha:
        yield Note(
            "few-resamples",
            f"With {options.resamples:,} resamples, p-values can hardly be small enough to survive "
            f"the correction for {family_size:,} comparisons. Pass --resamples "
            f"{round(10 * family_size / options.alpha)}.",
        )


def _disagree(comparison: Comparison, alpha: float) -> bool:
    if comparison.p is None or comparison.low is None or comparison.high is None:
        return False
    return (comparison.p < alpha) == (comparison.low <= 0 <= comparison.high)


def _names(intervals: Sequence[Interval]) -> str:
    names = []
    for interval in intervals:
        against = f" against {interval.baseline}" if isinstance(interval, Comparison) else ""
        names.append(f"{interval.system}{against} ({row_name(interval)})")
    return listing(names, most=3)
