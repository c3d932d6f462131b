"""How far apart two labels are, and sums of that over sets of labels.

A set is a row of counts in a sparse matrix, so the work follows the number of ratings.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from howsure.core.arrays import Floats

LARGEST_TABLE = 3000
"""The most labels whose distances have no shortcut."""
_CELLS = 1 << 20


class Distance(ABC):
    """From 0 for the same label to 1 for the two farthest apart."""

    @abstractmethod
    def towards(self, counts: Floats) -> Floats:
        """For each label, the sum of its distances to the counted ones."""

    @abstractmethod
    def across(self, first: Any, second: Any) -> Floats:
        """For each row, the sum over every pair of a label in `first` and one in `second`."""


def _sums(matrix: Any) -> Floats:
    return np.asarray(matrix.tocsr() @ np.ones(matrix.shape[1]), dtype=float)


class Nominal(Distance):
    def towards(self, counts: Floats) -> Floats:
        return np.asarray(counts.sum() - counts, dtype=float)

    def across(self, first: Any, second: Any) -> Floats:
        return _sums(first) * _sums(second) - _sums(first.multiply(second))


class Squared(Distance):
    """The square of the difference of their places, as a share of the range."""

    def __init__(self, places: Floats) -> None:
        self.range = float(np.ptp(places)) or 1.0
        self.places = (places - np.median(places)) / self.range

    def towards(self, counts: Floats) -> Floats:
        x = self.places
        return np.asarray(counts.sum() * x**2 - 2 * x * (counts @ x) + counts @ x**2, dtype=float)

    def across(self, first: Any, second: Any) -> Floats:
        powers = self.places[:, None] ** np.arange(3)
        (m, x, xx), (n, y, yy) = (first @ powers).T, (second @ powers).T
        return np.asarray(np.maximum(0, m * yy + n * xx - 2 * x * y), dtype=float)


@dataclass(frozen=True, eq=False)
class Tabled(Distance):
    table: Floats

    @classmethod
    def of(cls, places: Floats, between: Callable[[Floats, Floats], Floats]) -> Self:
        table = between(places[:, None], places)
        return cls(table / (table.max() or 1))

    def towards(self, counts: Floats) -> Floats:
        return self.table @ counts

    def across(self, first: Any, second: Any) -> Floats:
        step = max(1, _CELLS // len(self.table))
        parts = (slice(at, at + step) for at in range(0, first.shape[0], step))
        return np.concatenate(
            [_sums(second[own].multiply(first[own] @ self.table)) for own in parts]
        )


def linear(places: Floats) -> Distance:
    return Tabled.of(places, lambda x, y: np.abs(x - y))


def ratio(values: Floats) -> Distance:
    return Tabled.of(values, lambda x, y: ((x - y) / np.where(x + y > 0, x + y, 1)) ** 2)


def mid_ranks(counts: Floats) -> Squared:
    """Krippendorff's ordinal distance: by how many ratings lie between the two labels."""
    return Squared(counts.cumsum() - counts / 2)
