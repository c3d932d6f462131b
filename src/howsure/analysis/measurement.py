"""Scores and their paired or unpaired differences, each with its interval and p-value."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from howsure.analysis import seed_scores
from howsure.analysis.default_methods import default_inference, narrows_range
from howsure.analysis.estimand import Estimand, binary_values, difference_bounds
from howsure.analysis.latency import percentiles
from howsure.analysis.seed_scores import Seeds, SeedScores
from howsure.analysis.textbook_methods import Sample, named_interval, named_test, rank_lead
from howsure.core import defaults
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.metrics.padded import Padded
from howsure.stats import combining, means, proportions
from howsure.stats.inference import Inference
from howsure.stats.log_scale import unpaired_on_log_scale
from howsure.stats.means import Moments
from howsure.stats.seed_variance import SeedSpread, with_seeds


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A score or a difference. Items and seeds are kept apart, so that averages can be made."""

    items: Inference
    """What the sampling of items leaves uncertain."""
    padded: Inference | None = None
    """The same by `--method padded`, where `items` rests on a range taken from the data."""
    moments: Moments | None = None
    """Of a mean by the default method: independent items that would be as uncertain."""
    seeds: Seeds = field(default_factory=dict)
    n: int
    clusters: int | None = None
    bounds: Bounds | None = None
    covers: str | None = None
    sd: float | None = None
    repeats: int | None = None
    """These last three are given only where there are no seeds' values to derive them from."""
    details: Mapping[str, Any] = field(default_factory=dict)

    def seed_spreads(self) -> list[SeedSpread]:
        return [scores.spread for scores in self.seeds.values()]

    def total(self, level: float, borrowed: Sequence[SeedSpread] = ()) -> Inference:
        """The inference over items and seeds: its own seeds, and any `borrowed` from a rival."""
        spreads = [*self.seed_spreads(), *borrowed]
        if not spreads:
            return self.items
        return with_seeds(self.items, spreads, level).within(self.bounds)

    def over_whole_range(self) -> Self:
        return replace(self, items=self.padded, padded=None) if self.padded else self


@dataclass(frozen=True)
class Contrast:
    """A difference, with the two scores on the items that it was made from."""

    difference: Measurement
    system: Measurement
    baseline: Measurement
    paired: bool
    margin: float | None = None
    """Set where the margin was fixed before these items were chosen."""

    def total_of(self, side: Measurement, level: float) -> Inference:
        """One of the two scores as the difference takes it: a lone run varies as its rival's do."""
        borrowed = [
            scores.spread.of_one_run()
            for source, scores in self.difference.seeds.items()
            if scores.lent and source not in side.seeds
        ]
        return side.total(level, borrowed)


def measure(scores: Scores, options: Options) -> Measurement:
    quantity = Estimand.of(scores)

    def infer(options: Options) -> Inference:
        if options.textbook:
            return named_interval([quantity], options.textbook, options)
        return default_inference(quantity, options)

    items, seeds = infer(options), {}
    if len(scores.repeats) > 1 and not all(map(scores.metric.is_exact, scores.rows)):
        seeds[scores.system, *scores.repeats] = SeedScores.of(quantity)
    return Measurement(
        items=items,
        padded=padded_alternative(infer, options) if narrows_range(quantity) else None,
        moments=_moments(quantity, items, options),
        seeds=seeds,
        n=scores.n,
        clusters=None if quantity.design.clusters is None else quantity.design.units(scores.n),
        bounds=quantity.bounds,
        details={
            **scores.details,
            **scores.metric.details(np.concatenate(scores.rows)),
            **percentiles(scores, options.level),
            **_beside(scores, options),
        },
    )


def _beside(scores: Scores, options: Options) -> dict[str, float | None]:
    """The figures that stand beside a score, such as an F1's precision, with their limits."""
    details: dict[str, float | None] = {}
    for name, metric in scores.metric.beside().items():
        total = measure(replace(scores, metric=metric), options).total(options.level)
        figures = {name: total.value, f"{name}_low": total.low, f"{name}_high": total.high}
        details |= {key: x if math.isfinite(x) else None for key, x in figures.items()}
    return details


def paired(
    scores: tuple[Scores, Scores], sides: tuple[Measurement, Measurement], options: Options
) -> Contrast:
    """The first system minus the second, on the same items in the same order."""
    quantity = Estimand.of(*scores)

    def infer(options: Options) -> Inference:
        return _as_asked(default_inference(quantity, options), [quantity], options)

    items, details = infer(options), {}
    if quantity.step is not None:
        details = dict(zip(("system_only", "baseline_only"), quantity.discordant, strict=True))
    difference = replace(
        difference_of(items, *sides, n=quantity.n, details=details),
        padded=padded_alternative(infer, options) if narrows_range(quantity) else None,
        moments=_moments(quantity, items, options),
    )
    return Contrast(difference, *sides, paired=True)


def unpaired(
    scores: tuple[Scores, Scores], sides: tuple[Measurement, Measurement], options: Options
) -> Contrast:
    sample = [Estimand.of(side) for side in scores]
    ours, theirs = sample
    independent = all(quantity.design.clusters is None for quantity in sample)
    marks = binary_values(ours.metric, ours.system, theirs.system) if independent else None
    spans = _group_ranges(ours, theirs) if independent else None
    if marks:
        narrowed = ours.bounded and marks != ours.bounds
    elif spans:
        narrowed = set(spans) != {ours.bounds}
    else:
        narrowed = any(map(narrows_range, sample))

    def side(index: int, options: Options) -> Inference:
        quantity = sample[index]
        if spans and ours.bounds and not options.padded:
            return means.padded_within(quantity.moments, spans[index], ours.bounds, options.level)
        return default_inference(quantity, options)

    def infer(options: Options) -> Inference:
        if marks and not (options.padded and narrowed):
            rate, base = (float(np.mean(quantity.values == marks[1])) for quantity in sample)
            gap = proportions.unpaired_rates(rate, ours.n, base, theirs.n, options.level)
            return _as_asked(gap.scaled(marks[1] - marks[0]), sample, options)
        parts = [(1, side(0, options)), (-1, side(1, options))]
        gap = combining.independent_sum(parts, options.level)
        if ours.metric.log_scale:
            gap = unpaired_on_log_scale(gap, parts[0][1], parts[1][1], options.level)
        return _as_asked(gap, sample, options)

    difference = replace(
        difference_of(infer(options), *sides, n=min(ours.n, theirs.n)),
        padded=padded_alternative(infer, options) if narrowed else None,
    )
    return Contrast(difference, *sides, paired=False)


def _group_ranges(ours: Estimand, theirs: Estimand) -> list[Bounds] | None:
    if not (ours.metric.kind == "mean" and ours.bounds and ours.bounded):
        return None
    a, b = ours.moments, theirs.moments
    return [means.group_range(a, b, ours.bounds), means.group_range(b, a, ours.bounds)]


def padded_alternative(infer: Callable[[Options], Inference], options: Options) -> Inference | None:
    """What `--method padded` would give, unless a method was asked for."""
    return None if options.method else infer(replace(options, method=defaults.PADDED))


def difference_of(
    items: Inference,
    system: Measurement,
    baseline: Measurement,
    *,
    n: int,
    details: Mapping[str, Any] | None = None,
) -> Measurement:
    seeds = seed_scores.of_difference(system.seeds, baseline.seeds)
    if "exact" in {**system.details, **baseline.details}:  # which no seed could move
        seeds = {**system.seeds, **baseline.seeds}
    return Measurement(
        items=items,
        seeds=seeds,
        n=n,
        clusters=system.clusters,
        bounds=difference_bounds(system.bounds),
        covers=system.covers or baseline.covers,
        details=details or {},
    )


def _moments(quantity: Estimand, items: Inference, options: Options) -> Moments | None:
    """A mean's moments, with an unbiased variance, as many small parts' errors are added up."""
    is_plain = quantity.metric.kind == "mean" and not isinstance(quantity.metric, Padded)
    if not is_plain or options.textbook or math.isnan(items.value):
        return None
    moments = quantity.moments
    # A lone score may vary as much as its range allows; a difference, by its own size.
    if moments.n == 1:
        if not (quantity.bounds and quantity.bounded):
            return None
        sd = (quantity.bounds[1] - quantity.bounds[0]) / 2
        if quantity.baseline is not None:
            sd = max(abs(moments.mean), items.spread(options.level))
        return replace(moments, variance=sd**2)
    n, error = moments.n, moments.variance / (moments.n - 1)
    if quantity.design.clusters is not None:
        effective_n = n * error / items.se**2 if items.se > 0 else 0.0
        n, error = min(n, max(effective_n, quantity.effective_units)), max(items.se**2, error)
    return replace(moments, n=n, variance=n * error)


def _as_asked(default: Inference, sample: Sample, options: Options) -> Inference:
    """A textbook `--method` replaces the interval, and `--test` the p-value."""
    if not (options.textbook or options.test):
        return default
    interval = named_interval(sample, options.textbook, options) if options.textbook else default
    p, test, opposed = default.p, default.test, False
    if options.test is not None:
        p, test = named_test(sample, options.test, options)
        opposed = rank_lead(sample, options.test) * interval.value < 0
    inverse = partial(interval.p_at, level=options.level)
    return replace(interval, p=p, test=test, opposed=opposed, inverse=inverse)
