"""Ways of making weights: the bootstrap, the jackknife and the permutation.

Weights are made a chunk at a time, so memory does not grow with the number of resamples.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints, positions
from howsure.core.errors import HowsureError
from howsure.core.statistic import Statistic

_CHUNK = 1 << 16  # weights held at once: small enough to stay in a core's cache
_BLOCK = 16  # but a matrix product wants this many vectors, where memory allows


@dataclass(frozen=True)
class Design:
    """How items were drawn. Codes run from 0 with no gaps; None means no such grouping."""

    clusters: Ints | None = None
    strata: Ints | None = None

    def units(self, n: int) -> int:
        """The number of things that were drawn independently."""
        return n if self.clusters is None else int(self.clusters.max()) + 1

    def effective_units(self, sizes: Floats) -> float:
        """Kish's (Σ size)² / Σ size²: how many equal units these unequal ones are worth."""
        if self.clusters is not None:
            sizes = np.bincount(self.clusters, weights=sizes).astype(float)
        return float(sizes.sum() ** 2 / (sizes @ sizes)) if sizes.any() else float(len(sizes))

    def totals(self, terms: Floats) -> Floats:
        """Per-item terms summed within each unit."""
        if self.clusters is None:
            return terms
        return np.column_stack([np.bincount(self.clusters, weights=term) for term in terms.T])

    def to_items(self, weights: Floats) -> Floats:
        """Weights on units as weights on their items."""
        return weights if self.clusters is None else weights[:, self.clusters]

    def blocks(self, n: int) -> list[Ints]:
        """The units of each stratum."""
        if self.strata is None:
            return [np.arange(self.units(n))]
        if self.clusters is None:
            return positions(self.strata)
        strata = np.empty(self.units(n), dtype=np.int64)
        strata[self.clusters] = self.strata
        if (strata[self.clusters] != self.strata).any():
            raise HowsureError("a cluster lies in two strata; leave out --cluster or --strata")
        return positions(strata)


def chunks(total: int, width: int, least: int = 1) -> Iterator[range]:
    """Runs of `total` weight vectors of this width, each small enough to hold at once."""
    step = max(1, _CHUNK // width, min(least, 64 * _CHUNK // width))
    return (range(start, min(total, start + step)) for start in range(0, total, step))


def collapse(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows and how often each occurs."""
    # Sorting one number per row is far quicker than sorting rows.
    key = np.zeros(len(rows))
    for place, column in enumerate(rows.T):
        key += column * math.log(2.5 + place)
    order = np.argsort(key)
    ordered = rows.take(order, axis=0)
    changes = np.zeros(len(rows), dtype=bool)
    changes[0] = True
    for column in ordered.T:
        changes[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(changes)
    return ordered[starts], np.diff(starts, append=len(rows))


def _counts(size: int, batch: int, rng: np.random.Generator) -> Any:
    """How often each of `size` units turns up when as many are drawn with replacement."""
    picks = rng.integers(size, size=(batch, size))
    if batch > 1:
        picks += np.arange(batch)[:, None] * size
    return np.bincount(picks.ravel(), minlength=batch * size).reshape(batch, size)


def _summer(terms: Floats, rng: np.random.Generator) -> tuple[int, Callable[[int], Floats]]:
    """A function that draws a batch of bootstrap sums of these rows, and its weights' width."""
    distinct, counts = collapse(terms)
    size = len(terms)
    if len(distinct) * 10 > size:
        return size, lambda batch: _counts(size, batch, rng).astype(float) @ terms
    # Identical rows collapse into one multinomial draw, whose cost is not in the items.
    return len(distinct), lambda batch: rng.multinomial(size, counts / size, batch) @ distinct


def bootstrap(
    statistic: Statistic, design: Design, resamples: int, rng: np.random.Generator
) -> Floats:
    """The statistic on resamples of the units, drawn with replacement within each stratum."""
    blocks = design.blocks(statistic.n)
    draws = np.empty(resamples)
    if statistic.terms is not None:
        terms = design.totals(statistic.terms)
        strata = [terms] if len(blocks) == 1 else [terms[block] for block in blocks]
        summers = [_summer(stratum, rng) for stratum in strata]
        width = max(terms.shape[1], *(width for width, _ in summers))
        for run in chunks(resamples, width, least=_BLOCK if terms.shape[1] > 8 else 1):
            sums = np.sum([draw(len(run)) for _, draw in summers], axis=0)
            draws[run.start : run.stop] = statistic.of(sums)
        return draws
    for run in chunks(resamples, statistic.n):
        if len(blocks) == 1:
            weights = _counts(len(blocks[0]), len(run), rng)
        else:
            weights = np.empty((len(run), design.units(statistic.n)))
            for block in blocks:
                weights[:, block] = _counts(len(block), len(run), rng)
        draws[run.start : run.stop] = statistic(design.to_items(weights))
    return draws


def jackknife(statistic: Statistic, design: Design) -> Floats:
    """The statistic with each unit left out in turn."""
    units = design.units(statistic.n)
    values = np.empty(units)
    if statistic.terms is not None:
        terms = design.totals(statistic.terms)
        total = terms.sum(axis=0)
        for run in chunks(units, terms.shape[1]):
            values[run.start : run.stop] = statistic.of(total - terms[run.start : run.stop])
        return values
    for run in chunks(units, statistic.n):
        weights = np.ones((len(run), units))
        weights[np.arange(len(run)), run] = 0
        values[run.start : run.stop] = statistic(design.to_items(weights))
    return values


def jackknife_se(left_out: Floats) -> float:
    """The standard error from leave-one-out values; 0 if they differ by rounding alone."""
    if len(left_out) < 2 or not np.isfinite(left_out).all():
        return math.nan
    if np.ptp(left_out) <= 1e-14 * np.abs(left_out).max():
        return 0.0
    return float(left_out.std()) * math.sqrt(len(left_out) - 1)


def permutation_p(
    pooled: Statistic,
    design: Design,
    resamples: int,
    rng: np.random.Generator,
    *,
    first: int | None = None,
) -> float:
    """The two-sided p-value that two systems' rows are exchangeable (Fisher's randomisation).

    `pooled` holds one system's rows and then the other's. If they are paired, `design` describes
    one half, and each unit is swapped or not; few enough units are enumerated. If they are not,
    `design` describes both, `first` counts the first system's units, and units are dealt anew.
    Ties count, and so does the arrangement that was seen: p is never 0.
    """
    units = design.units(pooled.n // 2 if first is None else pooled.n)
    exact = first is None and units <= math.log2(resamples)
    total = 2**units if exact else resamples

    def gaps(chosen: Floats) -> Floats:
        weights = design.to_items(chosen)
        if first is None:
            weights = np.hstack([weights, 1 - weights])
        one, other = pooled(weights), pooled(1 - weights)
        return np.abs(one - other)

    seen = (np.arange(units)[None] < (first or units)).astype(float)
    observed = float(gaps(seen)[0]) - 1e-12 * abs(pooled.value())
    as_extreme = 0
    for run in chunks(total, pooled.n, least=_BLOCK):
        if exact:
            chosen = (np.array(run)[:, None] >> np.arange(units)) & 1
        elif first is None:
            chosen = rng.integers(2, size=(len(run), units), dtype=np.uint8)
        else:
            chosen = rng.permuted(np.repeat(seen, len(run), axis=0), axis=1)
        as_extreme += int(np.count_nonzero(~(gaps(chosen.astype(float)) < observed - 1e-14)))
    return as_extreme / total if exact else (as_extreme + 1) / (total + 1)
