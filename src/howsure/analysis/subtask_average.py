"""Scores and differences of a group, whose score is the average of those of its subtasks.

Any other scores are measured as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis import macro_average, measurement
from howsure.analysis.measurement import Contrast, Measurement
from howsure.core.arrays import factorize, groups
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Scores
from howsure.core.statistic import Statistic
from howsure.stats.resampling import Design

Sides = tuple[Measurement, Measurement]


def measure(scores: Scores, options: Options) -> Measurement:
    if len(parts := _subtasks(scores)) < 2:
        return measurement.measure(scores, options)
    measured = [measurement.measure(part, options) for part in parts.values()]
    mean = macro_average.average(measured, options, _weights(scores, measured))
    signature = {"signature": scores.metric.signature} if scores.metric.signature else {}
    return _clustered(replace(mean, details=signature), measured, (scores,), options)


def paired(scores: tuple[Scores, Scores], sides: Sides, options: Options) -> Contrast:
    ours, theirs = map(_subtasks, scores)
    if len(ours) < 2:
        return measurement.paired(scores, sides, options)
    pairs = [(ours[name], theirs[name]) for name in ours]
    parts = [measurement.paired(pair, _sides(pair, options), options).difference for pair in pairs]
    gap = macro_average.average(parts, options, _weights(scores[0], parts), difference=True)
    if all(part.details for part in parts):
        flips = {key: sum(part.details[key] for part in parts) for key in parts[0].details}
        gap = replace(gap, details=flips)
    return Contrast(_clustered(gap, parts, scores, options), *sides, paired=True)


def unpaired(scores: tuple[Scores, Scores], sides: Sides, options: Options) -> Contrast:
    ours, theirs = map(_subtasks, scores)
    if len(ours) < 2 and len(theirs) < 2:
        return measurement.unpaired(scores, sides, options)
    gap = measurement.difference_of(sides[0].items, *sides, n=min(side.n for side in sides))
    gap = macro_average.independent_difference(gap, *sides, options.level)
    return Contrast(gap, *sides, paired=False)


def _subtasks(scores: Scores) -> dict[str, Scores]:
    if not scores.is_averaged:
        return {}
    layout = replace(scores.layout, cluster=None) if _holds_subtasks(scores) else scores.layout
    members = groups(scores.labels[SUBTASK])
    return {name: replace(scores.take(index), layout=layout) for name, index in members.items()}


def _sides(pair: tuple[Scores, Scores], options: Options) -> Sides:
    return measurement.measure(pair[0], options), measurement.measure(pair[1], options)


def _weights(scores: Scores, parts: Sequence[Measurement]) -> list[float] | None:
    total = sum(part.n for part in parts)
    return [part.n / total for part in parts] if scores.weighting == "size" else None


def _holds_subtasks(scores: Scores) -> bool:
    """Whether it has several clusters, and each subtask lies whole in one of them."""
    if not (cluster := scores.layout.cluster) or len(set(scores.labels[cluster])) < 2:
        return False
    members = groups(scores.labels[SUBTASK]).values()
    return all(len(set(scores.labels[cluster][index])) == 1 for index in members)


def _clustered(
    mean: Measurement, parts: Sequence[Measurement], sides: tuple[Scores, ...], options: Options
) -> Measurement:
    scores = sides[0]
    by_size = scores.weighting == "size"
    if not _holds_subtasks(scores):
        return macro_average.across_clusters(mean, sides, SUBTASK, options, by_size=by_size)
    # The subtasks are then a sample, and their scores are its items.
    firsts = [index[0] for index in groups(scores.labels[SUBTASK]).values()]
    design = Design(factorize(scores.labels[scores.layout.cluster or ""][firsts])[0], None)
    sizes = np.array([part.n if by_size else 1.0 for part in parts], dtype=float)
    rows = np.column_stack([sizes * [part.items.value for part in parts], sizes])
    statistic = Statistic(len(parts), lambda sums: sums[:, 0] / sums[:, 1], rows)
    units = design.effective_units(sizes)
    return macro_average.with_jackknife(mean, statistic, design, units, options)
