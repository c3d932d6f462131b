"""Notes for the cases in which no cheap method keeps its promise."""

from collections.abc import Iterator, Sequence

import numpy as np

from howsure.analysis.limits import FEW_CLUSTERS
from howsure.analysis.quantity import Quantity
from howsure.core.arrays import Floats
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Figure
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Scores

_SMALL = 100
_SKEWED = 1.0


def about_items(group: Sequence[Scores]) -> Iterator[Note]:
    first = group[0]
    quantity = Quantity.of(first)
    if first.layout.cluster:
        clusters = quantity.design.units(first.n)
        worth = quantity.design.effective_units(np.ones(first.n))
        if worth < FEW_CLUSTERS or (clusters < 100 and worth < 0.65 * clusters):
            yield Note(
                "few-clusters",
                f"{first.task} has {count(clusters, 'cluster')} (by {first.layout.cluster}), "
                f"worth {worth:.0f} of equal size. With so few, intervals may be too narrow.",
                Subject(
                    "With the few clusters of {}, intervals may be too narrow.", task=first.task
                ),
            )
    if first.n <= _SMALL and first.metric.kind == "spearman":
        yield Note(
            "small-sample",
            f"{first.task} has {count(first.n, 'item')}. With so few, Spearman's interval is too "
            "narrow if there are gross outliers.",
            Subject(
                "With the few items of {}, outliers may make Spearman's interval too narrow.",
                task=first.task,
            ),
        )
    if first.metric.kind == "mean" and not quantity.bounded:
        skewed = [
            scores.system
            for scores in group
            if scores.n <= _SMALL and is_skewed(Quantity.of(scores).values)
        ]
        if skewed:
            yield Note(
                "skewed-scores",
                f"The {first.metric.name} values of {listing(skewed)} on {first.task} are few and "
                "clearly skewed, so the interval may be too narrow. If they have a range, declare "
                "it with --bounds.",
                Subject(
                    "Few and skewed scores may make an interval too narrow (see --bounds): {}.",
                    listing(skewed),
                    first.task,
                ),
            )
    single = [scores.system for scores in group if len(scores.repeats) == 1]
    if 0 < len(single) < len(group):
        yield Note(
            "single-seed",
            f"There is one run of {listing(single)} and there are several of others. How much "
            "that one would vary from seed to seed is not in the intervals.",
        )


def is_skewed(values: Floats) -> bool:
    centred = values - values.mean()
    return bool(abs((centred**3).mean()) > _SKEWED * centred.std() ** 3 > 0)


def about_figures(
    estimates: Sequence[Estimate], comparisons: Sequence[Comparison], options: Options
) -> Iterator[Note]:
    if valueless := [e for e in estimates if e.value is None]:
        yield Note(
            "undefined",
            f"There is no value for {_names(valueless)}: it came out as not a number, as "
            "a correlation does when one side never varies.",
        )
    figures: list[Figure] = [*estimates, *comparisons]
    if limitless := [f for f in figures if f.value is not None and f.low is None]:
        yield Note(
            "undefined",
            f"There is no interval for {_names(limitless)}: it takes at least two items, clusters "
            "or seeds, and scores that vary or have --bounds.",
        )
    if points := [f for f in figures if f.low is not None and f.low == f.high]:
        yield Note(
            "zero-width",
            f"The interval of {_names(points)} has no width, as the method sees no variation. "
            "That is not certainty; the default method gives a sound interval.",
        )
    split = [c for c in comparisons if _disagree(c, options.alpha)]
    if split and (options.method or options.test):
        yield Note(
            "interval-and-test-differ",
            f"For {_names(split)}, the interval and the p-value come from different methods, and "
            "only one of them rules out a difference of 0. The verdict follows the p-value.",
        )
    family = sum(comparison.main for comparison in comparisons)
    counted = options.test in ("permutation", "bootstrap") and options.correction == "holm"
    if counted and 4 * family / options.resamples > options.alpha:
        yield Note(
            "few-resamples",
            f"With {options.resamples:,} resamples, p-values can hardly be small enough to survive "
            f"the correction for {family:,} comparisons. Pass --resamples "
            f"{round(10 * family / options.alpha)}.",
        )


def _disagree(comparison: Comparison, alpha: float) -> bool:
    if comparison.p is None or comparison.low is None or comparison.high is None:
        return False
    return (comparison.p < alpha) == (comparison.low <= 0 <= comparison.high)


def _names(figures: Sequence[Figure]) -> str:
    names = (
        f"{f.system}{f' against {f.baseline}' if isinstance(f, Comparison) else ''} "
        f"({', '.join(filter(None, (f.task, f.metric, f.slice)))})"
        for f in figures
    )
    return listing(names, most=3)
