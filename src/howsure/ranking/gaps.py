"""The gaps between Bradley-Terry strengths, with their limits and p-values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from howsure.core.arrays import Floats
from howsure.ranking.strengths import Strengths, of_differences
from howsure.stats.distributions import critical

_WELL_KNOWN = 200
"""With this much information on a system, its likelihood is as good as normal."""
_SHIFTS = np.geomspace(0.01, 30, 60)
_STEP, _STEPS = 0.25, 20


class Gaps:
    """Each matrix holds a row's system less a column's, in log-odds. The last of each is the mean.

    The error is the largest that any of the `covariances` gives, so that neither clusters nor
    resampling make it smaller than the sandwich's. The limits follow the shape of each system's own
    likelihood. Wald's symmetric ones would give 40 wins of 41 a weaker verdict than 40 of 50.
    """

    def __init__(self, fit: Strengths, covariances: Sequence[Floats], level: float) -> None:
        k = self._k = fit.contests.systems
        theta = np.append(fit.theta[:k], 0)
        self.value = np.round(theta[:, None] - theta, 12)
        self.se = np.sqrt(np.max([of_differences(c[:k, :k]) for c in covariances], axis=0))
        self.df = fit.degrees_of_freedom
        clustered = fit.tally.cluster is not None
        self._shapes = self._shapes_of(fit)
        z = (
            scipy.special.stdtrit(self.df, 0.5 + level / 2)
            if clustered
            else np.full(self.se.shape, critical(level))
        )
        self.low = self.value - self._reach(z)
        shown = self._distance()
        p = 2 * (scipy.special.stdtr(self.df, -shown) if clustered else scipy.special.ndtr(-shown))
        if fit.added.any():
            # Only a chain of wins or ties can show one system above another; an added tie cannot.
            unfounded = np.pad(~fit.chains(), (0, 1)) & (self.value > 0)
            p[unfounded], self.low[unfounded] = 1, np.minimum(self.low[unfounded], 0)
        self.p = np.where(self.value > 0, p, p.T)
        self.high = -self.low.T
        if clustered and not np.any(fit.tally.cluster):  # one cluster
            self.se, self.low, self.high, self.p = np.full((4, k + 1, k + 1), math.nan)

    def _shapes_of(self, fit: Strengths) -> tuple[Floats, Floats, Floats] | None:
        """What the likelihood adds to Wald's variance, by system and z, downwards and upwards.

        That is from how far a strength must move, with the others held, for the root of the
        likelihood ratio to reach z. The last part is how much of it each gap takes.
        """
        contests, k = fit.contests, self._k
        own = np.diag(fit.hessian)[:k]
        if not (vague := own < _WELL_KNOWN).any():
            return None
        rows = np.flatnonzero(vague[contests.a] | vague[contests.b])
        part, added = contests.take(rows), fit.added[rows]
        wins, totals, logits = (
            fit.wins[rows] + added / 2,
            fit.totals[rows] + added,
            part.logits(fit.theta),
        )

        def lost(shift: float) -> Floats:
            change = totals * (np.logaddexp(0, logits + shift) - np.logaddexp(0, logits))
            return np.asarray(change - wins * shift, dtype=float)

        z, excess = _STEP * np.arange(1, _STEPS + 1), np.zeros((2, k + 1, _STEPS + 1))
        for side, sign in enumerate((-1, 1)):
            drops = [
                np.bincount(part.a, lost(sign * s), k) + np.bincount(part.b, lost(-sign * s), k)
                for s in _SHIFTS
            ]
            roots = np.sqrt(2 * np.maximum(drops, 0))
            for at in np.flatnonzero(vague).tolist():
                excess[side, at, 1:] = (np.interp(z, roots[:, at], _SHIFTS) / z) ** 2 - 1 / own[at]
        # Two systems that met only each other have one likelihood between them, not one each.
        alone, weights = np.append(1 / own, 0), np.ones((k + 1, k + 1))
        weights[k] = weights[:, k] = (1 - 1 / k) ** 2
        whole = np.maximum(of_differences(fit.inverse[:k, :k]), weights * (alone[:, None] + alone))
        return excess[0], excess[1], weights * self.se**2 / np.maximum(whole, 1e-300)

    def _reach(self, z: Any) -> Floats:
        """How far below its value each gap is at z standard errors."""
        variance = self.se**2
        if self._shapes:
            down, up, share = self._shapes
            step, rest = np.divmod(np.minimum(z / _STEP, _STEPS - 1e-9), 1)
            row, step = np.arange(self._k + 1)[:, None], step.astype(np.int64)
            for table, system in ((down, row), (up, row.T)):
                variance = variance + share * (
                    (1 - rest) * table[system, step] + rest * table[system, step + 1]
                )
        return np.asarray(z * np.sqrt(np.maximum(variance, 0)), dtype=float)

    def _distance(self) -> Floats:
        """The z at which each positive gap's lower limit is 0."""
        plain: Floats = np.maximum(self.value, 0) / np.maximum(self.se, 1e-300)
        if not self._shapes:
            return plain
        low, high = np.zeros(plain.shape), 10 * plain
        for _ in range(32):
            short = self._reach(middle := (low + high) / 2) < self.value
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return low
