"""Multiple-comparison correction by family, and the equivalence test."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.sample_size import NO_FORECAST
from howsure.core.arrays import Floats
from howsure.core.findings import Comparison
from howsure.core.grouping import grouped
from howsure.core.options import Options
from howsure.stats.corrections import adjust
from howsure.stats.inference import Inference


def adjusted(p: Sequence[float], families: Sequence[object], options: Options) -> Floats:
    """Each p-value, corrected among those of its family. One that is NaN stays so."""
    p_values = np.array(p, dtype=float)
    for members in grouped(range(len(p_values)), families.__getitem__).values():
        p_values[members] = adjust(p_values[members], options.correction)
    return p_values


def p_edges(total: Inference, margin: float | None, options: Options) -> tuple[float, float] | None:
    """The p-values at −margin and +margin, which `equivalent` and the gate read, if asked for."""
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

    p_values = adjusted(list(map(p_outside, comparisons)), [c.family for c in comparisons], options)
    return [
        replace(c, verdict="equivalent", **NO_FORECAST) if p_value < options.alpha else c
        for c, p_value in zip(comparisons, p_values.tolist(), strict=True)
    ]
