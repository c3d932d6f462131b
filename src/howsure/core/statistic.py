"""A statistic: a function from weights on the items to a number.

A slice, a bootstrap, a jackknife and a permutation are each a way of making weights, so anything
that is a `Statistic` gets all of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from howsure.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Statistic:
    """Turns a batch of weight vectors over `n` items into a batch of values.

    An additive statistic has `terms`, a row per item, and `evaluate` takes `weights @ terms`.
    Otherwise `evaluate` takes the weights themselves. Where a value is undefined it is NaN.
    """

    n: int
    evaluate: Callable[[Floats], Floats]
    terms: Floats | None = None
    left_out: Callable[[Ints | None], Floats] | None = None
    """If it has no terms, any quick way to its value without each cluster, or else each item."""

    def __call__(self, weights: Floats) -> Floats:
        return self.of(weights if self.terms is None else weights @ self.terms)

    def of(self, batch: Floats) -> Floats:
        """`evaluate`, with no warning for what is undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.evaluate(batch)

    def value(self) -> float:
        """The statistic with every item counted once."""
        return float(self(np.ones((1, self.n)))[0])

    def only(self, index: Ints) -> "Statistic":
        """The statistic of these items alone, still taking weights on all of them."""
        kept = np.zeros(self.n)
        kept[index] = 1
        if self.terms is None:
            return Statistic(self.n, lambda weights: self.evaluate(weights * kept))
        return Statistic(self.n, self.evaluate, self.terms * kept[:, None])


def weighted_sum(parts: Sequence[tuple[float, Statistic]]) -> Statistic:
    """A linear combination of statistics of the same items: a difference, or a mean of seeds."""
    if len(parts) == 1 and parts[0][0] == 1:
        return parts[0][1]
    factors = np.array([factor for factor, _ in parts])
    blocks = [part.terms for _, part in parts if part.terms is not None]
    additive = len(blocks) == len(parts)
    edges = np.cumsum([block.shape[1] for block in blocks])[:-1]

    def evaluate(batch: Floats) -> Floats:
        if additive:
            sums = np.split(batch, edges, axis=1)
            values = np.array(
                [part.of(part_sums) for (_, part), part_sums in zip(parts, sums, strict=True)]
            )
        else:
            values = np.array([part(batch) for _, part in parts])
        return combined(values)

    def combined(values: Floats) -> Floats:
        total = factors @ values
        # Equal systems must differ by exactly 0, whatever order their sums were taken in.
        return np.where(np.abs(total) <= 1e-13 * np.abs(values).max(axis=0), 0.0, total)

    quick = [part.left_out for _, part in parts if part.left_out]

    def left_out(clusters: Ints | None) -> Floats:
        return combined(np.array([of_part(clusters) for of_part in quick]))

    terms = np.hstack(blocks) if additive else None
    return Statistic(parts[0][1].n, evaluate, terms, left_out if len(quick) == len(parts) else None)
