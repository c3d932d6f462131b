"""NumPy array types, and grouping of an array by value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Texts = NDArray[Any]

TEXT = np.dtypes.StringDType()


def texts(values: Iterable[str]) -> Texts:
    return np.array(list(values), dtype=TEXT)


def factorize(values: NDArray[Any]) -> tuple[Ints, list[Any]]:
    """A code for each value, and the distinct values in order of first appearance."""
    if values.dtype.kind in "iu":
        distinct, first, place = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return np.argsort(order)[place], distinct[order].tolist()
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
