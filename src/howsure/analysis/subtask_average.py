"""Scores and differences of a group, whose score is the average of those of its subtasks.

Any other scores are measured as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

from howsure.analysis import macro_average, measurement
from howsure.analysis.measurement import Contrast, Measurement
from howsure.core.arrays import groups
from howsure.core.errors import HowsureError
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Scores

Sides = tuple[Measurement, Measurement]


def measure(scores: Scores, options: Options) -> Measurement:
    if len(parts := _subtasks(scores)) < 2:
        return measurement.measure(scores, options)
    measured = [measurement.measure(part, options) for part in parts.values()]
    mean = macro_average.average(measured, options, _weights(scores, measured))
    signature = {"signature": scores.metric.signature} if scores.metric.signature else {}
    return _clustered(replace(mean, details=signature), (scores,), options)


def paired(scores: tuple[Scores, Scores], sides: Sides, options: Options) -> Contrast:
    ours, theirs = map(_subtasks, scores)
    if len(ours) < 2:
        return measurement.paired(scores, sides, options)
    pairs = [(ours[name], theirs[name]) for name in ours]
    parts = [measurement.paired(pair, _sides(pair, options), options).difference for pair in pairs]
    gap = macro_average.average(parts, options, _weights(scores[0], parts), difference=True)
    return Contrast(_clustered(gap, scores, options), *sides, paired=True)


def unpaired(scores: tuple[Scores, Scores], sides: Sides, options: Options) -> Contrast:
    ours, theirs = map(_subtasks, scores)
    if len(ours) < 2 and len(theirs) < 2:
        return measurement.unpaired(scores, sides, options)
    if options.test:
        raise HowsureError(f"--test has no unpaired form for {scores[0].task}; leave it out")
    gap = measurement.difference_of(sides[0].items, *sides, n=min(side.n for side in sides))
    gap = macro_average.independent_difference(gap, *sides, options.level)
    return Contrast(gap, *sides, paired=False)


def _subtasks(scores: Scores) -> dict[str, Scores]:
    if not scores.is_averaged:
        return {}
    layout = scores.layout
    layout = replace(layout, cluster=None) if layout.cluster == SUBTASK else layout
    members = groups(scores.labels[SUBTASK])
    return {name: replace(scores.take(index), layout=layout) for name, index in members.items()}


def _sides(pair: tuple[Scores, Scores], options: Options) -> Sides:
    return measurement.measure(pair[0], options), measurement.measure(pair[1], options)


def _weights(scores: Scores, parts: Sequence[Measurement]) -> list[float] | None:
    total = sum(part.n for part in parts)
    return [part.n / total for part in parts] if scores.weighting == "size" else None


def _clustered(mean: Measurement, sides: tuple[Scores, ...], options: Options) -> Measurement:
    by_size = sides[0].weighting == "size"
    return macro_average.across_clusters(mean, sides, SUBTASK, options, by_size=by_size)
