"""The unweighted mean of scores on separate items: of tasks, or of slices."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.measuring import Contrast, Measured, padded_too
from howsure.analysis.seed_scores import SeedScores
from howsure.core.options import Options
from howsure.stats import combining, means
from howsure.stats.inference import Inference


def average(parts: Sequence[Measured], options: Options, *, difference: bool = False) -> Measured:
    weight = 1 / len(parts)
    seeds: dict[tuple[str, ...], SeedScores] = {}
    for part in parts:
        for source, own in part.seeds.items():
            share = own.times(weight)
            seeds[source] = seeds[source].plus(share) if source in seeds else share
    ranges = np.array([part.bounds or (-math.inf, math.inf) for part in parts])
    bounds = float(ranges[:, 0].mean()), float(ranges[:, 1].mean())
    poolable = list(filter(_is_poolable, parts))
    others = [(weight, part.items) for part in parts if not _is_poolable(part)]

    def infer(options: Options) -> Inference:
        if len(poolable) < 2:
            each = [(weight, part.items) for part in parts]
            return combining.independent_sum(each, options.level).within(bounds)
        found = _mean_of_means(poolable, options, difference=difference)
        if others:
            rest = [(weight * len(poolable), found), *others]
            found = combining.independent_sum(rest, options.level)
        return found.within(bounds)

    return Measured(
        items=infer(options),
        padded=padded_too(infer, options) if any(part.padded for part in parts) else None,
        seeds=seeds,
        n=sum(part.n for part in parts),
        bounds=bounds,
        covers=parts[0].covers,
    )


def average_contrast(parts: Sequence[Contrast], options: Options) -> Contrast:
    system = average([part.system for part in parts], options)
    baseline = average([part.baseline for part in parts], options)
    difference = average([part.difference for part in parts], options, difference=True)
    if all(not part.paired and part.system.moments and part.baseline.moments for part in parts):
        difference = independent_difference(difference, system, baseline, options.level)
    return Contrast(difference, system, baseline, paired=all(part.paired for part in parts))


def independent_difference(
    difference: Measured, system: Measured, baseline: Measured, level: float
) -> Measured:
    """`difference`, with its interval from those of two averages over different items."""

    def between(ours: Measured, theirs: Measured) -> Inference:
        return combining.independent_sum([(1, ours.items), (-1, theirs.items)], level)

    padded = None
    if system.padded or baseline.padded:
        padded = between(system.over_whole_range(), baseline.over_whole_range())
    return replace(difference, items=between(system, baseline), padded=padded)


def _is_poolable(part: Measured) -> bool:
    return part.moments is not None and math.isfinite(part.moments.variance)


def _mean_of_means(parts: Sequence[Measured], options: Options, *, difference: bool) -> Inference:
    """Padded once, as a whole. Padding each part would add up to far more unseen items."""
    weight, level = 1 / len(parts), options.level
    moments = [part.moments for part in parts if part.moments]
    errors = (
        replace(part.items, se=math.sqrt(own.variance / own.n), df=min(part.items.df, part.n - 1))
        if part.n > 1
        else replace(part.items, se=math.sqrt(own.variance))
        for part, own in zip(parts, moments, strict=True)
    )
    by_errors = combining.welch([(weight, error) for error in errors], level)
    ranges = np.array([part.bounds or (-math.inf, math.inf) for part in parts])
    if not np.isfinite(ranges).all():
        return by_errors.unless_a_point()
    found = means.bounded_mean(
        combining.pooled(moments),
        (float(ranges.min()), float(ranges.max())),
        level,
        difference=difference,
        whole=options.padded,
    )
    name = "Welch's t, padded once"
    return replace(by_errors, method=name, test=name).widened(found, level)
