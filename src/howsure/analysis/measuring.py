"""Scores and differences with their uncertainty, before they are named and judged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from howsure.analysis.default_methods import default_inference
from howsure.analysis.named_methods import Sample, named_interval, named_test, rank_lead
from howsure.analysis.quantity import Quantity, difference_bounds
from howsure.core.arrays import Floats
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.stats import combining, proportions
from howsure.stats.inference import Inference


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A score or a difference. Items and seeds are kept apart, so that averages can be made."""

    items: Inference
    """What the sampling of items leaves uncertain."""
    seeds: Mapping[tuple[str, ...], Floats] = field(default_factory=dict)
    """Each seed's value, by the system and its seeds' names: one entry per independent source."""
    n: int
    clusters: int | None = None
    bounds: Bounds | None = None
    covers: str | None = None
    sd: float | None = None
    repeats: int | None = None
    """These last three are given only where there are no seeds' values to derive them from."""
    details: Mapping[str, Any] = field(default_factory=dict)

    def seed_variances(self) -> list[combining.Variance]:
        return [(float(v.var(ddof=1)) / len(v), len(v) - 1.0) for v in self.seeds.values()]

    def total(self, level: float) -> Inference:
        """With the uncertainty of both items and seeds."""
        if not self.seeds:
            return self.items
        return combining.with_seeds(self.items, self.seed_variances(), level).within(self.bounds)


@dataclass(frozen=True)
class Contrast:
    """A difference, with the two scores on the items that it was made from."""

    difference: Measured
    system: Measured
    baseline: Measured
    paired: bool
    margin: float | None = None
    """Set where the margin was fixed before these items were chosen."""


def measure(scores: Scores, options: Options) -> Measured:
    quantity = Quantity.of(scores)
    if options.method is None:
        items = default_inference(quantity, options)
    else:
        items = named_interval([quantity], options.method, options)
    seeds, details = {}, dict(scores.details)
    if len(scores.repeats) > 1:
        each = [scores.metric.statistic(rows).value() for rows in scores.rows]
        seeds[scores.system, *scores.repeats] = np.array(each)
    details.update(scores.metric.details(np.concatenate(scores.rows)))
    clusters = None if quantity.design.clusters is None else quantity.design.units(scores.n)
    return Measured(
        items=items,
        seeds=seeds,
        n=scores.n,
        clusters=clusters,
        bounds=quantity.bounds,
        details=details,
    )


def paired(
    scores: tuple[Scores, Scores], sides: tuple[Measured, Measured], options: Options
) -> Contrast:
    """The first system minus the second, on the same items in the same order."""
    quantity = Quantity.of(*scores)
    items = _as_asked(default_inference(quantity, options), [quantity], options)
    details = {}
    if quantity.binary:
        details = dict(zip(("system_only", "baseline_only"), quantity.discordant, strict=True))
    return Contrast(
        difference_of(items, *sides, n=quantity.n, details=details), *sides, paired=True
    )


def unpaired(
    scores: tuple[Scores, Scores], sides: tuple[Measured, Measured], options: Options
) -> Contrast:
    sample = [Quantity.of(side) for side in scores]
    ours, theirs = sample
    if all(quantity.binary and quantity.design.clusters is None for quantity in sample):
        rates = float(ours.values.mean()), ours.n, float(theirs.values.mean()), theirs.n
        items = proportions.unpaired_rates(*rates, options.level)
    else:
        parts = [(1, default_inference(ours, options)), (-1, default_inference(theirs, options))]
        items = combining.independent_sum(parts, options.level)
    items = _as_asked(items, sample, options)
    return Contrast(difference_of(items, *sides, n=min(ours.n, theirs.n)), *sides, paired=False)


def difference_of(
    items: Inference,
    system: Measured,
    baseline: Measured,
    *,
    n: int,
    details: Mapping[str, Any] | None = None,
) -> Measured:
    return Measured(
        items=items,
        seeds={**system.seeds, **baseline.seeds},
        n=n,
        clusters=system.clusters,
        bounds=difference_bounds(system.bounds),
        covers=system.covers or baseline.covers,
        details=details or {},
    )


def _as_asked(default: Inference, sample: Sample, options: Options) -> Inference:
    """`--method` replaces the interval, and `--test` the p-value."""
    found = default
    if options.method is not None:
        interval = named_interval(sample, options.method, options)
        found = replace(interval, p=default.p, test=default.test)
    if options.test is not None:
        p, test = named_test(sample, options.test, options)
        found = replace(
            found, p=p, test=test, opposed=rank_lead(sample, options.test) * found.value < 0
        )
    return found


def average(parts: Sequence[Measured], level: float) -> Measured:
    """The unweighted mean of scores on separate items: of tasks, or of slices."""
    weight = 1 / len(parts)
    seeds: dict[tuple[str, ...], Floats] = {}
    for part in parts:
        for source, values in part.seeds.items():  # one seed's scores on two parts move together
            seeds[source] = seeds.get(source, 0.0) + weight * values
    ranges = np.array([part.bounds or (-math.inf, math.inf) for part in parts])
    bounds = float(ranges[:, 0].mean()), float(ranges[:, 1].mean())
    items = combining.independent_sum([(weight, part.items) for part in parts], level)
    return Measured(
        items=items.within(bounds),
        seeds=seeds,
        n=sum(part.n for part in parts),
        bounds=bounds,
        covers=parts[0].covers,
    )


def average_contrast(parts: Sequence[Contrast], level: float) -> Contrast:
    return Contrast(
        average([part.difference for part in parts], level),
        average([part.system for part in parts], level),
        average([part.baseline for part in parts], level),
        paired=all(part.paired for part in parts),
    )
