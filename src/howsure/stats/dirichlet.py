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
    weight to cells that the sample happened to miss. Past 512 cells, a random 512 carry the prior.
    """
    seen, counts = collapse(codes)
    width = codes.shape[1]
    if len(classes) ** width <= _MOST_CELLS:
        cells = np.array(list(itertools.product(classes, repeat=width)))
    else:
        cells = rng.choice(classes, size=(_MOST_CELLS, width))
    table, place = np.unique(np.vstack([seen, cells]), axis=0, return_inverse=True)
    mass = np.concatenate([counts, np.full(len(cells), _PRIOR / len(cells))])
    shape = np.bincount(place.ravel(), weights=mass)
    statistic = statistic_of(table)
    runs = chunks(resamples, len(table), least=16)
    return np.concatenate(
        [statistic(rng.standard_gamma(shape, (len(r), len(shape)))) for r in runs]
    )
