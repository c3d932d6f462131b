"""An anytime-valid test of a bounded mean, by a mixture of bets (Waudby-Smith and Ramdas, 2024).

Values lie in [−1, 1] and come in random order. A bet against the mean being m has expected
wealth 1 if it is m, so by Ville's inequality it reaches 2/α with probability at most α/2, however
long one watches.

Stakes that are safe over a wide range win too slowly where the values use little of it. So after
`WARY_ITEMS` the range may be that of the values seen, which rare extremes can make wrong.

With a `size`, the values are drawn without replacement from so many, and the claim is about their
mean. Each bet is then against the mean that those still unseen would need to have.
"""

import math
from itertools import pairwise

import numpy as np
import scipy

from howsure.core.arrays import Bools, Floats
from howsure.stats.inference import Inference, exact
from howsure.stats.means import mean, standard_error

WARY_ITEMS = 50
_STAKES = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)
_EDGE = 1 - 1e-9
_CERTAIN = 700.0
"""The log wealth once the unseen values can no longer make up the mean."""
_NAME = "mixture of bets (anytime-valid)"


def log_gains(values: Floats, against: Floats | float) -> Floats:
    """For each stake, on a new first axis: what betting on more than `against` gains by a value."""
    gains: Floats = np.log1p(np.multiply.outer(_STAKES, (values - against) / (1 + against)))
    return gains


def finite_log_gains(values: Floats, excess: Floats, left: Floats, against: float) -> Floats:
    """The same without replacement. `excess` is how far the earlier values add up to more than
    `against` each, and `left` how many are unseen, this one among them."""
    gains = log_gains(values, np.clip(against - excess / left, -_EDGE, _EDGE))
    least_excess = excess + values - against - (left - 1) * (1 + against)
    return np.where(least_excess > 1e-9, _CERTAIN, gains)


def _log_mean(logs: Floats) -> Floats:
    """The log of the mean, over the first axis, of what has these logs."""
    best = logs.max(axis=0)
    mean: Floats = best + np.log(np.exp(logs - best).mean(axis=0))
    return mean


def log_wealth(values: Floats, against: float, side: int, size: int | None = None) -> Floats:
    """After each value, the log wealth of betting that the mean is above (+1) or below (−1)."""
    values, against = side * values, side * against
    if size is None:
        return _log_mean(log_gains(values, against).cumsum(axis=1))
    excess = np.cumsum(values - against) - (values - against)
    left = np.arange(size, size - len(values), -1, dtype=float)
    return _log_mean(finite_log_gains(values, excess, left, against).cumsum(axis=1))


def stopping_time(
    values: Floats, alpha: float, margin: float, point: float = 0.0, *, size: int | None = None
) -> int | None:
    """How many values show on which side of `point` the mean is, or that it is within ±margin."""

    def shown(against: float, side: int) -> Bools:
        wealth = log_wealth(values, against, side, size)
        return np.logical_or.accumulate(wealth >= math.log(2 / alpha))

    decided = shown(point, 1) | shown(point, -1)
    if margin:
        decided |= shown(-margin, 1) & shown(margin, -1)
    return int(decided.argmax()) + 1 if decided.any() else None


def stopping_time_in_range_seen(
    values: Floats, alpha: float, margin: float, point: float = 0.0
) -> int | None:
    """As `stopping_time`, but from `WARY_ITEMS` on, each new largest value rescales all bets."""
    reaches = np.maximum.accumulate(np.abs(values))
    reaches[: WARY_ITEMS - 1] = 1
    reaches[(reaches == 0) | (reaches > 1 - 1e-9)] = 1
    starts = np.flatnonzero(np.diff(reaches, prepend=0)).tolist()
    for start, end in pairwise([*starts, len(values)]):
        reach = float(reaches[start])
        edges = (inside(edge / reach) for edge in (margin, point))
        if stop := stopping_time(values[:end] / reach, alpha, *edges):
            return max(stop, start + 1)
    return None


def inside(point: float) -> float:
    """The nearest mean that can be bet against."""
    return max(-_EDGE, min(_EDGE, point))


def confidence_sequence(values: Floats, level: float, size: int | None = None) -> Inference:
    """The means that no bet has yet rejected. It holds at whatever moment one stops."""
    threshold = math.log(2 / (1 - level))
    value = mean(values)
    if len(values) == size:
        return exact(value)

    def limit(side: int) -> float:
        def excess(against: float) -> float:
            return float(log_wealth(values, against, side, size).max()) - threshold

        if excess(-side * _EDGE) < 0:
            return -side
        return float(scipy.optimize.brentq(excess, -_EDGE, _EDGE, xtol=1e-13))

    def inverse(point: float) -> float:
        side = 1 if point < value else -1
        best = float(log_wealth(values, inside(point), side, size).max())
        return min(1.0, 2 * math.exp(-best)) if point != value else 1.0

    return Inference(
        value=value,
        low=min(value, limit(1)),
        high=max(value, limit(-1)),
        se=standard_error(values) * math.sqrt(1 - len(values) / (size or math.inf)),
        p=inverse(0.0),
        method=_NAME,
        test=_NAME,
        inverse=inverse,
    )
