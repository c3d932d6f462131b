"""Bradley-Terry strengths from counted votes, and how uncertain they are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from howsure.core.arrays import Floats, Ints
from howsure.ranking.bradley_terry import Contests, NoFitError, chance, circles, fit, links, padding

_MANY = 100_000
"""With so many votes, a resample's total may vary, and independent counts are quicker to draw."""
_JACKKNIFED = 100
"""Leaving out a cluster takes a solve, and matters only for those that sway the fit."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Votes counted by contest, outcome and cluster."""

    contests: Contests
    row: Ints
    outcome: Floats
    count: Floats
    cluster: Ints | None

    @classmethod
    def of(cls, votes: Contests, outcome: Floats, count: Floats, cluster: Ints | None) -> Self:
        """From a row for each vote. Which system came first is dropped, but for any style."""
        k, swapped = votes.systems, votes.a > votes.b
        pair = np.minimum(votes.a, votes.b) * k + np.maximum(votes.a, votes.b)
        styles = np.where(swapped[:, None], -votes.styles, votes.styles)
        row = _ranks(pair)
        for style in styles.T:
            row = _ranks(row * len(row) + _ranks(style))
        first = np.empty(row.max() + 1, dtype=np.int64)
        first[row] = np.arange(len(row))
        contests = Contests(pair[first] // k, pair[first] % k, styles[first], k)
        halves = (2 * np.where(swapped, 1 - outcome, outcome)).astype(np.int64)
        clusters = 1 if cluster is None else int(cluster.max()) + 1
        keys = (row * 3 + halves) * clusters + (0 if cluster is None else cluster)
        cells, place = np.unique(keys.astype(np.int64), return_inverse=True)
        own, counted = cells // clusters, np.bincount(place, count).astype(float)
        return cls(
            contests, own // 3, own % 3 / 2, counted, None if cluster is None else cells % clusters
        )

    def by_row(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.row, values), dtype=float)

    def sums(self, count: Floats) -> tuple[Floats, Floats]:
        """Each contest's wins for its first system, and its votes."""
        return self.by_row(count * self.outcome), self.by_row(count)


def _ranks(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def of_differences(covariance: Floats) -> Floats:
    """The variance of each strength less each other one; and last, less the mean."""
    padded = np.pad(covariance, (0, 1))
    own = np.diag(padded)
    return np.asarray(np.maximum(0, own[:, None] + own - 2 * padded), dtype=float)


class Strengths:
    """The fit to votes among systems that are all connected."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.contests = tally, tally.contests
        self.wins, self.totals = tally.sums(tally.count)
        self.circle = circles(self.contests, self.wins, self.totals)
        self.added = padding(self.contests, self.totals, self.circle)
        self.theta = fit(self.contests, self.wins + self.added / 2, self.totals + self.added)
        self.p: Floats = chance(self.contests.logits(self.theta))
        self.information = (self.totals + self.added) * self.p * (1 - self.p)
        self.hessian = self.contests.gram(self.information)
        self.inverse = self.contests.inverse(self.hessian)
        self.residuals = tally.outcome - self.p[tally.row]

    @cached_property
    def leverage(self) -> Floats:
        """Each row's share in fitting itself."""
        leverage: Floats = self.information * self.contests.variances(self.inverse)
        return leverage

    def sandwich(self) -> Floats:
        """Huber and White's covariance, for independent votes.

        A fit absorbs part of each residual, and a few votes may all be ties. So each vote gets
        back its leverage's share of the variance that the model gives it.
        """
        spread = self.p * (1 - self.p)
        squares = self.tally.by_row(self.tally.count * self.residuals**2)
        squares += self.added * (0.25 + (self.p - 0.5) ** 2) + self.leverage * spread
        return self.inverse @ self.contests.gram(squares) @ self.inverse

    def _weighty_clusters(self) -> Iterator[tuple[int, Floats]]:
        """Those that sway the fit most, each with its own part of the Hessian."""
        tally = self.tally
        assert tally.cluster is not None
        share = tally.count / self.totals[tally.row]
        sway = np.bincount(tally.cluster, share * self.leverage[tally.row]).round(10)
        for cluster in np.argsort(-sway, kind="stable")[:_JACKKNIFED].tolist():
            cells = np.flatnonzero(tally.cluster == cluster)
            rows = tally.row[cells]
            yield (
                cluster,
                self.contests.take(rows).gram(tally.count[cells] * (self.p * (1 - self.p))[rows]),
            )

    def cluster_sandwich(self) -> Floats:
        """From one Newton step without each cluster, as the plain sum is too small with few."""
        tally, k = self.tally, self.contests.systems
        assert tally.cluster is not None
        totals = scipy.sparse.csr_array((tally.count * self.residuals, (tally.cluster, tally.row)))
        scores = totals @ self.contests.matrix()
        covariance, light = np.zeros(self.hessian.shape), np.ones(scores.shape[0], dtype=bool)
        for cluster, own in self._weighty_clusters():
            # A little of it stays, for a system that is in no other cluster.
            rest = self.hessian - 0.99 * own
            rest[:k, :k] += np.trace(rest[:k, :k]) / k**2
            step = np.linalg.solve(rest, scores[[cluster]].toarray()[0])
            covariance += np.outer(step, step)
            light[cluster] = False
        others = scores[np.flatnonzero(light)]
        covariance += self.inverse @ (others.T @ others).toarray() @ self.inverse
        return covariance

    @cached_property
    def effective_clusters(self) -> Floats:
        """For each parameter, how many equal clusters its votes are worth (Kish)."""
        tally = self.tally
        assert tally.cluster is not None
        votes = scipy.sparse.csr_array((tally.count, (tally.cluster, tally.row)))
        sizes = votes @ abs(self.contests.matrix())
        return np.asarray(sizes.sum(axis=0) ** 2 / sizes.multiply(sizes).sum(axis=0), dtype=float)

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """For each gap, as in `of_differences`: one less than the clusters that it rests on.

        Those are no more than either system's, nor than the clusters' shares in its variance are
        worth. Two groups of systems may have many clusters each, and few between them.
        """
        k = self.contests.systems
        if self.tally.cluster is None:
            return np.full((k + 1, k + 1), np.inf)
        inverse, own = self.inverse[:k], np.append(self.effective_clusters[:k], np.inf)
        squares = sum(
            of_differences(inverse @ part @ inverse.T) ** 2 for _, part in self._weighty_clusters()
        )
        worth = of_differences(inverse[:, :k]) ** 2 / np.maximum(squares, 1e-300)
        np.fill_diagonal(worth, own.min())
        return np.asarray(np.maximum(1, np.minimum(worth, np.minimum(own[:, None], own)) - 1))

    def chains(self) -> Any:
        """Whether wins and ties lead from each system to each other one."""
        winners, losers = links(self.contests, self.wins, self.totals)
        graph = scipy.sparse.csr_array(
            (np.ones(len(winners)), (winners, losers)), (self.contests.systems,) * 2
        )
        return np.isfinite(scipy.sparse.csgraph.shortest_path(graph, "D", unweighted=True))

    def bootstrap(self, resamples: int, rng: np.random.Generator) -> Floats:
        """The parameters on resampled votes, or clusters. A resample with no fit is left out."""
        tally, draws = self.tally, []
        total, shares = int(tally.count.sum()), tally.count / tally.count.sum()
        clusters = 0 if tally.cluster is None else int(tally.cluster.max()) + 1
        for _ in range(resamples):
            if tally.cluster is None and total >= _MANY:
                count = rng.poisson(tally.count).astype(float)
            elif tally.cluster is None:
                count = rng.multinomial(total, shares).astype(float)
            else:
                drawn = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)
                count = tally.count * drawn[tally.cluster]
            wins, totals = tally.sums(count)
            if not ((wins > 0) & (wins < totals)).all():
                added = padding(self.contests, self.totals, circles(self.contests, wins, totals))
                wins, totals = wins + added / 2, totals + added
            with suppress(NoFitError):
                draws.append(fit(self.contests, wins, totals, (self.theta, self.inverse)))
        return np.array(draws)
