"""NumPy array types, and grouping of an array by value."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Texts = NDArray[Any]

TEXT = np.dtypes.StringDType()


def texts(values: Iterable[str]) -> Texts:
    return np.array(list(values), dtype=TEXT)


def factorize(values: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """A code for each value, and the distinct values in order of first appearance."""
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        firsts = np.full(int(values.max()) + 1, len(values))  # small numbers need no sorting
        np.minimum.at(firsts, values, np.arange(len(values)))
        order = np.argsort(firsts)
        return np.argsort(order)[values], order[firsts[order] < len(values)].tolist()
    if values.dtype.kind in "iu":
        unique, first, place = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return np.argsort(order)[place], unique[order].tolist()
    seen: dict[Any, int] = {}
    codes = np.empty(len(values), dtype=np.int64)
    step = 1 << 16  # so that millions of values are never all Python objects at once
    for start in range(0, len(values), step):
        chunk = values[start : start + step].tolist()
        for value in dict.fromkeys(chunk):
            seen.setdefault(value, len(seen))
        codes[start : start + step] = np.fromiter(
            map(seen.__getitem__, chunk), np.int64, len(chunk)
        )
    return codes, list(seen)


def positions(codes: Ints) -> list[Ints]:
    """Where each code from 0 up stands."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def groups(values: NDArray[Any]) -> dict[Any, Ints]:
    """Where each distinct value stands, in order of first appearance."""
    codes, names = factorize(values)
    return dict(zip(names, positions(codes), strict=False))


@dataclass(frozen=True, eq=False)
class Coded(Sequence[Any]):
    """A long sequence of few values, as each one's position among them."""

    codes: Ints
    values: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Any) -> Any:
        codes = self.codes[index]
        return Coded(codes, self.values) if isinstance(index, slice) else self.values[codes]

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())

    def __contains__(self, value: object) -> bool:
        return self.count(value) > 0

    def count(self, value: Any) -> int:
        codes = [code for code, own in enumerate(self.values) if own == value]
        return sum(int(np.count_nonzero(self.codes == code)) for code in codes)


def distinct(values: Sequence[Any]) -> Sequence[Any]:
    """Each value at least once, for a check that need not see the repeats."""
    return values.values if isinstance(values, Coded) else values


def mapped(function: Callable[[Any], Any], values: Sequence[Any]) -> Sequence[Any]:
    results = list(map(function, distinct(values)))
    return Coded(values.codes, results) if isinstance(values, Coded) else results


def as_array(values: Sequence[Any], dtype: Any) -> NDArray[Any]:
    array = np.array(distinct(values), dtype=dtype)
    return array[values.codes] if isinstance(values, Coded) else array


def pair_counts(left: Sequence[Any], right: Sequence[Any]) -> Counter[tuple[Any, Any]]:
    """How often each two values stand at one position."""
    if not (isinstance(left, Coded) and isinstance(right, Coded)):
        return Counter(zip(left, right, strict=True))
    width, pairs = len(right.values), Counter[tuple[Any, Any]]()
    keys, counts = np.unique(left.codes * width + right.codes, return_counts=True)
    for key, times in zip(keys.tolist(), counts.tolist(), strict=True):
        pairs[left.values[key // width], right.values[key % width]] += times
    return pairs
