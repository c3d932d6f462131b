"""Rank tests: Wilcoxon signed-rank and Mann-Whitney."""

import math

import numpy as np
import scipy

from howsure.core.arrays import Floats
from howsure.stats.distributions import two_sided_p

_EXACT_UP_TO = 200


def _rounded(values: Floats, scale: float) -> Floats:
    """Values rounded so that 0.3 − 0.2 and 0.8 − 0.7 tie."""
    return np.round(values / scale, 12) if scale else values


def wilcoxon(system: Floats, baseline: Floats) -> float:
    """The signed-rank p-value that paired differences are symmetric about 0.

    Zeros are dropped and ties share their mean rank. Exact up to 200 pairs, ties included.
    """
    differences = _rounded(system - baseline, max(np.abs(system).max(), np.abs(baseline).max()))
    differences = differences[differences != 0]
    if not len(differences):
        return 1.0
    _, group, counts = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    doubled = (2 * np.cumsum(counts) - counts + 1)[group]
    total, positive = int(doubled.sum()), int(doubled[differences > 0].sum())
    if len(doubled) > _EXACT_UP_TO:
        return two_sided_p((2 * positive - total) / math.sqrt((doubled.astype(float) ** 2).sum()))
    chances = np.zeros(total + 1)
    chances[0] = 1
    for rank in doubled:
        chances = (chances + np.roll(chances, rank)) / 2
    return min(1.0, 2 * float(chances[: min(positive, total - positive) + 1].sum()))


def mann_whitney(system: Floats, baseline: Floats) -> float:
    """The p-value that a score of one independent sample beats the other's half the time."""
    scale = max(np.abs(system).max(), np.abs(baseline).max())
    system, baseline = _rounded(system, scale), _rounded(baseline, scale)
    if np.ptp(np.concatenate([system, baseline])) == 0:
        return 1.0
    return float(scipy.stats.mannwhitneyu(system, baseline).pvalue)
