"""Inference for weighted sums of independent estimates, and for ratios."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from howsure.core.metric import Bounds
from howsure.stats.distributions import critical, two_sided_p
from howsure.stats.inference import Inference, student
from howsure.stats.means import Moments, bounded_mean, padded_beta, score_range

Variance = tuple[float, float]
"""A variance and its degrees of freedom."""


def satterthwaite(parts: Iterable[Variance]) -> tuple[float, float]:
    """The standard error of a sum of independent parts, and its degrees of freedom."""
    parts = list(parts)
    total = sum(variance for variance, _ in parts)
    noise = sum(variance**2 / df for variance, df in parts)
    return math.sqrt(total), (total**2 / noise if noise > 0 else math.inf)


def welch(parts: Sequence[tuple[float, Inference]], level: float) -> Inference:
    """A weighted sum of independent estimates, from their standard errors alone."""
    value = math.fsum(weight * part.value for weight, part in parts)
    if abs(value) <= 1e-13 * max(abs(part.value) for _, part in parts):
        value = 0.0
    se, df = satterthwaite(((weight * part.se) ** 2, part.df) for weight, part in parts)
    return student(value, se, df, level, "Welch's t", "Welch's t")


def independent_sum(parts: Sequence[tuple[float, Inference]], level: float) -> Inference:
    """A weighted sum of independent estimates: an unpaired difference, or unlike metrics' mean.

    Each limit is the further of Welch's and the one recovered from the parts' own intervals (Zou
    and Donner's MOVER). The first fails when parts show no variance, the second when many small
    parts all lean the same way. The parts' biases add up, as they do not average out.
    """
    by_welch = welch(parts, level)
    value = by_welch.value
    reaches = [sorted(w * reach for reach in _without_bias(p)) for w, p in parts]
    biases = [sorted((-w * p.bias[0], w * p.bias[1])) for w, p in parts]
    below, above = (abs(math.fsum(side)) for side in zip(*biases, strict=True))
    down, up = (math.hypot(*side) for side in zip(*reaches, strict=True))
    if math.isnan(down + up):  # a part that never varied, and has no range
        return by_welch.unless_a_point()
    towards_zero = down if value > 0 else up
    p = two_sided_p(value * critical(level) / towards_zero) if towards_zero else float(value == 0)
    name = "MOVER with Welch's t"
    recovered = replace(by_welch, low=value - down, high=value + up, p=p, method=name, test=name)
    return recovered.widened(by_welch, level).allowing_for((below, above), level)


def _without_bias(part: Inference) -> Bounds:
    """How far its limits lie from its value by chance alone."""
    low, high = part.low - part.value, part.high - part.value
    return (
        (min(0.0, low + part.bias[0]), max(0.0, high - part.bias[1]))
        if any(part.bias)
        else (low, high)
    )


def pooled(parts: Sequence[Moments]) -> Moments:
    """The unweighted mean of independent means, as one sample that has its value and its error.

    An item of that sample weighs as much as the heaviest real one, which is in the smallest part.
    """
    count = len(parts)
    n = count * min(part.n for part in parts)
    error = math.fsum(part.variance / part.n for part in parts) / count**2
    value = math.fsum(part.mean for part in parts) / count
    if abs(value) <= 1e-13 * max(abs(part.mean) for part in parts):
        value = 0.0
    least, most = min(part.least for part in parts), max(part.most for part in parts)
    return Moments(n, value, n * error, least, most)


def padded_mean(
    parts: Sequence[Moments], bounds: Bounds, level: float, *, whole: bool
) -> Inference:
    """The padded Beta of a mean of several scores' means.

    An unseen item moves it by that item's distance from the mean of its own part, which is far
    more than from the mean of all where some parts are nearly all right and others all wrong.
    """
    sample = pooled(parts)
    if not whole and score_range(sample, bounds) != bounds:
        return bounded_mean(sample, bounds, level)
    fewest = min(part.n for part in parts)
    ends = [sample.mean + (end - p.mean) * fewest / p.n for p in parts for end in bounds]
    return padded_beta(sample, (min(*bounds, *ends), max(*bounds, *ends)), level)


def share_retained(
    base: Inference, difference: Inference, correlation: float
) -> tuple[float, float, float] | None:
    """(base + difference) / base with Fieller's limits, or None unless base is clearly positive.

    The reaches come from the two intervals, so the limits hold 1 just when the difference's hold 0.
    """
    base_reach = max(base.value - base.low, base.high - base.value)
    square = base.value**2 - base_reach**2
    if not (base.value > 0 and square > 0 and math.isfinite(difference.high - difference.low)):
        return None
    limits = []
    for sign, limit in ((-1, difference.low), (1, difference.high)):
        reach = abs(limit - difference.value)
        middle = difference.value * base.value - correlation * reach * base_reach
        root = math.sqrt(max(0.0, middle**2 - square * (difference.value**2 - reach**2)))
        limits.append(1 + (middle + sign * root) / square)
    return 1 + difference.value / base.value, limits[0], limits[1]
