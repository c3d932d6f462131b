"""Macro averages: the unweighted mean over a suite's tasks, or over a task's slices."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.estimand import Estimand
from howsure.analysis.measurement import Contrast, Measurement, padded_alternative
from howsure.analysis.measurement_table import MeasurementTable, RowKey, RowMeasurements
from howsure.analysis.seed_scores import SeedScores
from howsure.core.arrays import factorize, groups
from howsure.core.errors import listing
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores, Suite
from howsure.core.statistic import Statistic, weighted_sum
from howsure.stats import combining, means, resampling
from howsure.stats.inference import EXACT, Inference, exact, student
from howsure.stats.resampling import Design

AVERAGE = "average"


def average(
    parts: Sequence[Measurement],
    options: Options,
    weights: Sequence[float] | None = None,
    *,
    difference: bool = False,
) -> Measurement:
    """Of independent parts. Their `weights` add up to 1, and are equal unless they are given."""
    weight = 1 / len(parts)
    weighted = list(zip(weights or [weight] * len(parts), parts, strict=True))
    seeds: dict[tuple[str, ...], SeedScores] = {}
    for own_weight, part in weighted:
        for source, seed_scores in part.seeds.items():
            share = seed_scores.times(own_weight)
            seeds[source] = seeds[source].plus(share) if source in seeds else share
    ranges = np.array([part.bounds or (-math.inf, math.inf) for part in parts])
    low, high = np.average(ranges, axis=0, weights=weights).tolist()
    bounds, poolable = (low, high), [] if weights else list(filter(_is_poolable, parts))
    unpooled = [(weight, part.items) for part in parts if not _is_poolable(part)]

    def infer(options: Options) -> Inference:
        if len(poolable) < 2:
            terms = [(own_weight, part.items) for own_weight, part in weighted]
            total = combining.independent_sum(terms, options.level).within(bounds)
            return exact(total.value) if all(p.items.method == EXACT for p in parts) else total
        mean = _mean_of_means(poolable, options, difference=difference)
        if unpooled:
            terms = [(weight * len(poolable), mean), *unpooled]
            mean = combining.independent_sum(terms, options.level)
        return mean.within(bounds)

    return Measurement(
        items=infer(options),
        padded=padded_alternative(infer, options) if any(part.padded for part in parts) else None,
        seeds=seeds,
        n=sum(part.n for part in parts),
        bounds=bounds,
        covers=parts[0].covers,
    )


def average_cells(rows: Sequence[RowMeasurements], options: Options) -> RowMeasurements:
    """The mean of several rows, for the systems and pairs that are in every one."""
    cells = RowMeasurements()
    for system in rows[0].scores:
        if all(system in row.scores for row in rows):
            cells.scores[system] = average([row.scores[system] for row in rows], options)
    for pair in rows[0].contrasts:
        if all(pair in row.contrasts for row in rows):
            parts = [row.contrasts[pair] for row in rows]
            cells.contrasts[pair] = _average_contrast(parts, options)
    return cells


def _average_contrast(parts: Sequence[Contrast], options: Options) -> Contrast:
    system = average([part.system for part in parts], options)
    baseline = average([part.baseline for part in parts], options)
    difference = average([part.difference for part in parts], options, difference=True)
    if all(not part.paired and part.system.moments and part.baseline.moments for part in parts):
        difference = independent_difference(difference, system, baseline, options.level)
    return Contrast(difference, system, baseline, paired=all(part.paired for part in parts))


def independent_difference(
    difference: Measurement, system: Measurement, baseline: Measurement, level: float
) -> Measurement:
    """`difference`, with its interval from those of two averages over different items."""

    def between(ours: Measurement, theirs: Measurement) -> Inference:
        return combining.independent_sum([(1, ours.items), (-1, theirs.items)], level)

    padded = None
    if system.padded or baseline.padded:
        padded = between(system.over_whole_range(), baseline.over_whole_range())
    return replace(difference, items=between(system, baseline), padded=padded)


def across_clusters(
    mean: Measurement,
    sides: tuple[Scores, ...],
    label: str,
    options: Options,
    *,
    by_size: bool = False,
) -> Measurement:
    """The macro average with a joint jackknife, where slices share clusters and so covary."""
    cluster, labels = sides[0].layout.cluster, sides[0].labels
    if cluster is None:
        return mean
    quantity = Estimand.of(*sides)
    clusters = quantity.design.units(quantity.n)
    if len(factorize(labels[cluster] + "\n" + labels[label])[1]) == clusters:
        return mean
    slices = groups(labels[label]).values()
    weights = [len(part) / quantity.n if by_size else 1 / len(slices) for part in slices]
    statistic = weighted_sum(list(zip(weights, map(quantity.statistic.only, slices), strict=True)))
    return with_jackknife(mean, statistic, quantity.design, quantity.effective_units, options)


def with_jackknife(
    mean: Measurement, statistic: Statistic, design: Design, units: float, options: Options
) -> Measurement:
    """No narrower than by leaving out each cluster. They are worth `units` of equal size."""
    se = resampling.jackknife_se(resampling.jackknife(statistic, design))
    clusters, df, name = design.units(statistic.n), max(1.0, units - 1), "cluster jackknife t"
    joint = student(mean.items.value, se, df, options.level, name, name)
    if not joint.se >= 0:
        return replace(mean, clusters=clusters)

    def widened(inference: Inference) -> Inference:
        return joint.widened(inference, options.level).within(mean.bounds)

    padded = widened(mean.padded) if mean.padded else None
    return replace(mean, items=widened(mean.items), padded=padded, clusters=clusters)


def _is_poolable(part: Measurement) -> bool:
    return part.moments is not None and math.isfinite(part.moments.variance)


def _mean_of_means(
    parts: Sequence[Measurement], options: Options, *, difference: bool
) -> Inference:
    """Welch's t, padded once as a whole: padding each part would add far more unseen items."""
    weight, level = 1 / len(parts), options.level
    moments = [part.moments for part in parts if part.moments]
    terms = []
    for part, sample in zip(parts, moments, strict=True):
        if part.n > 1:
            se, df = math.sqrt(sample.variance / sample.n), min(part.items.df, part.n - 1)
        else:
            se, df = math.sqrt(sample.variance), part.items.df
        terms.append((weight, replace(part.items, se=se, df=df)))
    welch = combining.welch(terms, level)
    ranges = np.array([part.bounds or (-math.inf, math.inf) for part in parts])
    if not np.isfinite(ranges).all():
        return welch.unless_a_point()
    bounds, whole = (float(ranges.min()), float(ranges.max())), options.padded
    if difference:
        pooled = combining.pooled(moments)
        beta = means.bounded_mean(pooled, bounds, level, difference=True, whole=whole)
    else:
        beta = combining.padded_mean(moments, bounds, level, whole=whole)
    name = "Welch's t, padded once"
    return replace(welch, method=name, test=name).widened(beta, level)


def add_average(table: MeasurementTable, suite: Suite, options: Options) -> list[Note]:
    """Add the row of a suite's average: the unweighted mean of its tasks, as papers give it."""
    rows = [RowKey(task, metric) for task, metric in suite.metrics.items()]
    if not all(row in table.rows for row in rows):
        return []
    cells = average_cells([table.rows[row] for row in rows], options)
    if not (cells.scores or cells.contrasts):
        return []
    split = next(row.split for row in table.rows if row == rows[0])
    table.rows[RowKey(suite.name, AVERAGE, split=split, has_zero=True, average=True)] = cells
    metrics = dict.fromkeys(suite.metrics.values())
    if len(metrics) == 1:
        return []
    message = (
        f"The {suite.name} average is the unweighted mean of {len(rows)} columns, as papers give "
        f"it. It adds unlike metrics ({listing(metrics)}), so a point of it has no one meaning. "
        "Rely on the verdict for each task."
    )
    return [Note("mixed-average", message)]
