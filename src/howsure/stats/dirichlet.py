"""Draws of a statistic of a confusion table."""

import itertools
from collections.abc import Callable

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.statistic import Statistic
from howsure.stats.resampling import chunks, collapse

_PRIOR = 2.0
_MOST_CELLS = 512


def dirichlet_draws(
    codes: Floats,
    classes: Floats,
    statistic_of: Callable[[Floats], Statistic],
    resamples: int,
    rng: np.random.Generator,
) -> Floats:
    """The statistic under Dirichlet(counts + 2/cells), for independent items.

    `codes` has a row per item: the gold class, then each system's. Unlike a bootstrap, this gives
    weight to cells that the sample happened to miss. With more than two classes the prior still
    makes each system right half the time, and past 512 cells a random 512 carry it.
    """
    seen, counts = collapse(codes)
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
    table, place = np.unique(np.vstack([seen, cells]), axis=0, return_inverse=True)
    mass = np.concatenate([counts, _PRIOR * shares / shares.sum()])
    shape = np.bincount(place.ravel(), weights=mass)
    statistic = statistic_of(table)
    runs = chunks(resamples, len(table), least=16)
    return np.concatenate(
        [statistic(rng.standard_gamma(shape, (len(r), len(shape)))) for r in runs]
    )
