"""The noise in a difference, as a pilot shows it or as a stated SD implies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from howsure.analysis import measurement, pairing, seed_scores
from howsure.analysis.default_methods import narrows_range
from howsure.analysis.estimand import Estimand, difference_bounds
from howsure.analysis.measurement_table import pairs_of
from howsure.analysis.padded_jackknife import Padding
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.power_analysis.noise import Noise
from howsure.power_analysis.pseudo_values import pseudo_values
from howsure.power_analysis.shapes import Shape
from howsure.report.result import Result
from howsure.stats import proportions, resampling
from howsure.stats.distributions import critical


@dataclass(frozen=True, kw_only=True)
class Pilot:
    """The noise in some scores, with the limits that so few of them leave on it."""

    scores: Scores
    baseline: Scores | None
    noise: Noise
    limits: tuple[Noise, Noise]
    paired: bool
    gap: float | None
    baseline_value: float
    items_per_cluster: float | None

    @property
    def room(self) -> float:
        """How much better than the weaker of its systems a score could be."""
        metric = self.scores.metric
        low, high = metric.bounds or (-math.inf, math.inf)
        values = self.baseline_value, self.baseline_value + (self.gap or 0.0)
        return high - min(values) if metric.higher_is_better else max(values) - low


def _noise_of_sd(sd: float, bounds: Bounds | None, options: Options, *, paired: bool) -> Noise:
    """Of normal scores in the middle of their range; `paired`, of normal differences."""
    noise = Noise(per_item=sd**2 * (1 if paired else 2), units_per_item=1 if paired else 2)
    span = difference_bounds(bounds) if paired else bounds
    if span is None or math.isinf(span[1] - span[0]):
        return noise
    mean = None if paired else sum(span) / 2
    shape = Shape(variance=sd**2, bounds=span, mean=mean, whole=options.padded)
    return replace(noise, shapes=(shape,) if paired else (shape, shape))


def _pilot_of(sides: Sequence[Scores], options: Options) -> Pilot:
    """From a system and its baseline; or from one system, for two independent groups like it."""
    if sides[0].is_averaged:
        raise HowsureError(
            f"the score of {sides[0].task} is an average of its subtasks', and a pilot needs one "
            "set of items; run a subtask, and give that"
        )
    paired = len(sides) == 2 and not options.unpaired
    if paired:
        sides = pairing.shared(sides[0], sides[1])
        quantities = [Estimand.of(*sides)]
    else:
        quantities = [Estimand.of(side) for side in (sides[0], sides[-1])]
    measured = [measurement.measure(side, options) for side in (sides[0], sides[-1])]
    first, values = quantities[0], [side.items.value for side in measured]
    left_out = [resampling.jackknife(q.statistic, q.design) for q in quantities]
    per_item = sum(
        q.n * resampling.jackknife_se(v) ** 2 for q, v in zip(quantities, left_out, strict=True)
    )
    if math.isnan(per_item) and first.n > 1:
        raise HowsureError(
            f"the pilot's {first.metric.name} on {sides[0].task} has no standard error, as when it "
            "rests on one cluster or one item of a class, or never varies; use a larger pilot"
        )
    if not per_item > 0:
        raise HowsureError(
            f"the pilot shows no variation on {sides[0].task}; use more items, or pass --sd or "
            "--agreement"
        )
    # An effect is a gain. Without a margin, it is the one that the pilot leans to.
    upwards = first.metric.higher_is_better if options.margin else values[0] >= values[1]
    sign, clustered = 1 if upwards else -1, first.design.clusters is not None
    skewness, kurtosis = _skewness_and_kurtosis(-sign * max(left_out, key=np.var))
    seeds = list(seed_scores.of_difference(*(side.seeds for side in measured)).values())
    if len(sides) == 1:  # each of the two groups has seeds like its own
        seeds *= 2
    noise = Noise(
        per_item=per_item,
        units_per_item=first.effective_units / first.n * len(quantities),
        skewness=skewness if paired else 0.0,
        kurtosis=kurtosis,
        shapes=_shapes(quantities[::sign], left_out[::sign], sign, options),
        seeds=tuple(
            replace(s, variance=s.added / s.weight, noise=s.noise * first.n)
            for s in (scores.spread for scores in seeds)
        ),
    )
    if paired and first.step and not clustered and not noise.shapes:
        share = sum(first.discordant) / first.n
        ends = proportions.wilson_limits(share, first.n, critical(options.level))
        noise, low, high = (Noise(discordance=own, step=first.step) for own in (share, *ends))
    else:
        # The log of a variance has a variance of about (kurtosis − 1)/units.
        units = max(2.0, first.effective_units)
        error = math.sqrt((max(3.0, kurtosis) - 1) / units)
        factor = math.exp(critical(options.level, units - 1) * error)
        tails = options.alpha / 2, 1 - options.alpha / 2
        low, high = _limit(noise, 1 / factor, tails[0]), _limit(noise, factor, tails[1])
    return Pilot(
        scores=sides[0],
        baseline=sides[1] if len(sides) == 2 else None,
        noise=noise,
        limits=(low, high),
        paired=paired,
        gap=values[0] - values[1] if len(sides) == 2 else None,
        baseline_value=values[1],
        items_per_cluster=first.n / first.design.units(first.n) if clustered else None,
    )


def _skewness_and_kurtosis(values: Floats) -> tuple[float, float]:
    standard = (values - values.mean()) / values.std()
    return float((standard**3).mean()), float((standard**4).mean())


def _shapes(
    quantities: Sequence[Estimand], left_out: Sequence[Floats], sign: int, options: Options
) -> tuple[Shape, ...]:
    """None unless `compare` would pad."""
    first = quantities[0]
    if paddings := [own for q in quantities if (own := Padding.of(q, whole=options.padded))]:
        pairs = zip(paddings, left_out, strict=True)
        return tuple(pseudo_values(padding, own, sign, options) for padding, own in pairs)
    if not (first.metric.kind == "mean" and first.bounds and first.bounded):
        return ()
    if all(q.step and q.design.clusters is None for q in quantities) and not (
        options.padded and narrows_range(first)
    ):
        return ()
    return tuple(
        Shape(
            variance=float(q.values.var(ddof=1)),
            bounds=first.bounds,
            mean=q.moments.mean if q.baseline is None else None,
            deviations=np.sort((q.values - q.moments.mean) * (1 if q.baseline is None else sign)),
            whole=options.padded,
        )
        for q in quantities
    )


def _limit(noise: Noise, factor: float, tail: float) -> Noise:
    """With the items' variance `factor` times as large, and the seeds' at that tail's limit."""
    shapes = tuple(replace(shape, variance=shape.variance * factor) for shape in noise.shapes)
    seeds = tuple(
        replace(s, variance=s.variance * (s.count - 1) / scipy.special.chdtri(s.count - 1, tail))
        for s in noise.seeds
    )
    return replace(noise, per_item=noise.per_item * factor, shapes=shapes, seeds=seeds)


def stated_noise(
    sd: float | None,
    agreement: float | None,
    bounds: Bounds | None,
    effect: float | None,
    options: Options,
    *,
    paired: bool,
) -> Noise:
    if sd is not None:
        if not 0 < sd < 1e100:
            raise HowsureError(f"--sd is {sd}; it must be above 0")
        low, high = bounds or (0.0, 1.0)  # as `compare` takes scores that would fit in it
        fits = sd <= (high - low) / (1 if paired else 2) and abs(effect or 0) < high - low
        if bounds and not fits:
            raise HowsureError(
                f"--sd or --effect is more than scores from {low:g} to {high:g} can have"
            )
        if options.padded and not bounds:
            raise HowsureError("--method padded needs the scores' range; pass --bounds LOW,HIGH")
        return _noise_of_sd(sd, (low, high) if fits else None, options, paired=paired)
    if agreement is None or not 0 <= agreement < 1:
        raise HowsureError(
            f"--agreement is {agreement}; it must be a fraction below 1, such as 0.9"
        )
    return Noise(discordance=1 - agreement)


def noisiest_pilot(result: Result, options: Options) -> Pilot:
    """Of several pairs, the one that needs most items."""
    first = result.estimates[0]
    if len(tasks := dict.fromkeys(entry.task for entry in result.evidence)) > 1:
        raise HowsureError(f"the pilot has several tasks ({listing(tasks)}); pick one with --task")
    group = [e for e in result.evidence if e.metric.name == first.metric]
    itemised = [entry for entry in group if isinstance(entry, Scores)]
    if len(itemised) < len(group):
        raise HowsureError("a pilot needs per-item scores; for a stated spread pass --sd")
    systems = {scores.system: scores for scores in pairing.align_items(itemised, options)[0]}
    spreads = {(c.system, c.baseline): (c.se or 0) ** 2 * c.n for c in result.comparisons if c.main}
    pairs = pairs_of(list(systems), options.baseline)
    names = max(pairs, key=spreads.__getitem__) if pairs else list(systems)
    return _pilot_of([systems[name] for name in names], options)
