"""One simulated experiment on systems `a` and `b`, and the textbook's answer to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import stats

import howsure
from howsure.core.scores import Scores
from howsure.metrics.precomputed import given


@dataclass(frozen=True)
class Experiment:
    call: Callable
    """A public function with the data in it, which takes further options."""
    truths: Mapping
    """Each metric's true value for the two systems."""
    textbook: Callable | None = None
    """Gives the textbook's limits for b's score, and for b less a."""


@cache
def _names(count):
    return np.arange(count).astype(np.dtypes.StringDType())


def comparing(sides, labels=None, *, metric=None, **options):
    """`compare` on each side's items, or seeds × items, as they are once a table has been read."""
    labels = {name: _names(codes.max() + 1)[codes] for name, codes in (labels or {}).items()}
    evidence = []
    for system, side in zip("ab", sides, strict=True):
        rows = side if metric else np.atleast_2d(side).astype(float)[:, :, None]
        repeats = tuple(_names(len(rows))) if len(rows) > 1 else ("",)
        own = {"metric": metric or given("score"), "rows": rows, "repeats": repeats}
        evidence.append(Scores(system=system, task="task", labels=labels, **own))
    return partial(howsure.compare, howsure.Result(evidence=tuple(evidence)), **options)


def swapped(pair, rng, null, units=None):
    """Under the null, each item's (or cluster's) two results change places half the time."""
    if not null:
        return pair
    units = np.arange(pair.shape[1]) if units is None else units
    swap = rng.random(units.max() + 1)[units] < 0.5
    return np.where(swap.reshape(-1, *[1] * (pair.ndim - 2)), pair[::-1], pair)


@cache
def _t(df):
    return stats.t.ppf(0.975, df)


def t_limits(*groups, weights=(1,)):
    """Student's interval for a mean, or Welch's for a weighted sum of independent means."""
    value = sum(w * own.mean() for w, own in zip(weights, groups, strict=True))
    sizes = np.array(list(map(len, groups)))
    parts = np.square(weights) * [own.var(ddof=1) for own in groups] / sizes
    if not parts.any():
        return value, value
    df = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    reach = _t(round(df, 1)) * np.sqrt(parts.sum())
    return value - reach, value + reach


def t_tests(a, b, *, unpaired=False):
    return t_limits(b), t_limits(b, a, weights=(1, -1)) if unpaired else t_limits(b - a)
