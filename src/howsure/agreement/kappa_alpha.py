"""Agreement beyond chance: Cohen's (1960) and Fleiss' (1971) kappa, and Krippendorff's alpha.

Each is 1 − observed/expected disagreement. They differ in which ratings are paired, and in whether
chance may pair a rating with itself.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy

from howsure.agreement.distances import Distance, Squared, mid_ranks
from howsure.core.arrays import Floats, Ints
from howsure.stats.inference import Inference, student
from howsure.stats.resampling import Design

_PADDING = 2.0
_WARY_ITEMS = 300
_MOST_PADDED = 10
"""Of more labels than this, so many evenly spread ones carry the padding."""


def counted(rows: Ints, labels: Ints, size: int, weights: Floats | None = None) -> Any:
    """A sparse matrix of how often each row has each of `size` labels."""
    values = np.ones(len(rows)) if weights is None else weights
    return scipy.sparse.csr_array((values, (rows, labels)), (int(rows.max()) + 1, size))


@dataclass(frozen=True, eq=False)
class Agreement:
    """`first` counts each item's labels. For Cohen's kappa, `second` has the other rater's.

    With no `distance`, it is the ordinal one, which depends on how common each label is.
    """

    first: Any
    second: Any = None
    distance: Distance | None = None
    replaces: bool = True
    """Whether chance draws ratings with replacement, as for the kappas and not for alpha."""

    copies: float = 1.0
    """How many rows stand for one real item, on average. The padding weighs as many."""

    @property
    def n(self) -> int:
        return int(self.first.shape[0])

    def value(self) -> float:
        return _Sums(self, np.ones(self.n)).value

    def padded(self) -> tuple[Self, Floats]:
        """With an item for each ordered pair of the labels in use, and all items' weights.

        An added item has as many ratings as the real ones have on average, half of each label.
        """
        size = self.first.shape[1]
        both = self.first if self.second is None else self.first + self.second
        seen = np.flatnonzero(both.sum(axis=0))
        spread = np.linspace(0, len(seen) - 1, min(len(seen), _MOST_PADDED))
        used = seen[spread.round().astype(np.int64)]
        rows = np.arange(len(used) ** 2)
        one, other = (
            counted(rows, labels, size)
            for labels in (used.repeat(len(used)), self._partners(used, both))
        )
        weights = np.concatenate(
            [np.ones(self.n), np.full(len(rows), self.copies * _PADDING / len(rows))]
        )

        def under(real: Any, added: Any) -> Any:
            return scipy.sparse.vstack([real, added], format="csr")

        if self.second is None:
            each = self.first.sum() / self.n / 2
            return replace(self, first=under(self.first, (one + other) * each)), weights
        return replace(
            self, first=under(self.first, one), second=under(self.second, other)
        ), weights

    def _partners(self, used: Ints, counts: Any) -> Ints:
        """For each of the `used` labels in turn all of them, but none too far from it.

        On an ordered scale, raters who never differ by more than a step are not taken to differ by
        all of it. The limit is the farthest apart that two ratings of one item are, and more for
        few items, which may have missed a rater's slips.
        """
        size, distance = counts.shape[1], self.distance or mid_ranks(counts.sum(axis=0))
        items = np.arange(self.n)
        ends = (
            counted(items, pick.reduceat(counts.indices, counts.indptr[:-1]), size)
            for pick in (np.minimum, np.maximum)
        )
        farthest = float(distance.across(*ends).max())
        if farthest <= 1e-12:  # no disagreement says how large one may be
            return np.tile(used, len(used))
        partners, limit = [], farthest * (1 + _WARY_ITEMS * self.copies / self.n)
        for label in used.tolist():
            near = np.flatnonzero(distance.towards(np.eye(1, size, label)[0]) <= limit)
            partners.append(np.clip(used, near[0], near[-1]))
        return np.concatenate(partners)

    def inference(self, level: float, clusters: Ints | None = None) -> Inference:
        """The padded jackknife, over items or their clusters.

        A small sample may miss the rare disagreements, or the rare agreements, that set the
        coefficient. So the interval is centred on the value with two items' worth of every pair of
        labels added, and its variance includes theirs. The value itself is the plain one.
        """
        value, name = self.value(), "padded jackknife"
        if math.isnan(value) or self.n < 2:
            return Inference(value=value, method=name)
        padded, weights = self.padded()
        sums = _Sums(padded, weights)
        left_out = sums.without(None)
        added = self.copies * float(
            ((left_out[self.n :] - sums.value) ** 2 / weights[self.n :]).sum()
        )

        def around(values: Floats, units: float, method: str) -> Inference:
            se = math.sqrt((len(values) - 1) * float(values.var()) + added)
            return student(sums.value, se, max(1.0, units - 1), level, method)

        found = around(left_out[: self.n], self.n, name)
        if clusters is not None:
            design = Design(clusters)
            if design.units(self.n) < 2:
                return Inference(value=value, method=name)
            whole = sums.without(counted(clusters, np.arange(self.n), padded.n))
            found = around(
                whole, design.effective_units(np.ones(self.n)), "padded cluster jackknife"
            ).widened(found, level)
        low, high = min(value, max(-1.0, found.low)), max(value, min(1.0, found.high))
        return replace(found, value=value, low=low, high=high)


class _Sums:
    """The coefficient's totals under some weights, from which items can be taken out again."""

    def __init__(self, of: Agreement, weights: Floats) -> None:
        self.of, self.weights = of, weights
        self.sides = of.first, of.first if of.second is None else of.second
        self.margins = [weights @ side for side in self.sides]
        self.distance = of.distance or mid_ranks(self.margins[0])
        self.sizes = of.first @ np.ones(of.first.shape[1])
        self.partners = self.sizes - 1 if of.second is None else self.sizes
        self.within = self.distance.across(*self.sides)
        self.towards = [self.distance.towards(margin) for margin in self.margins]
        self.observed = float(weights @ (self.within / self.partners))
        self.expected = float(self.margins[0] @ self.towards[1])
        varied = np.count_nonzero(self.margins[0] + self.margins[1]) > 1
        self.value = (
            float(self._of(weights @ self.sizes, self.observed, self.expected))
            if varied
            else math.nan
        )

    def _of(self, ratings: Any, observed: Any, expected: Any) -> Any:
        return 1 - (ratings - (not self.of.replaces)) * observed / expected

    def without(self, groups: Any) -> Floats:
        """The value with each item left out, or each row of a sparse matrix of items."""
        first, second = self.sides
        each = self.weights[:, None] * np.column_stack(
            [
                self.sizes,
                self.within / self.partners,
                first @ self.towards[1] + second @ self.towards[0],
                first @ self._through_ranks(),
            ]
        )
        within = self.weights**2 * self.within
        if groups is not None:
            each, within = groups @ each, self.distance.across(groups @ first, groups @ second)
        ratings, observed, expected, moved = each.T
        rest = (
            self.weights @ self.sizes - ratings,
            self.observed - observed,
            self.expected - expected + within,
        )
        return np.asarray(self._of(*rest) - moved, dtype=float)

    def _through_ranks(self) -> Floats:
        """How one more rating of each label moves the ordinal alpha, by moving the mid-ranks."""
        counts, margin = self.of.first, self.margins[0]
        if self.of.distance is not None:
            return np.zeros(len(margin))
        assert isinstance(self.distance, Squared)
        x, shares = self.distance.places, self.weights / self.partners
        observed = x * ((shares * self.sizes) @ counts) - (shares * (counts @ x)) @ counts
        expected = margin * (margin.sum() * x - margin @ x)
        slope = (
            -4
            * (1 - self.value)
            * (observed / self.observed - expected / self.expected)
            / self.distance.range
        )
        return np.asarray(slope[::-1].cumsum()[::-1] - slope / 2, dtype=float)
