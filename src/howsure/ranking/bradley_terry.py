"""Bradley and Terry's (1952) model: P(a beats b) = σ(strength of a − strength of b + styles).

Votes are first reduced to the wins and totals of distinct contests, so a fit takes a time that
follows the number of pairs and not of votes. Parameters are the strengths, which add up to 0, and
then the styles' effects.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import scipy

from howsure.core.arrays import Floats, Ints

_STEPS = 60
_CERTAIN = 25.0
"""Log-odds past which a style's effect is running off to infinity."""


class NoFitError(ArithmeticError):
    """The likelihood has no single finite maximum."""


@dataclass(frozen=True, eq=False)
class Contests:
    """The rows of the model's design, with the products that it needs."""

    a: Ints
    b: Ints
    styles: Floats
    systems: int

    @property
    def width(self) -> int:
        return self.systems + int(self.styles.shape[1])

    def take(self, rows: Ints) -> Self:
        return type(self)(self.a[rows], self.b[rows], self.styles[rows], self.systems)

    def logits(self, theta: Floats) -> Floats:
        gaps: Floats = theta[self.a] - theta[self.b]
        return gaps + self.styles @ theta[self.systems :] if self.styles.size else gaps

    def per_system(self, values: Floats, sign: int = 1) -> Floats:
        """Each system's sum of its rows' values; with sign −1, as seen from its own side."""
        first, second = (np.bincount(side, values, self.systems) for side in (self.a, self.b))
        return np.asarray(first + sign * second, dtype=float)

    def gather(self, values: Floats) -> Floats:
        """XᵀV."""
        return np.concatenate([self.per_system(values, -1), values @ self.styles])

    def gram(self, weights: Floats) -> Floats:
        """XᵀWX."""
        k, gram = self.systems, np.zeros((self.width, self.width))
        met = np.bincount(self.a * k + self.b, weights, k * k).reshape(k, k)
        met = met + met.T
        gram[:k, :k] = np.diag(met.sum(axis=1)) - met
        for at, style in enumerate(self.styles.T, k):
            gram[at] = gram[:, at] = self.gather(weights * style)
        return gram

    def variances(self, covariance: Floats) -> Floats:
        """Of each row's log-odds."""
        k, a, b = self.systems, self.a, self.b
        mixed = 2 * (covariance[a, k:] - covariance[b, k:]) + self.styles @ covariance[k:, k:]
        found: Floats = covariance[a, a] + covariance[b, b] - 2 * covariance[a, b]
        found += (mixed * self.styles).sum(axis=1)
        return found

    def matrix(self) -> Any:
        """X, sparse."""
        rows = np.arange(len(self.a))
        places = np.tile(rows, 2), np.concatenate([self.a, self.b])
        signs = scipy.sparse.csr_array(
            (np.repeat([1.0, -1.0], len(rows)), places), (len(rows), self.systems)
        )
        return scipy.sparse.hstack([signs, scipy.sparse.csr_array(self.styles)], format="csr")

    def inverse(self, gram: Floats) -> Floats:
        """The inverse among parameters whose strengths add up to 0."""
        k, filled = self.systems, gram.copy()
        scale = np.trace(gram[:k, :k]) / k
        filled[:k, :k] += scale / k
        try:
            inverse = np.linalg.inv(filled)
        except np.linalg.LinAlgError:
            raise NoFitError from None
        inverse[:k, :k] -= 1 / (scale * k)
        return np.asarray(inverse, dtype=float)


def chance(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def groups_of(
    a: Ints, b: Ints, systems: int, connection: Literal["weak", "strong"] = "weak"
) -> Ints:
    """The group of each system, where links run from `a` to `b`."""
    links = scipy.sparse.csr_array((np.ones(len(a)), (a, b)), (systems, systems))
    return np.asarray(
        scipy.sparse.csgraph.connected_components(links, connection=connection)[1], dtype=np.int64
    )


def links(contests: Contests, wins: Floats, totals: Floats) -> tuple[Ints, Ints]:
    """Who beat or tied with whom."""
    won, lost = wins > 0, wins < totals
    winners = np.concatenate([contests.a[won], contests.b[lost]])
    return winners, np.concatenate([contests.b[won], contests.a[lost]])


def circles(contests: Contests, wins: Floats, totals: Floats) -> Ints:
    """Groups in which each system beat or tied each other one, directly or through others.

    The maximum is finite only if there is just one (Ford, 1957).
    """
    return groups_of(*links(contests, wins, totals), contests.systems, "strong")


def padding(contests: Contests, totals: Floats, circle: Ints) -> Floats:
    """Tied votes to add to each row: one for each circle, spread over its votes with the others."""
    ours, theirs = circle[contests.a], circle[contests.b]
    across = totals * (ours != theirs)
    size = len(circle)
    votes = np.bincount(ours, across, size) + np.bincount(theirs, across, size)
    return np.asarray(across / np.maximum(1, np.minimum(votes[ours], votes[theirs])), dtype=float)


def styles_are_apart(contests: Contests, totals: Floats) -> bool:
    """Whether each style varies in a way that the systems and the other styles do not explain."""
    k, gram = contests.systems, contests.gram(totals)
    sizes = np.sqrt(np.diag(gram)[k:])
    if not sizes.all():
        return False
    plain = Contests(contests.a, contests.b, contests.styles[:, :0], k)
    left = gram[k:, k:] - gram[k:, :k] @ plain.inverse(gram[:k, :k]) @ gram[:k, k:]
    return bool((np.linalg.eigvalsh(left / np.outer(sizes, sizes)) > 1e-8).all())


def fit(
    contests: Contests, wins: Floats, totals: Floats, near: tuple[Floats, Floats] | None = None
) -> Floats:
    """Maximum likelihood by Newton's method.

    `near` is the solution and inverse Hessian of like votes. That inverse then serves for as long
    as the steps shrink quickly, which spares a resample all the algebra.
    """
    theta, inverse = near or (np.zeros(contests.width), None)
    last, tolerance = np.inf, 1e-5 if near else 1e-9

    def likelihood(at: Floats) -> float:
        logits = contests.logits(at)
        return float(wins @ logits - totals @ np.logaddexp(0, logits))

    for _ in range(_STEPS):
        logits = contests.logits(theta)
        if np.abs(contests.styles @ theta[contests.systems :]).max() > _CERTAIN:
            break
        p = chance(logits)
        own = contests.inverse(contests.gram(totals * p * (1 - p))) if inverse is None else inverse
        step = own @ contests.gather(wins - totals * p)
        size = float(np.abs(step).max())
        if not np.isfinite(size):
            break
        if size < tolerance:
            return theta + step
        if size > 0.5:
            step, before = step * min(1, 3 / size), likelihood(theta)
            while likelihood(theta + step) < before and np.abs(step).max() > 0.1:
                step = step / 2
        theta, inverse, last = theta + step, inverse if size < last / 3 else None, size
    raise NoFitError
