"""Early stopping (`--until-decided`): an anytime-valid test on items in a seeded random order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.estimand import Estimand
from howsure.analysis.measurement import Contrast, Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, RowMeasurements
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.metrics.padded import Padded
from howsure.stats import means, sequential
from howsure.stats.inference import Inference

ORDER_LABEL = "turn"
"""The label in which a run that stopped early keeps each item's place in its random order."""


def replay(
    table: MeasurementTable,
    row: RowKey,
    systems: Mapping[str, Scores],
    pairs: Sequence[Pair],
    family: int,
    options: Options,
) -> list[Note]:
    """Run each pair's test, which stops at α/`family` so that its verdict survives correction."""
    cells = table.rows[row] = RowMeasurements()
    for pair in pairs:
        both = pairing.shared(systems[pair[0]], systems[pair[1]])
        pairing.check_same_items(*both, options)
        bounds = _bounds(both, options)
        order = np.random.default_rng(options.seed).permutation(both[0].n)
        if both[0].layout.stopped_early and ORDER_LABEL in both[0].labels:
            order = np.argsort(both[0].labels[ORDER_LABEL].astype(np.int64))
        ours, theirs = (scores.rows[0, order, 0] for scores in both)
        gaps = Estimand.of(*both).values[order]
        width = bounds[1] - bounds[0]
        margin = options.margin_at(float(theirs.mean()))
        edge = sequential.inside((margin or 0.0) / width)
        # A gate asks about the margin's edge, and a difference from 0 does not settle that.
        point = 0.0
        if options.fail_on:
            point = -edge if row.higher_is_better else edge
        rule = sequential.stopping_time_in_range_seen
        if options.padded:
            rule = sequential.stopping_time
        stop = rule(gaps / width, options.alpha / family, edge, point)
        used = stop or len(order)
        system, baseline = (_measured(values[:used], bounds, options) for values in (ours, theirs))
        difference = replace(
            _measured(gaps[:used], (-width, width), options, difference=True),
            details={"decided": stop is not None, "items_available": len(order)},
        )
        cells.contrasts[pair] = Contrast(difference, system, baseline, paired=True, margin=margin)
        for name, side in ((pair[1], baseline), (pair[0], system)):
            if name not in cells.scores or cells.scores[name].n < used:
                cells.scores[name] = side
    first = next(iter(systems.values()))
    message = (
        f"Scores on {row.task} are of the items seen before stopping, not of the whole benchmark, "
        "and a gap at the moment of stopping tends to be too large; its interval allows for that."
    )
    if first.layout.cluster:
        message += f" The verdict is about these items, not a new draw by {first.layout.cluster}."
    stopped = any(contrast.difference.details["decided"] for contrast in cells.contrasts.values())
    return [Note("stopped-early", message)] if stopped else []


def _bounds(both: tuple[Scores, Scores], options: Options) -> Bounds:
    metric = both[0].metric
    if both[0].is_averaged:
        problem = f"serves means of per-item scores, and {both[0].task} averages its subtasks'"
    elif metric.kind != "mean":
        problem = f"serves means of per-item scores, which {metric.name} is not"
    elif isinstance(metric, Padded):
        problem = f"serves scores within a range, and {metric.name} has no worst"
    elif metric.bounds is None or not Estimand.of(both[0]).bounded:
        problem = f"needs the range of {metric.name}; pass --bounds LOW,HIGH"
    elif any(len(scores.repeats) > 1 for scores in both):
        problem = "takes no account of seeds; give one run of each system"
    elif options.by:
        problem = "stops too soon to judge slices; leave out --by"
    else:
        return metric.bounds
    raise HowsureError(f"--until-decided {problem}")


def _measured(
    values: Floats, bounds: Bounds, options: Options, *, difference: bool = False
) -> Measurement:
    span = bounds
    if len(values) >= sequential.WARY_ITEMS and not options.padded:
        range_of = means.difference_range if difference else means.score_range
        span = range_of(means.Moments.of(values), bounds)
    padded = _sequence(values, bounds, options) if difference and span != bounds else None
    items = _sequence(values, span, options)
    return Measurement(items=items, padded=padded, n=len(values), bounds=bounds)


def _sequence(values: Floats, span: Bounds, options: Options) -> Inference:
    """The confidence sequence of values that lie within `span`."""
    middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    unit = sequential.confidence_sequence((values - middle) / half, options.level)
    return unit.scaled(half, middle)
