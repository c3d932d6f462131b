"""Allowing for the number of comparisons, family by family."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.items_needed import NO_FORECAST
from howsure.core.arrays import Floats
from howsure.core.findings import Comparison
from howsure.core.grouping import grouped
from howsure.core.options import Options
from howsure.stats.corrections import adjust
from howsure.stats.inference import Inference


def adjusted(p: Sequence[float], families: Sequence[object], options: Options) -> Floats:
    """Each p-value, corrected among those of its family. One that is NaN stays so."""
    found = np.array(p, dtype=float)
    for places in grouped(range(len(found)), families.__getitem__).values():
        found[places] = adjust(found[places], options.correction)
    return found


def p_edges(total: Inference, margin: float | None, options: Options) -> tuple[float, float] | None:
    """What `equivalent` and the gates read, where either is asked for."""
    if math.isnan(total.low) or (margin is None and options.fail_on is None):
        return None
    lower = total.p_at(-(margin or 0.0), options.level)
    return lower, total.p_at(margin, options.level) if margin else lower


def with_equivalence(comparisons: Sequence[Comparison], options: Options) -> list[Comparison]:
    """`equivalent` for each that is shown to lie within the margin, by two one-sided tests."""
    if options.margin is None:
        return list(comparisons)

    def p_outside(c: Comparison) -> float:
        if c.p_edges is None or c.value is None:
            return math.nan
        return max(c.p_edges) if abs(c.value) < (c.margin or 0.0) else 1.0

    p = adjusted(list(map(p_outside, comparisons)), [c.family for c in comparisons], options)
    return [
        replace(c, verdict="equivalent", **NO_FORECAST) if own < options.alpha else c
        for c, own in zip(comparisons, p.tolist(), strict=True)
    ]
