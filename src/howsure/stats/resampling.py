"""Resampling by weights: the bootstrap, the jackknife, permutations and Dirichlet draws.

Weights are made a chunk at a time, so memory does not grow with the number of resamples.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints, positions
from howsure.core.errors import HowsureError
from howsure.core.statistic import Statistic

_PRIOR, _MOST_CELLS = 2.0, 512  # the Dirichlet prior's total weight, and the cells that carry it

_CHUNK = 1 << 16  # weights held at once: small enough to stay in a core's cache
_BLOCK = 16  # but a matrix product wants this many vectors, where memory allows


@dataclass(frozen=True)
class Design:
    """A sampling design: each item's cluster and stratum, coded from 0 with no gaps, or None."""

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
    """Ranges over `total` weight vectors of this width, each small enough to hold at once."""
    step = max(1, _CHUNK // width, min(least, 64 * _CHUNK // width))
    return (range(start, min(total, start + step)) for start in range(0, total, step))


def collapse(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows and how often each occurs."""
    # Sorting one number per row is far quicker than sorting rows.
    key = np.zeros(len(rows))
    for index, column in enumerate(rows.T):
        key += column * math.log(2.5 + index)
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
        for chunk in chunks(resamples, width, least=_BLOCK if terms.shape[1] > 8 else 1):
            sums = np.sum([draw(len(chunk)) for _, draw in summers], axis=0)
            draws[chunk.start : chunk.stop] = statistic.of(sums)
        return draws
    for chunk in chunks(resamples, statistic.n):
        if len(blocks) == 1:
            weights = _counts(len(blocks[0]), len(chunk), rng)
        else:
            weights = np.empty((len(chunk), design.units(statistic.n)))
            for block in blocks:
                weights[:, block] = _counts(len(block), len(chunk), rng)
        draws[chunk.start : chunk.stop] = statistic(design.to_items(weights))
    return draws


def jackknife(statistic: Statistic, design: Design) -> Floats:
    """The statistic with each unit left out in turn."""
    if statistic.left_out:
        return statistic.left_out(design.clusters)
    units = design.units(statistic.n)
    values = np.empty(units)
    if statistic.terms is not None:
        terms = design.totals(statistic.terms)
        total = terms.sum(axis=0)
        for chunk in chunks(units, terms.shape[1]):
            values[chunk.start : chunk.stop] = statistic.of(total - terms[chunk.start : chunk.stop])
        return values
    for chunk in chunks(units, statistic.n):
        weights = np.ones((len(chunk), units))
        weights[np.arange(len(chunk)), chunk] = 0
        values[chunk.start : chunk.stop] = statistic(design.to_items(weights))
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

    def gaps(assignment: Floats) -> Floats:
        weights = design.to_items(assignment)
        if first is None:
            weights = np.hstack([weights, 1 - weights])
        one, other = pooled(weights), pooled(1 - weights)
        return np.abs(one - other)

    unpermuted = (np.arange(units)[None] < (first or units)).astype(float)
    observed = float(gaps(unpermuted)[0]) - 1e-12 * abs(pooled.value())
    as_extreme = 0
    for chunk in chunks(total, pooled.n, least=_BLOCK):
        if exact:
            assignment = (np.array(chunk)[:, None] >> np.arange(units)) & 1
        elif first is None:
            assignment = rng.integers(2, size=(len(chunk), units), dtype=np.uint8)
        else:
            assignment = rng.permuted(np.repeat(unpermuted, len(chunk), axis=0), axis=1)
        as_extreme += int(np.count_nonzero(~(gaps(assignment.astype(float)) < observed - 1e-14)))
    return as_extreme / total if exact else (as_extreme + 1) / (total + 1)


def dirichlet_draws(
    codes: Floats,
    classes: Floats,
    statistic_of: Callable[[Floats], Statistic],
    resamples: int,
    rng: np.random.Generator,
) -> Floats:
    """Draws of a confusion table's statistic under Dirichlet(counts + 2/cells), for iid items.

    `codes` has a row per item: the gold class, then each system's. Unlike a bootstrap, this gives
    weight to cells that the sample happened to miss. With more than two classes the prior still
    makes each system right half the time, and past 512 cells a random 512 carry it.
    """
    observed, counts = collapse(codes)
    width = codes.shape[1]
    if len(classes) ** width <= _MOST_CELLS:
        cells = np.array(list(itertools.product(classes, repeat=width)))
        shares = np.where(cells[:, 1:] == cells[:, :1], len(classes) - 1.0, 1.0).prod(axis=1)
    else:
        gold = rng.integers(len(classes), size=(_MOST_CELLS, 1))
        errors = rng.integers(1, len(classes), (_MOST_CELLS, width - 1))
        errors *= rng.integers(2, size=errors.shape)
        cells = classes[np.hstack([gold, (gold + errors) % len(classes)])]
        shares = np.ones(_MOST_CELLS)
    table, cell_index = np.unique(np.vstack([observed, cells]), axis=0, return_inverse=True)
    mass = np.concatenate([counts, _PRIOR * shares / shares.sum()])
    shape = np.bincount(cell_index.ravel(), weights=mass)
    statistic = statistic_of(table)
    sizes = map(len, chunks(resamples, len(table), least=_BLOCK))
    return np.concatenate([statistic(rng.standard_gamma(shape, (n, len(shape)))) for n in sizes])
